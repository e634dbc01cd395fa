//! The container's interface: its addresses and routes.

use std::fs::File;
use std::io;
use std::net::IpAddr;
use std::os::unix::fs::FileExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use cni::{Call, Success};
use netlink::Family;
use netlink::route::{Link, Mac, Route, RouteOptions, Routing};

use crate::host::sysctl;
use crate::{Error, sandbox};

const NO_LINK_LOCAL: &str = "1";
const PATIENCE: Duration = Duration::from_secs(10);
const CARRIER_POLL: Duration = Duration::from_micros(250);
const DETECTION_POLL: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Manners {
    /// Wait for IPv6's duplicate address detection, which takes a second or two.
    pub(crate) detect_duplicates: bool,
    /// Every address is ours to give: take none from routers, and send as little as possible,
    /// since a bridge copies each broadcast to every port.
    pub(crate) quiet: bool,
}

/// An interface that is kept from making its link-local address. The kernel announces one to every
/// port of a bridge while it holds the lock that each further step of an ADD needs.
pub(crate) struct HeldLinkLocal {
    setting: File,
    usual: String,
}

impl HeldLinkLocal {
    /// Runs inside the namespace. `None` if the interface has no IPv6.
    pub(crate) fn of(name: &str) -> Option<Self> {
        let path = sysctl::path(&sysctl::key(Family::V6, name, "addr_gen_mode"));
        let setting = File::options().read(true).write(true).open(path).ok()?;
        let usual = io::read_to_string(&setting).ok()?;
        setting.write_all_at(NO_LINK_LOCAL.as_bytes(), 0).ok()?;
        Some(Self { setting, usual })
    }

    pub(crate) fn release(self) -> Result<(), Error> {
        let written = self.setting.write_all_at(self.usual.as_bytes(), 0);
        written.map_err(Error::file("restore", "addr_gen_mode".as_ref()))
    }
}

/// Raises the interface and gives it the result's addresses. Runs inside the namespace.
pub(crate) fn raise(
    routing: &mut Routing,
    name: &str,
    result: &Success,
    manners: Manners,
) -> Result<Link, Error> {
    let has_ipv6 = result.ips.iter().any(|ip| ip.address.addr().is_ipv6());
    let settings = [
        (has_ipv6, "disable_ipv6", "0"),
        // The notices tell neighbours of the new MAC, should an address have had another.
        (has_ipv6, "ndisc_notify", "1"),
        (true, "accept_dad", if manners.detect_duplicates { "1" } else { "0" }),
        (manners.quiet, "accept_ra", "0"),
        (manners.quiet && !has_ipv6, "addr_gen_mode", NO_LINK_LOCAL),
    ];
    for (_, setting, value) in settings.into_iter().filter(|(wanted, ..)| *wanted) {
        sysctl::write_if_present(&sysctl::key(Family::V6, name, setting), value)?;
    }
    if !manners.quiet {
        routing.set_arp_notify(name)?;
    }
    routing.set_up(name, true)?;
    let link = routing.link(name)?.ok_or_else(|| Error::Vanished(name.to_owned()))?;
    for ip in &result.ips {
        match manners.detect_duplicates {
            true => routing.propose_address(link.index, ip.address)?,
            false => routing.add_address(link.index, ip.address)?,
        }
    }
    Ok(link)
}

/// A route that names no gateway goes by its family's first.
pub(crate) fn add_routes(routing: &mut Routing, link: u32, result: &Success) -> Result<(), Error> {
    for route in &result.routes {
        let cni::Route { dst: destination, gw, mtu, advmss, priority, table, scope } = *route;
        let mut gateways = result.ips.iter().filter_map(|ip| ip.gateway);
        let usual = gateways.find(|gateway| gateway.is_ipv4() == destination.addr().is_ipv4());
        // From link scope on, the kernel takes no gateway.
        let gateway = gw.or(usual.filter(|_| scope.is_none_or(|scope| scope < 253)));
        // The reference plugins leave even a route with no gateway in the global scope.
        let scope = scope.or(Some(0));
        let options =
            RouteOptions { mtu, advmss, priority, table, scope, ..RouteOptions::default() };
        let is_afar = |it: &IpAddr| !result.ips.iter().any(|ip| ip.address.contains(it));
        routing.add_route_with(&Route { destination, gateway, link }, options).map_err(|cause| {
            // An earlier route may lead to such a gateway, so only the kernel can refuse it.
            match gateway.filter(is_afar) {
                Some(gateway) => Error::Config(format!(
                    "{cause}; gateway {gateway} is outside the container's subnets, so use one inside"
                )),
                None => cause.into(),
            }
        })?;
    }
    Ok(())
}

/// Spares a bridge the broadcast that would precede the first packet. Each greeting takes two
/// entries of a table that all namespaces share, so the last half of that is left for real traffic.
pub(crate) fn greet_gateways(
    routing: &mut Routing,
    link: u32,
    result: &Success,
    mac: Mac,
) -> Result<(), Error> {
    for gateway in result.ips.iter().filter_map(|ip| ip.gateway) {
        let table = routing.neighbour_table(Family::of(gateway))?;
        if table.is_some_and(|table| table.entries < table.limit / 2) {
            routing.greet_neighbour(link, gateway, mac)?;
        }
    }
    Ok(())
}

/// The kernel acts on a carrier in the background; until then nothing passes.
pub(crate) fn await_carrier(routing: &mut Routing, name: &str) -> Result<(), Error> {
    let deadline = Instant::now() + PATIENCE;
    while !routing.link(name)?.is_some_and(|link| link.operational) {
        if Instant::now() > deadline {
            return Err(Error::NoCarrier(name.to_owned()));
        }
        sleep(CARRIER_POLL);
    }
    Ok(())
}

pub(crate) fn await_detection(routing: &mut Routing, link: u32) -> Result<(), Error> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let addresses = routing.addresses(Family::V6)?;
        match addresses.iter().find(|it| it.link == link && !it.usable) {
            None => return Ok(()),
            Some(address) if address.duplicate || Instant::now() > deadline => {
                return Err(Error::InUseOnLink(address.net.addr()));
            }
            Some(_) => sleep(DETECTION_POLL),
        }
    }
}

/// The result that CHECK compares with.
pub(crate) fn expected(call: &Call) -> Result<Success, Error> {
    call.previous()?.ok_or_else(|| Error::Config("CHECK needs prevResult".into()))
}

/// Gives the interface, if it has the result's MAC, addresses and routes. A route may be in any
/// table, since a later plugin may have moved it.
pub(crate) fn check(call: &Call, result: &Success) -> Result<Link, Error> {
    let name = &call.attachment.ifname;
    let mut routing = sandbox::require(call)?.run(Routing::open)??;
    let link = (routing.link(name)?)
        .ok_or_else(|| Error::Changed(format!("the container has no interface {name}")))?;
    let listed = (result.interfaces.iter().find(|it| it.name == *name && !it.sandbox.is_empty()))
        .ok_or_else(|| Error::Config(format!("prevResult has no interface {name}")))?;
    let same_mac = listed.mac.is_empty() || listed.mac.parse::<Mac>().ok() == link.mac;
    Error::expect(same_mac, || format!("{name} no longer has MAC {}", listed.mac))?;

    let addresses: Vec<IpAddr> = result.addresses(name).collect();
    Error::expect(link.up || addresses.is_empty(), || format!("interface {name} is down"))?;
    for family in Family::BOTH {
        let present = routing.addresses(family)?;
        for address in addresses.iter().filter(|it| Family::of(**it) == family) {
            let found = present.iter().any(|it| it.link == link.index && it.net.addr() == *address);
            Error::expect(found, || format!("{name} no longer has address {address}"))?;
        }
        let present = routing.routes(family)?;
        for route in result.routes.iter().filter(|it| Family::of(it.dst.addr()) == family) {
            let found = present.iter().any(|it| {
                it.destination == route.dst.trunc()
                    && route.gw.is_none_or(|gateway| it.gateway == Some(gateway))
            });
            Error::expect(found, || format!("the container's route to {} is gone", route.dst))?;
        }
    }
    Ok(link)
}
