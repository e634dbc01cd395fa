//! Addresses that reach across machines: each node leases a subnet of one range.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use crate::Node;
use crate::protocol::Generation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub range: Ipv4Net,
    /// The prefix length of each node's subnet; longer than the range's.
    pub node_prefix: u8,
}

/// What the server has given one node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// Those that it was decided by. `None` once the overlay is off.
    pub settings: Option<Settings>,
    /// The machine's end of the tunnel.
    pub address: Option<Ipv4Addr>,
    /// For new allocations.
    pub subnet: Option<Ipv4Net>,
    /// From earlier settings, and still routed for the allocations that began under them.
    pub former: BTreeSet<Ipv4Net>,
}

impl Lease {
    pub fn subnets(&self) -> impl Iterator<Item = Ipv4Net> {
        self.subnet.into_iter().chain(self.former.iter().copied())
    }

    /// Why it has no subnet though the overlay is on, and the cure.
    pub fn refusal(&self) -> Option<String> {
        let Settings { range, node_prefix } = self.settings.filter(|_| self.subnet.is_none())?;
        Some(match self.address {
            None => "the node has no IPv4 address for the tunnel; \
                     set client.network_interface to an interface that has one"
                .to_owned(),
            Some(_) => format!(
                "every /{node_prefix} of {range} is leased; \
                 widen server.overlay.cidr, or purge the nodes that are gone"
            ),
        })
    }
}

/// A node's part in the overlay.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// A node tells of the one that it remembers, and the server stores the one that it decides on.
    pub lease: Option<Lease>,
    /// Why the node does not use it, and the cure.
    pub problem: Option<String>,
}

impl Standing {
    /// The subnet of the node's new allocations in bridge mode.
    pub fn subnet(&self) -> Option<Ipv4Net> {
        self.lease.as_ref()?.subnet
    }

    /// Why it can start none.
    pub fn obstacle(&self) -> Option<String> {
        let lease = self.lease.as_ref().filter(|lease| lease.settings.is_some())?;
        lease.refusal().or_else(|| self.problem.clone())
    }
}

impl Node {
    /// `bridge_capacity`, even before the node has heard of its lease.
    pub fn bridge_room(&self) -> u32 {
        // All but the network's own address, the gateway's and the broadcast's.
        let usable = |subnet: Ipv4Net| subnet.hostmask().to_bits().saturating_sub(2);
        self.overlay.subnet().map_or(u32::MAX, usable).min(self.bridge_capacity)
    }
}

/// What a node is told of the overlay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct News {
    pub generation: Generation,
    pub lease: Option<Lease>,
    /// Whether `routes` replace all that the node knows.
    pub whole: bool,
    /// The machine that has each subnet. `None` is a subnet that has been freed.
    pub routes: BTreeMap<Ipv4Net, Option<Ipv4Addr>>,
}
