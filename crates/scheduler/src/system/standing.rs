//! Where a system job stands before anything is planned.

use std::collections::BTreeMap;

use model::{Allocation, ClientStatus, Desired, GroupName, NodeId, Timestamp};

use crate::Input;
use crate::failure::Tally;
use crate::needs::Needs;

#[derive(Default)]
pub(super) struct GroupOutcome {
    /// How many more running allocations may be replaced now.
    pub(super) allowance: u32,
    /// When the first of those that use up the allowance will have run for `stagger`.
    pub(super) freed_at: Option<Timestamp>,
    pub(super) has_node: bool,
    /// Allocations that a node has no room for, or that cannot replace a running one.
    pub(super) unplaced: u32,
    pub(super) rejections: Tally,
}

type Place<'a> = (NodeId, &'a GroupName, u32);

/// A place belongs to its live allocation, or else to the last that ended by itself. Also gives
/// the live ones that have no place.
pub(super) fn find_holders<'a>(
    input: &Input<'a>,
    groups: &[Needs],
) -> (BTreeMap<Place<'a>, &'a Allocation>, Vec<&'a Allocation>) {
    let mut claims: Vec<&Allocation> = input.allocations.to_vec();
    // Batch work that a drain cut short does not run again.
    let is_batch = input.job.job.kind.is_batch();
    let holds =
        |each: &Allocation| each.desired == Desired::Run || (is_batch && each.was_drained());
    claims.retain(|each| each.is_live() || (holds(each) && each.next.is_none()));
    claims.sort_by_key(|each| (each.is_live(), each.job_index, each.stamps.create_index, each.id));
    let (mut holders, mut surplus) = (BTreeMap::new(), Vec::new());
    for claim in claims.into_iter().rev() {
        let place = (claim.node_id, &claim.group, claim.ordinal);
        let asks =
            |needs: &Needs| needs.group.name == claim.group && claim.ordinal < needs.rules.count;
        if groups.iter().any(asks) && !holders.contains_key(&place) {
            holders.insert(place, claim);
        } else if claim.is_live() {
            surplus.push(claim);
        }
    }
    (holders, surplus)
}

/// A replacement counts against `max_parallel` until it has run for `stagger`, so one that never
/// does halts the edit.
pub(super) fn pace<'a>(
    input: &Input,
    needs: &Needs,
    holders: impl Iterator<Item = &'a Allocation>,
) -> GroupOutcome {
    let update = &needs.group.update;
    if update.max_parallel == 0 || input.job.job.kind.is_batch() {
        return GroupOutcome { allowance: u32::MAX, ..GroupOutcome::default() };
    }
    let mut outcome = GroupOutcome { allowance: update.max_parallel, ..GroupOutcome::default() };
    let is_new = |each: &&Allocation| {
        each.group == needs.group.name
            && each.job_index == input.job.index
            && each.previous.is_some()
            && each.absent_since.is_none()
    };
    for new in holders.filter(is_new) {
        let started = new.status.tasks.values().filter_map(|task| task.started).max();
        let started = started.filter(|_| new.status.client == ClientStatus::Running);
        let settled = started.and_then(|time| time.checked_add(update.stagger).ok());
        if settled.is_none_or(|time| time > input.now) {
            outcome.allowance = outcome.allowance.saturating_sub(1);
            outcome.freed_at = outcome.freed_at.into_iter().chain(settled).min();
        }
    }
    outcome
}
