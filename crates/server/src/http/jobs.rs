//! Reading jobs.

use api::view::{JobStub, JobSubmission, JobSummary, job_status};
use axum::response::Response;
use model::{EvalStatus, Index, JobId, JobVersion};

use super::query::{JobPath, Query};
use super::{Failure, page};
use crate::state::{JobRef, State};

/// The last commit that touched the job, its allocations or its evaluations. For a parent, any
/// job's counts, since it may be a child's.
pub(super) fn changed(state: &State, id: &JobId) -> Index {
    let is_parent = state.job(id).is_some_and(|job| job.current.job.is_parent());
    state.jobs.get(id).filter(|_| !is_parent).map_or(state.changed.jobs, |job| job.changed)
}

pub(super) async fn list(query: Query) -> Result<Response, Failure> {
    let filter = query.text("filter").and_then(filter);
    list_of(&query, |job| query.covers(&job.id) && filter.is_none_or(|passes| passes(job))).await
}

/// Those that `nomad job dispatch` and `nomad job periodic force` find their job by.
pub(super) fn filter(text: &str) -> Option<fn(&model::Job) -> bool> {
    match text {
        r#"ParentID == "" and ParameterizedJob is not nil"# => {
            Some(|job| job.parameterized.is_some())
        }
        "Periodic is not nil" => Some(|job| job.periodic.is_some()),
        _ => None,
    }
}

pub(super) async fn list_of(
    query: &Query,
    is_wanted: impl Fn(&model::Job) -> bool,
) -> Result<Response, Failure> {
    let view = |state: &State| {
        let ids = state.jobs.keys().filter(|id| query.matches_prefix(id));
        let jobs = ids.filter_map(|id| state.visible_job(id));
        let jobs = jobs.filter(|job| is_wanted(&job.current.job));
        let stub =
            |job: JobRef| JobStub::new(job.current, status(state, job), summarise(state, job));
        jobs.map(|job| (format!("{}.{}", job.record.id.namespace, job.record.id), stub(job)))
            .collect()
    };
    page::list(query, |state| state.changed.jobs, view).await
}

pub(super) async fn read(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    about(&id, &query, |state, job| Ok(with_status(state, job, job.current))).await
}

pub(super) async fn summary(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    about(&id, &query, |state, job| Ok(summarise(state, job))).await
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

pub(super) fn with_status(state: &State, job: JobRef, version: &JobVersion) -> api::job::Job {
    api::job::Job {
        status: Some(status(state, job).to_owned()),
        stable: Some(state.is_stable(version)),
        create_index: Some(job.record.stamps.create_index),
        ..api::convert::from_model(version)
    }
}

fn status(state: &State, job: JobRef) -> &'static str {
    let id = &job.record.id;
    let evaluating = state.open_evaluations_of(id).next().is_some();
    job_status(&job.current.job, state.allocations_of(id), evaluating)
}

fn summarise(state: &State, job: JobRef) -> JobSummary {
    let id = &job.record.id;
    let blocked = state.open_evaluations_of(id).filter(|found| found.status == EvalStatus::Blocked);
    let failures = blocked.flat_map(|evaluation| &evaluation.failures);
    let queued = failures.map(|(group, failure)| (group.clone(), failure.unplaced)).collect();
    let allocations =
        state.allocations_of(id).filter(|found| !job.record.has_purged(found.job_index));
    let mut summary = JobSummary::new(job.current, &job.record.stamps, allocations, &queued);
    for child in job.current.job.is_parent().then(|| state.children_of(id)).into_iter().flatten() {
        *match status(state, child) {
            "pending" => &mut summary.children.pending,
            "running" => &mut summary.children.running,
            _ => &mut summary.children.dead,
        } += 1;
    }
    summary
}
