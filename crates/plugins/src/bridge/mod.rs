//! The bridge plugin: joins a container to a Linux bridge with a veth pair.

mod config;
pub(crate) mod needs;
mod shared;

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::fd::AsFd;
use std::sync::Arc;

use cni::{Added, Call, Dns, Interface, Plugin, PluginError, Route, Success};
use config::Config;
pub(crate) use config::DEFAULT_BRIDGE;
use ipnet::IpNet;
use linux::netns::Namespace;
use netlink::Family;
use netlink::route::{Mac, Routing, Veth};

use crate::container::{self, HeldLinkLocal, Manners};
use crate::doomed::{Doomed, first_error};
use crate::veth::{self, HostSide};
use crate::{Error, Host, ipam, masquerade, names, reference, sandbox};

/// The container's interface comes after the bridge and the host's veth.
const CONTAINER_INDEX: i64 = 2;
/// Below this the kernel takes IPv6 off an interface.
const IPV6_MINIMUM_MTU: u32 = 1280;

pub(crate) struct Bridge(pub(crate) Arc<Host>);

impl Plugin for Bridge {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        let config = Config::read(call)?;
        let (namespace, mac) = (sandbox::require(call)?, config.requested_mac(call)?);
        // Before the address manager, whose DEL would free what the earlier ADD holds.
        let mut routing = Routing::open().map_err(Error::from)?;
        let name = names::veth_name(call.network(), call.attachment);
        if routing.link(&name).map_err(Error::from)?.is_some() {
            return Err(Error::InterfaceExists(call.attachment.ifname.clone()).into());
        }
        let attachment = Attaching { host: &self.0, call, config, namespace, name, mac };
        Ok(ipam::with_lease(call, |leased| attachment.attach(&mut routing, leased))?)
    }

    /// Reads no configuration, so that it also undoes an ADD that refused it.
    fn del(&self, call: &Call) -> Result<(), PluginError> {
        // While the link may exist, its address must stay leased.
        veth::remove(call)?;
        Ok(first_error([
            masquerade::remove(&self.0, &Doomed::by_del(call)),
            reference::remove_spoof_check(&self.0, call),
            ipam::release(&self.0, call),
        ])?)
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        Ok(self.examine(call)?)
    }

    fn gc(&self, call: &Call) -> Result<(), PluginError> {
        Ok(veth::gc(&self.0, call)?)
    }

    fn status(&self, call: &Call) -> Result<(), PluginError> {
        self.readiness(call).map_err(Error::unavailable)
    }
}

impl Bridge {
    fn examine(&self, call: &Call) -> Result<(), Error> {
        let (config, result) = (Config::read(call)?, container::expected(call)?);
        ipam::check(call)?;
        let inside = container::check(call, &result)?;
        let (mut routing, name) = (Routing::open()?, config.bridge());
        let port = veth::check(&mut routing, &inside, &result)?;
        let bridge = routing.link(name)?.filter(|it| it.up && Some(it.index) == port.master);
        Error::expect(bridge.is_some(), || {
            format!("{} is not on a working bridge {name}", port.name)
        })?;

        let facing = HostSide::on_bridge(name, &result).facing;
        let index = routing.link(facing)?.map(|link| link.index);
        for gateway in shared::gateways(&config, &result) {
            let found = index.map_or(Ok(false), |index| routing.has_address(index, gateway))?;
            Error::expect(found, || format!("{facing} no longer has address {gateway}"))?;
        }
        if config.masquerade && !result.ips.is_empty() {
            masquerade::check(&self.0, call, facing)?;
        }
        Ok(())
    }

    fn readiness(&self, call: &Call) -> Result<(), Error> {
        let config = Config::read(call)?;
        if Routing::open()?.link(config.bridge())?.is_some_and(|link| !link.is_bridge()) {
            return Err(Error::NotABridge(config.bridge().to_owned()));
        }
        if config.masquerade {
            self.0.check_nftables()?;
        }
        ipam::status(call)
    }
}

/// One ADD.
struct Attaching<'a> {
    host: &'a Host,
    call: &'a Call<'a>,
    config: Config,
    namespace: Namespace,
    /// Of the host's end.
    name: String,
    /// The one that was asked for.
    mac: Option<Mac>,
}

impl Attaching<'_> {
    /// When this returns, packets flow.
    fn attach(&self, routing: &mut Routing, leased: Added) -> Result<Added, Error> {
        let Added { mut result, mut warnings } = leased;
        let Self { host, call, config, .. } = self;
        complete(&mut result, config);
        let mtu = mtu(config, &result, routing)?;
        let shared = shared::prepare(host, routing, config, &result, mtu)?;
        if !config.masquerade && !result.ips.is_empty() {
            warnings.extend(masquerade::end(host, routing, &shared.bridge, &shared.facing().name)?);
        }
        let derived_mac = result.ips.first().map(|ip| names::mac_for(ip.address.addr()));
        let veth = Veth {
            name: &self.name,
            mac: names::random_mac(),
            bridge: shared.bridge.index,
            mtu,
            peer_name: &call.attachment.ifname,
            peer_mac: self.mac.or(derived_mac).unwrap_or_else(names::random_mac),
            peer_namespace: self.namespace.as_fd(),
        };
        let bridge = veth::with_new(routing, call, &veth, |routing| {
            // A port needs no IPv6. With it, each would add routes that every later link change
            // walks.
            host.disable_ipv6(veth.name)?;
            routing.set_port(veth.name, &config.port(veth.peer_mac))?;
            routing.set_up(veth.name, true)?;
            for ip in &result.ips {
                routing.forget_neighbour(shared.facing().index, ip.address.addr())?;
            }
            let configure = || self.configure(routing, &veth, &result, shared.facing().index);
            let held = if config.leave_down { None } else { self.namespace.run(configure)?? };
            // Asking for the bridge again also makes the kernel act on its new carrier.
            let bridge = routing.link_at(veth.bridge)?;
            held.map(HeldLinkLocal::release).transpose()?;
            bridge.ok_or_else(|| Error::Vanished(config.bridge().to_owned()))
        })?;

        let on_host = |name: &str, mac: Option<Mac>| Interface {
            name: name.to_owned(),
            mac: mac.map(|mac| mac.to_string()).unwrap_or_default(),
            ..Interface::default()
        };
        result.interfaces = vec![
            on_host(&bridge.name, bridge.mac),
            on_host(veth.name, Some(veth.mac)),
            sandbox::interface(call, veth.peer_name, veth.peer_mac),
        ];
        result.interfaces.extend(shared.vlan_gateway.map(|link| on_host(&link.name, link.mac)));
        Ok(Added { result, warnings })
    }

    /// Runs inside the namespace.
    fn configure(
        &self,
        outside: &mut Routing,
        veth: &Veth,
        result: &Success,
        facing: u32,
    ) -> Result<Option<HeldLinkLocal>, Error> {
        // Behind a gateway of the agent's, each address has always had the same MAC.
        let quiet = !self.host.is_drop_in && self.config.is_gateway() && self.mac.is_none();
        let manners = Manners { detect_duplicates: self.config.detect_duplicates, quiet };
        let has_ipv6 = result.ips.iter().any(|ip| ip.address.addr().is_ipv6());
        let is_needless = !quiet && !has_ipv6 && !manners.detect_duplicates;
        let held = is_needless.then(|| HeldLinkLocal::of(veth.peer_name)).flatten();
        let mut inside = Routing::open()?;
        let link = container::raise(&mut inside, veth.peer_name, result, manners)?;
        container::add_routes(&mut inside, link.index, result)?;
        container::await_carrier(outside, veth.name)?;
        container::await_carrier(&mut inside, veth.peer_name)?;
        if manners.detect_duplicates {
            container::await_detection(&mut inside, link.index)?;
        }
        if !quiet && !result.ips.is_empty() {
            inside.announce(veth.peer_name, veth.peer_mac)?;
        }
        // Read afresh: a bridge that another made may have taken the new port's MAC.
        if quiet && let Some(mac) = outside.link_at(facing)?.and_then(|link| link.mac) {
            container::greet_gateways(&mut inside, link.index, result, mac)?;
        }
        Ok(held)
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
        let is_default = |it: &Route| it.dst == everywhere && it.gw.is_some();
        if config.is_default_gateway && !result.routes.iter().any(is_default) {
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
