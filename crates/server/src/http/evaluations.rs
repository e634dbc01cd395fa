//! Reading evaluations, and asking for one.

use std::collections::BTreeSet;

use api::view::{self, EvaluateRequest};
use axum::body::Bytes;
use axum::extract::{Path, State as Shared};
use axum::response::Response;
use model::{EvalStatus, Evaluation, Word};

use super::page::{self, Page};
use super::query::{JobPath, Query};
use super::request::decode_optional;
use super::{Api, Failure, jobs, versions};
use crate::decide;
use crate::state::State;

pub(super) async fn list(query: Query) -> Result<Response, Failure> {
    let status = query.text("status").map(|word| {
        EvalStatus::from_word(word).ok_or_else(|| {
            let words = Vec::from_iter(EvalStatus::words()).join(", ");
            Failure::bad_request(format!("the parameter `status` must be one of {words}"))
        })
    });
    let status = status.transpose()?;
    let is_wanted = |found: &&Evaluation| {
        query.covers(&found.job_id)
            && query.text("job").is_none_or(|job| job == found.job_id.as_str())
            && status.is_none_or(|status| status == found.status)
    };
    let view = |state: &State, page: &mut Page| {
        page.of(state.evaluations.values().filter(is_wanted), |found| {
            Some(state.show_evaluation(found))
        })
    };
    page::list(&query, |state| state.changed.evaluations, view).await
}

pub(super) async fn read(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    let id = id.parse().ok();
    let changed = |state: &State| {
        let found = id.and_then(|id| state.evaluations.get(&id));
        found.map_or(state.changed.evaluations, |found| found.stamps.modify_index)
    };
    let with_related = query.flag("related")?;
    let view = |state: &State| {
        let found = id.and_then(|id| state.evaluations.get(&id));
        let found = found.ok_or_else(|| Failure::not_found("eval not found"))?;
        let related = with_related.then(|| related(state, found)).into_iter().flatten();
        let related_evals = related.map(|each| state.show_evaluation(each)).collect();
        Ok(view::Evaluation { related_evals, ..state.show_evaluation(found) })
    };
    query.block(changed, view).await
}

/// Those before it and after it in its chain, oldest first.
fn related<'a>(state: &'a State, evaluation: &'a Evaluation) -> Vec<&'a Evaluation> {
    let previous = |it: &&Evaluation| state.evaluations.get(&it.previous?);
    let first = std::iter::successors(Some(evaluation), previous).last().unwrap_or(evaluation);
    let mut chain = BTreeSet::from([first.id]);
    let mut all: Vec<_> = state.evaluations_of(&evaluation.job_id).collect();
    all.sort_by_key(|it| it.stamps.create_index);
    all.retain(|it| {
        chain.extend(it.previous.filter(|id| chain.contains(id)).map(|_| it.id));
        chain.contains(&it.id) && it.id != evaluation.id
    });
    all
}

pub(super) async fn of_job(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    let view = |state: &State, page: &mut Page| {
        let since = state.visible_job(&id).map_or(0, |job| job.record.stamps.create_index);
        let all = state.evaluations_of(&id).filter(|found| found.job_index >= since);
        page.backwards().of(all, |found| Some(state.show_evaluation(found)))
    };
    page::list(&query, |state| jobs::changed(state, &id), view).await
}

pub(super) async fn create(
    Shared(api): Shared<Api>,
    JobPath(id): JobPath,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let EvaluateRequest { job_id, eval_options } = decode_optional(&api, &body)?;
    if !job_id.is_empty() && job_id != id.as_str() {
        return Err(Failure::bad_request("`JobID` does not match the path"));
    }
    let force = eval_options.force_reschedule;
    let written = query.write(move |state, chance| decide::reevaluate(state, &id, force, chance));
    Ok(versions::acknowledge(&query, written.await?))
}
