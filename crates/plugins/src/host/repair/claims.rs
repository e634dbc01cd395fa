//! All that one agent's workloads need of the host.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use netlink::Family;
use netlink::nft::{Element, Set};
use netlink::route::Routing;

use super::{Claim, Signs, links};
use crate::host::edit::Edit;
use crate::host::input;
use crate::host::resolvers::{RESOLVERS, Resolvers};
use crate::{Error, Host, Tunnel};

/// By the workloads' ids. Only what is listed here is ever put back.
#[derive(Default)]
pub struct Claims {
    /// Tells this agent's host ports from those of another that shares the table.
    agent: String,
    pub(super) attachments: BTreeMap<String, Claim>,
    /// The id of each link's holder.
    holders: HashMap<String, String>,
    /// Every bridge and gateway interface that has been claimed.
    shared_links: BTreeSet<String>,
    pub(super) host_ports: BTreeMap<String, Vec<SocketAddr>>,
    resolvers: Resolvers,
    pub(super) tunnel: Option<Tunnel>,
}

impl Claims {
    pub fn new(agent: &str, host_ports: BTreeMap<String, Vec<SocketAddr>>) -> Self {
        Self { agent: agent.to_owned(), host_ports, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.attachments.is_empty()
    }

    /// For an attachment that an earlier process made. It changes nothing.
    pub fn adopt(&mut self, id: &str, claim: Claim) {
        self.holders.extend(claim.link.clone().map(|link| (link, id.to_owned())));
        if let Some(membership) = &claim.membership {
            self.shared_links.extend([membership.bridge().to_owned(), claim.facing.clone()]);
        }
        self.attachments.insert(id.to_owned(), claim);
    }

    /// For one that was just made. The first of a family also opens the way to the host.
    /// Tells whether its link has come to harm already.
    pub fn add(&mut self, host: &Host, id: &str, claim: Claim) -> Result<bool, Error> {
        let families = claim.passages.iter().map(|passage| passage.family);
        let fresh: Vec<_> = families.filter(|family| !self.passes(*family)).collect();
        let signs = Signs { links: claim.link.iter().cloned().collect(), ..Signs::default() };
        self.adopt(id, claim);
        if !fresh.is_empty() {
            self.write_host_ports(host, self.host_ports.keys().map(String::as_str))?;
            self.write_resolvers(host)?;
        }
        fresh.into_iter().try_for_each(|family| host.pass_input(family).map(drop))?;
        self.may_be_harmed(&signs)
    }

    pub fn remove(&mut self, id: &str) {
        if let Some(link) = self.attachments.remove(id).and_then(|claim| claim.link) {
            self.holders.remove(&link);
        }
    }

    /// Lets containers reach these ports of the host past an INPUT chain. None closes them again.
    pub fn set_host_ports(
        &mut self,
        host: &Host,
        id: &str,
        ports: Vec<SocketAddr>,
    ) -> Result<(), Error> {
        match ports.is_empty() {
            true => self.host_ports.remove(id),
            false => self.host_ports.insert(id.to_owned(), ports),
        };
        // A node that has had no container is left without a table.
        if host.state.exists() { self.write_host_ports(host, [id].into_iter()) } else { Ok(()) }
    }

    pub fn has_tunnel(&self) -> bool {
        self.tunnel.is_some()
    }

    /// For one that an earlier process made. It changes nothing.
    pub fn adopt_tunnel(&mut self, tunnel: Option<Tunnel>) {
        self.tunnel = tunnel;
    }

    /// Makes, changes or removes the tunnel. One that fails is claimed all the same.
    pub fn set_tunnel(&mut self, host: &Host, tunnel: Option<Tunnel>) -> Result<(), Error> {
        match tunnel {
            _ if tunnel == self.tunnel => Ok(()),
            Some(tunnel) => host.lay_tunnel(self.tunnel.insert(tunnel)).map(drop),
            None => host.remove_tunnel().map(|()| self.tunnel = None),
        }
    }

    /// Where port 53 of each of these addresses is to lead. It changes nothing.
    pub fn set_resolvers(&mut self, servers: &[SocketAddr]) {
        self.resolvers = Resolvers::new(servers, &self.agent);
    }

    pub fn write_resolvers(&self, host: &Host) -> Result<(), Error> {
        if host.state.exists() {
            host.rules.edit_sets(&[RESOLVERS], |edit| Ok(self.correct_resolvers(edit)))?;
        }
        Ok(())
    }

    /// Tells whether any was missing. An agent with no container takes no port from another.
    pub(super) fn correct_resolvers(&self, edit: &mut Edit) -> bool {
        self.resolvers.remove_stale(edit, &self.agent);
        edit.is_intact() && !self.is_empty() && self.resolvers.add_missing(edit)
    }

    fn write_host_ports<'a>(
        &self,
        host: &Host,
        ids: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<(), Error> {
        host.rules.edit(|edit| {
            let is_there = edit.is_intact();
            for id in ids.clone().filter(|_| is_there) {
                if !self.host_ports.contains_key(id) {
                    let owner = self.host_port_owner(id);
                    for set in Family::BOTH.map(input::host_ports) {
                        edit.remove(set, |element| element.comment == owner);
                    }
                }
                self.host_port_elements(id).for_each(|(set, element)| edit.add(set, element));
            }
            Ok(())
        })
    }

    pub(super) fn host_port_owner(&self, id: &str) -> String {
        format!("{}/{id}", self.agent)
    }

    pub(super) fn host_port_elements(&self, id: &str) -> impl Iterator<Item = (Set, Element)> {
        let owner = self.host_port_owner(id);
        let ports = self.host_ports.get(id).into_iter().flatten();
        ports.flat_map(move |port| input::elements(*port, &owner))
    }

    fn passes(&self, family: Family) -> bool {
        self.attachments.values().flat_map(|it| &it.passages).any(|it| it.family == family)
    }

    /// Whether the signs call for a repair. It looks only at the links that they name, so the
    /// notifications of our own work cost the same on a full node as on an empty one.
    pub fn may_be_harmed(&self, signs: &Signs) -> Result<bool, Error> {
        let Signs { anything, links, lost_address, lost_entry } = signs;
        if *anything || links.len() + lost_address.len() + lost_entry.len() == 0 {
            return Ok(*anything);
        }
        let mut routing = Routing::open()?;
        if self.has_tunnel() {
            let has_lost = |index| lost_address.contains(&index) || lost_entry.contains(&index);
            let device = routing.link(Tunnel::DEVICE)?;
            if links.contains(Tunnel::DEVICE) || device.is_some_and(|it| has_lost(it.index)) {
                return Ok(true);
            }
        }
        for index in lost_address {
            if routing.link_at(*index)?.is_some_and(|it| self.shared_links.contains(&it.name)) {
                return Ok(true);
            }
        }
        for name in links {
            let claim = self.holders.get(name).and_then(|id| self.attachments.get(id));
            if claim.is_none() && !self.shared_links.contains(name) {
                continue;
            }
            let Some(link) = routing.link(name)?.filter(|link| link.up) else { return Ok(true) };
            let Some(membership) = claim.and_then(|it| it.membership.as_ref()) else { continue };
            let bridge = routing.link(membership.bridge())?.filter(|bridge| bridge.up);
            if bridge.is_none_or(|it| links::port_fault(&link, &it, membership).is_some()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn addresses(&self) -> BTreeSet<IpAddr> {
        self.attachments.values().flat_map(|claim| claim.addresses.iter().copied()).collect()
    }

    pub fn needs_gateway(&self, bridge: &str, gateway: IpNet) -> bool {
        let mut memberships = self.attachments.values().filter_map(|it| it.membership.as_ref());
        memberships.any(|it| it.bridge() == bridge && it.gateways.contains(&gateway))
    }
}
