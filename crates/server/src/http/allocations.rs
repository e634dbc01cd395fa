//! Reading and stopping allocations.

use api::view::{self, AllocationStub};
use axum::extract::{Path, State as Shared};
use axum::response::Response;
use model::{Allocation, EvalId};

use super::page::{self, Page};
use super::query::{JobPath, Query};
use super::{Failure, jobs};
use crate::state::State;
use crate::{Server, decide};

pub(super) async fn list(query: Query) -> Result<Response, Failure> {
    let view = |state: &State, page: &mut Page| {
        stubs(state, page, state.all_allocations().filter(|found| query.covers(&found.job_id)))
    };
    page::list(&query, |state| state.changed.allocations, view).await
}

pub(super) async fn read(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    let id = id.parse().ok();
    let changed = |state: &State| {
        let found = id.and_then(|id| state.allocation(id));
        found.map_or(state.changed.allocations, |found| found.stamps.modify_index)
    };
    let view = |state: &State| {
        let found = id.and_then(|id| full(state, state.allocation(id)?));
        found.ok_or_else(|| Failure::not_found("alloc not found"))
    };
    query.block(changed, view).await
}

pub(super) async fn stop(
    Shared(server): Shared<Server>,
    Path(id): Path<String>,
    query: Query,
) -> Result<Response, Failure> {
    let id = id.parse().ok().filter(|id| server.read().allocations.contains_key(id));
    let id = id.ok_or_else(|| Failure::not_found("alloc not found"))?;
    let at_once = query.flag("no_shutdown_delay")?;
    let written =
        query.write(move |state, chance| decide::stop_allocation(state, id, at_once, chance));
    let (evaluation, index) = written.await?;
    Ok(query.answer(index, Ok(view::StopResponse { eval_id: evaluation.to_string(), index })))
}

pub(super) async fn of_job(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    let all = query.flag("all")?;
    let view = |state: &State, page: &mut Page| {
        // Those of an earlier job of the same name, which are still stopping, only on request.
        let since =
            state.visible_job(&id).filter(|_| !all).map_or(0, |job| job.record.stamps.create_index);
        stubs(state, page, state.allocations_of(&id).filter(|found| found.job_index >= since))
    };
    page::list(&query, |state| jobs::changed(state, &id), view).await
}

pub(super) async fn of_evaluation(
    Path(id): Path<String>,
    query: Query,
) -> Result<Response, Failure> {
    let id = id.parse::<EvalId>().ok();
    let view = |state: &State, page: &mut Page| {
        let evaluation = id.and_then(|id| state.evaluations.get(&id));
        let of_job = evaluation.into_iter().flat_map(|found| state.allocations_of(&found.job_id));
        stubs(state, page, of_job.filter(|found| Some(found.eval_id) == id))
    };
    page::list(&query, |state| state.changed.allocations, view).await
}

pub(super) async fn of_deployment(
    Path(id): Path<String>,
    query: Query,
) -> Result<Response, Failure> {
    let view = |state: &State, page: &mut Page| {
        let deployment = id.parse().ok().and_then(|id| state.deployments.get(&id));
        let deployment = deployment.ok_or_else(|| Failure::not_found("deployment not found"))?;
        let of_job = state.allocations_of(&deployment.job_id);
        stubs(state, page, of_job.filter(|found| found.is_in(deployment.id)))
    };
    page::list(&query, |state| state.changed.allocations, view).await
}

pub(super) async fn of_node(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    let view = |state: &State, page: &mut Page| {
        let found = id.parse().into_iter().flat_map(|id| state.allocations_on(id));
        let found = found.filter(|allocation| query.pass.sees(&allocation.job_id.namespace));
        page.of(found, |allocation| full(state, allocation))
    };
    page::list(&query, |state| state.changed.allocations, view).await
}

fn stubs<'a>(
    state: &'a State,
    page: &mut Page,
    allocations: impl Iterator<Item = &'a Allocation>,
) -> Result<Vec<AllocationStub>, Failure> {
    // Its job costs far more to show than the rest of an allocation.
    let is_whole = page.reads(&["Job", "Resources", "TaskResources", "Metrics"]);
    let whole = |found| is_whole.then(|| full(state, found));
    page.of_stubs(allocations, |found| stub(state, found), whole)
}

fn stub(state: &State, allocation: &Allocation) -> Option<AllocationStub> {
    Some(AllocationStub::new(
        allocation,
        state.version_of(allocation)?,
        state.node_name(allocation),
    ))
}

fn full(state: &State, allocation: &Allocation) -> Option<view::Allocation> {
    let version = state.version_of(allocation)?;
    let job = api::job::Job { status: Some(String::new()), ..api::convert::from_model(version) };
    Some(view::Allocation::new(allocation, version, state.node_name(allocation), job))
}
