//! Reading jobs.

use acl::Capability::ReadJob;
use api::view::{JobStub, JobSubmission};
use axum::response::Response;
use model::{Index, JobId};

use super::Failure;
use super::page::{self, Page};
use super::query::{JobPath, Query};
use crate::state::{JobRef, State};

/// The last commit that touched the job, its allocations or its evaluations. For a parent, any
/// job's counts, since it may be a child's.
pub(super) fn changed(state: &State, id: &JobId) -> Index {
    let is_parent = state.job(id).is_some_and(|job| job.current.job.is_parent());
    state.jobs.get(id).filter(|_| !is_parent).map_or(state.changed.jobs, |job| job.changed)
}

pub(super) async fn list(query: Query) -> Result<Response, Failure> {
    list_of(&query, |job| query.covers(&job.id)).await
}

pub(super) async fn list_of(
    query: &Query,
    is_wanted: impl Fn(&model::Job) -> bool,
) -> Result<Response, Failure> {
    let with_meta = query.flag("meta")?;
    let view = |state: &State, page: &mut Page| {
        let jobs = state.jobs.keys().filter_map(|id| state.visible_job(id));
        let stub = |job: JobRef| {
            let mut stub = JobStub::new(job.current, state.status_of(job), state.summary_of(job));
            if with_meta {
                stub.meta = api::convert::from_model(job.current).meta;
            }
            Some(stub)
        };
        // A filter could spell out, guess by guess, what one who may only list must not read.
        let whole = |job: JobRef| {
            let namespace = job.record.id.namespace.as_str();
            let may_read = query.pass.may(|rules| rules.namespace(namespace, ReadJob));
            may_read.then(|| state.show_job(job, job.current))
        };
        page.of_stubs(jobs.filter(|job| is_wanted(&job.current.job)), stub, whole)
    };
    page::list(query, |state| state.changed.jobs, view).await
}

pub(super) async fn read(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    about(&id, &query, |state, job| Ok(state.show_job(job, job.current))).await
}

pub(super) async fn summary(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    about(&id, &query, |state, job| Ok(state.summary_of(job))).await
}

pub(super) async fn submission(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    let number = query.parsed::<u64>("version")?;
    about(&id, &query, |state, job| {
        let version = job.history().find(|version| number.is_none_or(|n| n == version.number));
        let source = version.and_then(|version| state.sources.get(&version.index));
        let source = source.ok_or_else(|| Failure::not_found("job source not found"))?;
        Ok(JobSubmission {
            source: source.text.clone(),
            format: source.format.clone(),
            variable_flags: source.variable_flags.clone(),
            variables: source.variable_files.clone(),
        })
    })
    .await
}

pub(super) async fn about<T: serde::Serialize>(
    id: &JobId,
    query: &Query,
    view: impl FnOnce(&State, JobRef) -> Result<T, Failure>,
) -> Result<Response, Failure> {
    let view = |state: &State| {
        view(state, state.visible_job(id).ok_or_else(|| Failure::not_found("job not found"))?)
    };
    query.block(|state| changed(state, id), view).await
}
