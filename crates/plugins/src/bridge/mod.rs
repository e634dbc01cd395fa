//! The bridge plugin: joins a container to a Linux bridge with a veth pair.

mod config;
mod wiring;

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::fd::AsFd;
use std::sync::Arc;

use cni::{Added, Call, Dns, Interface, Plugin, PluginError, Route, Success};
use config::Config;
use ipnet::IpNet;
use netlink::Family;
use netlink::conntrack::Flows;
use netlink::route::{self, Link, Mac, Routing, Veth};

use crate::host::layout::MASQUERADED;
use crate::{BridgeSpec, Error, Host, names, sandbox};

/// The container's interface comes after the bridge and the host's veth.
const CONTAINER_INDEX: i64 = 2;
/// Below this the kernel takes IPv6 off an interface.
const IPV6_MINIMUM_MTU: u32 = 1280;

pub(crate) struct Bridge(pub(crate) Arc<Host>);

impl Plugin for Bridge {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        Ok(self.attach(call)?)
    }

    fn del(&self, call: &Call) -> Result<(), PluginError> {
        Ok(self.detach(call)?)
    }
}

impl Bridge {
    fn attach(&self, call: &Call) -> Result<Added, Error> {
        let config = Config::read(call)?;
        let namespace = sandbox::require(call)?;
        let ifname = &call.attachment.ifname;
        let Added { mut result, warnings } =
            call.ipam()?.map(|ipam| ipam.add(call)).transpose()?.unwrap_or_default();
        complete(&mut result, &config);

        let mut routing = Routing::open()?;
        let mtu = mtu(&config, &result, &mut routing)?;
        let bridge = self.prepare(&mut routing, &config, &result, mtu)?;
        let derived_mac = result.ips.first().map(|ip| names::mac_for(ip.address.addr()));
        let veth = Veth {
            name: &names::veth_name(call.network(), call.attachment),
            mac: names::random_mac(),
            bridge: bridge.index,
            mtu,
            peer_name: ifname,
            peer_mac: config.requested_mac(call)?.or(derived_mac).unwrap_or_else(names::random_mac),
            peer_namespace: namespace.as_fd(),
        };
        wiring::connect(&mut routing, &namespace, &veth, config.hairpin, &result)?;

        let on_host = |name: &str, mac: Option<Mac>| Interface {
            name: name.to_owned(),
            mac: mac.map(|mac| mac.to_string()).unwrap_or_default(),
            ..Interface::default()
        };
        // Asking for the bridge again also makes the kernel act on its new carrier.
        let bridge = routing.link_at(bridge.index)?.ok_or(Error::Vanished(bridge.name))?;
        result.interfaces = vec![
            on_host(&bridge.name, bridge.mac),
            on_host(veth.name, Some(veth.mac)),
            sandbox::interface(call, ifname, veth.peer_mac),
        ];
        Ok(Added { result, warnings })
    }

    /// Makes what the network's containers share.
    fn prepare(
        &self,
        routing: &mut Routing,
        config: &Config,
        result: &Success,
        mtu: Option<u32>,
    ) -> Result<Link, Error> {
        let name = config.bridge();
        let gateways: Vec<_> = (result.ips.iter().filter(|_| config.is_gateway()))
            .filter_map(|ip| IpNet::new(ip.gateway?, ip.address.prefix_len()).ok())
            .collect();
        let other_addresses = config.other_addresses();
        let spec = BridgeSpec { name, mtu, gateways: &gateways, other_addresses };
        let bridge = self.0.ensure_bridge(routing, &spec)?;
        if config.promiscuous {
            routing.set_promiscuous(name)?;
        }
        if config.masquerade {
            self.0.rules.edit(|edit| {
                edit.add_link(MASQUERADED, name);
                Ok(())
            })?;
        }
        for gateway in &gateways {
            self.0.route_for(name, Family::of(gateway.addr()))?;
        }
        Ok(bridge)
    }

    /// Reads no configuration, so that it also undoes an ADD that refused it.
    fn detach(&self, call: &Call) -> Result<(), Error> {
        // While the link may exist, its address must stay leased.
        route::delete_link(&names::veth_name(call.network(), call.attachment))?;
        let Some(ipam) = call.ipam()? else { return Ok(()) };

        // Only now can the container start no more flows. A previous result may be stale, and
        // its addresses another's by now, so the leases decide.
        let flows: Vec<_> = ipam.leases(call)?.into_iter().flat_map(Flows::involving).collect();
        let forgotten = self.0.conntrack.forget(&flows);
        ipam.del(call)?;
        Ok(forgotten?)
    }
}

/// Adds to the address manager's result what the configuration asks for.
fn complete(result: &mut Success, config: &Config) {
    for ip in &mut result.ips {
        ip.interface = Some(CONTAINER_INDEX);
        if config.is_gateway() && ip.gateway.is_none() {
            ip.gateway = ip.address.hosts().find(|host| *host != ip.address.network());
        }
        let everywhere = match ip.address {
            IpNet::V4(_) => IpNet::new_assert(Ipv4Addr::UNSPECIFIED.into(), 0),
            IpNet::V6(_) => IpNet::new_assert(Ipv6Addr::UNSPECIFIED.into(), 0),
        };
        if config.is_default_gateway && result.routes.iter().all(|it| it.dst != everywhere) {
            result.routes.push(Route::new(everywhere, ip.gateway));
        }
    }
    if config.dns != Dns::default() {
        result.dns = config.dns.clone();
    }
}

fn mtu(config: &Config, result: &Success, routing: &mut Routing) -> Result<Option<u32>, Error> {
    if config.mtu != 0 || !config.bowline.uplink_mtu {
        return Ok(Some(config.mtu).filter(|mtu| *mtu != 0));
    }
    let families: BTreeSet<_> = result.ips.iter().map(|ip| Family::of(ip.address.addr())).collect();
    let mut uplinks = Vec::new();
    for family in &families {
        if let Some(route) = routing.default_route(*family)? {
            uplinks.extend(routing.link_at(route.link)?.filter(|link| !link.loopback));
        }
    }
    let floor = if families.contains(&Family::V6) { IPV6_MINIMUM_MTU } else { 0 };
    Ok(uplinks.iter().map(|link| link.mtu.clamp(floor, u16::MAX.into())).min())
}
