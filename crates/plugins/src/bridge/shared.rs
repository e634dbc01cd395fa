//! What a network's containers share: the bridge, its gateways, and the way out.

use std::os::fd::AsFd;
use std::path::Path;

use cni::Success;
use ipnet::IpNet;
use linux::netns::Namespace;
use netlink::route::{Link, Routing, Veth};
use netlink::{Errno, Family};

use super::config::Config;
use crate::host::sysctl;
use crate::{BridgeSpec, Error, Host, masquerade, names};

pub(super) struct Shared {
    pub(super) bridge: Link,
    /// The interface that holds a VLAN's gateway addresses.
    pub(super) vlan_gateway: Option<Link>,
}

impl Shared {
    pub(super) fn facing(&self) -> &Link {
        self.vlan_gateway.as_ref().unwrap_or(&self.bridge)
    }
}

pub(super) fn gateways(config: &Config, result: &Success) -> Vec<IpNet> {
    (result.ips.iter().filter(|_| config.is_gateway()))
        .filter_map(|ip| IpNet::new(ip.gateway?, ip.address.prefix_len()).ok())
        .collect()
}

pub(super) fn prepare(
    host: &Host,
    routing: &mut Routing,
    config: &Config,
    result: &Success,
    mtu: Option<u32>,
) -> Result<Shared, Error> {
    let (name, gateways) = (config.bridge(), &gateways(config, result));
    let spec = BridgeSpec { name, mtu, gateways, other_addresses: config.other_addresses() };
    let own_gateways: &[_] = if config.vlan == 0 { gateways } else { &[] };
    let bridge = host.ensure_bridge(routing, &BridgeSpec { gateways: own_gateways, ..spec })?;
    if config.promiscuous {
        routing.set_promiscuous(name)?;
    }
    if config.has_vlans() {
        routing.filter_vlans(name)?;
    }
    let mut shared = Shared { bridge, vlan_gateway: None };
    if own_gateways != gateways {
        let link = vlan_gateway(routing, config, &shared.bridge, mtu)?;
        host.ensure_gateways(routing, &link, &spec)?;
        shared.vlan_gateway = Some(link);
    }
    if config.masquerade && !result.ips.is_empty() {
        masquerade::add(host, &shared.facing().name, None)?;
    }
    for gateway in gateways {
        host.route_for(&shared.facing().name, Family::of(gateway.addr()))?;
    }
    Ok(shared)
}

/// A veth pair on the host, `BRIDGE.VLAN` and a port of that VLAN.
fn vlan_gateway(
    routing: &mut Routing,
    config: &Config,
    bridge: &Link,
    mtu: Option<u32>,
) -> Result<Link, Error> {
    let name = format!("{}.{}", bridge.name, config.vlan);
    if !cni::is_interface_name(&name) {
        return Err(Error::Config(format!("{name} is too long a name; shorten the bridge's")));
    }
    let here = Path::new("/proc/thread-self/ns/net");
    let here = Namespace::open(here)?.ok_or_else(|| Error::NotASandbox(here.to_owned()))?;
    let veth = Veth {
        name: &names::vlan_port(&name),
        mac: names::random_mac(),
        bridge: bridge.index,
        mtu,
        peer_name: &name,
        peer_mac: names::random_mac(),
        peer_namespace: here.as_fd(),
    };
    match routing.add_veth(&veth) {
        Err(error) if error.errno == Errno::EXIST => {}
        outcome => outcome?,
    }
    // A pair that the reference plugin made has a port of another name, and is complete.
    if routing.link(veth.name)?.is_some_and(|port| !port.up) {
        sysctl::write_if_present(&sysctl::key(Family::V6, &name, "accept_ra"), "0")?;
        routing.set_port(veth.name, &config.gateway_port())?;
        routing.set_up(veth.name, true)?;
    }
    routing.set_up(&name, true)?;
    routing.link(&name)?.ok_or(Error::Vanished(name))
}
