//! Registering and stopping a job. The new version and its evaluation commit together.

use std::sync::Arc;

use model::{EvalId, Index, Job, JobId, JobVersion, Stamps, Trigger};

use super::{Chance, Refusal};
use crate::record::{Change, JobRecord, Record, SourceRecord, Unit};
use crate::state::{JobRef, State};

/// Leaves room in the commit for the job's record and its evaluation.
pub(super) const MAX_JOB_BYTES: usize = store::MAX_COMMIT_BYTES - (8 << 10);

const NO_COPYING: &str = "`migrate` in `ephemeral_disk` keeps files only within a node: an \
    allocation that moves to another starts with an empty disk";

pub(crate) struct Submission {
    pub job: Job,
    /// Its `version` is filled in here.
    pub source: Option<SourceRecord>,
    /// The job's `JobModifyIndex` as the caller last saw it; 0 for none.
    pub check_index: Option<Index>,
    /// Keep the counts that the job's groups have now.
    pub preserve_counts: bool,
}

#[derive(Debug)]
pub(crate) struct Receipt {
    /// A periodic or parameterized job has none.
    pub evaluation: Option<EvalId>,
    pub index: Index,
    pub job_index: Index,
    pub warning: Option<String>,
}

impl Receipt {
    /// Empty if there is none.
    pub(crate) fn eval_id(&self) -> String {
        self.evaluation.map(|id| id.to_string()).unwrap_or_default()
    }
}

pub(crate) fn register(
    state: &State,
    submission: Submission,
    chance: &mut Chance,
) -> Result<(Unit, Receipt), Refusal> {
    let Submission { mut job, source, check_index, preserve_counts } = submission;
    super::partitions::admit(state, &job)?;
    let existing = state.visible_job(&job.id);
    let found = existing.map_or(0, |existing| existing.current.index);
    if let Some(expected) = check_index.filter(|expected| *expected != found) {
        return Err(Refusal::Conflict { expected, found });
    }
    super::children::admit(existing.map(|existing| &existing.current.job), &job)?;
    if let Some(JobRef { current, .. }) = existing {
        if current.job.kind != job.kind {
            return Err(Refusal::KindChanged { from: current.job.kind, to: job.kind });
        }
        for group in job.groups.iter_mut().filter(|_| preserve_counts) {
            group.count = current.job.group(&group.name).map_or(group.count, |old| old.count);
        }
    }

    let inherited = inherited_meta_bytes(&job);
    let migrates = state.nodes.len() > 1 && job.groups.iter().any(|it| it.disk_handover.migrate);
    let (mut unit, mut receipt) = submit(state, existing, job, false, Trigger::JobRegister, chance);
    receipt.warning = migrates.then(|| NO_COPYING.to_owned());
    let job_bytes = fitting(&unit, inherited)?;
    if let Some(source) = source.filter(|_| receipt.job_index == receipt.index) {
        let source = SourceRecord { version: receipt.index, ..source };
        let source = [Change::Put(Record::Source(Arc::new(source)))];
        if job_bytes + bytes(&source) <= MAX_JOB_BYTES {
            unit.extend(source);
        } else {
            let earlier = receipt.warning.map(|text| text + "; and ").unwrap_or_default();
            receipt.warning =
                Some(earlier + "the job file's text is too large to keep beside the job");
        }
    }
    Ok((unit, receipt))
}

/// Stores a job that its parent launches.
pub(super) fn register_child(
    state: &State,
    job: Job,
    trigger: Trigger,
    chance: &mut Chance,
) -> Result<(Unit, Receipt), Refusal> {
    let inherited = inherited_meta_bytes(&job);
    let (unit, receipt) = submit(state, None, job, false, trigger, chance);
    fitting(&unit, inherited)?;
    Ok((unit, receipt))
}

fn bytes(unit: &[Change]) -> usize {
    unit.iter().map(|change| change.operation().bytes()).sum()
}

/// The size of the unit, unless it is too large.
fn fitting(unit: &[Change], inherited: usize) -> Result<usize, Refusal> {
    match bytes(unit) {
        own if own + inherited > MAX_JOB_BYTES => Err(Refusal::TooLarge(own + inherited)),
        own => Ok(own),
    }
}

/// What a node's records hold beyond the job's own: every task has a copy of the `meta` around it.
fn inherited_meta_bytes(job: &Job) -> usize {
    let bytes = |meta| serde_json::to_vec(meta).map_or(0, |json| json.len());
    let tasks: usize = job.groups.iter().map(|group| group.tasks.len()).sum();
    let of_groups =
        job.groups.iter().map(|group| bytes(&group.meta) * group.tasks.len().saturating_sub(1));
    bytes(&job.meta) * tasks.saturating_sub(1) + of_groups.sum::<usize>()
}

pub(crate) fn deregister(
    state: &State,
    id: &JobId,
    purge: bool,
    chance: &mut Chance,
) -> Result<(Unit, Receipt), Refusal> {
    let existing = state.visible_job(id).ok_or(Refusal::NotFound)?;
    let job = Job { stop: true, ..existing.current.job.clone() };
    Ok(submit(state, Some(existing), job, purge, Trigger::JobDeregister, chance))
}

/// A job equal to its newest version gets an evaluation and no new version.
fn submit(
    state: &State,
    existing: Option<JobRef>,
    job: Job,
    purged: bool,
    trigger: Trigger,
    chance: &mut Chance,
) -> (Unit, Receipt) {
    let index = state.index + 1;
    let mut unit = Vec::new();
    let is_placed = !job.is_parent();
    let evaluation = match existing.filter(|existing| existing.current.job == job && !purged) {
        Some(unchanged) => chance.pending_evaluation(unchanged.current, trigger),
        None => {
            let number = existing.map_or(0, |existing| existing.current.number + 1);
            let old = existing.map(|existing| existing.record);
            let record = JobRecord {
                id: job.id.clone(),
                current: index,
                purged,
                launched: None,
                marked_stable: old.map(|old| old.marked_stable.clone()).unwrap_or_default(),
                scalings: old.map(|old| old.scalings.clone()).unwrap_or_default(),
                stamps: old.map_or(Stamps::default(), |old| old.stamps),
            };
            let version = Arc::new(JobVersion { job, number, index, submitted: chance.now });
            unit.extend([Record::Job(record), Record::Version(version.clone())].map(Change::Put));
            unit.extend(super::deployments::succeed(state, &version, chance));
            chance.pending_evaluation(&version, trigger)
        }
    };
    let receipt = Receipt {
        evaluation: is_placed.then_some(evaluation.id),
        index,
        job_index: evaluation.job_index,
        warning: None,
    };
    unit.extend(is_placed.then(|| evaluation.into()));
    (unit, receipt)
}
