//! How the node describes itself, now and whenever its addresses or CNI folders change.

mod cni;
mod docker;
mod folders;
mod grace;
mod machine;
mod reload;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Instant;

use config::{Interface, InterfaceFlags};
use drivers::{CgroupVersion, Drivers};
use model::{DEFAULT, HostNetwork, Node, NodeId, Support};
use network::host::{self, Watcher};
use network::{Network, Unavailable};
use rustix::event::{PollFd, PollFlags, poll};
use tokio::sync::watch;

use crate::{Error, Settings, spawn_thread};
pub(crate) use grace::Grace;
pub(crate) use reload::Reloadable;

/// The machine's interfaces, as address templates and host networks see them.
pub fn interfaces() -> Result<Vec<Interface>, Error> {
    let snapshot = host::snapshot()?;
    let default = snapshot.default_ipv4.or(snapshot.default_ipv6);
    let convert = |found: host::Interface| Interface {
        is_default: Some(&found.name) == default.as_ref(),
        flags: InterfaceFlags {
            up: found.up,
            loopback: found.loopback,
            broadcast: found.broadcast,
            multicast: found.multicast,
            point_to_point: found.point_to_point,
        },
        addresses: found.addresses.iter().map(|address| address.net).collect(),
        name: found.name,
    };
    Ok(snapshot.interfaces.into_iter().map(convert).collect())
}

struct Surveyor {
    reloadable: Arc<Reloadable>,
    network: Arc<Network>,
    stand_in: Option<IpAddr>,
    /// All but what depends on the network.
    fixed: Node,
}

/// Describes the node, and keeps the description up to date.
pub(crate) fn start(
    id: NodeId,
    settings: &Arc<Settings>,
    drivers: &Drivers,
    network: &Arc<Network>,
    bridge: &network::Settings,
    reloadable: &Arc<Reloadable>,
    mut grace: Grace,
) -> Result<watch::Receiver<Arc<Node>>, Error> {
    let watcher = Watcher::new()?;
    let fixed = describe_fixed(id, settings, drivers, bridge.capacity())?;
    let stand_in = stand_in_address(settings, network, bridge.gateway())?;
    let surveyor =
        Surveyor { reloadable: reloadable.clone(), network: network.clone(), stand_in, fixed };
    let mut first = surveyor.describe()?;
    docker::add(drivers, &mut first)?;
    complain(None, &first);
    grace.extend(&grace.awaited(), &mut first.addresses, Instant::now());
    let (publish, description) = watch::channel(Arc::new(first));
    tokio::spawn(docker::follow(drivers.docker().presence(), publish.clone()));
    cni::start(network.clone(), reloadable.clone(), publish.clone())?;
    spawn_thread("addresses", move || {
        if let Err(error) = follow(watcher, grace, &surveyor, &publish) {
            tracing::error!("{error}; address changes are missed until the agent is restarted");
        }
    })?;
    Ok(description)
}

fn follow(
    mut watcher: Watcher,
    mut grace: Grace,
    surveyor: &Surveyor,
    publish: &watch::Sender<Arc<Node>>,
) -> Result<(), Error> {
    let bell = &surveyor.reloadable.for_addresses;
    loop {
        let timeout = grace.remaining(Instant::now()).and_then(|time| time.try_into().ok());
        // An interrupted wait only costs a look at an empty queue.
        let _ = poll(
            &mut [PollFd::new(&watcher, PollFlags::IN), PollFd::new(bell, PollFlags::IN)],
            timeout.as_ref(),
        );
        if !watcher.drain()? && !bell.has_rung() && timeout.is_none() {
            continue;
        }
        let before = publish.borrow().clone();
        match surveyor.describe() {
            Ok(mut node) => {
                grace.extend(&before.addresses, &mut node.addresses, Instant::now());
                complain(Some(&before), &node);
                revise(publish, |now| {
                    cni::carry_over(now, &mut node);
                    docker::carry_over(now, &mut node);
                    node
                });
            }
            Err(error) => {
                tracing::warn!("{error}");
                // A deadline that has passed would make this loop spin.
                grace = Grace::default();
            }
        }
    }
}

/// Several writers each keep a part of the description, so each starts from the last word.
fn revise(publish: &watch::Sender<Arc<Node>>, next: impl FnOnce(&Node) -> Node) {
    publish.send_if_modified(|node| {
        let next = Arc::new(next(node));
        *std::mem::replace(node, next.clone()) != *next
    });
}

/// Logs what has newly gone wrong.
fn complain(before: Option<&Node>, now: &Node) {
    let problems = |node: &Node| {
        let networks = node.host_networks.iter().filter_map(|(name, network)| {
            Some(format!("host network {name:?} has no address: {}", network.problem.as_ref()?))
        });
        let bridge = match &node.bridge {
            Support::Missing(why) => Some(format!("bridge mode cannot be used: {why}")),
            Support::Available => None,
        };
        networks.chain(bridge).collect::<Vec<_>>()
    };
    let known = before.map(problems).unwrap_or_default();
    for problem in problems(now).iter().filter(|problem| !known.contains(problem)) {
        tracing::warn!("{problem}");
    }
}

impl Surveyor {
    fn describe(&self) -> Result<Node, Error> {
        let interfaces = interfaces()?;
        let mut node = self.fixed.clone();
        if let Err(why) = self.network.availability() {
            node.bridge = Support::Missing(why.to_string());
            if why == Unavailable::NotRoot {
                node.isolation = node.bridge.clone();
            }
        }
        let addresses = interfaces.iter().flat_map(|interface| &interface.addresses);
        node.addresses = addresses.map(|address| address.addr()).collect();
        let client = self.reloadable.client();
        node.host_networks = client.networks(&interfaces);
        node.publish_everywhere = client.bind_wildcard;

        let default = node.host_networks.entry(DEFAULT.to_owned()).or_default();
        if default.addresses.is_empty()
            && default.interface.is_empty()
            && let Some(address) = self.stand_in
        {
            *default = HostNetwork { addresses: vec![address], problem: None, ..default.clone() };
        }
        if let Some(address) = default.addresses.first() {
            node.attributes.insert("unique.network.ip-address".to_owned(), address.to_string());
        }
        Ok(node)
    }
}

/// For a machine with nothing but loopback: unlike that, the gateway is in reach of tasks too.
fn stand_in_address(
    settings: &Settings,
    network: &Network,
    gateway: Ipv4Addr,
) -> Result<Option<IpAddr>, Error> {
    let networks = settings.client.networks(&interfaces()?);
    let is_bare =
        |default: &HostNetwork| default.addresses.is_empty() && default.interface.is_empty();
    // A lasting agent waits instead, since the machine may still be getting its address.
    if !settings.is_temporary || !networks.get(DEFAULT).is_some_and(is_bare) {
        return Ok(None);
    } else if network.availability().is_err() {
        return Ok(Some(Ipv4Addr::LOCALHOST.into()));
    }
    network.ensure_bridge()?;
    Ok(Some(gateway.into()))
}

fn describe_fixed(
    id: NodeId,
    settings: &Settings,
    drivers: &Drivers,
    bridge_capacity: u32,
) -> Result<Node, Error> {
    let client = &settings.client;
    let machine::Machine { mut attributes, total, reserved, cores } =
        machine::survey(client, &settings.alloc_dir, &drivers.cores())
            .map_err(|cause| Error::System { action: "measure the machine", cause })?;
    for (name, volume) in client.host_volumes.iter().filter(|(_, it)| !it.path.exists()) {
        let path = volume.path.display();
        tracing::warn!("host_volume {name:?} cannot be mounted until {path} exists");
    }
    let health = drivers.health();
    let working = health.iter().filter(|(_, support)| **support == Support::Available);
    attributes.extend(working.map(|(name, _)| (format!("driver.{name}"), "1".to_owned())));
    let cgroups =
        drivers.cgroup_version().map(|found| if found == CgroupVersion::V2 { "2" } else { "1" });
    let more = [
        ("os.cgroups.version", cgroups.unwrap_or("off").to_owned()),
        ("nomad.version", model::NOMAD_VERSION.to_owned()),
        ("bowline.version", env!("CARGO_PKG_VERSION").to_owned()),
        ("nomad.bridge.hairpin_mode", client.bridge.hairpin.to_string()),
        ("unique.advertise.address", settings.http_address.clone()),
    ];
    attributes.extend(more.map(|(key, value)| (key.to_owned(), value)));
    Ok(Node {
        id,
        name: settings.name.clone(),
        region: settings.region.clone(),
        datacenter: settings.datacenter.clone(),
        pool: client.node_pool.clone(),
        class: client.node_class.clone(),
        http_address: settings.http_address.clone(),
        has_https: settings.has_https,
        attributes,
        meta: client.meta.clone(),
        total,
        reserved,
        cores,
        host_volumes: client.host_volumes.clone(),
        drivers: health,
        isolation: Support::Available,
        bridge: Support::Available,
        bridge_capacity,
        overlay: Default::default(),
        in_old_subnet: Default::default(),
        network_events: Default::default(),
        refuses_store: false,
        bridge_has_ipv6: client.bridge.subnet_ipv6.is_some(),
        cni: Default::default(),
        host_networks: BTreeMap::new(),
        publish_everywhere: client.bind_wildcard,
        addresses: Default::default(),
        dynamic_ports: client.dynamic_ports.clone().into_inner(),
    })
}
