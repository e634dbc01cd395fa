//! What is done with stored versions: reverting, scaling, and marking one as stable.

use api::convert::{from_model, to_model};
use model::{Index, Job, JobId, JobVersion};

use super::{Chance, Receipt, Refusal, Submission, register};
use crate::record::{Change, Record, Remark, Scaling, Unit};
use crate::state::State;

/// A job keeps its latest scalings, within the room that a commit has for the job's record.
const KEPT_SCALINGS: usize = 20;
const MAX_SCALINGS_BYTES: usize = 5 << 10;
const MAX_REMARK_BYTES: usize = 1 << 10;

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

pub(crate) fn mark_stable(
    state: &State,
    id: &JobId,
    number: u64,
    is_stable: bool,
) -> Result<Unit, Refusal> {
    let job = state.visible_job(id).ok_or(Refusal::NotFound)?;
    let version = job.version(number)?;
    let mut record = job.record.clone();
    let marks = &mut record.marked_stable;
    marks.retain(|index, _| *index != version.index && job.all.versions.contains_key(index));
    marks.extend((is_stable != state.is_deployed(version)).then_some((version.index, is_stable)));
    Ok(vec![Change::Put(Record::Job(record))])
}

pub(crate) struct ScaleOrder {
    pub group: String,
    /// `None` only leaves the remark.
    pub count: Option<i64>,
    pub remark: Remark,
    pub check_index: Option<Index>,
}

pub(crate) fn scale(
    state: &State,
    id: &JobId,
    order: ScaleOrder,
    chance: &mut Chance,
) -> Result<(Unit, Receipt), Refusal> {
    let ScaleOrder { group, count, remark, check_index } = order;
    let job = state.visible_job(id).ok_or(Refusal::NotFound)?;
    let groups = &job.current.job.groups;
    let position = groups.iter().position(|it| it.name.as_str() == group);
    let position = position.ok_or_else(|| Refusal::Unknown(format!("group {group:?}")))?;
    if remark.is_error && count.is_some() {
        return Err(Refusal::Invalid("give `Count` or `Error`, not both".into()));
    } else if json_bytes(&remark) > MAX_REMARK_BYTES {
        let why = format!("`Message` and `Meta` take more than {MAX_REMARK_BYTES} bytes");
        return Err(Refusal::Invalid(why));
    }
    let index = state.index + 1;
    let (mut unit, receipt) = match count {
        Some(count) => {
            let job = with_count(state, job.current, position, count)?;
            let submission = Submission { job, source: None, check_index, preserve_counts: false };
            register(state, submission, chance)?
        }
        None => {
            let job_index = job.current.index;
            (Unit::new(), Receipt { evaluation: None, index, job_index, warning: None })
        }
    };

    let is_record = |change: &mut Change| matches!(change, Change::Put(Record::Job(_)));
    let mut record = match unit.extract_if(.., is_record).next() {
        Some(Change::Put(Record::Job(record))) => record,
        _ => job.record.clone(),
    };
    let (from, evaluation, time) = (groups[position].count, receipt.evaluation, chance.now);
    let scalings = &mut record.scalings;
    scalings.insert(0, Scaling { group, from, to: count, remark, evaluation, time, index });
    while scalings.len() > KEPT_SCALINGS || json_bytes(scalings) > MAX_SCALINGS_BYTES {
        scalings.pop();
    }
    unit.insert(0, Change::Put(Record::Job(record)));
    Ok((unit, receipt))
}

fn json_bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

fn with_count(
    state: &State,
    current: &JobVersion,
    group: usize,
    count: i64,
) -> Result<Job, Refusal> {
    if let Some(deployment) = state.deployment_of(current).filter(|it| it.is_active()) {
        return Err(Refusal::Invalid(format!(
            "job scaling blocked due to active deployment {}; wait for it, or fail it",
            deployment.id.short()
        )));
    }
    // Through the file's form, so that the count meets every rule that one in a file does.
    let mut edited = from_model(current);
    edited.task_groups[group].count = Some(count);
    let accepted = to_model(&edited).map_err(|problems| {
        Refusal::Invalid(problems.iter().map(|it| &*it.message).collect::<Vec<_>>().join("\n"))
    })?;
    Ok(accepted.job)
}
