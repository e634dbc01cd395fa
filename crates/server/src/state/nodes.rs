//! Nodes in memory: which are connected, and when the others are given up.

use std::collections::{BTreeMap, BTreeSet};

use model::{NodeId, NodeStatus, Timestamp};
use scheduler::{Availability, Contact};

use super::State;
use crate::record::NodeRecord;

/// No store holds this: no leader can vouch for what another one heard.
#[derive(Clone, Default)]
pub(crate) struct Presence {
    connected: BTreeSet<NodeId>,
    /// When the grace of each other node ends, or ended.
    graces: BTreeMap<NodeId, Timestamp>,
    /// When each absent node is next looked at, both ways round.
    reviews: BTreeMap<NodeId, Timestamp>,
    agenda: BTreeSet<(Timestamp, NodeId)>,
    pub draining: BTreeSet<NodeId>,
}

impl Presence {
    pub(crate) fn is_connected(&self, node: NodeId) -> bool {
        self.connected.contains(&node)
    }

    /// Earliest first.
    pub(crate) fn agenda(&self) -> impl Iterator<Item = (Timestamp, NodeId)> {
        self.agenda.iter().copied()
    }

    /// Nothing is decided of a node before its grace ends.
    fn review(&mut self, node: NodeId, time: Option<Timestamp>) {
        if let Some(old) = self.reviews.remove(&node) {
            self.agenda.remove(&(old, node));
        }
        if let Some((time, grace)) = time.zip(self.graces.get(&node).copied()) {
            self.reviews.insert(node, time.max(grace));
            self.agenda.insert((time.max(grace), node));
        }
    }
}

impl State {
    pub(crate) fn await_nodes(&mut self, until: Timestamp) {
        self.presence.graces = self.nodes.keys().map(|id| (*id, until)).collect();
        for id in Vec::from_iter(self.nodes.keys().copied()) {
            self.refresh_node(id);
        }
    }

    /// False if it was connected already.
    pub(crate) fn connect(&mut self, node: NodeId) -> bool {
        self.presence.graces.remove(&node);
        let is_new = self.presence.connected.insert(node);
        self.refresh_node(node);
        is_new
    }

    pub(crate) fn hang_up(&mut self, node: NodeId, grace: Timestamp) {
        if self.presence.connected.remove(&node) {
            self.presence.graces.insert(node, grace);
            self.refresh_node(node);
        }
    }

    /// One of its unknown allocations has changed, and its status may have to follow.
    pub(super) fn review_node(&mut self, node: NodeId) {
        if self.nodes.get(&node).is_some_and(|it| it.standing.status == NodeStatus::Disconnected) {
            self.presence.review(node, Some(Timestamp::MIN));
        }
    }

    pub(super) fn put_node(&mut self, record: NodeRecord) {
        (self.changed.nodes, self.changed.room) = (self.index, self.index);
        let id = record.node.id;
        self.usage.set_node(record.node.clone(), Availability::OPEN);
        let known = self.nodes.get(&id).and_then(|it| it.node.overlay.lease.as_ref());
        self.overlay.replace(known, record.node.overlay.lease.as_ref());
        self.nodes.insert(id, record);
        self.refresh_node(id);
    }

    pub(super) fn delete_node(&mut self, id: NodeId) {
        (self.changed.nodes, self.changed.room) = (self.index, self.index);
        let lease = self.nodes.remove(&id).and_then(|record| record.node.overlay.lease);
        self.overlay.replace(lease.as_ref(), None);
        self.usage.remove_node(id);
        self.presence.review(id, None);
        self.presence.graces.remove(&id);
        self.presence.draining.remove(&id);
        self.forget_work(id);
    }

    pub(super) fn forget_work(&mut self, node: NodeId) {
        if !self.nodes.contains_key(&node) && self.allocations_on(node).next().is_none() {
            self.on_node.remove(&node);
        }
    }

    fn refresh_node(&mut self, id: NodeId) {
        let Some(NodeRecord { standing, .. }) = self.nodes.get(&id) else { return };
        let (contact, review) = match standing.status {
            _ if self.presence.is_connected(id) => (Contact::Connected, None),
            NodeStatus::Ready => (Contact::InGrace, Some(Timestamp::MIN)),
            NodeStatus::Disconnected | NodeStatus::Down => (Contact::Gone, standing.next_loss),
        };
        self.presence.review(id, review);
        let is_draining = standing.drain().is_some();
        if is_draining {
            self.presence.draining.insert(id);
        } else {
            self.presence.draining.remove(&id);
        }
        let is_eligible = standing.is_eligible;
        self.usage.set_availability(id, Availability { contact, is_eligible, is_draining });
    }
}
