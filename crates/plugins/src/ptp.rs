//! The ptp plugin: joins a container to the host with a veth pair, and routes between them.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::sync::Arc;

use cni::{Added, Call, Dns, Interface, Plugin, PluginError, Success};
use ipnet::IpNet;
use netlink::Family;
use netlink::route::{Route, RouteOptions, Routing, Veth};
use serde::Deserialize;

use crate::container::{self, Manners};
use crate::doomed::{Doomed, first_error};
use crate::host::sysctl;
use crate::{Error, Host, ipam, masquerade, names, sandbox, veth};

/// The container's interface comes after the host's.
const CONTAINER_INDEX: i64 = 1;
const SCOPE_HOST: u8 = 254;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    ipmasq: bool,
    ipmasqbackend: Option<String>,
    mtu: u32,
    dns: Dns,
}

impl Config {
    fn read(call: &Call) -> Result<Self, Error> {
        let config: Self = call.parse()?;
        masquerade::validate_backend("ipMasqBackend", config.ipmasqbackend.as_deref())?;
        veth::validate_mtu(config.mtu)?;
        call.ipam()?.map(|_| config).ok_or_else(no_address)
    }
}

fn no_address() -> Error {
    Error::Config("ptp needs an ipam that gives addresses, each with a gateway".into())
}

/// One of the container's addresses, and the host's address that it is reached by.
struct Ends {
    container: IpNet,
    gateway: IpAddr,
}

impl Ends {
    fn all(result: &Success) -> Result<Vec<Self>, Error> {
        let own = result.ips.iter().filter(|ip| ip.interface == Some(CONTAINER_INDEX));
        let ends = own.map(|ip| Some(Self { container: ip.address, gateway: ip.gateway? }));
        ends.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).ok_or_else(no_address)
    }

    fn route_to_container(&self, link: u32) -> Route {
        Route { destination: self.container.addr().into(), gateway: None, link }
    }
}

pub(crate) struct Ptp(pub(crate) Arc<Host>);

impl Plugin for Ptp {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        Ok(self.attach(call)?)
    }

    /// Reads no configuration, so that it also undoes an ADD that refused it.
    fn del(&self, call: &Call) -> Result<(), PluginError> {
        // While the link may exist, its address must stay leased.
        veth::remove(call)?;
        let unmasqueraded = masquerade::remove(&self.0, &Doomed::by_del(call));
        Ok(first_error([unmasqueraded, ipam::release(&self.0, call)])?)
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        Ok(self.examine(call)?)
    }

    fn gc(&self, call: &Call) -> Result<(), PluginError> {
        Ok(veth::gc(&self.0, call)?)
    }

    fn status(&self, call: &Call) -> Result<(), PluginError> {
        let readiness = || {
            if Config::read(call)?.ipmasq {
                self.0.check_nftables()?;
            }
            ipam::status(call)
        };
        readiness().map_err(Error::unavailable)
    }
}

impl Ptp {
    fn attach(&self, call: &Call) -> Result<Added, Error> {
        let (config, namespace) = (Config::read(call)?, sandbox::require(call)?);
        let pair = Veth {
            name: &names::veth_name(call.network(), call.attachment),
            mac: names::random_mac(),
            bridge: 0,
            mtu: Some(config.mtu).filter(|mtu| *mtu != 0),
            peer_name: &call.attachment.ifname,
            peer_mac: names::random_mac(),
            peer_namespace: namespace.as_fd(),
        };
        // Before the address manager, whose DEL would free what the earlier ADD holds.
        let mut routing = Routing::open()?;
        if routing.link(pair.name)?.is_some() {
            return Err(Error::InterfaceExists(pair.peer_name.to_owned()));
        }
        ipam::with_lease(call, |Added { mut result, warnings }| {
            result.ips.iter_mut().for_each(|ip| ip.interface = Some(CONTAINER_INDEX));
            let ends = Ends::all(&result)?;
            veth::with_new(&mut routing, call, &pair, |routing| {
                self.wire_host(routing, pair.name, &ends)?;
                namespace.run(|| wire_container(pair.peer_name, &ends, &result))??;
                container::await_carrier(routing, pair.name)?;
                // Last, since a failure removes only the link.
                match config.ipmasq {
                    true => masquerade::add(&self.0, pair.name, Some(call)),
                    false => Ok(()),
                }
            })?;
            result.interfaces = vec![
                Interface {
                    name: pair.name.into(),
                    mac: pair.mac.to_string(),
                    ..Interface::default()
                },
                sandbox::interface(call, pair.peer_name, pair.peer_mac),
            ];
            if config.dns != Dns::default() {
                result.dns = config.dns;
            }
            Ok(Added { result, warnings })
        })
    }

    fn wire_host(&self, routing: &mut Routing, name: &str, ends: &[Ends]) -> Result<(), Error> {
        let families: BTreeSet<_> = ends.iter().map(|it| Family::of(it.gateway)).collect();
        let ipv6: &[_] = match families.contains(&Family::V6) {
            // A container must not be able to give the host a route.
            true => &[("disable_ipv6", "0"), ("accept_dad", "0"), ("accept_ra", "0")],
            false => &[("disable_ipv6", "1")],
        };
        for (setting, value) in ipv6 {
            sysctl::write_if_present(&sysctl::key(Family::V6, name, setting), value)?;
        }
        for family in families {
            // The setting ends with the link, so it is kept off the record of what to restore.
            sysctl::write(&sysctl::key(family, name, "forwarding"), "1")?;
            self.0.route_for(name, family)?;
        }
        routing.set_up(name, true)?;
        let link = routing.link(name)?.ok_or_else(|| Error::Vanished(name.to_owned()))?.index;
        for end in ends {
            routing.add_address(link, end.gateway.into())?;
            let options = RouteOptions { scope: Some(SCOPE_HOST), ..RouteOptions::default() };
            routing.add_route_with(&end.route_to_container(link), options)?;
        }
        Ok(())
    }

    fn examine(&self, call: &Call) -> Result<(), Error> {
        let (config, result) = (Config::read(call)?, container::expected(call)?);
        ipam::check(call)?;
        let mut routing = Routing::open()?;
        let link = veth::check(&mut routing, &container::check(call, &result)?, &result)?;
        for end in Ends::all(&result)? {
            let (family, gateway) = (Family::of(end.gateway), end.gateway);
            let addresses = routing.addresses(family)?;
            let found =
                addresses.iter().any(|it| it.link == link.index && it.net.addr() == gateway);
            Error::expect(found, || format!("{} no longer has address {gateway}", link.name))?;
            let found = routing.routes(family)?.contains(&end.route_to_container(link.index));
            Error::expect(found, || {
                format!("the host's route to {} is gone", end.container.addr())
            })?;
        }
        if config.ipmasq {
            masquerade::check(&self.0, call, &link.name)?;
        }
        Ok(())
    }
}

/// Runs inside the namespace. Only the gateway is on the link, so the subnet goes by it too.
fn wire_container(name: &str, ends: &[Ends], result: &Success) -> Result<(), Error> {
    let mut routing = Routing::open()?;
    let link = container::raise(&mut routing, name, result, Manners::default())?.index;
    // IPv6 takes no source address until the link is ready.
    container::await_carrier(&mut routing, name)?;
    for Ends { container, gateway } in ends {
        let options = RouteOptions { source: Some(container.addr()), ..RouteOptions::default() };
        let subnet = Route { destination: container.trunc(), gateway: None, link };
        routing.delete_route(&subnet, None)?;
        routing.add_route_with(&Route { destination: (*gateway).into(), ..subnet }, options)?;
        routing.add_route_with(&Route { gateway: Some(*gateway), ..subnet }, options)?;
    }
    container::add_routes(&mut routing, link, result)
}
