//! Why nodes were turned down, summed up for the operator.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use model::PlacementFailure;

use crate::constraint::glob_matches;
use crate::needs::Needs;
use crate::{Cluster, Contact};

/// Of each kind. A reason can name something of one node, and the summary is stored.
const MAX_REASONS: usize = 20;

#[derive(Clone, Debug)]
pub(crate) enum Rejection {
    /// Not ready, or in another pool or datacenter.
    OutOfScope,
    Filtered(String),
    Exhausted(String),
}

/// Counts rejections, one for each node.
#[derive(Default)]
pub(crate) struct Tally {
    filtered: BTreeMap<String, u32>,
    exhausted: BTreeMap<String, u32>,
}

impl Tally {
    pub(crate) fn record(&mut self, rejection: Rejection) {
        match rejection {
            Rejection::OutOfScope => {}
            Rejection::Filtered(reason) => *self.filtered.entry(reason).or_default() += 1,
            Rejection::Exhausted(reason) => *self.exhausted.entry(reason).or_default() += 1,
        }
    }

    /// With `unplaced` left at zero.
    pub(crate) fn explain(&self, needs: &Needs, cluster: &Cluster) -> PlacementFailure {
        let mut failure = PlacementFailure {
            filtered: commonest(&self.filtered),
            exhausted: commonest(&self.exhausted),
            ..PlacementFailure::default()
        };
        let mut in_other_pools = 0;
        let mut by_datacenter = BTreeMap::<&str, u32>::new();
        for member in cluster.members().iter().filter(|member| member.ready) {
            if needs.pool_holds(&member.node) {
                failure.nodes_in_pool += 1;
                *by_datacenter.entry(&member.node.datacenter).or_default() += 1;
            } else {
                in_other_pools += 1;
            }
        }
        if failure.nodes_in_pool == 0 && in_other_pools > 0 {
            let reason = format!("${{node.pool}} = {}", needs.rules.node_pool);
            failure.filtered.insert(reason, in_other_pools);
        }
        // Such a node may be the only one with the group's volume.
        let would_do = |node| needs.allows(node).and_then(|()| needs.runs_on(node)).is_ok();
        for member in cluster.members().iter().filter(|it| !it.ready && needs.pool_holds(&it.node))
        {
            if failure.nodes_in_pool == 0 || would_do(&member.node) {
                let reason = match member.contact {
                    Contact::Connected => "node is ineligible or draining",
                    Contact::InGrace | Contact::Gone => "node is not connected",
                };
                *failure.filtered.entry(reason.to_owned()).or_default() += 1;
            }
        }
        for pattern in needs.rules.datacenters {
            let mut named =
                by_datacenter.iter().filter(|(name, _)| glob_matches(pattern, name)).peekable();
            if named.peek().is_none() {
                failure.nodes_available.insert(pattern.clone(), 0);
            }
            failure.nodes_available.extend(named.map(|(name, nodes)| (name.to_string(), *nodes)));
        }
        failure
    }
}

fn commonest(reasons: &BTreeMap<String, u32>) -> BTreeMap<String, u32> {
    let mut ranked: Vec<_> = reasons.iter().collect();
    ranked.sort_by_key(|(_, nodes)| Reverse(**nodes));
    let mut kept = BTreeMap::new();
    for (rank, (reason, nodes)) in ranked.into_iter().enumerate() {
        let reason = if rank < MAX_REASONS { reason } else { "other reasons" };
        *kept.entry(reason.to_owned()).or_default() += nodes;
    }
    kept
}
