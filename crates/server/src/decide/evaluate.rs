//! Running an evaluation: the scheduler's plan as changes, and what is left to do later.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use model::{
    AllocId, Allocation, EvalId, EvalStatus, Evaluation, JobId, JobVersion, Timestamp, Trigger,
};
use scheduler::{Input, Plan, Step};

use super::Chance;
use crate::record::{Change, Unit};
use crate::state::State;

/// The evaluations to run now: highest priority first, then oldest first.
pub(crate) fn due(state: &State, now: Timestamp, retry_blocked: bool) -> Vec<(EvalId, JobId)> {
    let is_due = |evaluation: &&Evaluation| match evaluation.status {
        EvalStatus::Blocked => retry_blocked,
        _ => evaluation.wait_until.is_none_or(|time| time <= now),
    };
    let mut due: Vec<_> = state.open_evaluations().filter(is_due).collect();
    due.sort_by_key(|evaluation| (Reverse(evaluation.priority), evaluation.stamps.create_index));
    due.into_iter().map(|evaluation| (evaluation.id, evaluation.job_id.clone())).collect()
}

/// The evaluation is closed by the last unit, so one that is cut short runs again.
pub(crate) fn evaluate(state: &State, id: EvalId, chance: &mut Chance) -> Vec<Unit> {
    let Some(evaluation) = state.evaluations.get(&id).filter(|_| state.open.contains(&id)) else {
        return Vec::new();
    };
    let Some(job) = state.job(&evaluation.job_id) else {
        return vec![vec![closed(evaluation, EvalStatus::Canceled, "the job was purged")]];
    };
    let allocations: Vec<_> = state.allocations_of(&evaluation.job_id).collect();
    let input = Input {
        job: job.current,
        versions: &job.all.versions,
        deployment: state.deployment_of(job.current),
        allocations: &allocations,
        cluster: &state.usage,
        eval_id: id,
        now: chance.now,
        seed: chance.random.u64(..),
    };
    let plan = scheduler::schedule(&input);
    if let Err(violation) = scheduler::check(&input, &plan) {
        let why = format!("the plan was unsafe and was not applied: {violation}");
        return vec![vec![closed(evaluation, EvalStatus::Failed, &why)]];
    }
    let conclusion = conclude(state, evaluation, job.current, &plan, chance);
    let mut edits = Edits { state, edited: BTreeMap::new() };
    let steps = plan.steps.into_iter().map(|step| edits.apply(step, id, job.current));
    steps.chain([conclusion]).filter(|unit| !unit.is_empty()).collect()
}

/// For one whose plan can never be stored.
pub(crate) fn abandon(state: &State, id: EvalId, why: &str) -> Vec<Unit> {
    let bare = |old: &Evaluation| Evaluation { failures: BTreeMap::new(), ..old.clone() };
    let evaluation = state.evaluations.get(&id).map(bare);
    Vec::from_iter(evaluation.map(|it| vec![closed(&it, EvalStatus::Failed, why)]))
}

/// Allocations as the steps so far have left them.
struct Edits<'a> {
    state: &'a State,
    edited: BTreeMap<AllocId, Allocation>,
}

impl Edits<'_> {
    fn apply(&mut self, step: Step, evaluation: EvalId, version: &JobVersion) -> Unit {
        match step {
            Step::Stop { id, reason } => Vec::from_iter(self.edit(id, |old| old.stop(&reason))),
            Step::Reinstate { id } => Vec::from_iter(self.edit(id, |old| old.next = None)),
            Step::Update { id } => {
                let deployment = self.state.deployment_of(version);
                Vec::from_iter(self.edit(id, |old| {
                    old.update_in_place(version.index, deployment);
                    old.eval_id = evaluation;
                }))
            }
            Step::Place { allocation, stop_previous } => {
                let hand_over = |old: &mut Allocation| {
                    old.next = Some(allocation.id);
                    if let Some(reason) = stop_previous {
                        old.stop(&reason);
                    }
                };
                let previous = allocation.previous.and_then(|id| self.edit(id, hand_over));
                previous.into_iter().chain([(*allocation).into()]).collect()
            }
        }
    }

    fn edit(&mut self, id: AllocId, edit: impl FnOnce(&mut Allocation)) -> Option<Change> {
        let stored = self.state.allocation(id)?;
        let allocation = self.edited.entry(id).or_insert_with(|| stored.clone());
        edit(allocation);
        Some(allocation.clone().into())
    }
}

/// Leaves the job at most one blocked evaluation and one delayed one, both up to date.
fn conclude(
    state: &State,
    evaluation: &Evaluation,
    version: &JobVersion,
    plan: &Plan,
    chance: &mut Chance,
) -> Unit {
    let mut unit = Vec::new();
    let mut has_timer = false;
    for other in state.open_evaluations_of(&version.job.id) {
        let is_waiting = other.status == EvalStatus::Blocked || other.wait_until.is_some();
        if other.id == evaluation.id || !is_waiting {
            continue;
        } else if other.wait_until.is_some() && other.wait_until == plan.wake_at {
            has_timer = true;
        } else {
            unit.push(closed(other, EvalStatus::Canceled, "superseded by a later evaluation"));
        }
    }

    let mut follow_up = |trigger, description: &str| Evaluation {
        previous: Some(evaluation.id),
        description: description.to_owned(),
        ..chance.pending_evaluation(version, trigger)
    };
    if plan.wake_at.is_some() && !has_timer {
        let timer = match evaluation.trigger {
            Trigger::RollingUpdate => {
                follow_up(Trigger::RollingUpdate, "created to go on after `stagger`")
            }
            _ => follow_up(Trigger::AllocFailure, "created for delayed rescheduling"),
        };
        unit.push(Evaluation { wait_until: plan.wake_at, ..timer }.into());
    }
    let mut outcome = Evaluation { failures: plan.failures.clone(), ..evaluation.clone() };
    if plan.failures.is_empty() {
        outcome.status = EvalStatus::Complete;
    } else if evaluation.status != EvalStatus::Blocked {
        let blocked = Evaluation {
            status: EvalStatus::Blocked,
            failures: plan.failures.clone(),
            ..follow_up(Trigger::QueuedAllocs, "created to place remaining allocations")
        };
        (outcome.status, outcome.blocked) = (EvalStatus::Complete, Some(blocked.id));
        unit.push(blocked.into());
    }
    if outcome != *evaluation {
        unit.push(outcome.into());
    }
    unit
}

fn closed(evaluation: &Evaluation, status: EvalStatus, why: &str) -> Change {
    Evaluation { status, description: why.to_owned(), ..evaluation.clone() }.into()
}
