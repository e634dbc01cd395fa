//! Leads port 53 of a bridge's address to the DNS server, which listens on another.

use std::net::{SocketAddr, UdpSocket};

use netlink::Family;
use netlink::nft::Datatype::{Ipv4, Port, Protocol};
use netlink::nft::{Element, Set};

use super::edit::Edit;
use super::elements::{target_of, target_value};
use super::{Host, input};
use crate::{Error, firewall};

pub(super) const RESOLVERS: Set =
    Set { name: "resolvers4", key: &[Ipv4, Protocol, Port], value: &[Ipv4, Port] };
const DNS: u16 = 53;

/// One agent's DNS server.
#[derive(Default)]
pub(super) struct Resolvers {
    elements: Vec<Element>,
}

impl Resolvers {
    pub(super) fn new(servers: &[SocketAddr], owner: &str) -> Self {
        let elements = |server: &SocketAddr| {
            let keyed = input::elements((server.ip(), DNS).into(), owner);
            keyed.map(|(_, element)| Element { value: target_value(*server), ..element })
        };
        Self { elements: servers.iter().flat_map(elements).collect() }
    }

    pub(super) fn remove_stale(&self, edit: &mut Edit, owner: &str) {
        edit.remove(RESOLVERS, |it| it.comment == owner && !self.elements.contains(it));
    }

    /// Another agent on the same bridge keeps the port while its server lives. Tells whether
    /// anything was added.
    pub(super) fn add_missing(&self, edit: &mut Edit) -> bool {
        let mut has_added = false;
        for wanted in &self.elements {
            let is_false = |it: &Element| it.comment == wanted.comment || !is_served(it);
            edit.remove(RESOLVERS, |it| it.key == wanted.key && it != wanted && is_false(it));
            has_added |= edit.get(RESOLVERS, &wanted.key).is_none();
            edit.add(RESOLVERS, wanted.clone());
        }
        has_added
    }
}

fn is_served(element: &Element) -> bool {
    target_of(element).is_some_and(|server| UdpSocket::bind(server).is_err())
}

impl Host {
    /// Names another firewall that would drop a bridge's queries, and the cure.
    pub fn dns_obstacle(&self, bridge: &str) -> Result<Option<String>, Error> {
        let chains = self.rules.edit_sets(&[], |edit| Ok(edit.blockers().of_input(bridge)))?;
        let found = chains.iter().find(|it| it.table.family() != Some(Family::V6));
        Ok(found.map(|chain| {
            let (table, name, cure) = (&chain.table, &chain.name, firewall::cure(chain, bridge));
            format!(
                "chain {name} of nftables table {table} drops what comes to this host; run: {cure}"
            )
        }))
    }
}
