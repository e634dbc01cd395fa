//! Finds a node for one allocation, in the cluster as the plan so far leaves it.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use model::{Allocation, Grant, Node, NodeId};

use crate::candidates::Candidates;
use crate::cluster::{Cluster, Member};
use crate::failure::Rejection;
use crate::needs::Needs;
use crate::ports::Allocator;
use crate::spread::Spread;
use crate::usage::Usage;

/// How many fitting nodes are compared for one allocation.
const SAMPLE: usize = 8;

pub(crate) struct Spot {
    pub(crate) node: NodeId,
    pub(crate) grant: Grant,
}

#[derive(Clone)]
pub(crate) struct Placer<'a> {
    cluster: &'a Cluster,
    static_numbers: &'a BTreeSet<u16>,
    /// Copies, of only the nodes that the plan touches.
    touched: HashMap<NodeId, Usage>,
    spread: Spread,
    rng: Rng,
}

impl<'a> Placer<'a> {
    /// `spread` counts those of the job's live allocations that the plan has not stopped.
    pub(crate) fn new(
        cluster: &'a Cluster,
        static_numbers: &'a BTreeSet<u16>,
        spread: Spread,
        rng: Rng,
    ) -> Self {
        Self { cluster, static_numbers, touched: HashMap::new(), spread, rng }
    }

    pub(crate) fn take(&mut self, needs: &Needs, allocation: &Allocation) {
        self.usage_mut(allocation.node_id).take(allocation);
        if let Some(member) = self.cluster.member(allocation.node_id) {
            self.spread.add(needs, &member.node);
        }
    }

    /// Undoes [`Self::take`].
    pub(crate) fn release(&mut self, needs: &Needs, allocation: &Allocation) {
        self.release_grant(allocation);
        if let Some(member) = self.cluster.member(allocation.node_id) {
            self.spread.remove(needs, &member.node);
        }
    }

    pub(crate) fn release_grant(&mut self, allocation: &Allocation) {
        self.usage_mut(allocation.node_id).release(allocation);
    }

    pub(crate) fn try_node(&mut self, needs: &Needs, node: NodeId) -> Option<Spot> {
        let member = self.cluster.member(node)?;
        self.score(needs, member).and_then(|_| self.grant(needs, &member.node)).ok()
    }

    /// The best of a sample. A node in `avoid` is taken only when no other fits.
    pub(crate) fn search(
        &mut self,
        needs: &Needs,
        candidates: &mut Candidates,
        avoid: &[NodeId],
    ) -> Option<Spot> {
        loop {
            // Ports cost the most to work out, so only the winner's are.
            let (place, node) = self.best_of_sample(needs, candidates, avoid)?;
            match self.grant(needs, node) {
                Ok(spot) => return Some(spot),
                Err(rejection) => candidates.reject(place, rejection),
            }
        }
    }

    fn best_of_sample(
        &self,
        needs: &Needs,
        candidates: &mut Candidates,
        avoid: &[NodeId],
    ) -> Option<(usize, &'a Node)> {
        let mut best = None;
        let mut place = 0;
        while place < SAMPLE + avoid.len()
            && let Some(position) = candidates.draw(place)
        {
            let member = &self.cluster.members()[position];
            match self.score(needs, member) {
                Ok(score) => {
                    let rank = (!avoid.contains(&member.node.id), score);
                    if best.is_none_or(|(best, _)| rank > best) {
                        best = Some((rank, (place, &*member.node)));
                    }
                    place += 1;
                }
                Err(rejection) => candidates.reject(place, rejection),
            }
        }
        best.map(|(_, found)| found)
    }

    /// Higher for a fuller node, and lower for one that already runs the group.
    fn score(&self, needs: &Needs, member: &Member) -> Result<f64, Rejection> {
        let node = &member.node;
        if !member.ready {
            return Err(Rejection::OutOfScope);
        }
        needs.allows(node)?;
        needs.runs_on(node)?;
        self.spread.admits(needs, node)?;
        let room = needs.room_left(node, self.usage(node.id))?;
        // Best fit: 1 when CPU and memory are both used up, 0 when both are idle. The powers
        // favour using them up evenly, since one that is left over alone is wasted.
        let fit = room.iter().map(|free| (10.0 - 10f64.powf(*free)) / 18.0).sum();
        Ok(match self.spread.siblings(needs, node) {
            0 => fit,
            siblings => (fit - f64::from(siblings + 1) / f64::from(needs.rules.count)) / 2.0,
        })
    }

    fn grant(&mut self, needs: &Needs, node: &Node) -> Result<Spot, Rejection> {
        let mut rng = self.rng.fork();
        let allocator = Allocator {
            node,
            usage: self.usage(node.id),
            network: &needs.group.network,
            static_numbers: self.static_numbers,
        };
        let grant = Grant {
            cpu_mhz: needs.size.cpu_mhz,
            memory_mb: needs.size.memory_mb,
            disk_mb: needs.size.disk_mb,
            bridge_address: needs.uses_bridge(),
            ports: allocator.assign(&mut rng)?,
        };
        Ok(Spot { node: node.id, grant })
    }

    fn usage(&self, node: NodeId) -> &Usage {
        self.touched.get(&node).unwrap_or_else(|| self.cluster.usage(node))
    }

    fn usage_mut(&mut self, node: NodeId) -> &mut Usage {
        self.touched.entry(node).or_insert_with(|| self.cluster.usage(node).clone())
    }
}
