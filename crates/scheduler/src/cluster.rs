//! The nodes, and what is taken on each.

use std::collections::HashMap;
use std::sync::Arc;

use model::{AllocId, Allocation, JobId, Node, NodeId};

use crate::usage::Usage;

/// Kept up to date by its owner, so that no run of the scheduler has to add up the whole cluster.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// Sorted by id, so that plans do not depend on the order in which nodes arrived.
    members: Vec<Member>,
    /// Apart from the nodes, because an allocation may be known before its node is.
    usage: HashMap<NodeId, Usage>,
    /// The job of each live allocation, to name the holder of a port.
    jobs: HashMap<AllocId, JobId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) node: Arc<Node>,
    pub(crate) ready: bool,
}

impl Cluster {
    /// Adds a node or replaces its description. Only a ready node is given new allocations.
    pub fn set_node(&mut self, node: Node, ready: bool) {
        let position = self.position(node.id);
        let member = Member { node: Arc::new(node), ready };
        match position {
            Ok(position) => self.members[position] = member,
            Err(position) => self.members.insert(position, member),
        }
    }

    /// Counts the allocation's grant as taken, if it is live.
    pub fn add(&mut self, allocation: &Allocation) {
        if allocation.is_live() {
            self.usage.entry(allocation.node_id).or_default().take(allocation);
            self.jobs.insert(allocation.id, allocation.job_id.clone());
        }
    }

    /// Undoes [`Self::add`]; it must be given the same value.
    pub fn remove(&mut self, allocation: &Allocation) {
        if allocation.is_live() {
            self.usage.entry(allocation.node_id).or_default().release(allocation);
            self.jobs.remove(&allocation.id);
        }
    }

    pub(crate) fn members(&self) -> &[Member] {
        &self.members
    }

    pub(crate) fn member(&self, id: NodeId) -> Option<&Member> {
        self.position(id).ok().map(|position| &self.members[position])
    }

    pub(crate) fn usage(&self, id: NodeId) -> &Usage {
        static UNUSED: Usage = Usage::new();
        self.usage.get(&id).unwrap_or(&UNUSED)
    }

    pub(crate) fn job_of(&self, id: AllocId) -> Option<&JobId> {
        self.jobs.get(&id)
    }

    fn position(&self, id: NodeId) -> Result<usize, usize> {
        self.members.binary_search_by_key(&id, |member| member.node.id)
    }
}
