//! Chooses between an allocation that has come back and its replacement.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use model::{Allocation, ClientStatus, Desired, Reconcile, TaskPhase};

use super::Prelude;
use crate::needs::Needs;
use crate::reconcile::{Edit, edit};
use crate::{Input, Step};

const OUTRIVALLED: &str = "alloc not needed due to disconnected client reconnect";

impl Prelude<'_> {
    pub(super) fn choose_among_rivals(&mut self) {
        let seat = |each: &Allocation| (each.group.clone(), each.ordinal, each.is_canary());
        let returned = self.find(|each| is_present(each) && each.next.is_some());
        let mut contested: BTreeMap<_, _> =
            returned.into_iter().map(|it| (seat(&self.allocations[it]), Vec::new())).collect();
        if contested.is_empty() {
            return;
        }
        let has_claim = |each: &Allocation| {
            each.desired == Desired::Run && (each.is_live() || each.next.is_none())
        };
        for position in self.find(has_claim) {
            contested.entry(seat(&self.allocations[position])).and_modify(|it| it.push(position));
        }
        let groups = Needs::of_each_group(&self.input.job.job);
        for ((group, ..), rivals) in contested {
            if let Some(needs) = groups.iter().find(|needs| needs.group.name == group) {
                self.keep_one(needs, &rivals);
            }
        }
    }

    fn keep_one(&mut self, needs: &Needs, rivals: &[usize]) {
        let (input, all) = (self.input, &self.allocations);
        let has_done_the_work = |position: &usize| {
            input.job.job.kind.is_batch()
                && all[*position].job_index == input.job.index
                && all[*position].status.client == ClientStatus::Complete
        };
        let present = rivals.iter().copied().filter(|position| is_present(&all[*position]));
        let best = || present.max_by_key(|position| merit(input, needs, &all[*position]));
        let Some(winner) = rivals.iter().copied().find(has_done_the_work).or_else(best) else {
            return;
        };
        for loser in rivals.iter().filter(|position| **position != winner) {
            self.stop(*loser, OUTRIVALLED);
        }
        // Last, so that a plan which is cut short leaves the contest open.
        if self.allocations[winner].next.is_some() {
            self.allocations[winner].to_mut().next = None;
            self.steps.push(Step::Reinstate { id: self.allocations[winner].id });
        }
    }
}

fn is_present(allocation: &Allocation) -> bool {
    allocation.is_live() && !allocation.is_unknown()
}

/// One that would have to be replaced anyway loses, whatever the policy. A tie goes to the
/// replacement, which has been serving.
fn merit(input: &Input, needs: &Needs, rival: &Allocation) -> impl Ord + use<> {
    let is_current = edit(input, needs, rival.job_index) != Edit::Replace;
    let may_stay = !input.cluster.is_draining(rival.node_id);
    let is_running = rival.status.client == ClientStatus::Running;
    let (is_newest, age) = (rival.next.is_none(), rival.stamps.create_index);
    let by_policy = match needs.rules.disconnect.reconcile {
        Reconcile::KeepOriginal => (!is_newest, -i128::from(age)),
        Reconcile::KeepReplacement => (is_newest, 0),
        Reconcile::BestScore => {
            let node = input.cluster.member(rival.node_id).map(|member| &member.node);
            let met = needs.affinities.iter().filter(|(it, _)| node.is_some_and(|n| it.holds(n)));
            (is_running, met.map(|(_, weight)| i128::from(*weight)).sum())
        }
        Reconcile::LongestRunning => {
            let running = rival.status.tasks.values().filter(|it| it.phase == TaskPhase::Running);
            let up_since = running.filter_map(|task| task.started).max();
            (up_since.is_some(), up_since.map_or(0, |time| -time.as_nanosecond()))
        }
    };
    (is_current, may_stay, by_policy, is_newest, age, Reverse(rival.id))
}
