//! What submitting a job would do. The real decisions are run on a copy of the state, so a plan
//! cannot differ from the run that follows it.

use std::collections::{BTreeMap, BTreeSet};

use api::view::{GroupUpdates, PlanAnnotations, PlanResponse, PlannedAddress};
use model::{Allocation, Deployment, Evaluation, Group, Job};

use super::{Chance, Refusal, Submission, evaluate, register};
use crate::record::Unit;
use crate::state::State;

pub(crate) fn plan(
    before: &State,
    job: &Job,
    chance: &mut Chance,
) -> Result<PlanResponse, Refusal> {
    let old = before.visible_job(&job.id).map(|found| found.current);
    let (after, evaluation) = rehearse(before, job.clone(), chance)?;
    let failures = evaluation.iter().flat_map(|evaluation| &evaluation.failures);

    let mut updates = count_updates(before, &after, job);
    let newest = after.job(&job.id).map(|found| found.current.index);
    for (group, failure) in failures.clone() {
        // As in Nomad, what is wanted counts even if it has no place yet.
        let counts = updates.entry(group.to_string()).or_default();
        if rollout(&after, job)
            .and_then(|it| it.groups.get(group))
            .is_some_and(|it| it.awaits_promotion())
        {
            counts.canary += failure.unplaced;
            continue;
        }
        let replaces =
            live(&after, job).any(|it| it.group == *group && Some(it.job_index) != newest);
        let replacements = if replaces { failure.unplaced.min(counts.ignore) } else { 0 };
        counts.ignore -= replacements;
        counts.destructive_update += replacements;
        counts.place += failure.unplaced - replacements;
    }
    let replacing_fields = replacing_fields(before, job, &updates);
    let mut diff = api::diff::diff(old.map(|old| &old.job), job);
    for group in &mut diff.task_groups {
        group.updates = updates.get(&group.name).map(GroupUpdates::by_name).unwrap_or_default();
    }
    let (opening, closing) = if rollout(&after, job).is_some() || job.kind.is_per_node() {
        addresses(before, &rehearse(before, all_at_once(job), chance)?.0, job)
    } else {
        addresses(before, &after, job)
    };
    Ok(PlanResponse {
        annotations: PlanAnnotations { by_group: updates },
        diff: Some(diff),
        failed_groups: failures.map(|(group, why)| (group.to_string(), why.into())).collect(),
        job_modify_index: old.map_or(0, |old| old.index),
        next_periodic_launch: job.schedule().and_then(|schedule| schedule.next(chance.now)),
        index: before.index,
        warnings: String::new(),
        replacing_fields,
        opening,
        closing,
    })
}

fn rollout<'a>(state: &'a State, job: &Job) -> Option<&'a Deployment> {
    state.deployments_of(&job.id).next_back().filter(|deployment| deployment.is_active())
}

/// Does in one step what the job's deployment does in the end.
fn all_at_once(job: &Job) -> Job {
    let mut job = job.clone();
    job.groups.iter_mut().for_each(|group| group.update.max_parallel = 0);
    job
}

/// The state after the job is registered and evaluated once, and that evaluation.
fn rehearse(
    state: &State,
    job: Job,
    chance: &mut Chance,
) -> Result<(State, Option<Evaluation>), Refusal> {
    let mut state = state.clone();
    let now = chance.now;
    let commit = |state: &mut State, unit: Unit| {
        state.index += 1;
        unit.iter().for_each(|change| state.apply(change.stamped(state.index, now)));
    };
    let id = job.id.clone();
    let submission = Submission { job, source: None, check_index: None, preserve_counts: false };
    let (unit, receipt) = register(&state, submission, chance)?;
    commit(&mut state, unit);
    let evaluation = match receipt.evaluation {
        Some(evaluation) => evaluation,
        // As in Nomad, the plan of a parent is that of one launch.
        None => {
            let parent = state.job(&id).ok_or(Refusal::NotFound)?.current;
            let launch = chance.pending_evaluation(parent, model::Trigger::JobRegister);
            commit(&mut state, vec![launch.clone().into()]);
            launch.id
        }
    };
    for unit in evaluate(&state, evaluation, chance) {
        commit(&mut state, unit);
    }
    let evaluation = state.evaluations.remove(&evaluation);
    Ok((state, evaluation))
}

fn live<'a>(state: &'a State, job: &Job) -> impl Iterator<Item = &'a Allocation> {
    state.allocations_of(&job.id).filter(|allocation| allocation.is_live())
}

fn count_updates(before: &State, after: &State, job: &Job) -> BTreeMap<String, GroupUpdates> {
    let mut updates = BTreeMap::<String, GroupUpdates>::new();
    let mut leaving: BTreeMap<_, _> = live(before, job).map(|old| (old.id, old)).collect();
    let (kept, new): (Vec<_>, Vec<_>) =
        live(after, job).partition(|it| leaving.contains_key(&it.id));
    for allocation in kept {
        let counts = updates.entry(allocation.group.to_string()).or_default();
        match leaving.remove(&allocation.id) {
            Some(old) if old.job_index != allocation.job_index => counts.in_place_update += 1,
            _ => counts.ignore += 1,
        }
    }
    for allocation in new {
        let counts = updates.entry(allocation.group.to_string()).or_default();
        match allocation.previous.and_then(|previous| leaving.remove(&previous)) {
            Some(_) => counts.destructive_update += 1,
            None if allocation.is_canary() => counts.canary += 1,
            None => counts.place += 1,
        }
    }
    for allocation in leaving.values() {
        updates.entry(allocation.group.to_string()).or_default().stop += 1;
    }
    updates
}

/// Against the versions that are running, which need not be the newest.
fn replacing_fields(
    state: &State,
    job: &Job,
    updates: &BTreeMap<String, GroupUpdates>,
) -> BTreeMap<String, Vec<String>> {
    let running: BTreeMap<_, _> =
        live(state, job).map(|it| ((it.job_index, &it.group), it)).collect();
    let mut fields = BTreeMap::<String, BTreeSet<String>>::new();
    for allocation in running.into_values() {
        if let Some((old, new)) = group_of(state, allocation).zip(job.group(&allocation.group)) {
            let mut found = api::diff::replacing_fields(old, (job, new));
            let counts = updates.get(allocation.group.as_str());
            if found.is_empty() && counts.is_some_and(|it| it.destructive_update + it.canary > 0) {
                found = api::diff::moving_fields(old, (job, new));
            }
            fields.entry(allocation.group.to_string()).or_default().extend(found);
        }
    }
    let named = fields.into_iter().filter(|(_, fields)| !fields.is_empty());
    named.map(|(group, fields)| (group, Vec::from_iter(fields))).collect()
}

fn group_of<'a>(state: &'a State, allocation: &Allocation) -> Option<(&'a Job, &'a Group)> {
    let job = &state.version_of(allocation)?.job;
    Some((job, job.group(&allocation.group)?))
}

/// Those that open, and those that close. One that only passes to a replacement does neither.
fn addresses(
    before: &State,
    after: &State,
    job: &Job,
) -> (Vec<PlannedAddress>, Vec<PlannedAddress>) {
    let published = |state: &State| -> BTreeSet<_> {
        let of = |allocation: &Allocation| -> Vec<_> {
            let is_new = !before.allocations.contains_key(&allocation.id);
            let asked = group_of(state, allocation).map(|(_, group)| &group.network.ports);
            let ports = allocation.grant.ports.iter().map(|(label, port)| {
                let is_static = asked.and_then(|ports| ports.get(label)?.fixed).is_some();
                // The real run draws its own numbers; the id keeps such ports apart.
                let unknown = (is_new && !is_static).then_some(allocation.id);
                let number = if unknown.is_some() { 0 } else { port.host_port };
                (allocation.group.to_string(), label.clone(), port.host_ip, number, unknown)
            });
            ports.collect()
        };
        live(state, job).flat_map(of).collect()
    };
    let (old, new) = (published(before), published(after));
    let only_in = |these: &BTreeSet<_>, those| {
        let view = |(task_group, label, ip, port, _): (_, _, std::net::IpAddr, _, _)| {
            PlannedAddress { task_group, label, host_ip: ip.to_string(), port }
        };
        these.difference(those).cloned().map(view).collect()
    };
    (only_in(&new, &old), only_in(&old, &new))
}
