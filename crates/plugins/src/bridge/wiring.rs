//! The veth pair, and the container's addresses and routes.

use std::thread::sleep;
use std::time::{Duration, Instant};

use cni::Success;
use linux::netns::Namespace;
use netlink::route::{Route, Routing, Veth};
use netlink::{Errno, Family};

use crate::Error;
use crate::host::sysctl;

const CARRIER_PATIENCE: Duration = Duration::from_secs(10);
const CARRIER_POLL: Duration = Duration::from_micros(250);

/// When this returns, packets flow.
pub(super) fn connect(
    routing: &mut Routing,
    namespace: &Namespace,
    veth: &Veth,
    hairpin: bool,
    result: &Success,
) -> Result<(), Error> {
    match routing.add_veth(veth) {
        Err(error) if error.errno == Errno::EXIST && routing.link(veth.name)?.is_none() => {
            return Err(Error::InterfaceExists(veth.peer_name.to_owned()));
        }
        outcome => outcome?,
    }
    // A port needs no IPv6. With it, each would add routes that every later link change walks.
    sysctl::write_if_present(&sysctl::key(Family::V6, veth.name, "disable_ipv6"), "1")?;
    if hairpin {
        routing.set_hairpin(veth.name)?;
    }
    routing.set_up(veth.name, true)?;
    namespace.run(|| configure(veth.peer_name, result))??;
    for ip in &result.ips {
        routing.forget_neighbour(veth.bridge, ip.address.addr())?;
    }
    await_carrier(routing, veth.name)
}

/// Runs inside the namespace.
fn configure(name: &str, result: &Success) -> Result<(), Error> {
    let has_ipv6 = result.ips.iter().any(|ip| ip.address.addr().is_ipv6());
    let settings: &[_] = if has_ipv6 {
        // The notice tells neighbours of the new MAC, should the address have had another.
        &[("disable_ipv6", "0"), ("accept_dad", "0"), ("accept_ra", "0"), ("ndisc_notify", "1")]
    } else if result.ips.is_empty() {
        &[("accept_dad", "0")]
    } else {
        // No link-local address, whose announcements the bridge would copy to every port.
        &[("addr_gen_mode", "1"), ("accept_ra", "0")]
    };
    for (setting, value) in settings {
        sysctl::write_if_present(&sysctl::key(Family::V6, name, setting), value)?;
    }

    let mut routing = Routing::open()?;
    routing.set_up(name, true)?;
    let link = routing.link(name)?.ok_or_else(|| Error::Vanished(name.to_owned()))?.index;
    for ip in &result.ips {
        routing.add_address(link, ip.address)?;
    }
    for route in &result.routes {
        let mut gateways = result.ips.iter().filter_map(|ip| ip.gateway);
        let usual = gateways.find(|gateway| gateway.is_ipv4() == route.dst.addr().is_ipv4());
        routing.add_route(&Route { destination: route.dst, gateway: route.gw.or(usual), link })?;
    }
    await_carrier(&mut routing, name)
}

/// The kernel acts on a carrier in the background; until then the bridge ignores the port.
fn await_carrier(routing: &mut Routing, name: &str) -> Result<(), Error> {
    let deadline = Instant::now() + CARRIER_PATIENCE;
    while !routing.link(name)?.is_some_and(|link| link.operational) {
        if Instant::now() > deadline {
            return Err(Error::NoCarrier(name.to_owned()));
        }
        sleep(CARRIER_POLL);
    }
    Ok(())
}
