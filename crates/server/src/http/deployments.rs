//! Reading and steering deployments.

use acl::Capability::{
    FailDeployment, PauseDeployment, PromoteDeployment, ReadJob, SetAllocHealth,
};
use api::view::{
    AllocHealthRequest, DeploymentUpdateResponse, FailRequest, PauseRequest, PromoteRequest,
};
use axum::body::Bytes;
use axum::extract::{self, Path};
use axum::response::Response;
use model::{Deployment, JobId};

use super::Rule;
use super::page::{self, Page};
use super::query::{JobPath, Query};
use super::request::{decode, decode_optional};
use super::{Api, Failure, Table, allocations, jobs};
use crate::decide::deployments::{self, Order};
use crate::state::State;

pub(super) fn routes() -> Table {
    Table::default()
        .get("/v1/deployments", Rule::Namespace(ReadJob), list)
        .get("/v1/deployment/{id}", Rule::Deployment(ReadJob), read)
        .get(
            "/v1/deployment/allocations/{id}",
            Rule::Deployment(ReadJob),
            allocations::of_deployment,
        )
        .put("/v1/deployment/fail/{id}", Rule::Deployment(FailDeployment), fail)
        .put("/v1/deployment/pause/{id}", Rule::Deployment(PauseDeployment), pause)
        .put("/v1/deployment/promote/{id}", Rule::Deployment(PromoteDeployment), promote)
        .put("/v1/deployment/allocation-health/{id}", Rule::Deployment(SetAllocHealth), rule)
        .get("/v1/job/{id}/deployment", Rule::Job(ReadJob), latest_of_job)
        .get("/v1/job/{id}/deployments", Rule::Job(ReadJob), of_job)
}

/// Newest first, and without those of a purged job that had the same id.
fn history<'a>(state: &'a State, id: &JobId) -> impl Iterator<Item = &'a Deployment> {
    let versions = state.job(id).into_iter().flat_map(|job| job.history());
    versions.filter_map(|version| state.deployment_of(version))
}

async fn list(query: Query) -> Result<Response, Failure> {
    let view = |state: &State, page: &mut Page| {
        let all = state.jobs.keys().filter(|id| query.covers(id)).flat_map(|id| history(state, id));
        page.of(all, |found| state.show_deployment(found))
    };
    page::list(&query, |state| state.changed.deployments, view).await
}

async fn read(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    let id = id.parse().ok();
    let changed = |state: &State| {
        let found = id.and_then(|id| state.deployments.get(&id));
        found.map_or(state.changed.deployments, |found| found.stamps.modify_index)
    };
    let view = |state: &State| {
        id.and_then(|id| state.show_deployment(state.deployments.get(&id)?)).ok_or_else(not_found)
    };
    query.block(changed, view).await
}

async fn latest_of_job(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    let view =
        |state: &State| Ok(history(state, &id).find_map(|found| state.show_deployment(found)));
    query.block(|state| jobs::changed(state, &id), view).await
}

async fn of_job(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    let view = |state: &State, page: &mut Page| {
        page.backwards().of(history(state, &id), |found| state.show_deployment(found))
    };
    page::list(&query, |state| jobs::changed(state, &id), view).await
}

async fn fail(
    extract::State(api): extract::State<Api>,
    Path(id): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let FailRequest { deployment_id } = decode_optional(&api, &body)?;
    steer(&query, &id, &deployment_id, Order::Fail).await
}

async fn pause(
    extract::State(api): extract::State<Api>,
    Path(id): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let PauseRequest { deployment_id, pause } = decode(&api, &body)?;
    steer(&query, &id, &deployment_id, Order::Pause(pause)).await
}

async fn promote(
    extract::State(api): extract::State<Api>,
    Path(id): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    // The time is the server's to say.
    let PromoteRequest { deployment_id, all, groups, promoted_at: _ } = decode(&api, &body)?;
    if !all && groups.is_empty() {
        return Err(Failure::bad_request("give `All` or `Groups`"));
    }
    steer(&query, &id, &deployment_id, Order::Promote((!all).then_some(groups))).await
}

async fn rule(
    extract::State(api): extract::State<Api>,
    Path(id): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let AllocHealthRequest { deployment_id, healthy, unhealthy } = decode(&api, &body)?;
    let said = healthy.iter().map(|id| (id, true)).chain(unhealthy.iter().map(|id| (id, false)));
    let mut rulings = std::collections::BTreeMap::new();
    for (text, is_healthy) in said {
        let refuse = |why| Failure::bad_request(format!("allocation {text:?} {why}"));
        let id = text.parse().map_err(|_| refuse("is not a whole id"))?;
        if rulings.insert(id, is_healthy) == Some(!is_healthy) {
            return Err(refuse("is called both healthy and unhealthy"));
        }
    }
    if rulings.is_empty() {
        return Err(Failure::bad_request(
            "give `HealthyAllocationIDs` or `UnhealthyAllocationIDs`",
        ));
    }
    steer(&query, &id, &deployment_id, Order::Rule(Vec::from_iter(rulings))).await
}

async fn steer(query: &Query, id: &str, in_body: &str, order: Order) -> Result<Response, Failure> {
    if !in_body.is_empty() && in_body != id {
        return Err(Failure::bad_request("Deployment ID does not match"));
    }
    let id = id.parse().map_err(|_| not_found())?;
    let (steered, index) =
        query.write(move |state, chance| deployments::steer(state, id, order, chance)).await?;
    let response = DeploymentUpdateResponse {
        eval_id: steered.evaluation.to_string(),
        eval_create_index: index,
        deployment_modify_index: index,
        reverted_job_version: steered.reverted_to,
        index,
    };
    Ok(query.answer(index, Ok(response)))
}

fn not_found() -> Failure {
    Failure::not_found("deployment not found")
}
