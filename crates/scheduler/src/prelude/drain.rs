//! Takes a service off draining nodes, at the pace of its `migrate` block.

use std::collections::{BTreeMap, BTreeSet};

use model::{Allocation, ClientStatus, Desired, JobKind};

use super::{Prelude, is_asked_for};
use crate::Input;

impl Prelude<'_> {
    /// Batch work is left to end, and deadlines are the server's.
    pub(super) fn drain(&mut self) {
        let input = self.input;
        if input.job.job.kind != JobKind::Service {
            return;
        }
        let mut by_group = BTreeMap::<_, Vec<_>>::new();
        for position in self.find(|each| each.is_live() && is_asked_for(input, each)) {
            by_group.entry(self.allocations[position].group.clone()).or_default().push(position);
        }
        for group in &input.job.job.groups {
            let Some(mut members) = by_group.remove(&group.name) else { continue };
            let all = members.iter().map(|position| &*self.allocations[*position]);
            let (canaries, regular): (Vec<_>, Vec<_>) = all.partition(|each| each.is_canary());
            let settled = regular.iter().filter(|each| is_settled(input, each));
            let settled: BTreeSet<_> = settled.map(|each| each.ordinal).collect();
            let short = group.count as usize - settled.len()
                + canaries.iter().filter(|each| !is_settled(input, each)).count();
            let mut allowance = (group.migrate.max_parallel as usize).saturating_sub(short);

            members.retain(|it| input.cluster.is_draining(self.allocations[*it].node_id));
            // One node at a time, so that the first is empty soon.
            members
                .sort_by_key(|it| (self.allocations[*it].node_id, self.allocations[*it].ordinal));
            for position in members {
                let member = &self.allocations[position];
                if is_settled(input, member) {
                    let Some(left) = allowance.checked_sub(1) else { continue };
                    allowance = left;
                } else if member.status.client != ClientStatus::Pending {
                    continue;
                }
                self.stop(position, Desired::MIGRATING);
            }
        }
    }
}

/// Whether nothing more is awaited of it. As in Nomad, one that is found unhealthy holds no drain up.
fn is_settled(input: &Input, allocation: &Allocation) -> bool {
    if allocation.is_unknown() {
        false
    } else if input.deployment.is_some_and(|it| it.is_active() && allocation.is_in(it.id)) {
        allocation.health().is_some()
    } else if allocation.is_migrant {
        allocation.status.health.is_some()
    } else {
        allocation.status.client == ClientStatus::Running
    }
}
