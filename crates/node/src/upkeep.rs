//! The part of the node's description that comes of its work, and not of the machine.

use std::collections::BTreeSet;

use model::{AllocId, NodeEvents, Timestamp};

use crate::Shared;

#[derive(Default)]
pub(crate) struct Upkeep {
    capacity: (u32, BTreeSet<AllocId>),
    events: NodeEvents,
    pub(crate) overlay: model::overlay::Standing,
    pub(crate) refuses_store: bool,
}

impl Upkeep {
    pub(crate) fn add_to(&self, node: &mut model::Node) {
        (node.bridge_capacity, node.in_old_subnet) = self.capacity.clone();
        node.overlay = self.overlay.clone();
        node.refuses_store = self.refuses_store;
        node.network_events = self.events.clone();
    }
}

impl Shared {
    pub(crate) fn publish_capacity(&self) {
        let (room, outsiders) = self.network.capacity();
        let now = (room, outsiders.iter().filter_map(|id| id.parse().ok()).collect());
        self.upkeep.send_if_modified(|it| std::mem::replace(&mut it.capacity, now) != it.capacity);
    }

    /// For the log, and for `node status`, whose events begin with a capital.
    pub(crate) fn record_event(&self, line: &str) {
        tracing::warn!("{line}");
        let mut message = line.to_owned();
        message.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        self.upkeep.send_modify(|upkeep| upkeep.events.record(Timestamp::now(), &message));
    }
}
