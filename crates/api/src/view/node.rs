//! A node, in a list and in full.

use std::collections::BTreeMap;

use model::{Index, NodeStatus, Stamps, Standing, Support, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Cpu, Disk, DrainStrategy, LastDrain, Memory, text_or_empty};

super::views! {
    struct NodeStub {
        id as "ID": String,
        name: String,
        address: String,
        datacenter: String,
        node_class: String,
        node_pool: String,
        version: String,
        drain: bool,
        scheduling_eligibility: String,
        last_drain: Option<LastDrain>,
        /// `ready`, `disconnected` or `down`.
        status: String,
        status_description: String,
        drivers: BTreeMap<String, DriverInfo>,
        create_index: Index,
        modify_index: Index,
    }

    /// What a node has beyond its line in a list.
    struct NodeDetails {
        http_addr as "HTTPAddr": String,
        tls_enabled as "TLSEnabled": bool,
        attributes: BTreeMap<String, String>,
        meta: BTreeMap<String, String>,
        node_resources: NodeResources,
        reserved_resources: ReservedResources,
        /// The named ones: `default` is not among them.
        host_networks: BTreeMap<String, HostNetwork>,
        host_volumes: BTreeMap<String, HostVolume>,
        /// Bowline's own; empty unless the node leases one.
        overlay_subnet: String,
        events: Vec<NodeEvent>,
        drain_strategy: Option<DrainStrategy>,
        /// Seconds since 1970.
        status_updated_at: i64,
    }

    struct DriverInfo {
        detected: bool,
        healthy: bool,
        health_description: String,
        update_time: Timestamp,
    }

    struct NodeCpu {
        /// In MHz.
        cpu_shares: u64,
        reservable_cpu_cores: Vec<u16>,
    }

    struct NodeResources {
        cpu: NodeCpu,
        memory: Memory,
        disk: Disk,
        node_networks: Vec<NodeNetwork>,
        min_dynamic_port: u16,
        max_dynamic_port: u16,
    }

    struct ReservedResources {
        cpu: Cpu,
        memory: Memory,
        disk: Disk,
    }

    /// A network mode that the node offers.
    struct NodeNetwork {
        mode: String,
        device: String,
        addresses: Vec<NodeAddress>,
    }

    struct NodeAddress {
        /// The host network's name.
        alias: String,
        address: String,
        family: String,
        reserved_ports: String,
    }

    struct HostNetwork {
        name: String,
        cidr as "CIDR": String,
        interface: String,
        reserved_ports: String,
    }

    struct HostVolume {
        name: String,
        path: String,
        read_only: bool,
    }

    struct NodeEvent {
        timestamp: Timestamp,
        subsystem: String,
        message: String,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    #[serde(flatten)]
    pub stub: NodeStub,
    #[serde(flatten)]
    pub details: NodeDetails,
}

impl NodeStub {
    pub fn new(
        node: &model::Node,
        standing: &Standing,
        is_connected: bool,
        stamps: &Stamps,
    ) -> Self {
        let driver = |support: &Support| DriverInfo {
            detected: *support == Support::Available,
            healthy: *support == Support::Available,
            health_description: match support {
                Support::Available => "Healthy".into(),
                Support::Missing(why) => why.clone(),
            },
            update_time: stamps.modify_time,
        };
        let is_in_grace = standing.status == NodeStatus::Ready && !is_connected;
        let default = node.host_networks.get(model::DEFAULT);
        Self {
            id: node.id.to_string(),
            name: node.name.clone(),
            address: text_or_empty(default.and_then(|network| network.addresses.first())),
            datacenter: node.datacenter.clone(),
            node_class: node.class.clone(),
            node_pool: node.pool.clone(),
            version: model::NOMAD_VERSION.into(),
            drain: standing.drain().is_some(),
            scheduling_eligibility: if standing.is_eligible { "eligible" } else { "ineligible" }
                .into(),
            last_drain: standing.last_drain.as_ref().map(LastDrain::from),
            status: standing.status.to_string(),
            status_description: text_or_empty(
                is_in_grace.then_some("out of touch, and in its grace"),
            ),
            drivers: node.drivers.iter().map(|(name, has)| (name.clone(), driver(has))).collect(),
            create_index: stamps.create_index,
            modify_index: stamps.modify_index,
        }
    }
}

impl Node {
    pub fn new(
        node: &model::Node,
        standing: &Standing,
        is_connected: bool,
        stamps: &Stamps,
    ) -> Self {
        let named = node.host_networks.iter().filter(|(name, _)| *name != model::DEFAULT);
        let host_networks = named.map(|(name, network)| {
            let view = HostNetwork {
                name: name.clone(),
                cidr: network.cidr.clone(),
                interface: network.interface.clone(),
                reserved_ports: network.reserved_ports.to_string(),
            };
            (name.clone(), view)
        });
        let host_volumes = node.host_volumes.iter().map(|(name, volume)| {
            let path = volume.path.display().to_string();
            (name.clone(), HostVolume { name: name.clone(), path, read_only: volume.read_only })
        });
        let details = NodeDetails {
            http_addr: node.http_address.clone(),
            overlay_subnet: text_or_empty(node.overlay.subnet()),
            tls_enabled: node.has_https,
            attributes: node.attributes.clone(),
            meta: node.meta.clone(),
            node_resources: NodeResources {
                cpu: NodeCpu {
                    cpu_shares: node.total.cpu_mhz,
                    reservable_cpu_cores: node.cores.reservable.0.iter().copied().collect(),
                },
                memory: Memory { memory_mb: node.total.memory_mb },
                disk: Disk { disk_mb: node.total.disk_mb },
                node_networks: networks(node),
                min_dynamic_port: node.dynamic_ports.0,
                max_dynamic_port: node.dynamic_ports.1,
            },
            reserved_resources: ReservedResources {
                cpu: Cpu { cpu_shares: node.reserved.cpu_mhz },
                memory: Memory { memory_mb: node.reserved.memory_mb },
                disk: Disk { disk_mb: node.reserved.disk_mb },
            },
            host_networks: host_networks.collect(),
            host_volumes: host_volumes.collect(),
            events: events(node, standing, stamps),
            drain_strategy: standing.drain().map(DrainStrategy::from),
            status_updated_at: standing.since.unwrap_or(stamps.create_time).as_second(),
        };
        Self { stub: NodeStub::new(node, standing, is_connected, stamps), details }
    }
}

fn networks(node: &model::Node) -> Vec<NodeNetwork> {
    let bridge = (node.bridge == Support::Available)
        .then(|| NodeNetwork { mode: "bridge".into(), ..NodeNetwork::default() });
    let hosts = node.host_networks.iter().map(|(name, network)| NodeNetwork {
        mode: "host".into(),
        device: network.interface.clone(),
        addresses: (network.addresses.iter())
            .map(|address| NodeAddress {
                alias: name.clone(),
                address: address.to_string(),
                family: if address.is_ipv4() { "ipv4" } else { "ipv6" }.into(),
                reserved_ports: network.reserved_ports.to_string(),
            })
            .collect(),
    });
    let working = node.cni.by_name.iter().filter(|(_, support)| **support == Support::Available);
    let cni = working
        .map(|(name, _)| NodeNetwork { mode: format!("cni/{name}"), ..NodeNetwork::default() });
    bridge.into_iter().chain(cni).chain(hosts).collect()
}

/// Nomad's JSON has no other place for what is wrong with a node's network.
fn events(node: &model::Node, standing: &Standing, stamps: &Stamps) -> Vec<NodeEvent> {
    let registered = NodeEvent {
        timestamp: stamps.create_time,
        subsystem: "Cluster".into(),
        message: "Node registered".into(),
    };
    let bridge = match &node.bridge {
        Support::Available => None,
        Support::Missing(why) => Some(format!("Bridge mode is not available: {why}")),
    };
    let hosts = node.host_networks.iter().filter_map(|(name, network)| {
        Some(format!("Host network {name:?} has no address: {}", network.problem.as_ref()?))
    });
    let cni = node.cni.by_name.iter().filter_map(|(name, support)| match support {
        Support::Available => None,
        Support::Missing(why) => Some(format!("CNI network {name:?} is not available: {why}")),
    });
    let problems = bridge.into_iter().chain(cni).chain(hosts).map(|message| NodeEvent {
        timestamp: stamps.modify_time,
        subsystem: "Network".into(),
        message,
    });
    let kinds = [
        ("Network", &node.network_events),
        ("Cluster", &standing.events),
        ("Drain", &standing.drain_events),
    ];
    let mut past = Vec::new();
    for (subsystem, events) in kinds {
        past.extend(events.iter().map(|(timestamp, message)| NodeEvent {
            timestamp,
            subsystem: subsystem.into(),
            message: message.into(),
        }));
    }
    past.sort_by_key(|event| event.timestamp);
    std::iter::once(registered).chain(past).chain(problems).collect()
}
