//! Eligibility, and the beginning and end of a drain. The scheduler moves the services in between.

use std::collections::BTreeMap;
use std::time::Duration;

use model::{
    Allocation, Desired, Drain, DrainStatus, EvalId, JobKind, NodeId, Standing, Timestamp, Trigger,
};

use super::nodes::{evaluate_jobs, evaluate_per_node_jobs, evaluation_ids, find};
use super::timers::Tick;
use super::{Chance, Refusal};
use crate::record::{NodeRecord, Unit};
use crate::state::State;

/// Of the keys and values of a drain's `Meta` together.
const MAX_META_BYTES: usize = 16 << 10;

pub(crate) enum Order {
    /// Also gives one that is under way new terms. A deadline of zero forces it.
    Drain {
        deadline: Option<Duration>,
        spares_system_jobs: bool,
    },
    Cancel {
        mark_eligible: bool,
    },
    SetEligible(bool),
}

/// If its evaluations are lost in a crash, the node is given new ones when it connects again.
pub(crate) fn order(
    state: &State,
    id: NodeId,
    order: Order,
    meta: BTreeMap<String, String>,
    chance: &mut Chance,
) -> Result<(Vec<Unit>, Vec<EvalId>), Refusal> {
    let (record, now) = (find(state, id)?, chance.now);
    let mut standing = record.standing.clone();
    let mut units = Vec::new();
    match order {
        Order::Drain { deadline, spares_system_jobs } => {
            let earlier = record.standing.drain();
            let verb = if earlier.is_some() { "updated" } else { "set" };
            standing.drain_events.record(now, &format!("Node drain strategy {verb}"));
            standing.is_eligible = false;
            standing.last_drain = Some(Drain {
                status: DrainStatus::Draining,
                started: earlier.map_or(now, |earlier| earlier.started),
                updated: now,
                deadline: deadline.and_then(|wait| now.checked_add(wait).ok()),
                spares_system_jobs,
                meta: earlier.map(|earlier| earlier.meta.clone()).unwrap_or_default(),
            });
            add_meta(&mut standing, meta)?;
            let is_service = |each: &&Allocation| kind_of(state, each) == Some(JobKind::Service);
            let moving = state.allocations_on(id).filter(|each| each.is_live()).filter(is_service);
            units = evaluate_jobs(state, moving, Trigger::NodeDrain, chance);
        }
        Order::Cancel { mark_eligible } => {
            if standing.drain().is_some() {
                end(&mut standing, DrainStatus::Canceled, "Node drain disabled", now);
                add_meta(&mut standing, meta)?;
            }
            let is_eligible = standing.is_eligible || mark_eligible;
            set_eligible(&mut standing, is_eligible, now);
        }
        Order::SetEligible(true) if standing.drain().is_some() => {
            return Err(Refusal::Invalid(
                "can not set node's scheduling eligibility to eligible while it is draining; \
                 end the drain with `node drain -disable`"
                    .into(),
            ));
        }
        Order::SetEligible(is_eligible) => set_eligible(&mut standing, is_eligible, now),
    }
    if standing.is_eligible && !record.standing.is_eligible {
        units = evaluate_per_node_jobs(state, chance);
    }
    let evaluations = evaluation_ids(&units);
    // First, so that no evaluation can run without it.
    units.insert(0, vec![NodeRecord { standing, ..record.clone() }.into()]);
    Ok((units, evaluations))
}

fn set_eligible(standing: &mut Standing, is_eligible: bool, now: Timestamp) {
    if std::mem::replace(&mut standing.is_eligible, is_eligible) != is_eligible {
        let word = if is_eligible { "eligible" } else { "ineligible" };
        standing.events.record(now, &format!("Node marked as {word} for scheduling"));
    }
}

fn add_meta(standing: &mut Standing, meta: BTreeMap<String, String>) -> Result<(), Refusal> {
    let Some(drain) = &mut standing.last_drain else { return Ok(()) };
    drain.meta.extend(meta);
    let bytes: usize = drain.meta.iter().map(|(key, value)| key.len() + value.len()).sum();
    if bytes > MAX_META_BYTES {
        let why = format!("the drain's `Meta` takes {bytes} bytes; the limit is {MAX_META_BYTES}");
        return Err(Refusal::Invalid(why));
    }
    Ok(())
}

fn end(standing: &mut Standing, status: DrainStatus, message: &str, now: Timestamp) {
    standing.drain_events.record(now, message);
    if let Some(drain) = &mut standing.last_drain {
        (drain.status, drain.updated) = (status, now);
    }
}

/// Ends each drain once only system jobs are left, or at its deadline, and stops what remains.
pub(super) fn watch(state: &State, chance: &mut Chance) -> Tick {
    let (mut tick, now) = (Tick::default(), chance.now);
    let (mut left, mut records) = (Vec::new(), Vec::new());
    let is_system = |each: &Allocation| kind_of(state, each) == Some(JobKind::System);
    for record in state.presence.draining.iter().filter_map(|id| state.nodes.get(id)) {
        let Some(drain) = record.standing.drain() else { continue };
        let mut on_node = state.allocations_on(record.node.id);
        let is_busy = on_node.any(|each| !each.status.client.is_terminal() && !is_system(each));
        if is_busy && drain.deadline.is_none_or(|time| time > now) {
            tick.next = tick.next.into_iter().chain(drain.deadline).min();
            continue;
        }
        let wanted =
            state.allocations_on(record.node.id).filter(|it| it.is_live() || it.may_return());
        left.extend(wanted.filter(|each| !(drain.spares_system_jobs && is_system(each))));
        let mut standing = record.standing.clone();
        let forced = if is_busy { ": the deadline was reached" } else { "" };
        end(&mut standing, DrainStatus::Complete, &format!("Node drain complete{forced}"), now);
        records.push(vec![NodeRecord { standing, ..record.clone() }.into()]);
    }
    let stop = |old: &Allocation| {
        // Batch work that was lost is owed another run, and is not cut short by the drain.
        let moves = match kind_of(state, old) {
            Some(JobKind::Service) => true,
            Some(JobKind::Batch) => old.may_return(),
            _ => false,
        };
        let mut new = old.clone();
        new.stop(if moves { Desired::MIGRATING } else { Desired::DRAINED });
        vec![new.into()]
    };
    tick.units = evaluate_jobs(state, left.iter().copied(), Trigger::NodeDrain, chance);
    tick.units.extend(left.into_iter().map(stop).chain(records));
    tick
}

fn kind_of(state: &State, allocation: &Allocation) -> Option<JobKind> {
    state.version_of(allocation).map(|version| version.job.kind)
}
