//! Deleting what a job no longer needs.

use std::collections::BTreeSet;

use model::{Index, JobId};

use crate::record::{Change, Key, Unit};
use crate::state::State;

/// How many of a job's newest versions are kept although nothing runs them, as in Nomad.
const KEPT_VERSIONS: usize = 6;

/// Removes old versions, and whatever was purged once it is over. The evaluation that stopped a
/// purged job stays, for the caller that is watching it.
pub(crate) fn sweep(state: &State, id: &JobId) -> Vec<Unit> {
    let Some(job) = state.job(id) else { return Vec::new() };
    let (record, versions) = (job.record, &job.all.versions);
    let has_purged = versions.keys().next().is_some_and(|oldest| record.has_purged(*oldest));
    if !has_purged && versions.len() <= KEPT_VERSIONS {
        return Vec::new();
    }

    let mut units = Vec::new();
    let mut in_use = BTreeSet::new();
    for allocation in state.allocations_of(id) {
        if record.has_purged(allocation.job_index) && allocation.status.client.is_terminal() {
            units.push(vec![Key::Allocation(allocation.id)]);
        } else {
            in_use.insert(allocation.job_index);
        }
    }
    let is_gone = record.purged && in_use.is_empty();
    let stale = state.evaluations_of(id).filter(|evaluation| {
        record.purged
            && evaluation.job_index < record.current
            && !state.open.contains(&evaluation.id)
    });
    units.extend(stale.map(|evaluation| vec![Key::Evaluation(evaluation.id)]));

    in_use.extend(state.last_stable(job).map(|stable| stable.index));
    for (age, &index) in versions.keys().rev().enumerate().skip(1) {
        if !in_use.contains(&index) && (age >= KEPT_VERSIONS || record.has_purged(index)) {
            units.push(version_keys(id, index));
        }
    }
    if is_gone && state.open_evaluations_of(id).next().is_none() {
        units.push([version_keys(id, record.current), vec![Key::Job(id.clone())]].concat());
    }
    units.into_iter().map(|keys| keys.into_iter().map(Change::Delete).collect()).collect()
}

pub(super) fn version_keys(id: &JobId, index: Index) -> Vec<Key> {
    vec![Key::Version(id.clone(), index), Key::Source(index), Key::Deployment(id.clone(), index)]
}
