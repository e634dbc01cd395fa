//! The machine's own interfaces. None of this needs root.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

use ipnet::IpNet;
use netlink::Family;
use netlink::route::{Event, Link, Monitor, Routing};

use crate::Error;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// In order of index, without allocations' veths and the overlay's device.
    pub interfaces: Vec<Interface>,
    /// The name of the interface with the preferred default route.
    pub default_ipv4: Option<String>,
    pub default_ipv6: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Interface {
    pub name: String,
    pub index: u32,
    pub up: bool,
    pub running: bool,
    pub loopback: bool,
    pub broadcast: bool,
    pub multicast: bool,
    pub point_to_point: bool,
    pub bridge: bool,
    pub mtu: u32,
    pub mac: Option<String>,
    /// IPv4 first, each family in the kernel's order. Only those that can be used.
    pub addresses: Vec<Address>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address {
    /// The address, with its network's prefix length.
    pub net: IpNet,
    pub scope: Scope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Global,
    Link,
    Host,
}

pub fn snapshot() -> Result<Snapshot, Error> {
    let mut routing = Routing::open()?;
    let mut addresses: HashMap<u32, Vec<Address>> = HashMap::new();
    for family in Family::BOTH {
        for found in routing.addresses(family)?.into_iter().filter(|address| address.usable) {
            let scope = match found.scope {
                ..253 => Scope::Global,
                253 => Scope::Link,
                254.. => Scope::Host,
            };
            addresses.entry(found.link).or_default().push(Address { net: found.net, scope });
        }
    }
    let mut links: Vec<_> = own_links(&mut routing)?.collect();
    // A busy host's list has gaps, and an address that seems to be gone stops allocations.
    for index in addresses.keys() {
        if links.iter().all(|link| link.index != *index) {
            links.extend(routing.link_at(*index)?.filter(|link| !is_ours(link)));
        }
    }
    let interface = |link: Link| Interface {
        index: link.index,
        up: link.up,
        running: link.running,
        loopback: link.loopback,
        broadcast: link.broadcast,
        multicast: link.multicast,
        point_to_point: link.point_to_point,
        bridge: link.is_bridge(),
        mtu: link.mtu,
        mac: link.mac.filter(|_| !link.loopback).map(|mac| mac.to_string()),
        addresses: addresses.remove(&link.index).unwrap_or_default(),
        name: link.name,
    };
    let mut interfaces: Vec<_> = links.into_iter().map(interface).collect();
    interfaces.sort_by_key(|interface| interface.index);
    let mut default = |family| -> Result<_, Error> {
        let index = routing.default_route(family)?.map(|route| route.link);
        Ok(interfaces.iter().find(|it| Some(it.index) == index).map(|it| it.name.clone()))
    };
    let (default_ipv4, default_ipv6) = (default(Family::V4)?, default(Family::V6)?);
    Ok(Snapshot { interfaces, default_ipv4, default_ipv6 })
}

fn own_links(routing: &mut Routing) -> Result<impl Iterator<Item = Link> + use<>, Error> {
    Ok(routing.links()?.into_iter().filter(|link| !is_ours(link)))
}

fn is_ours(link: &Link) -> bool {
    plugins::is_host_veth(&link.name) || link.name == plugins::Tunnel::DEVICE
}

/// Tells when a [`snapshot`] may be out of date. Make it before taking the snapshot.
///
/// Its descriptor never blocks, and is readable when there is something to [drain](Self::drain).
pub struct Watcher {
    monitor: Monitor,
    /// The kernel also reports a link when nothing of interest about it has changed.
    links: HashMap<u32, Link>,
}

impl Watcher {
    pub fn new() -> Result<Self, Error> {
        let monitor = Monitor::open()?;
        let links = own_links(&mut Routing::open()?)?.map(|link| (link.index, link)).collect();
        Ok(Self { monitor, links })
    }

    /// Reads until nothing is left, and tells whether an address, a default route or a link changed.
    pub fn drain(&mut self) -> Result<bool, Error> {
        let mut changed = false;
        for event in self.monitor.drain()? {
            changed |= match event {
                Event::Link(link) | Event::LinkGone(link) if is_ours(&link) => false,
                Event::Link(link) => self.links.insert(link.index, link.clone()) != Some(link),
                Event::LinkGone(link) => {
                    self.links.remove(&link.index);
                    true
                }
                Event::Overflow => {
                    self.links.clear();
                    true
                }
                Event::Address | Event::DefaultRoute => true,
            };
        }
        Ok(changed)
    }
}

impl AsFd for Watcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.monitor.as_fd()
    }
}

impl AsRawFd for Watcher {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}
