//! The tunnel's device, with its addresses, neighbours and routes.

use std::collections::HashSet;
use std::net::Ipv4Addr;

use ipnet::{IpNet, Ipv4Net};
use netlink::route::{self, Entries, Link, LinkSettings, Mac, Route, RouteOptions, Routing};
use netlink::{Errno, Family};

use super::Tunnel;
use crate::Error;
use crate::host::sysctl;

const DEVICE: &str = Tunnel::DEVICE;

pub(super) fn is_vxlan(link: &Link) -> bool {
    link.kind.as_deref() == Some("vxlan")
}

/// Every machine works out the others' MACs, so none needs to be told.
fn mac_of(machine: Ipv4Addr) -> Mac {
    let [a, b, c, d] = machine.octets();
    Mac([0x02, 0xb0, a, b, c, d])
}

/// Writes whatever differs, and says what that was.
pub(super) fn lay(tunnel: &Tunnel) -> Result<Vec<String>, Error> {
    let mut routing = Routing::open()?;
    let mtu = Tunnel::mtu(&mut routing, tunnel.local)?;
    let (link, fault) = raise(&mut routing, tunnel.local, mtu)?;
    let mut device = Device { routing, tunnel, index: link.index, faults: Vec::new() };
    let wanted =
        LinkSettings { mac: Some(mac_of(tunnel.local)), mtu: Some(mtu), ..Default::default() };
    if (link.mac, link.mtu) != (wanted.mac, mtu) {
        // Setting even the same MAC would empty the neighbours.
        let mac = wanted.mac.filter(|_| link.mac != wanted.mac);
        device.routing.apply(&link, LinkSettings { mac, ..wanted })?;
        device.note(true, "MTU or MAC");
    }
    device.complete()?;
    // What else is wrong with a device that was down or gone follows from that.
    Ok(fault.map_or(device.faults, |fault| vec![format!("the overlay's device {DEVICE} {fault}")]))
}

fn raise(
    routing: &mut Routing,
    local: Ipv4Addr,
    mtu: u32,
) -> Result<(Link, Option<&'static str>), Error> {
    let (found, vxlan) = (routing.link(DEVICE)?, Tunnel::vxlan(local));
    let fault = match found {
        Some(link) if !is_vxlan(&link) => return Err(Error::TunnelNameTaken),
        Some(link) if routing.vxlan(&link)? != Some(vxlan) => {
            route::delete_link(DEVICE)?;
            routing.add_vxlan(DEVICE, vxlan, mac_of(local), mtu)?;
            "had been changed"
        }
        Some(link) if link.up => return Ok((link, None)),
        Some(_) => "was down",
        None => {
            routing.add_vxlan(DEVICE, vxlan, mac_of(local), mtu)?;
            "had been deleted"
        }
    };
    sysctl::write_if_present(&sysctl::key(Family::V6, DEVICE, "disable_ipv6"), "1")?;
    match routing.set_up(DEVICE, true) {
        Err(error) if error.errno == Errno::ADDRINUSE => return Err(Error::TunnelPortTaken),
        outcome => outcome?,
    }
    Ok((routing.link(DEVICE)?.ok_or_else(|| Error::Vanished(DEVICE.into()))?, Some(fault)))
}

struct Device<'a> {
    routing: Routing,
    tunnel: &'a Tunnel,
    index: u32,
    faults: Vec<String>,
}

impl Device<'_> {
    /// In an order that leaves no moment without a way for what had one.
    fn complete(&mut self) -> Result<(), Error> {
        let (tunnel, index) = (self.tunnel, self.index);
        let own: Vec<_> = tunnel.own.iter().map(|it| IpNet::V4(it.network().into())).collect();
        let addresses = self.routing.addresses(Family::V4)?.into_iter();
        let present: Vec<_> = addresses.filter(|it| it.link == index).map(|it| it.net).collect();
        for address in own.iter().filter(|it| !present.contains(it)) {
            self.routing.add_address(index, *address)?;
            self.note(true, "addresses");
        }
        let machines = tunnel.members().into_iter().map(|it| (it, mac_of(it)));
        self.entries(Entries::Forwarding, &machines.collect(), "forwarding entries")?;
        let hops = tunnel.peers.iter().map(|(subnet, it)| (subnet.network(), mac_of(*it)));
        self.entries(Entries::Neighbours, &hops.collect(), "neighbours")?;
        self.routes()?;
        for address in present.iter().filter(|it| !own.contains(it)) {
            self.routing.delete_address(index, *address)?;
            self.note(true, "addresses");
        }
        Ok(())
    }

    fn entries(
        &mut self,
        table: Entries,
        wanted: &HashSet<(Ipv4Addr, Mac)>,
        what: &str,
    ) -> Result<(), Error> {
        let present: HashSet<_> = HashSet::from_iter(self.routing.entries(table, self.index)?);
        for entry in present.difference(wanted) {
            self.routing.delete_entry(table, self.index, *entry)?;
        }
        for entry in wanted.difference(&present) {
            self.routing.put_entry(table, self.index, *entry)?;
        }
        self.note(present != *wanted, what);
        Ok(())
    }

    fn routes(&mut self) -> Result<(), Error> {
        let (tunnel, link) = (self.tunnel, self.index);
        let source = tunnel.own.first().map(|subnet| subnet.network().into());
        let to = |subnet: Ipv4Net, gateway| {
            (Route { destination: subnet.into(), gateway, link }, source)
        };
        let peers = tunnel.peers.keys().map(|subnet| to(*subnet, Some(subnet.network().into())));
        let wanted: HashSet<_> = peers.chain(tunnel.range.map(|range| to(range, None))).collect();
        let present: HashSet<_> = HashSet::from_iter(self.routing.routes_on(Family::V4, link)?);
        // One with no source cannot be told from its successor, so it must go first.
        let (stale, sourceless): (Vec<_>, Vec<_>) =
            present.difference(&wanted).partition(|(_, source)| source.is_some());
        for (route, _) in sourceless {
            self.routing.delete_route(&route, None)?;
        }
        for (route, source) in wanted.difference(&present) {
            let is_on_link = route.gateway.is_some();
            let options = RouteOptions { source: *source, is_on_link, ..RouteOptions::default() };
            self.routing.add_route_with(route, options)?;
        }
        for (route, source) in stale {
            self.routing.delete_route(&route, source)?;
        }
        self.note(present != wanted, "routes");
        Ok(())
    }

    fn note(&mut self, was_wrong: bool, what: &str) {
        let fault = format!("the overlay's device {DEVICE} had the wrong {what}");
        if was_wrong && !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }
}
