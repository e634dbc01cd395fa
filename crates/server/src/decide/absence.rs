//! Nodes that stay away: their allocations become unknown or lost, and in the end they are forgotten.

use std::time::Duration;

use model::{Allocation, Desired, EvalId, NodeId, NodeStatus, Timestamp, Trigger};

use super::nodes::{evaluate_jobs, evaluation_ids};
use super::timers::Tick;
use super::{Chance, Refusal};
use crate::record::{Change, Key, NodeRecord, Unit};
use crate::state::State;

/// Each node's record comes last, so a review that is cut short is made again.
pub(super) fn review_absent(state: &State, chance: &mut Chance) -> Tick {
    let now = chance.now;
    let due = state.presence.agenda().take_while(|(time, _)| *time <= now);
    let (mut missing, mut records) = (Vec::new(), Vec::new());
    for record in due.filter_map(|(_, id)| state.nodes.get(&id)) {
        records.push(vec![review(state, record, now, &mut missing).into()]);
    }
    let mut units = evaluate_jobs(state, missing.iter(), Trigger::NodeUpdate, chance);
    units.extend(missing.into_iter().map(|allocation| vec![allocation.into()]));
    units.extend(records);
    Tick { units, next: state.presence.agenda().next().map(|(time, _)| time) }
}

/// Adds the allocations that change to `missing`.
fn review(
    state: &State,
    record: &NodeRecord,
    now: Timestamp,
    missing: &mut Vec<Allocation>,
) -> NodeRecord {
    let mut standing = record.standing.clone();
    if standing.status == NodeStatus::Ready {
        standing.since = Some(now);
        standing.events.record(now, "Node heartbeat missed");
    }
    let since = standing.since.unwrap_or(now);
    (standing.status, standing.next_loss) = (NodeStatus::Down, None);
    for old in state.allocations_on(record.node.id).filter(|it| !it.status.client.is_terminal()) {
        let group = state.version_of(old).and_then(|version| version.job.group(&old.group));
        let lost_at = group.map(|group| group.disconnect).unwrap_or_default().lost_at(since);
        let mut new = old.clone();
        new.go_missing(since, lost_at.is_some_and(|time| time <= now));
        if new.is_unknown() {
            standing.status = NodeStatus::Disconnected;
            standing.next_loss = standing.next_loss.into_iter().chain(lost_at).min();
        }
        missing.extend((new != *old).then_some(new));
    }
    NodeRecord { standing, ..record.clone() }
}

pub(crate) fn purge(
    state: &State,
    id: NodeId,
    chance: &mut Chance,
) -> Result<(Vec<Unit>, Vec<EvalId>), Refusal> {
    super::nodes::find(state, id)?;
    if state.presence.is_connected(id) {
        return Err(Refusal::Invalid(
            "the node is connected, and would register again at once; stop its agent first".into(),
        ));
    }
    let live = state.allocations_on(id).filter(|each| each.is_live());
    let mut units = evaluate_jobs(state, live, Trigger::NodeUpdate, chance);
    let evaluations = evaluation_ids(&units);
    units.extend(remove(state, id, chance.now));
    Ok((units, evaluations))
}

/// Removes the nodes that have been down for `age`.
pub(super) fn collect(state: &State, age: Duration, now: Timestamp) -> Vec<Unit> {
    let is_old = |since: Timestamp| since.checked_add(age).is_ok_and(|time| time <= now);
    let down = state.nodes.values().filter(|it| it.standing.status == NodeStatus::Down);
    let old = down.filter(|record| record.standing.since.is_some_and(is_old));
    old.flat_map(|record| remove(state, record.node.id, now)).collect()
}

fn remove(state: &State, id: NodeId, now: Timestamp) -> Vec<Unit> {
    let give_up = |old: &Allocation| {
        let mut new = old.clone();
        new.go_missing(old.absent_since.unwrap_or(now), true);
        // No replacement will ever take its place.
        let is_per_node = state.version_of(old).is_some_and(|it| it.job.kind.is_per_node());
        if is_per_node && new.may_return() {
            new.stop(Desired::LOST);
        }
        (new != *old).then(|| vec![new.into()])
    };
    let allocations = state.allocations_on(id).filter(|it| it.is_assigned()).filter_map(give_up);
    allocations.chain([[Key::Node(id), Key::Claim(id)].map(Change::Delete).into()]).collect()
}
