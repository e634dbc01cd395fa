//! The life of a deployment, as pure functions of its allocations and the time.

use std::collections::{BTreeMap, BTreeSet};

use model::{
    Allocation, Deployment, DeploymentId, DeploymentStatus, Group, GroupName, GroupRollout, Job,
    JobKind, Stamps, Timestamp,
};

use crate::Input;
use crate::needs::Needs;
use crate::reconcile::{Edit, reconcile};

/// The deployment of a version that is being stored, if it has any.
pub fn open(input: &Input, id: DeploymentId) -> Option<Deployment> {
    let job = &input.job.job;
    let rolls = |group: &&Group| group.update.max_parallel > 0 && group.count > 0;
    let rolling: Vec<_> = job.groups.iter().filter(rolls).collect();
    if job.kind != JobKind::Service || job.stop || rolling.is_empty() {
        return None;
    }
    let mut replaced = BTreeSet::new();
    if rolling.iter().any(|group| group.update.canary > 0) {
        let needs = Needs::of_each_group(job);
        let none_held = BTreeMap::new();
        let wanted = reconcile(input, &needs, &none_held).wanted;
        let outdated = wanted.iter().filter(|wanted| wanted.edit == Edit::Replace);
        replaced.extend(outdated.map(|wanted| wanted.allocation.group.clone()));
    }
    let groups = rolling.into_iter().map(|group| {
        let canaries = if replaced.contains(&group.name) { group.update.canary } else { 0 };
        let progress_by = next_deadline(group, input.now);
        (group.name.clone(), GroupRollout { canaries, progress_by, ..GroupRollout::default() })
    });
    let mut deployment = Deployment {
        id,
        job_id: job.id.clone(),
        job_index: input.job.index,
        status: DeploymentStatus::Running,
        description: String::new(),
        groups: groups.collect(),
        stamps: Stamps::default(),
    };
    deployment.description = describe_running(&deployment, job).to_owned();
    Some(deployment)
}

pub struct Advanced {
    pub deployment: Deployment,
    /// Whether it has just failed in a group that asks for the last stable version back.
    pub reverts: bool,
    /// Whether the scheduler may now have something to do.
    pub needs_scheduling: bool,
}

/// Brings an active deployment up to date. `watched_since` is when the server started: time in
/// which nobody could make progress counts against no deadline.
pub fn advance(
    old: &Deployment,
    job: &Job,
    allocations: &[&Allocation],
    watched_since: Timestamp,
    now: Timestamp,
) -> Advanced {
    let tallies = tally(old, allocations);
    let tally_of = |group: &Group| tallies.get(&group.name).copied().unwrap_or_default();
    let is_running = old.status == DeploymentStatus::Running;
    let promotes = is_running
        && awaiting_promotion(old, job).all(|(group, rollout)| {
            group.update.auto_promote && tally_of(group).ready_canaries >= rollout.canaries
        });

    let mut new = old.clone();
    let (mut is_done, mut has_progressed, mut failure, mut reverts) = (true, false, None, false);
    for group in &job.groups {
        let Some(rollout) = new.groups.get_mut(&group.name) else { continue };
        let Tally { placed, healthy, unhealthy, ready, ready_canaries } = tally_of(group);
        let is_promoted = promotes && rollout.awaits_promotion();
        let progressed = is_promoted || healthy > rollout.healthy;
        has_progressed |= is_promoted || healthy != rollout.healthy;
        let promoted = rollout.promoted || is_promoted;
        *rollout = GroupRollout { placed, healthy, unhealthy, promoted, ..*rollout };

        let is_settled = match rollout.awaits_promotion() {
            true => ready_canaries >= rollout.canaries,
            false => ready >= group.count,
        };
        is_done &= is_settled && !rollout.awaits_promotion();
        rollout.progress_by = match rollout.progress_by {
            _ if is_settled || !is_running => None,
            Some(time) if !progressed => next_deadline(group, watched_since).max(Some(time)),
            _ => next_deadline(group, now),
        };
        let cause = if rollout.progress_by.is_some_and(|time| time <= now) {
            Some("Failed due to progress deadline")
        } else {
            let is_strict = is_running && group.update.progress_deadline.is_zero();
            (is_strict && unhealthy > 0).then_some("Failed due to unhealthy allocations")
        };
        reverts |= cause.is_some() && group.update.auto_revert;
        failure = failure.or(cause);
    }

    let (status, description) = match failure {
        Some(cause) => (DeploymentStatus::Failed, cause),
        None if !is_running => (DeploymentStatus::Paused, "Deployment is paused"),
        None if is_done => (DeploymentStatus::Successful, "Deployment completed successfully"),
        None => (DeploymentStatus::Running, describe_running(&new, job)),
    };
    (new.status, new.description) = (status, description.to_owned());
    let is_unfinished =
        |it: &&Allocation| it.is_live() && (it.job_index != old.job_index || it.is_canary());
    let needs_scheduling = failure.is_some()
        || (has_progressed && allocations.iter().any(is_unfinished))
        || (promotes && awaiting_promotion(old, job).next().is_some());
    Advanced { deployment: new, reverts, needs_scheduling }
}

/// How many of the group's canaries are running and healthy.
pub fn ready_canaries(
    deployment: &Deployment,
    group: &GroupName,
    allocations: &[&Allocation],
) -> u32 {
    tally(deployment, allocations).get(group).map_or(0, |tally| tally.ready_canaries)
}

#[derive(Clone, Copy, Default)]
struct Tally {
    placed: u32,
    healthy: u32,
    unhealthy: u32,
    /// Healthy and still live.
    ready: u32,
    ready_canaries: u32,
}

fn tally<'a>(
    deployment: &Deployment,
    allocations: &[&'a Allocation],
) -> BTreeMap<&'a GroupName, Tally> {
    let mut tallies = BTreeMap::<_, Tally>::new();
    for &allocation in allocations.iter().filter(|each| each.is_in(deployment.id)) {
        let tally = tallies.entry(&allocation.group).or_default();
        let health = allocation.is_healthy();
        let is_ready = health == Some(true) && allocation.is_live() && !allocation.is_unknown();
        tally.placed += 1;
        tally.healthy += u32::from(health == Some(true));
        tally.unhealthy += u32::from(health == Some(false));
        tally.ready += u32::from(is_ready && !allocation.is_canary());
        tally.ready_canaries += u32::from(is_ready && allocation.is_canary());
    }
    tallies
}

fn next_deadline(group: &Group, from: Timestamp) -> Option<Timestamp> {
    let deadline = group.update.progress_deadline;
    from.checked_add(deadline).ok().filter(|_| !deadline.is_zero())
}

fn awaiting_promotion<'a>(
    deployment: &'a Deployment,
    job: &'a Job,
) -> impl Iterator<Item = (&'a Group, &'a GroupRollout)> {
    let groups = job.groups.iter().filter_map(|it| Some((it, deployment.groups.get(&it.name)?)));
    groups.filter(|(_, rollout)| rollout.awaits_promotion())
}

fn describe_running(deployment: &Deployment, job: &Job) -> &'static str {
    match awaiting_promotion(deployment, job).map(|(group, _)| group.update.auto_promote).min() {
        None => "Deployment is running",
        Some(false) => "Deployment is running but requires manual promotion",
        Some(true) => "Deployment is running pending automatic promotion",
    }
}
