//! Deleting what has been over for long enough.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use model::{Allocation, ClientStatus, Desired, Evaluation, JobKind, Keep, Retention, Timestamp};

use super::sweep::version_keys;
use crate::record::{Change, JobRecord, Key, Record, Unit};
use crate::state::{JobRef, State};

/// The versions that this leaves unused are for each job's sweep.
pub(crate) fn collect(state: &State, retention: &Retention, now: Timestamp) -> Vec<Unit> {
    let (mut units, mut gone) = (super::overlay::collect(state), BTreeSet::new());
    // After anything that writes a node, and before anything that deletes an allocation.
    units.extend(super::absence::collect(state, retention.nodes, now));
    let jobs = state.jobs.keys().filter_map(|id| state.visible_job(id));
    let dead = jobs.filter(|job| is_dead(state, *job)).map(|job| (last_change(state, job), job));
    // Counted apart, so that many children do not push out the jobs that people wrote.
    let (children, others) = dead.partition(|(_, job)| job.current.job.origin.is_some());
    for job in [children, others].into_iter().flat_map(|dead| expired(dead, retention.jobs, now)) {
        gone.insert(&job.record.id);
        units.extend(remove_job(job));
    }

    let mut keys = Vec::new();
    for (is_batch, keep) in [(false, retention.evaluations), (true, retention.batch_evaluations)] {
        let of_class = |kind: JobKind| kind.is_batch() == is_batch;
        let allocations = state.all_allocations().filter(|each| {
            let job = state.job(&each.job_id).filter(|_| !gone.contains(&each.job_id));
            job.is_some_and(|job| of_class(job.current.job.kind) && is_spent(state, each, job))
        });
        let dated = allocations.map(|each| (each.stamps.modify_time, each.id));
        let removed = BTreeSet::from_iter(expired(dated.collect(), keep, now));

        let kept = state.all_allocations().filter(|each| !removed.contains(&each.id));
        let cited: BTreeSet<_> = kept.map(|each| each.eval_id).collect();
        let is_unused = |each: &&Evaluation| {
            of_class(each.kind)
                && !gone.contains(&each.job_id)
                && !state.open.contains(&each.id)
                && !cited.contains(&each.id)
        };
        let evaluations = state.evaluations.values().filter(is_unused);
        let dated = evaluations.map(|each| (each.stamps.modify_time, each.id));
        keys.extend(removed.into_iter().map(Key::Allocation));
        keys.extend(expired(dated.collect(), keep, now).map(Key::Evaluation));
    }
    units.extend(keys.into_iter().map(|key| vec![Change::Delete(key)]));
    units.extend(super::access::collect(state, retention.expired_tokens, now));
    units
}

/// A service that has failed for good is still asked for, and stays.
fn is_dead(state: &State, job: JobRef) -> bool {
    (job.current.job.stop || job.current.job.kind.is_batch()) && state.is_over(job)
}

fn last_change(state: &State, job: JobRef) -> Timestamp {
    let stamps = state.allocations_of(&job.record.id).map(|each| each.stamps);
    stamps.map(|stamps| stamps.modify_time).fold(job.record.stamps.modify_time, Timestamp::max)
}

/// One that ended by itself and has no successor is all that keeps its work from running again.
fn is_spent(state: &State, allocation: &Allocation, job: JobRef) -> bool {
    // A deployment may be holding it on an older version.
    let is_unproven = state.deployment_of(job.current).is_some() && !state.is_deployed(job.current);
    let is_cut_short = allocation.was_drained() && job.current.job.kind.is_batch();
    let holds_its_place = (allocation.desired == Desired::Run || is_cut_short)
        && allocation.next.is_none()
        && (allocation.job_index == job.current.index || is_unproven);
    let next = allocation.next.and_then(|id| state.allocation(id));
    let is_wanted = next.is_some_and(|next| next.status.client == ClientStatus::Pending)
        || state
            .deployment_of(job.current)
            .is_some_and(|it| it.is_active() && allocation.is_in(it.id));
    !allocation.is_assigned() && !holds_its_place && !is_wanted
}

fn expired<T>(mut all: Vec<(Timestamp, T)>, keep: Keep, now: Timestamp) -> impl Iterator<Item = T> {
    all.sort_by_key(|(time, _)| Reverse(*time));
    let is_old =
        move |time| Duration::try_from(now.duration_since(time)).is_ok_and(|age| age >= keep.age);
    let ranked = all.into_iter().enumerate();
    ranked
        .filter(move |(rank, (time, _))| *rank >= keep.most || is_old(*time))
        .map(|(_, (_, it))| it)
}

/// It is marked as purged first, so that a removal that is cut short is finished by its sweep.
fn remove_job(job: JobRef) -> Vec<Unit> {
    let JobRef { record, all, .. } = job;
    let allocations = all.allocations.iter().map(|id| vec![Key::Allocation(*id)]);
    let evaluations = all.evaluations.iter().map(|id| vec![Key::Evaluation(*id)]);
    let older = all.versions.keys().filter(|index| **index != record.current);
    let older = older.map(|index| version_keys(&record.id, *index));
    let last = [version_keys(&record.id, record.current), vec![Key::Job(record.id.clone())]];
    let keys = allocations.chain(evaluations).chain(older).chain([last.concat()]);
    let mark = Change::Put(Record::Job(JobRecord { purged: true, ..record.clone() }));
    let deletions = keys.map(|keys| keys.into_iter().map(Change::Delete).collect());
    [vec![mark]].into_iter().chain(deletions).collect()
}
