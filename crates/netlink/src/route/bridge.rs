//! The settings of a bridge and of its ports.

use std::ops::RangeInclusive;

use super::address::NEW_NEIGHBOUR;
use super::link::{DELETE_LINK, FAMILY_DATA, INFO, INFO_DATA, INFO_KIND, NEW_LINK, named};
use super::{Mac, Routing};
use crate::message::{CREATE, Message};
use crate::{During, Error};

const SET_LINK: u16 = 19;
const FAMILY: u8 = 7;

pub(super) const INFO_PORT_DATA: u16 = 5;
pub(super) const PORT_HAIRPIN: u16 = 4;
const PORT_LEARNING: u16 = 8;
const PORT_ISOLATED: u16 = 33;
const PORT_LOCKED: u16 = 39;
const VLAN_FILTERING: u16 = 7;
const CALL_IPTABLES: u16 = 36;
const CALL_IP6TABLES: u16 = 37;

const VLAN: u16 = 2;
const NATIVE: u16 = 0x2 | 0x4;
const RANGE_BEGINS: u16 = 0x8;
const RANGE_ENDS: u16 = 0x10;

const NEIGHBOUR_MAC: u16 = 2;
const STATIC: u16 = 0x40;
const ON_MASTER: u8 = 0x4;
const STICKY: u8 = 0x40;

/// How a port differs from an ordinary one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Port {
    /// The bridge may send a frame back out of the port that it came in by.
    pub hairpin: bool,
    /// No frame passes between two isolated ports.
    pub isolated: bool,
    /// Frames from any other source are dropped.
    pub only_from: Option<Mac>,
    /// The VLAN of untagged frames.
    pub native_vlan: Option<u16>,
    pub tagged_vlans: Vec<RangeInclusive<u16>>,
    /// It leaves VLAN 1, which every port begins in.
    pub leaves_default_vlan: bool,
}

fn about_port(kind: u16, index: u32, vlans: &[(u16, u16)]) -> Message {
    let header = [[FAMILY, 0, 0, 0], index.to_ne_bytes(), [0; 4], [0; 4]].concat();
    Message::new(kind, 0, &header).nest(FAMILY_DATA, |list| {
        vlans.iter().fold(list, |list, (flags, id)| {
            list.bytes(VLAN, &[flags.to_ne_bytes(), id.to_ne_bytes()].concat())
        })
    })
}

impl Routing {
    pub fn set_port(&mut self, name: &str, port: &Port) -> Result<(), Error> {
        let locked = port.only_from.is_some();
        let flags = [
            (port.hairpin, PORT_HAIRPIN, 1),
            (port.isolated, PORT_ISOLATED, 1),
            (locked, PORT_LEARNING, 0),
            (locked, PORT_LOCKED, 1),
        ];
        if flags.iter().any(|(wanted, ..)| *wanted) {
            let fill = |data: Message| {
                let wanted = flags.iter().filter(|(wanted, ..)| *wanted);
                wanted.fold(data, |data, (_, flag, value)| data.bytes(*flag, &[*value]))
            };
            let request = named(NEW_LINK, name).nest(INFO, |info| info.nest(INFO_PORT_DATA, fill));
            self.socket.change(request).during(|| format!("configure bridge port {name}"))?;
        }

        let mut vlans = Vec::new();
        for range in &port.tagged_vlans {
            match (*range.start(), *range.end()) {
                (first, last) if first == last => vlans.push((0, first)),
                (first, last) => vlans.extend([(RANGE_BEGINS, first), (RANGE_ENDS, last)]),
            }
        }
        vlans.extend(port.native_vlan.map(|id| (NATIVE, id)));
        if vlans.is_empty() && !locked {
            return Ok(());
        }
        // The kernel refuses index 0, should the link have gone.
        let index = self.link(name)?.map_or(0, |link| link.index);
        let leave = port.leaves_default_vlan.then(|| about_port(DELETE_LINK, index, &[(0, 1)]));
        let join = (!vlans.is_empty()).then(|| about_port(SET_LINK, index, &vlans));
        for request in leave.into_iter().chain(join) {
            self.socket.change(request).during(|| format!("set the VLANs of {name}"))?;
        }
        // A locked port admits the sources that the bridge has on record for it, in each VLAN.
        let Some(mac) = port.only_from else { return Ok(()) };
        let [low, high] = STATIC.to_ne_bytes();
        let header = [[FAMILY, 0, 0, 0], index.to_ne_bytes(), [low, high, ON_MASTER | STICKY, 0]];
        let request =
            Message::new(NEW_NEIGHBOUR, CREATE, &header.concat()).bytes(NEIGHBOUR_MAC, &mac.0);
        self.socket.change(request).during(|| format!("admit {mac} on {name}"))
    }

    pub fn filter_vlans(&mut self, bridge: &str) -> Result<(), Error> {
        (self.socket.change(turn_on(bridge, &[VLAN_FILTERING])))
            .during(|| format!("turn on VLAN filtering (kernel module 8021q) for bridge {bridge}"))
    }

    /// Sends bridged packets through the IP hooks, wherever `br_netfilter` is loaded.
    pub fn filter_bridged(&mut self, bridge: &str) -> Result<(), Error> {
        (self.socket.change(turn_on(bridge, &[CALL_IPTABLES, CALL_IP6TABLES])))
            .during(|| format!("turn on packet filtering for bridge {bridge}"))
    }
}

fn turn_on(bridge: &str, settings: &[u16]) -> Message {
    let fill = |data| settings.iter().fold(data, |data: Message, it| data.bytes(*it, &[1]));
    named(NEW_LINK, bridge).nest(INFO, |info| info.text(INFO_KIND, "bridge").nest(INFO_DATA, fill))
}
