//! What one attachment needs of the host, worked out from its ADD's input and result.

use std::collections::BTreeSet;
use std::net::IpAddr;

use cni::{Call, Success};
use netlink::Family;
use netlink::nft::{Element, Set};
use netlink::route::Routing;
use serde_json::Value;

use crate::bridge::needs::Membership;
use crate::host::elements::link_key;
use crate::host::layout::{MASQUERADED, POINT_TO_POINT};
use crate::veth::HostSide;
use crate::{Error, bridge, firewall, names, portmap};

#[derive(Default)]
pub struct Claim {
    /// As [`names::owner`] gives it.
    pub(crate) owner: String,
    pub(crate) addresses: Vec<IpAddr>,
    /// The host's interface that ends with the container, if there is one.
    pub(crate) link: Option<String>,
    /// The interface by which the host reaches the container.
    pub(crate) facing: String,
    pub(crate) membership: Option<Membership>,
    /// The host is its gateway.
    pub(crate) is_routed: bool,
    pub(crate) elements: Vec<(Set, Element)>,
    pub(crate) passages: Vec<Passage>,
    pub(crate) udp_ports: Vec<UdpPort>,
    /// It has a port that is published on 127.0.0.1.
    pub(crate) is_on_loopback: bool,
}

/// A way through iptables' chains.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Passage {
    pub(crate) family: Family,
    pub(crate) admin_chain: Option<String>,
}

pub(crate) struct UdpPort {
    pub(crate) family: Family,
    /// None is every local address.
    pub(crate) ip: Option<IpAddr>,
    pub(crate) number: u16,
}

impl Claim {
    /// `calls` are those of a whole list. What a program made is that program's to keep.
    pub fn of(
        calls: &[Call],
        result: &Success,
        is_built_in: impl Fn(&str) -> bool,
    ) -> Result<Option<Self>, Error> {
        let Some(first) = calls.first() else { return Ok(None) };
        // The bridge may be gone, so the kernel cannot be asked whether that is what this is.
        let bridge = result.host_interfaces().next();
        let side = match bridge.filter(|_| calls.iter().any(|call| kind(call) == "bridge")) {
            Some(bridge) => Some(HostSide::on_bridge(bridge, result)),
            None => HostSide::of(&mut Routing::open()?, result)?,
        };
        let mut claim = Self {
            owner: names::owner(first.network(), first.attachment),
            addresses: result.addresses(&first.attachment.ifname).collect(),
            link: side.as_ref().and_then(|side| side.own).map(String::from),
            facing: side.as_ref().map(|side| side.facing).unwrap_or_default().to_owned(),
            ..Self::default()
        };
        for call in calls.iter().filter(|call| is_built_in(kind(call))) {
            match (kind(call), &side) {
                ("bridge", Some(side)) => bridge::needs::add_to(&mut claim, call, result, side)?,
                ("ptp", Some(side)) => claim.add_point_to_point(call, side.facing),
                ("firewall", Some(side)) => firewall::needs::add_to(&mut claim, call, side)?,
                ("portmap", side) => {
                    portmap::needs::add_to(&mut claim, call, result, side.as_ref())?
                }
                _ => {}
            }
        }
        let is_empty = claim.membership.is_none() && !claim.is_routed && claim.elements.is_empty();
        Ok((!is_empty).then_some(claim))
    }

    fn add_point_to_point(&mut self, call: &Call, link: &str) {
        self.is_routed = true;
        if call.get("ipMasq") == Some(&Value::Bool(true)) {
            let owner = self.owner.clone();
            [MASQUERADED, POINT_TO_POINT]
                .into_iter()
                .for_each(|it| self.add_link(it, link, &owner));
        }
    }

    pub(crate) fn add_link(&mut self, set: Set, name: &str, comment: &str) {
        let element = Element { key: link_key(name), value: Vec::new(), comment: comment.into() };
        self.elements.push((set, element));
    }

    pub(crate) fn families(&self) -> BTreeSet<Family> {
        self.addresses.iter().copied().map(Family::of).collect()
    }
}

fn kind<'a>(call: &'a Call) -> &'a str {
    call.get("type").and_then(Value::as_str).unwrap_or_default()
}
