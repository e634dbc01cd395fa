//! Replacements that wait for a node which is out of touch.

use std::collections::{BTreeMap, BTreeSet};

use model::{Allocation, NodeId};

use crate::failure::Tally;
use crate::needs::Needs;
use crate::{Cluster, Contact, Input, Plan};

const REASON: &str = "its node is out of touch, and must first come back or be lost";

/// Whether it cannot be told to stop, so that a replacement would be its double.
pub(crate) fn is_out_of_reach(input: &Input, allocation: &Allocation) -> bool {
    allocation.is_unknown() || input.cluster.contact(allocation.node_id) != Contact::Connected
}

/// `previous`, if its node is in its grace with a sticky disk.
pub(crate) fn keeps_files<'a>(
    input: &Input,
    needs: &Needs,
    previous: Option<&'a Allocation>,
) -> Option<&'a Allocation> {
    let sticky = previous.filter(|_| needs.group.disk_handover.keeps_files());
    sticky.filter(|previous| input.cluster.contact(previous.node_id) == Contact::InGrace)
}

/// How many wait, and for which nodes, by the group's position.
#[derive(Default)]
pub(crate) struct Waiting(BTreeMap<usize, (u32, BTreeSet<NodeId>)>);

impl Waiting {
    pub(crate) fn add(&mut self, needs: &Needs, allocation: &Allocation) {
        let (count, nodes) = self.0.entry(needs.position).or_default();
        *count += 1;
        nodes.insert(allocation.node_id);
    }

    /// As failures, so that they are seen, and tried again when a node changes.
    pub(crate) fn report(self, groups: &[Needs], cluster: &Cluster, plan: &mut Plan) {
        for (position, (count, nodes)) in self.0 {
            let needs = &groups[position];
            let explain = || Tally::default().explain(needs, cluster);
            let failure = plan.failures.entry(needs.group.name.clone()).or_insert_with(explain);
            failure.unplaced += count;
            failure.filtered.insert(REASON.to_owned(), nodes.len().try_into().unwrap_or(u32::MAX));
        }
    }
}
