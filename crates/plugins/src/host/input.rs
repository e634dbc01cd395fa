//! What passes from a bridge to the host itself when iptables' INPUT chain drops.

use std::net::SocketAddr;

use netlink::nft::Datatype::{Ipv4, Ipv6, Port, Protocol};
use netlink::nft::Expression::{Icmpv6, In, Is, Known, NotIn, Return};
use netlink::nft::{Domain, Element, Field, Hook, Set, Table};
use netlink::{Family, octets};

use super::elements::{TCP, UDP, port_key};
use super::iptables::{ACCEPT_MARKED, FILTER, INPUT};
use super::layout::{Chain, FORWARDED, PUBLISHED_PORT, accept};
use super::{Host, legacy, tunnel};
use crate::Error;

const NEIGHBOUR_SOLICITATION: u8 = 135;
const NEIGHBOUR_ADVERTISEMENT: u8 = 136;

/// The ports of workloads that use the host's own network.
pub(super) fn host_ports(family: Family) -> Set {
    match family {
        Family::V4 => Set { name: "host_ports4", key: &[Ipv4, Protocol, Port], value: &[] },
        Family::V6 => Set { name: "host_ports6", key: &[Ipv6, Protocol, Port], value: &[] },
    }
}

pub(super) fn elements(port: SocketAddr, owner: &str) -> [(Set, Element); 2] {
    [TCP, UDP].map(|protocol| {
        let key = [octets(port.ip()), port_key(protocol, port.port())].concat();
        let element = Element { key, value: Vec::new(), comment: owner.to_owned() };
        (host_ports(Family::of(port.ip())), element)
    })
}

/// Runs just before iptables' INPUT chain. It drops only strangers' tunnel packets, and leaves the
/// rest to the operator.
pub(super) fn chain() -> Chain {
    let elsewhere = NotIn(vec![Field::InputName, Field::InputName], FORWARDED.name);
    let mut rules = Vec::from(tunnel::rules::input());
    rules.push(("only from containers", vec![elsewhere, Return]));
    rules.push(("replies", accept(&[Known])));
    // Nothing else that we redirect stays on the host.
    rules.push(("DNS", accept(&[PUBLISHED_PORT])));
    for kind in [NEIGHBOUR_SOLICITATION, NEIGHBOUR_ADVERTISEMENT] {
        rules.push(("neighbour discovery", accept(&[Is(Family::V6), Icmpv6(kind)])));
    }
    for family in Family::BOTH {
        let key = vec![Field::Destination(family), Field::Protocol, Field::DestinationPort];
        rules.push(("host-mode ports", accept(&[Is(family), In(key, host_ports(family).name)])));
    }
    let hook = Hook { kind: "filter", number: Hook::INPUT, priority: -10 };
    Chain { name: "input", hook: Some(hook), rules }
}

impl Host {
    /// Puts our rule into each INPUT chain that exists. Tells whether one had lacked it.
    pub(super) fn pass_input(&self, family: Family) -> Result<bool, Error> {
        let (table, tag) = (Table::new(Domain::Ip(family), FILTER), &self.rules.tag);
        let lacked = self.rules.edit_foreign(|nftables, batch| {
            let lacks = nftables.has_chain(&table, INPUT)?
                && nftables.rules(&table, Some(INPUT))?.iter().all(|rule| rule.comment != *tag);
            if lacks {
                batch.insert_rule(&table, INPUT, None, &ACCEPT_MARKED, tag);
            }
            Ok(lacks)
        })?;
        let _one_at_a_time = self.changes()?;
        let chain = legacy::read(family, FILTER)?.map(|table| table.input_chain());
        let Some(chain) = chain.filter(|chain| !chain.has_comment(tag)) else { return Ok(lacked) };
        let inserted = legacy::apply(family, FILTER, &[legacy::accept_marked(INPUT, 1, tag)]);
        if chain.wide_open { Ok(lacked) } else { inserted.map(|()| true) }
    }
}
