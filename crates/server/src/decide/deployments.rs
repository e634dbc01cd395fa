//! Opening, watching and steering deployments.

use model::{
    AllocId, Allocation, Deployment, DeploymentId, DeploymentStatus, EvalId, Health, JobVersion,
    Timestamp, Trigger,
};
use scheduler::{Input, rollout};

use super::timers::Tick;
use super::{Chance, Refusal, versions};
use crate::record::Unit;
use crate::state::{JobRef, State};

/// What goes with a new version: the end of the deployment before it, and the start of its own.
pub(super) fn succeed(state: &State, version: &JobVersion, chance: &mut Chance) -> Unit {
    let job = &version.job;
    let earlier = state.deployments_of(&job.id).next_back().filter(|it| it.is_active());
    let why = match job.stop {
        true => "Cancelled because job is stopped",
        false => "Cancelled due to newer version of job",
    };
    let cancelled = earlier.map(|earlier| ended(earlier, DeploymentStatus::Cancelled, why));
    let allocations: Vec<_> = state.allocations_of(&job.id).collect();
    let no_versions = Default::default();
    let input = Input {
        job: version,
        versions: state.jobs.get(&job.id).map_or(&no_versions, |all| &all.versions),
        deployment: None,
        allocations: &allocations,
        cluster: &state.usage,
        eval_id: EvalId::from_bits(0),
        now: chance.now,
        seed: 0,
    };
    let opened = rollout::open(&input, DeploymentId::from_bits(chance.random.u128(..)));
    cancelled.into_iter().chain(opened).map(Into::into).collect()
}

fn ended(deployment: &Deployment, status: DeploymentStatus, why: &str) -> Deployment {
    Deployment { status, description: why.to_owned(), ..deployment.clone() }
}

/// Brings each active deployment up to date with its allocations and the time.
pub(super) fn watch(state: &State, chance: &mut Chance) -> Tick {
    let mut tick = Tick::default();
    for old in state.active_deployments() {
        let Some(job) = state.job(&old.job_id) else { continue };
        let deadline = old.groups.values().filter_map(|group| group.progress_by).min();
        tick.next = tick.next.into_iter().chain(deadline).min();
        let is_overdue = deadline.is_some_and(|time| time <= chance.now);
        if job.all.changed <= old.stamps.modify_index && !is_overdue {
            continue;
        }
        let allocations: Vec<_> = state.allocations_of(&old.job_id).collect();
        let rollout::Advanced { deployment, reverts, needs_scheduling } =
            rollout::advance(old, &job.current.job, &allocations, state.started, chance.now);
        if reverts {
            // Alone, since the version that it stores is known by the number of its commit.
            return Tick { units: vec![save(state, job, deployment, true, chance).0], ..tick };
        } else if needs_scheduling {
            tick.units.push(save(state, job, deployment, false, chance).0);
        } else if deployment != *old {
            tick.units.push(vec![deployment.into()]);
        }
    }
    tick
}

pub(crate) enum Order {
    Fail,
    Pause(bool),
    /// `None` for every group.
    Promote(Option<Vec<String>>),
    /// Whether each is healthy.
    Rule(Vec<(AllocId, bool)>),
}

pub(crate) struct Steered {
    pub evaluation: EvalId,
    /// The number of the version that the job went back to.
    pub reverted_to: Option<u64>,
}

pub(crate) fn steer(
    state: &State,
    id: DeploymentId,
    order: Order,
    chance: &mut Chance,
) -> Result<(Vec<Unit>, Steered), Refusal> {
    let (old, job) = active(state, id)?;
    let (mut new, mut units, mut reverts) = (old.clone(), Vec::new(), false);
    match order {
        Order::Fail => {
            new = ended(old, DeploymentStatus::Failed, "Deployment marked as failed");
            let groups = old.groups.keys().filter_map(|name| job.current.job.group(name));
            reverts = groups.into_iter().any(|group| group.update.auto_revert);
        }
        Order::Pause(true) => new.status = DeploymentStatus::Paused,
        Order::Pause(false) => new.status = DeploymentStatus::Running,
        Order::Promote(groups) => promote(state, &mut new, groups)?,
        Order::Rule(rulings) => {
            for (allocation, is_healthy) in rulings {
                units.push(vec![rule(state, id, allocation, is_healthy, chance.now)?.into()]);
            }
        }
    }
    if new.is_active() {
        let allocations: Vec<_> = state.allocations_of(&old.job_id).collect();
        let advanced =
            rollout::advance(&new, &job.current.job, &allocations, state.started, chance.now);
        (new, reverts) = (advanced.deployment, advanced.reverts);
    }
    let (unit, steered) = save(state, job, new, reverts, chance);
    // First, since a version that it stores is numbered for the next commit.
    units.insert(0, unit);
    Ok((units, steered))
}

fn active(state: &State, id: DeploymentId) -> Result<(&Deployment, JobRef<'_>), Refusal> {
    let deployment = state.deployments.get(&id).ok_or(Refusal::Unknown("deployment".into()))?;
    if !deployment.is_active() {
        let status = deployment.status;
        return Err(Refusal::Invalid(format!(
            "the deployment is over: its status is \"{status}\""
        )));
    }
    Ok((deployment, state.job(&deployment.job_id).ok_or(Refusal::NotFound)?))
}

fn promote(
    state: &State,
    deployment: &mut Deployment,
    groups: Option<Vec<String>>,
) -> Result<(), Refusal> {
    let waiting = deployment.groups.iter().filter(|(_, group)| group.awaits_promotion());
    let mut chosen: Vec<_> = waiting.map(|(name, group)| (name.clone(), group.canaries)).collect();
    if let Some(names) = groups {
        let is_waiting = |name: &&String| chosen.iter().any(|(it, _)| it.as_str() == *name);
        if let Some(name) = names.iter().find(|name| !is_waiting(name)) {
            return Err(Refusal::Invalid(format!("group {name:?} has no canaries to promote")));
        }
        chosen.retain(|(name, _)| names.iter().any(|it| it == name.as_str()));
    }
    if chosen.is_empty() {
        return Err(Refusal::Invalid("the deployment has no canaries to promote".into()));
    }
    let allocations: Vec<_> = state.allocations_of(&deployment.job_id).collect();
    for (name, canaries) in chosen {
        let ready = rollout::ready_canaries(deployment, &name, &allocations);
        if ready < canaries {
            return Err(Refusal::Invalid(format!(
                "Task group \"{name}\" has {ready}/{canaries} healthy allocations; promote it once its canaries are healthy"
            )));
        }
        deployment.groups.entry(name).and_modify(|group| group.promoted = true);
    }
    Ok(())
}

fn rule(
    state: &State,
    deployment: DeploymentId,
    id: AllocId,
    is_healthy: bool,
    time: Timestamp,
) -> Result<Allocation, Refusal> {
    let member = state.allocation(id).filter(|found| found.is_in(deployment));
    let stranger = || Refusal::Invalid(format!("allocation {id} is not part of the deployment"));
    let mut allocation = member.ok_or_else(stranger)?.clone();
    if let Some(trial) = &mut allocation.trial {
        let fault = (!is_healthy).then(|| "it was marked unhealthy".to_owned());
        trial.ruling = Some(Health { deployment: Some(deployment), time, fault });
    }
    Ok(allocation)
}

/// The deployment and an evaluation, in one unit with the version that takes a failed one back.
fn save(
    state: &State,
    job: JobRef,
    mut deployment: Deployment,
    reverts: bool,
    chance: &mut Chance,
) -> (Unit, Steered) {
    let rollback = reverts.then(|| roll_back(state, job, chance));
    let (mut unit, steered) = match rollback {
        Some(Ok((unit, evaluation, number))) => {
            deployment.description += &format!(" - rolling back to job version {number}");
            (unit, Steered { evaluation, reverted_to: Some(number) })
        }
        stays => {
            if let Some(Err(why)) = stays {
                deployment.description += &format!(" - {why}");
            }
            let evaluation = chance.pending_evaluation(job.current, Trigger::DeploymentWatcher);
            let steered = Steered { evaluation: evaluation.id, reverted_to: None };
            (vec![evaluation.into()], steered)
        }
    };
    // Last, so that it overrides the cancellation that comes with a new version.
    unit.push(deployment.into());
    (unit, steered)
}

fn roll_back(
    state: &State,
    job: JobRef,
    chance: &mut Chance,
) -> Result<(Unit, EvalId, u64), String> {
    let stable = state.last_stable(job).ok_or("no stable job version to auto revert to")?;
    let number = stable.number;
    let refused = |why: &str| format!("not rolling back to stable job version {number} as {why}");
    if stable.job == job.current.job {
        return Err(refused("current job has same specification"));
    }
    let (unit, receipt) =
        versions::restore(state, stable, chance).map_err(|why| refused(&why.to_string()))?;
    let evaluation = receipt.evaluation.ok_or_else(|| refused("it runs nothing itself"))?;
    Ok((unit, evaluation, number))
}
