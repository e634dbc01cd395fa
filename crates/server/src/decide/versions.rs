//! New versions that are made from stored ones: reverting and scaling.

use api::convert::{from_model, to_model};
use model::{Index, JobId, JobVersion};

use super::{Chance, Receipt, Refusal, Submission, register};
use crate::record::Unit;
use crate::state::State;

/// `prior` is the number that the newest version must have.
pub(crate) fn revert(
    state: &State,
    id: &JobId,
    number: u64,
    prior: Option<u64>,
    chance: &mut Chance,
) -> Result<(Unit, Receipt), Refusal> {
    let job = state.visible_job(id).ok_or(Refusal::NotFound)?;
    let current = job.current.number;
    if let Some(prior) = prior.filter(|prior| *prior != current) {
        let why = format!("Current job has version {current}; enforcing version {prior}");
        return Err(Refusal::Invalid(why));
    } else if number == current {
        return Err(Refusal::Invalid(format!("can't revert to current version {current}")));
    }
    restore(state, job.version(number)?, chance)
}

/// Submits an earlier version again, with the text that it came from.
pub(super) fn restore(
    state: &State,
    version: &JobVersion,
    chance: &mut Chance,
) -> Result<(Unit, Receipt), Refusal> {
    let source = state.sources.get(&version.index).map(|source| (**source).clone());
    let job = version.job.clone();
    register(state, Submission { job, source, check_index: None, preserve_counts: false }, chance)
}

pub(crate) fn scale(
    state: &State,
    id: &JobId,
    group: &str,
    count: i64,
    check_index: Option<Index>,
    chance: &mut Chance,
) -> Result<(Unit, Receipt), Refusal> {
    let current = state.visible_job(id).ok_or(Refusal::NotFound)?.current;
    if let Some(deployment) = state.deployment_of(current).filter(|it| it.is_active()) {
        return Err(Refusal::Invalid(format!(
            "job scaling blocked due to active deployment {}; wait for it, or fail it",
            deployment.id.short()
        )));
    }
    // Through the file's form, so that the count meets every rule that one in a file does.
    let mut edited = from_model(current);
    let found = edited.task_groups.iter_mut().find(|it| it.name.as_deref() == Some(group));
    found.ok_or_else(|| Refusal::Unknown(format!("group {group:?}")))?.count = Some(count);
    let accepted = to_model(&edited).map_err(|problems| {
        Refusal::Invalid(problems.iter().map(|it| &*it.message).collect::<Vec<_>>().join("\n"))
    })?;
    let job = accepted.job;
    register(state, Submission { job, source: None, check_index, preserve_counts: false }, chance)
}
