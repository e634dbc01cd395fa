//! The nodes, and what is taken on each.

use std::collections::{HashMap, HashSet};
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
    /// Those that are connected, and can be told to stop things.
    draining: HashSet<NodeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Availability {
    pub contact: Contact,
    pub is_eligible: bool,
    pub is_draining: bool,
}

impl Availability {
    pub const OPEN: Self =
        Self { contact: Contact::Connected, is_eligible: true, is_draining: false };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contact {
    Connected,
    /// It is expected back, so nothing is put on it and nothing is taken off it.
    InGrace,
    Gone,
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) node: Arc<Node>,
    /// Whether it may be given new allocations.
    pub(crate) ready: bool,
    pub(crate) contact: Contact,
}

impl Cluster {
    /// Adds a node or replaces its description.
    pub fn set_node(&mut self, node: Node, availability: Availability) {
        let id = node.id;
        let member = Member { node: Arc::new(node), ready: false, contact: Contact::Gone };
        match self.position(id) {
            Ok(position) => self.members[position] = member,
            Err(position) => self.members.insert(position, member),
        }
        self.set_availability(id, availability);
    }

    pub fn set_availability(&mut self, id: NodeId, availability: Availability) {
        let Availability { contact, is_eligible, is_draining } = availability;
        let Ok(position) = self.position(id) else { return };
        let member = &mut self.members[position];
        member.contact = contact;
        member.ready = contact == Contact::Connected && is_eligible && !is_draining;
        if contact == Contact::Connected && is_draining {
            self.draining.insert(id);
        } else {
            self.draining.remove(&id);
        }
    }

    /// None of its allocations may be live.
    pub fn remove_node(&mut self, id: NodeId) {
        if let Ok(position) = self.position(id) {
            self.members.remove(position);
        }
        self.usage.remove(&id);
        self.draining.remove(&id);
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

    pub(crate) fn contact(&self, id: NodeId) -> Contact {
        self.member(id).map_or(Contact::Gone, |member| member.contact)
    }

    pub(crate) fn is_draining(&self, id: NodeId) -> bool {
        self.draining.contains(&id)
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
