//! The tunnel's part of the table. With no tunnel its sets are empty, and its rules match nothing.

use std::collections::HashSet;

use netlink::Family;
use netlink::nft::Datatype::{Ipv4, Port, Protocol};
use netlink::nft::Expression::{Drop, In, Is, Known, NotIn, Return, Unmark, VxlanId};
use netlink::nft::{Element, Expression, Field, Set};

use super::Tunnel;
use crate::host::edit::Edit;
use crate::host::elements::{UDP, link_key, port_key};
use crate::host::layout::{ACCEPT_MARK, FORWARDED, Rule, accept, comes_from, goes_to, links, set};

/// A subnet is held as blocks of this size, so that no rule depends on its prefix.
const BLOCK: u8 = 28;

const DEVICES: Set = links("overlay_devices");
const BRIDGES: Set = links("overlay_bridges");
const PORTS: Set = set("overlay_ports", &[Protocol, Port], &[]);
/// The other machines.
const MEMBERS: Set = set("overlay_members", &[Ipv4], &[]);
/// This machine's subnets.
const BLOCKS: Set = set("overlay_blocks", &[Ipv4], &[]);
pub(crate) const SETS: [Set; 5] = [DEVICES, BRIDGES, PORTS, MEMBERS, BLOCKS];

/// Makes the sets hold what the tunnel needs, and no more. Tells whether that changed any.
pub(super) fn fill(edit: &mut Edit, tunnel: Option<&Tunnel>) -> bool {
    let mut has_written = false;
    for (set, keys) in SETS.into_iter().zip(tunnel.map(keys).unwrap_or_default()) {
        has_written |= !edit.remove(set, |element| !keys.contains(&element.key)).is_empty();
        for key in keys {
            has_written |= edit.get(set, &key).is_none();
            edit.add(set, Element { key, value: Vec::new(), comment: String::new() });
        }
    }
    has_written
}

/// In the order of [`SETS`].
fn keys(tunnel: &Tunnel) -> [HashSet<Vec<u8>>; 5] {
    let blocks = tunnel.own.iter().flat_map(|subnet| subnet.subnets(BLOCK)).flatten();
    [
        [link_key(Tunnel::DEVICE)].into(),
        [link_key(&tunnel.bridge)].into(),
        [port_key(UDP, Tunnel::PORT)].into(),
        tunnel.members().iter().map(|member| member.octets().to_vec()).collect(),
        blocks.map(|block| block.network().octets().to_vec()).collect(),
    ]
}

/// A rule about the tunnel's outer packets.
fn outer(rest: &[Expression]) -> Vec<Expression> {
    let port = In(vec![Field::Protocol, Field::DestinationPort], PORTS.name);
    [&[Is(Family::V4), port, VxlanId(Tunnel::NETWORK_ID)], rest].concat()
}

pub(crate) fn guard() -> [Rule; 2] {
    [
        // Masqueraded, they would pass for this member's.
        ("containers send no tunnel packets", outer(&[comes_from(FORWARDED), Drop])),
        (
            "a packet keeps the mark of the one that carried it",
            vec![comes_from(DEVICES), Unmark(ACCEPT_MARK)],
        ),
    ]
}

pub(crate) fn published() -> Rule {
    ("tunnel packets are the host's", outer(&[Return]))
}

pub(crate) fn input() -> [Rule; 3] {
    let stranger = NotIn(vec![Field::Source(Family::V4)], MEMBERS.name);
    [
        ("tunnel packets of no member", outer(&[stranger, Drop])),
        ("tunnel packets", accept(&outer(&[]))),
        ("replies over the overlay", accept(&[comes_from(DEVICES), Known])),
    ]
}

pub(crate) fn forward() -> [Rule; 4] {
    [
        ("from the overlay", accept(&[comes_from(DEVICES), goes_to(BRIDGES)])),
        ("to the overlay", accept(&[comes_from(BRIDGES), goes_to(DEVICES)])),
        ("the overlay leads only to its bridge", vec![comes_from(DEVICES), Drop]),
        ("only its bridge leads to the overlay", vec![goes_to(DEVICES), Drop]),
    ]
}

/// Containers of another subnet are masqueraded, since no other machine has a route to them.
pub(crate) fn postrouting() -> Rule {
    let own = In(vec![Field::SourceNetwork(BLOCK)], BLOCKS.name);
    ("no NAT within the overlay", vec![Is(Family::V4), goes_to(DEVICES), own, Return])
}
