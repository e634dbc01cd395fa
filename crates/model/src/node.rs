//! A machine, as it describes itself.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::{AllocId, HostVolume, NodeCores, NodeId, PortSet, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub id: NodeId,
    pub name: String,
    pub region: String,
    pub datacenter: String,
    pub pool: String,
    pub class: String,
    /// Where its HTTP API can be called.
    pub http_address: String,
    #[serde(default)]
    pub has_https: bool,
    pub attributes: BTreeMap<String, String>,
    pub meta: BTreeMap<String, String>,
    pub total: Capacity,
    /// The part of `total` that is kept from allocations.
    pub reserved: Capacity,
    #[serde(default)]
    pub cores: NodeCores,
    #[serde(default)]
    pub host_volumes: BTreeMap<String, HostVolume>,
    /// By driver name.
    pub drivers: BTreeMap<String, Support>,
    /// Whether it can make network namespaces, which mode `none` needs.
    pub isolation: Support,
    pub bridge: Support,
    /// How many allocations its bridge has room for, besides those `in_old_subnet`.
    pub bridge_capacity: u32,
    /// Allocations that began before the bridge's subnet was changed, and hold none of its addresses.
    #[serde(default)]
    pub in_old_subnet: BTreeSet<AllocId>,
    #[serde(default)]
    pub overlay: crate::overlay::Standing,
    #[serde(default)]
    pub network_events: NodeEvents,
    /// Its running tasks came from another store than the leader's, so it takes no orders.
    #[serde(default)]
    pub refuses_store: bool,
    /// Whether its bridge is dual stack, and so can publish ports on IPv6 addresses.
    pub bridge_has_ipv6: bool,
    pub cni: CniNetworks,
    /// By name; `default` is always there.
    pub host_networks: BTreeMap<String, HostNetwork>,
    /// Whether bridge-mode ports are published on all of its addresses.
    pub publish_everywhere: bool,
    /// Every address that the machine has, in a host network or not, or had a moment ago.
    pub addresses: BTreeSet<IpAddr>,
    /// Inclusive.
    pub dynamic_ports: (u16, u16),
}

impl Node {
    /// The value of `attr.kernel.name`, `meta.rack`, `node.class` and the like.
    pub fn property(&self, name: &str) -> Option<String> {
        match name.split_once('.')? {
            ("attr", key) => self.attributes.get(key).cloned(),
            ("meta", key) => self.meta.get(key).cloned(),
            ("node", "unique.id") => Some(self.id.to_string()),
            ("node", "unique.name") => Some(self.name.clone()),
            ("node", "region") => Some(self.region.clone()),
            ("node", "datacenter") => Some(self.datacenter.clone()),
            ("node", "pool") => Some(self.pool.clone()),
            ("node", "class") => Some(self.class.clone()),
            _ => None,
        }
    }

    /// What may follow `node.` in a reference.
    pub const FIELDS: [&str; 6] =
        ["unique.id", "unique.name", "region", "datacenter", "pool", "class"];
}

/// The latest things that befell a node, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeEvents(BTreeSet<(Timestamp, String)>);

impl NodeEvents {
    const KEPT: usize = 10;

    pub fn record(&mut self, time: Timestamp, message: &str) {
        self.0.insert((time, message.to_owned()));
        if self.0.len() > Self::KEPT {
            self.0.pop_first();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Timestamp, &str)> {
        self.0.iter().map(|(time, message)| (*time, message.as_str()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capacity {
    pub cpu_mhz: u64,
    pub memory_mb: u64,
    pub disk_mb: u64,
}

/// What a node has for `cni/NAME` modes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CniNetworks {
    pub by_name: BTreeMap<String, Support>,
    /// Why it has no other, and the cure.
    pub absence: String,
}

/// Whether a node can do something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Support {
    Available,
    /// With the cause and the cure.
    Missing(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostNetwork {
    /// The `interface` and `cidr` that select it, as far as they were given.
    pub interface: String,
    pub cidr: String,
    /// Most preferred first.
    pub addresses: Vec<IpAddr>,
    /// Why it has no address, when it has none.
    pub problem: Option<String>,
    /// Its own and the node's.
    pub reserved_ports: PortSet,
}
