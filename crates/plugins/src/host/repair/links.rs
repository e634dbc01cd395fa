//! Bridges, their addresses and their ports.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use netlink::Family;
use netlink::route::{Link, Routing};

use super::{Pass, note};
use crate::bridge::needs::Membership;
use crate::doomed::first_error;
use crate::host::gateway::LINK_LOCAL;
use crate::{BridgeSpec, Error, Host, OtherAddresses};

pub(super) const NO_HAIRPIN: &str = "hairpin was off";
const LINK_SCOPE: u8 = 253;

/// What keeps a container's link from being a working port of its bridge.
pub(super) fn port_fault(link: &Link, bridge: &Link, membership: &Membership) -> Option<String> {
    if link.master != Some(bridge.index) {
        Some(format!("its link had been taken off bridge {}", bridge.name))
    } else if !link.up {
        Some("its link was down".into())
    } else {
        (membership.port.hairpin && !link.hairpin).then(|| NO_HAIRPIN.into())
    }
}

impl<'a> Pass<'a> {
    pub(super) fn bridges(&mut self) -> Result<(), Error> {
        let bridges = self.grouped(|claim| claim.membership.as_ref().map(Membership::bridge));
        first_error(bridges.into_iter().map(|(name, ids)| self.bridge(name, &ids)))
    }

    fn membership(&self, id: &str) -> Option<&'a Membership> {
        self.live.get(id)?.membership.as_ref()
    }

    fn bridge(&mut self, name: &str, ids: &[&'a str]) -> Result<(), Error> {
        let before = self.routing.link(name)?;
        let bridge = match &before {
            Some(bridge) if bridge.up && bridge.is_bridge() => bridge.clone(),
            _ => {
                let mut bridge = self.host.ensure_bridge(&mut self.routing, &spec(name, &[]))?;
                // The containers remember their gateway's MAC.
                let mac = ids.iter().find_map(|id| self.membership(id)?.mac);
                if let (None, Some(mac)) = (&before, mac) {
                    self.routing.announce(name, mac)?;
                    bridge.mac = Some(mac);
                }
                let fault = if before.is_none() { "had been deleted" } else { "was down" };
                self.mended(format!("bridge {name} {fault}"), ids);
                bridge
            }
        };
        // What else is wrong with a bridge that was down or gone follows from that.
        let is_news = before.is_some_and(|bridge| bridge.up);
        let on_it =
            |claim: &'a super::Claim| claim.membership.as_ref().filter(|it| it.bridge() == name);
        for (facing, ids) in self.grouped(|claim| on_it(claim).map(|_| &claim.facing)) {
            self.gateways(facing, &ids, is_news)?;
        }

        let (mut prepared, mut cut_off) = (BTreeSet::new(), Vec::<IpAddr>::new());
        for id in ids {
            let claim = self.live[id];
            let link = claim.link.as_ref().and_then(|name| self.links.get(name));
            let Some((link, membership)) = link.zip(claim.membership.as_ref()) else { continue };
            let Some(fault) = port_fault(link, &bridge, membership) else { continue };
            cut_off.extend(&claim.addresses);
            if prepared.insert(&claim.facing) {
                membership.prepare(self.host, &mut self.routing)?;
            }
            match membership.rejoin(&mut self.routing, &link.name, &bridge) {
                Ok(()) if is_news => self.mended(fault, &[id]),
                Ok(()) => {}
                Err(error) => note(&mut self.findings.failed, error.to_string(), [*id]),
            }
        }
        // Asking for the bridge makes the kernel act on its new carrier.
        self.routing.link_at(bridge.index)?;
        // The host has asked for their MACs in vain, and would wait a second to ask again.
        Ok(cut_off
            .into_iter()
            .try_for_each(|it| self.routing.forget_neighbour(bridge.index, it))?)
    }

    /// `facing` is the bridge, or a VLAN's gateway on it.
    fn gateways(&mut self, facing: &str, ids: &[&'a str], is_news: bool) -> Result<(), Error> {
        let Some(link) = self.routing.link(facing)? else { return Ok(()) };
        let memberships = ids.iter().filter_map(|id| self.membership(id));
        let wanted: BTreeSet<_> = memberships.flat_map(|it| it.gateways.iter().copied()).collect();
        let mut present = self.routing.addresses(Family::V4)?;
        present.extend(self.routing.addresses(Family::V6)?);
        present.retain(|address| address.link == link.index);

        let is_there = |gateway: &IpNet| match gateway {
            IpNet::V4(_) => present.iter().any(|it| it.net == *gateway),
            IpNet::V6(_) => present.iter().any(|it| it.net.addr() == gateway.addr()),
        };
        let mut missing: Vec<_> = wanted.iter().copied().filter(|it| !is_there(it)).collect();
        if missing.is_empty()
            && wanted.iter().any(|gateway| gateway.addr().is_ipv6())
            && !present.iter().any(|it| it.net.addr().is_ipv6() && it.scope == LINK_SCOPE)
        {
            missing.push(LINK_LOCAL);
        }
        self.host.ensure_gateways(&mut self.routing, &link, &spec(facing, &missing))?;
        for gateway in missing.into_iter().filter(|_| is_news) {
            let uses = |id: &&str| {
                gateway == LINK_LOCAL
                    || self.membership(id).is_some_and(|it| it.gateways.contains(&gateway))
            };
            let users: Vec<_> = ids.iter().copied().filter(uses).collect();
            self.mended(format!("{facing} had lost address {gateway}"), &users);
        }
        Ok(())
    }
}

fn spec<'a>(name: &'a str, gateways: &'a [IpNet]) -> BridgeSpec<'a> {
    BridgeSpec { name, mtu: None, gateways, other_addresses: OtherAddresses::Keep }
}

impl Host {
    /// Takes a gateway that Bowline gave a bridge off it again. False if it `is_used`, which is
    /// asked under the lock that an ADD takes between leasing an address and looking for its gateway.
    pub fn retire_gateway(
        &self,
        bridge: &str,
        gateway: IpNet,
        is_used: impl FnOnce() -> bool,
    ) -> Result<bool, Error> {
        if !self.state.exists() {
            return Ok(true);
        }
        let (mut changes, entry) = (self.changes()?, (bridge.to_owned(), gateway));
        if is_used() {
            return Ok(false);
        }
        let mut routing = Routing::open()?;
        let link = routing.link(bridge)?.filter(|_| changes.record.addresses.contains(&entry));
        link.map_or(Ok(()), |link| routing.delete_address(link.index, gateway))?;
        changes.update(|record| record.addresses.remove(&entry))?;
        Ok(true)
    }
}
