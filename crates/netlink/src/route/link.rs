//! Network interfaces.

use std::fmt;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::str::FromStr;

use super::Routing;
use super::bridge::{INFO_PORT_DATA, PORT_HAIRPIN};
use crate::message::{Attributes, CREATE, EXCLUSIVE, Message, array};
use crate::{During, Errno, Error, Family, tolerate};

pub(super) const NEW_LINK: u16 = 16;
pub(super) const DELETE_LINK: u16 = 17;
pub(super) const GET_LINK: u16 = 18;

pub(super) const ADDRESS: u16 = 1;
pub(super) const NAME: u16 = 3;
pub(super) const MTU: u16 = 4;
pub(super) const PEER: u16 = 5;
const MASTER: u16 = 10;
const STATE: u16 = 16;
pub(super) const INFO: u16 = 18;
const ALIAS: u16 = 20;
pub(super) const FAMILY_DATA: u16 = 26;
pub(super) const NAMESPACE_FD: u16 = 28;
const EXTRAS: u16 = 29;
const TX_QUEUES: u16 = 31;
const RX_QUEUES: u16 = 32;
pub(super) const INFO_KIND: u16 = 1;
pub(super) const INFO_DATA: u16 = 2;
const IPV4_SETTINGS: u16 = 1;
const ARP_NOTIFY: u16 = 22;
const VETH_PEER: u16 = 1;
const BRIDGE_SNOOPING: u16 = 23;
const STATE_UP: u8 = 6;
const SKIP_STATISTICS: u32 = 1 << 3;

pub(super) const UP: u32 = 0x1;
const BROADCAST: u32 = 0x2;
const LOOPBACK: u32 = 0x8;
const POINT_TO_POINT: u32 = 0x10;
const MULTICAST: u32 = 0x1000;
const RUNNING: u32 = 0x40;
pub(super) const PROMISCUOUS: u32 = 0x100;
const CARRIER: u32 = 0x1_0000;

/// An Ethernet address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mac(pub [u8; 6]);

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|byte| format!("{byte:02x}")).join(":"))
    }
}

impl FromStr for Mac {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let bytes: Result<Vec<u8>, _> =
            text.split([':', '-']).map(|byte| u8::from_str_radix(byte, 16)).collect();
        bytes.map_err(drop)?.try_into().map(Self).map_err(drop)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    pub index: u32,
    pub name: String,
    /// Such as `bridge` or `veth`; hardware has none.
    pub kind: Option<String>,
    pub mac: Option<Mac>,
    pub mtu: u32,
    /// The bridge or bond that it is a port of.
    pub master: Option<u32>,
    /// Of a bridge's port.
    pub hairpin: bool,
    /// The index of a veth's other end, in that end's namespace.
    pub peer: Option<u32>,
    /// A free description; empty for none.
    pub alias: String,
    pub up: bool,
    /// Up, with a carrier.
    pub running: bool,
    /// The kernel has acted on the carrier, which it does in the background. Never true of links
    /// that report no state, such as loopback.
    pub operational: bool,
    pub loopback: bool,
    pub broadcast: bool,
    pub multicast: bool,
    pub point_to_point: bool,
}

impl Link {
    pub fn is_bridge(&self) -> bool {
        self.kind.as_deref() == Some("bridge")
    }

    pub(super) fn read(body: &[u8]) -> Option<Self> {
        // A bridge reports on its ports with the same message, in a family of its own.
        if *body.first()? != 0 {
            return None;
        }
        let flags = u32::from_ne_bytes(array(body, 8)?);
        let attributes = Attributes::after(16, body);
        Some(Self {
            index: u32::from_ne_bytes(array(body, 4)?),
            name: attributes.text(NAME)?,
            kind: attributes.nest(INFO).text(INFO_KIND),
            mac: attributes.bytes(ADDRESS).and_then(|bytes| bytes.try_into().ok()).map(Mac),
            mtu: attributes.native(MTU)?,
            master: attributes.native(MASTER),
            hairpin: attributes.nest(INFO).nest(INFO_PORT_DATA).bytes(PORT_HAIRPIN) == Some(&[1]),
            peer: attributes.native(PEER),
            alias: attributes.text(ALIAS).unwrap_or_default(),
            up: flags & UP != 0,
            // A new link is flagged as running until the kernel notices that it has no carrier.
            running: flags & RUNNING != 0 && flags & CARRIER != 0,
            operational: attributes.bytes(STATE) == Some(&[STATE_UP]),
            loopback: flags & LOOPBACK != 0,
            broadcast: flags & BROADCAST != 0,
            multicast: flags & MULTICAST != 0,
            point_to_point: flags & POINT_TO_POINT != 0,
        })
    }
}

/// A veth pair to be made, with one end in a namespace.
pub struct Veth<'a> {
    pub name: &'a str,
    pub mac: Mac,
    /// The bridge that the other end joins; 0 for none.
    pub bridge: u32,
    pub mtu: Option<u32>,
    pub peer_name: &'a str,
    pub peer_mac: Mac,
    pub peer_namespace: BorrowedFd<'a>,
}

pub(super) fn header(index: u32, flags: u32, changed: u32) -> Vec<u8> {
    [0, index, flags, changed].map(u32::to_ne_bytes).concat()
}

pub(super) fn named(kind: u16, name: &str) -> Message {
    Message::new(kind, 0, &header(0, 0, 0)).text(NAME, name)
}

/// With any extra, the kernel makes room for the largest link.
fn listing() -> Message {
    Message::new(GET_LINK, 0, &header(0, 0, 0)).native(EXTRAS, SKIP_STATISTICS)
}

impl Routing {
    /// On a busy host some may be missing.
    pub fn links(&mut self) -> Result<Vec<Link>, Error> {
        self.socket.dump(listing(), Link::read).during(|| "list the interfaces".into())
    }

    /// None is missing, so it waits while they keep changing.
    pub fn every_link(&mut self) -> Result<Vec<Link>, Error> {
        self.socket.dump_whole(listing(), Link::read).during(|| "list the interfaces".into())
    }

    /// Unlike an absence from [`Routing::links`], false is certain.
    pub fn has_port(
        &mut self,
        bridge: &Link,
        is_wanted: impl Fn(&Link) -> bool,
    ) -> Result<bool, Error> {
        let read = |body: &[u8]| {
            Link::read(body).filter(|link| link.master == Some(bridge.index) && is_wanted(link))
        };
        let found = self.socket.find(listing().native(MASTER, bridge.index), read);
        Ok(found.during(|| format!("list the ports of {}", bridge.name))?.is_some())
    }

    pub fn link(&mut self, name: &str) -> Result<Option<Link>, Error> {
        self.find_link(named(GET_LINK, name)).during(|| format!("look up interface {name}"))
    }

    pub fn link_at(&mut self, index: u32) -> Result<Option<Link>, Error> {
        self.find_link(Message::new(GET_LINK, 0, &header(index, 0, 0)))
            .during(|| format!("look up interface number {index}"))
    }

    fn find_link(&mut self, request: Message) -> Result<Option<Link>, Errno> {
        match self.socket.get(request.native(EXTRAS, SKIP_STATISTICS), Link::read) {
            Err(Errno::NODEV) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Makes a bridge, unless the name is taken. Given a MAC, a bridge stops borrowing its ports'.
    pub fn add_bridge(&mut self, name: &str, mac: Mac, mtu: Option<u32>) -> Result<(), Error> {
        let request = named(NEW_LINK, name)
            .flagged(CREATE | EXCLUSIVE)
            .bytes(ADDRESS, &mac.0)
            .maybe(mtu, |request, mtu| request.native(MTU, mtu))
            // With snooping it would announce itself to multicast routers, and there are none.
            .nest(INFO, |info| {
                info.text(INFO_KIND, "bridge")
                    .nest(INFO_DATA, |data| data.bytes(BRIDGE_SNOOPING, &[0]))
            });
        tolerate(self.socket.change(request), Errno::EXIST).during(|| format!("make bridge {name}"))
    }

    /// Makes both ends, down.
    pub fn add_veth(&mut self, veth: &Veth) -> Result<(), Error> {
        // Left alone, the kernel makes a queue for each processor, then removes all but one.
        let end = |message: Message, mac: Mac| {
            message
                .bytes(ADDRESS, &mac.0)
                .native(TX_QUEUES, 1)
                .native(RX_QUEUES, 1)
                .maybe(veth.mtu, |message, mtu| message.native(MTU, mtu))
        };
        let peer = |peer: Message| {
            end(peer.raw(&header(0, 0, 0)).text(NAME, veth.peer_name), veth.peer_mac)
                .native(NAMESPACE_FD, veth.peer_namespace.as_raw_fd().cast_unsigned())
        };
        let request = end(named(NEW_LINK, veth.name), veth.mac)
            .flagged(CREATE | EXCLUSIVE)
            .native(MASTER, veth.bridge)
            .nest(INFO, |info| {
                info.text(INFO_KIND, "veth").nest(INFO_DATA, |data| data.nest(VETH_PEER, peer))
            });
        self.socket.change(request).during(|| format!("make veth {}", veth.name))
    }

    pub fn set_up(&mut self, name: &str, up: bool) -> Result<(), Error> {
        let request = Message::new(NEW_LINK, 0, &header(0, if up { UP } else { 0 }, UP));
        let verb = if up { "raise" } else { "lower" };
        self.socket.change(request.text(NAME, name)).during(|| format!("{verb} interface {name}"))
    }

    pub fn set_master(&mut self, name: &str, bridge: u32) -> Result<(), Error> {
        let request = named(NEW_LINK, name).native(MASTER, bridge);
        self.socket.change(request).during(|| format!("put {name} on its bridge"))
    }

    pub fn set_promiscuous(&mut self, name: &str) -> Result<(), Error> {
        let request = Message::new(NEW_LINK, 0, &header(0, PROMISCUOUS, PROMISCUOUS));
        self.socket.change(request.text(NAME, name)).during(|| format!("make {name} promiscuous"))
    }

    /// Turns on `arp_notify`. The same through `/proc/sys` costs more with each namespace.
    pub fn set_arp_notify(&mut self, name: &str) -> Result<(), Error> {
        let request = named(NEW_LINK, name).nest(FAMILY_DATA, |families| {
            let settings = |ipv4: Message| ipv4.nest(IPV4_SETTINGS, |it| it.native(ARP_NOTIFY, 1));
            families.nest(Family::V4 as u16, settings)
        });
        self.socket.change(request).during(|| format!("turn on arp_notify for {name}"))
    }

    /// Gives an interface the MAC that it has, which makes the kernel announce its addresses where
    /// `arp_notify` or `ndisc_notify` is on.
    pub fn announce(&mut self, name: &str, mac: Mac) -> Result<(), Error> {
        let request = named(NEW_LINK, name).bytes(ADDRESS, &mac.0);
        self.socket.change(request).during(|| format!("announce the addresses of {name}"))
    }

    pub fn set_alias(&mut self, name: &str, alias: &str) -> Result<(), Error> {
        let request = named(NEW_LINK, name).bytes(ALIAS, alias.as_bytes());
        self.socket.change(request).during(|| format!("describe interface {name}"))
    }
}
