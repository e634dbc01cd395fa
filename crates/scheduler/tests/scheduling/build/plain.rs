//! The plain nodes and jobs that the tests and the benchmark share.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use model::driver::RawExecConfig;
use model::{
    Affinity, Capacity, Constraint, Driver, Group, HostNetwork, Job, JobKind, LogLimits, Network,
    Node, NodeCores, NodeId, Operator, Port, ReschedulePolicy, Resources, RestartPolicy,
    SpreadRule, SpreadTarget, Support, Task, Word,
};

pub(crate) fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

pub(crate) fn node_id(number: u16) -> NodeId {
    NodeId::from_bits(number.into())
}

/// Has room for ten plain allocations, and the address 192.0.2.1.
pub(crate) fn node(number: u16) -> Node {
    let mut node = Node {
        id: node_id(number),
        name: format!("node{number}"),
        region: "global".into(),
        datacenter: "dc1".into(),
        pool: "default".into(),
        class: String::new(),
        http_address: String::new(),
        has_https: false,
        attributes: BTreeMap::new(),
        meta: BTreeMap::new(),
        total: Capacity { cpu_mhz: 1000, memory_mb: 1000, disk_mb: 1000 },
        reserved: Capacity::default(),
        cores: NodeCores { reservable: "0-3".parse().unwrap(), mhz_each: 200 },
        host_volumes: BTreeMap::new(),
        drivers: [("raw_exec".into(), Support::Available)].into(),
        isolation: Support::Available,
        bridge: Support::Available,
        bridge_capacity: 4093,
        overlay: Default::default(),
        in_old_subnet: Default::default(),
        network_events: Default::default(),
        refuses_store: false,
        host_networks: BTreeMap::new(),
        bridge_has_ipv6: true,
        cni: Default::default(),
        publish_everywhere: false,
        addresses: [].into(),
        dynamic_ports: (20000, 32000),
    };
    set_network(&mut node, "default", &["192.0.2.1"]);
    node
}

pub(crate) fn node_with(number: u16, bend: impl FnOnce(&mut Node)) -> Node {
    let mut node = node(number);
    bend(&mut node);
    node
}

pub(crate) fn in_rack(number: u16, rack: &str) -> Node {
    node_with(number, |node| node.meta = [("rack".into(), rack.into())].into())
}

pub(crate) fn set_network(node: &mut Node, name: &str, addresses: &[&str]) {
    let addresses = addresses.iter().map(|text| ip(text)).collect();
    node.host_networks.insert(name.into(), HostNetwork { addresses, ..HostNetwork::default() });
    node.addresses = node.host_networks.values().flat_map(|it| it.addresses.clone()).collect();
}

pub(crate) fn job(id: &str, groups: impl Into<Vec<Group>>) -> Job {
    Job {
        id: id.parse().unwrap(),
        name: id.into(),
        region: "global".into(),
        kind: JobKind::Service,
        stop: false,
        periodic: None,
        parameterized: None,
        origin: None,
        priority: 50,
        datacenters: vec!["*".into()],
        node_pool: "default".into(),
        constraints: Vec::new(),
        preferences: Default::default(),
        meta: BTreeMap::new(),
        groups: groups.into(),
    }
}

/// Asks for 100 of each resource.
pub(crate) fn group(name: &str, count: u32) -> Group {
    let restart = RestartPolicy::default_for(JobKind::Service);
    let task = Task {
        services: Vec::new(),
        name: "main".parse().unwrap(),
        driver: Driver::RawExec(RawExecConfig::default()),
        user: None,
        lifecycle: None,
        leader: false,
        shutdown_delay: Duration::ZERO,
        actions: Vec::new(),
        env: BTreeMap::new(),
        meta: BTreeMap::new(),
        constraints: Vec::new(),
        affinities: Vec::new(),
        volume_mounts: Vec::new(),
        resources: Resources { cpu_mhz: 100, memory_mb: 100, ..Resources::default() },
        restart,
        payload_file: None,
        artifacts: Vec::new(),
        logs_disabled: false,
        templates: Vec::new(),
        log_limits: LogLimits { max_files: 10, max_file_size_mb: 10 },
        kill_signal: None,
        kill_timeout: Duration::from_secs(5),
    };
    Group {
        services: Vec::new(),
        name: name.parse().unwrap(),
        count,
        constraints: Vec::new(),
        preferences: Default::default(),
        meta: BTreeMap::new(),
        network: Network::default(),
        disk_mb: 100,
        disk_handover: Default::default(),
        volumes: BTreeMap::new(),
        restart,
        reschedule: ReschedulePolicy::default_for(JobKind::Service),
        shutdown_delay: Duration::ZERO,
        update: Default::default(),
        migrate: Default::default(),
        disconnect: Default::default(),
        tasks: vec![task],
    }
}

pub(crate) fn with_ports(mut group: Group, ports: &[(&str, Port)]) -> Group {
    group.network.ports = ports.iter().map(|(label, it)| (label.to_string(), it.clone())).collect();
    group
}

pub(crate) fn dynamic(network: &str) -> Port {
    Port { fixed: None, to: None, host_network: network.into(), ignore_collision: false }
}

pub(crate) fn constraint(attribute: &str, operator: &str, value: &str) -> Constraint {
    let operator = Operator::from_word(operator).unwrap();
    Constraint { attribute: attribute.into(), operator, value: value.into() }
}

pub(crate) fn affinity(attribute: &str, value: &str, weight: i8) -> Affinity {
    Affinity { condition: constraint(attribute, "=", value), weight }
}

pub(crate) fn spread(attribute: &str, targets: &[(&str, u8)]) -> SpreadRule {
    let target = |&(value, percent): &(&str, u8)| SpreadTarget { value: value.into(), percent };
    SpreadRule {
        attribute: attribute.into(),
        weight: 50,
        targets: targets.iter().map(target).collect(),
    }
}
