//! A job's history, and reverting and scaling it.

use acl::Capability::{ReadJob, ReadJobScaling, RevertJob, ScaleJob, StableJob};
use api::view::{
    GroupScale, JobVersions, RegisterResponse, RevertRequest, ScaleRequest, ScaleStatus,
    ScalingEvent, StabilityRequest, unix_nanos,
};
use axum::body::Bytes;
use axum::extract;
use axum::response::Response;
use model::{ClientStatus, Group, Index};

use super::Rule::Job;
use super::jobs::about;
use super::query::{JobPath, Query};
use super::request::{decode, refuse_option};
use super::{Api, Failure, Table};
use crate::decide::{Chance, Receipt, Refusal, versions};
use crate::record::{Remark, Scaling, Unit};
use crate::state::State;

pub(super) fn routes() -> Table {
    Table::default()
        .get("/v1/job/{id}/versions", Job(ReadJob), list)
        .put("/v1/job/{id}/revert", Job(RevertJob), revert)
        .put("/v1/job/{id}/stable", Job(StableJob), mark_stable)
        .get("/v1/job/{id}/scale", Job(ReadJobScaling), scale_status)
        .put("/v1/job/{id}/scale", Job(ScaleJob), scale)
}

async fn list(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    refuse_option(query.text("diff_tag").is_some(), "diff_tag")?;
    let base = query.parsed::<u64>("diff_version")?;
    let with_diffs = query.flag("diffs")? || base.is_some();
    about(&id, &query, |state, job| {
        let olds: Vec<_> = match base {
            Some(number) => vec![job.version(number)?; job.history().count()],
            None => job.history().skip(1).filter(|_| with_diffs).collect(),
        };
        let pairs = job.history().zip(olds);
        Ok(JobVersions {
            versions: job.history().map(|version| state.show_job(job, version)).collect(),
            diffs: pairs.map(|(new, old)| api::diff::diff(Some(&old.job), &new.job)).collect(),
        })
    })
    .await
}

async fn revert(
    extract::State(api): extract::State<Api>,
    JobPath(id): JobPath,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let RevertRequest { job_id, job_version, enforce_prior_version: prior } = decode(&api, &body)?;
    if job_id != id.as_str() {
        return Err(Failure::bad_request("`JobID` must be given, and match the path"));
    }
    query.pass.require(|rules| {
        let state = api.server.read();
        let job = state.visible_job(&id).ok_or(Refusal::NotFound)?;
        super::rule::on_job(rules, &job.version(job_version)?.job, RevertJob)
    })?;
    store(&query, move |state, chance| versions::revert(state, &id, job_version, prior, chance))
        .await
}

async fn scale(
    extract::State(api): extract::State<Api>,
    JobPath(id): JobPath,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    // A job has no scaling policies, so there is none to override.
    let ScaleRequest {
        count,
        mut target,
        error,
        job_modify_index,
        message,
        meta,
        policy_override: _,
    } = decode(&api, &body)?;
    if target.get("Job").is_some_and(|job| job != id.as_str()) {
        return Err(Failure::bad_request("`Target.Job` does not match the path"));
    }
    let order = versions::ScaleOrder {
        group: target.remove("Group").ok_or_else(|| Failure::bad_request("give `Target.Group`"))?,
        count,
        remark: Remark { message, is_error: error, meta },
        check_index: Some(job_modify_index).filter(|index| *index != 0),
    };
    store(&query, move |state, chance| versions::scale(state, &id, order, chance)).await
}

async fn mark_stable(
    extract::State(api): extract::State<Api>,
    JobPath(id): JobPath,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let StabilityRequest { job_id, job_version, stable } = decode(&api, &body)?;
    if job_id != id.as_str() {
        return Err(Failure::bad_request("`JobID` must be given, and match the path"));
    }
    let decide = move |state: &State, _: &mut Chance| {
        Ok((vec![versions::mark_stable(state, &id, job_version, stable)?], ()))
    };
    let ((), index) = query.write(decide).await?;
    Ok(query.answer(index, Ok(serde_json::json!({"Index": index}))))
}

fn event(scaling: &Scaling) -> ScalingEvent {
    ScalingEvent {
        count: scaling.to,
        previous_count: scaling.from,
        error: scaling.remark.is_error,
        message: scaling.remark.message.clone(),
        meta: scaling.remark.meta.clone(),
        eval_id: scaling.evaluation.map(|id| id.to_string()),
        time: unix_nanos(scaling.time),
        create_index: scaling.index,
    }
}

async fn scale_status(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    about(&id, &query, |state, job| {
        let count = |group: &Group| {
            let scalings = job.record.scalings.iter().filter(|it| it.group == group.name.as_str());
            let events = scalings.map(event).collect();
            let mut scale = GroupScale { desired: group.count, events, ..GroupScale::default() };
            for it in state.allocations_of(&id).filter(|it| it.is_live() && it.group == group.name)
            {
                scale.placed += 1;
                scale.running += u32::from(it.status.client == ClientStatus::Running);
                scale.healthy += u32::from(it.is_healthy() == Some(true));
                scale.unhealthy += u32::from(it.is_healthy() == Some(false));
            }
            (group.name.to_string(), scale)
        };
        Ok(ScaleStatus {
            job_id: id.to_string(),
            namespace: id.namespace.to_string(),
            job_create_index: job.record.stamps.create_index,
            job_modify_index: job.current.index,
            job_stopped: job.current.job.stop,
            task_groups: job.current.job.groups.iter().map(count).collect(),
        })
    })
    .await
}

async fn store(
    query: &Query,
    decide: impl FnOnce(&State, &mut Chance) -> Result<(Unit, Receipt), Refusal> + Send + 'static,
) -> Result<Response, Failure> {
    let decide = |state: &State, chance: &mut Chance| {
        decide(state, chance).map(|(unit, receipt)| (vec![unit], receipt))
    };
    Ok(acknowledge(query, query.write(decide).await?))
}

pub(super) fn acknowledge(query: &Query, (receipt, index): (Receipt, Index)) -> Response {
    let response = RegisterResponse {
        eval_id: receipt.eval_id(),
        eval_create_index: index,
        job_modify_index: receipt.job_index,
        warnings: receipt.warning.unwrap_or_default(),
        index,
    };
    query.answer(index, Ok(response))
}
