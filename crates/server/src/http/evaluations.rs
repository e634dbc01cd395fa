//! Reading evaluations.

use std::cmp::Reverse;

use api::view;
use axum::extract::Path;
use axum::response::Response;
use model::{Evaluation, Word};

use super::query::{JobPath, Query};
use super::{Failure, jobs, page};
use crate::state::State;

pub(super) async fn list(query: Query) -> Result<Response, Failure> {
    let is_wanted = |found: &&Evaluation| {
        query.covers(&found.job_id)
            && query.matches_prefix(found.id)
            && query.text("job").is_none_or(|job| job == found.job_id.as_str())
            && query.text("status").is_none_or(|status| status == found.status.word())
    };
    let view = |state: &State| {
        let keyed =
            |found: &Evaluation| (page::by_age(&found.stamps, found.id), show(state, found));
        state.evaluations.values().filter(is_wanted).map(keyed).collect()
    };
    page::list(&query, |state| state.changed.evaluations, view).await
}

pub(super) async fn read(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    let id = id.parse().ok();
    let changed = |state: &State| {
        let found = id.and_then(|id| state.evaluations.get(&id));
        found.map_or(state.changed.evaluations, |found| found.stamps.modify_index)
    };
    let view = |state: &State| {
        let found = id.and_then(|id| state.evaluations.get(&id));
        found.map(|found| show(state, found)).ok_or_else(|| Failure::not_found("eval not found"))
    };
    query.block(changed, view).await
}

pub(super) async fn of_job(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    let view = |state: &State| {
        let since = state.visible_job(&id).map_or(0, |job| job.record.stamps.create_index);
        let all = state.evaluations_of(&id).filter(|found| found.job_index >= since);
        let mut views: Vec<_> = all.map(|found| show(state, found)).collect();
        views.sort_by_key(|view| Reverse(view.create_index));
        Ok(views)
    };
    query.block(|state| jobs::changed(state, &id), view).await
}

fn show(state: &State, evaluation: &Evaluation) -> view::Evaluation {
    view::Evaluation::new(evaluation, state.deployment_at(&evaluation.job_id, evaluation.job_index))
}
