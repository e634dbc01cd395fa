//! The bridge, and its part as the containers' gateway.

use std::net::Ipv6Addr;

use ipnet::{IpNet, Ipv6Net};
use netlink::Family;
use netlink::route::{Link, Route, Routing};

use super::changes::Changes;
use super::{Host, forwarding, sysctl};
use crate::{Error, names};

/// Neighbour discovery for forwarded packets needs a link-local address, and the kernel's own
/// can come a second after the first port does.
pub(super) const LINK_LOCAL: IpNet =
    IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 1), 64));

pub struct BridgeSpec<'a> {
    pub name: &'a str,
    pub mtu: Option<u32>,
    pub gateways: &'a [IpNet],
    pub other_addresses: OtherAddresses,
}

/// What to do about an address on the bridge that competes with a gateway.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OtherAddresses {
    Refuse,
    Remove,
    /// Containers of an earlier subnet may still use it.
    Keep,
}

impl Host {
    /// Makes whatever is missing of a bridge that is up and has its gateway addresses.
    pub fn ensure_bridge(&self, routing: &mut Routing, spec: &BridgeSpec) -> Result<Link, Error> {
        let mut changes = self.changes()?;
        let name = spec.name;
        let bridge = match routing.link(name)? {
            Some(link) => link,
            None => {
                changes.update(|record| record.bridges.insert(name.to_owned()))?;
                routing.add_bridge(name, names::random_mac(), spec.mtu)?;
                routing.link(name)?.ok_or_else(|| Error::Vanished(name.to_owned()))?
            }
        };
        if !bridge.is_bridge() {
            return Err(Error::NotABridge(name.to_owned()));
        }
        if !bridge.up {
            if changes.record.bridges.contains(name) {
                // A container must not be able to give the host a route.
                sysctl::write_if_present(&sysctl::key(Family::V6, name, "accept_ra"), "0")?;
            }
            routing.set_up(name, true)?;
        }
        for gateway in spec.gateways {
            ensure_address(&mut changes, routing, &bridge, *gateway, spec.other_addresses)?;
        }
        Ok(bridge)
    }

    /// Puts gateway addresses on another interface than the bridge.
    pub(crate) fn ensure_gateways(
        &self,
        routing: &mut Routing,
        link: &Link,
        spec: &BridgeSpec,
    ) -> Result<(), Error> {
        let mut changes = self.changes()?;
        (spec.gateways.iter()).try_for_each(|it| {
            ensure_address(&mut changes, routing, link, *it, spec.other_addresses)
        })
    }

    /// Lets the host forward this family's packets to and from the bridge.
    pub(crate) fn route_for(&self, bridge: &str, family: Family) -> Result<(), Error> {
        match self.is_drop_in {
            true => forwarding::turn_on_everywhere(family)?,
            false => self.forward(&mut self.changes()?, family, bridge)?,
        }
        self.set_sysctl(&sysctl::key(family, bridge, "forwarding"), "1")
    }
}

fn ensure_address(
    changes: &mut Changes,
    routing: &mut Routing,
    bridge: &Link,
    gateway: IpNet,
    others: OtherAddresses,
) -> Result<(), Error> {
    let family = Family::of(gateway.addr());
    if routing.has_address(bridge.index, gateway)? {
        return Ok(());
    }
    let addresses = routing.addresses(family)?.into_iter().filter(|it| it.link == bridge.index);
    let present: Vec<_> = addresses.map(|it| it.net).filter(|net| *net != gateway).collect();
    // IPv6 cannot hold one address with two prefix lengths, so the second subnet gets a route.
    let is_twin = |net: &IpNet| family == Family::V6 && net.addr() == gateway.addr();
    if others == OtherAddresses::Keep && present.iter().any(is_twin) {
        let route = Route { destination: gateway.trunc(), gateway: None, link: bridge.index };
        return Ok(routing.add_route(&route)?);
    }
    let overlaps = |net: &IpNet| net.contains(&gateway.addr()) || gateway.contains(&net.addr());
    for found in present.into_iter().filter(|net| family == Family::V4 || overlaps(net)) {
        match others {
            OtherAddresses::Keep => {}
            OtherAddresses::Remove => routing.delete_address(bridge.index, found)?,
            OtherAddresses::Refuse => {
                return Err(Error::OtherGateway { bridge: bridge.name.clone(), found });
            }
        }
    }
    let mut wanted = vec![gateway];
    if family == Family::V6 {
        sysctl::write(&sysctl::key(family, &bridge.name, "disable_ipv6"), "0")?;
        wanted.insert(0, LINK_LOCAL);
    }
    for net in wanted {
        changes.update(|record| record.addresses.insert((bridge.name.clone(), net)))?;
        routing.add_address(bridge.index, net)?;
    }
    Ok(())
}
