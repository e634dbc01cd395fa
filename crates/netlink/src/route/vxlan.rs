//! VXLAN devices, and the entries that say where their frames go.

use std::net::{IpAddr, Ipv4Addr};

use super::address::{DELETE_NEIGHBOUR, NEW_NEIGHBOUR};
use super::link::{ADDRESS, INFO, INFO_DATA, INFO_KIND, MTU, NEW_LINK, named};
use super::{Link, Mac, Routing};
use crate::message::{Attributes, CREATE, EXCLUSIVE, Message, REPLACE, array};
use crate::{During, Errno, Error, Family, address_from, tolerate};

const GET_NEIGHBOUR: u16 = 30;

const NETWORK_ID: u16 = 1;
const LOCAL: u16 = 4;
const LEARNING: u16 = 7;
const PORT: u16 = 15;

const ENTRY_ADDRESS: u16 = 1;
const ENTRY_MAC: u16 = 2;
const BRIDGE_FAMILY: u8 = 7;
const PERMANENT: u16 = 0x80;
const ON_SELF: u8 = 0x2;

/// A device that learns nothing: it sends only where its [`Entries::Forwarding`] say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Vxlan {
    pub id: u32,
    pub port: u16,
    /// The source of its packets.
    pub local: Ipv4Addr,
}

/// Two tables that each pair an address with a MAC.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entries {
    /// The MAC of a next hop.
    Neighbours,
    /// The machine that frames for a MAC are sent to.
    Forwarding,
}

impl Entries {
    fn header(self, link: u32) -> Vec<u8> {
        let (family, flags) = match self {
            Self::Neighbours => (Family::V4 as u8, 0),
            Self::Forwarding => (BRIDGE_FAMILY, ON_SELF),
        };
        let [low, high] = PERMANENT.to_ne_bytes();
        [[family, 0, 0, 0], link.to_ne_bytes(), [low, high, flags, 0]].concat()
    }

    fn about(self, kind: u16, link: u32, (address, mac): (Ipv4Addr, Mac)) -> Message {
        let message = Message::new(kind, 0, &self.header(link));
        message.bytes(ENTRY_ADDRESS, &address.octets()).bytes(ENTRY_MAC, &mac.0)
    }
}

impl Routing {
    /// Makes it, down.
    pub fn add_vxlan(&mut self, name: &str, vxlan: Vxlan, mac: Mac, mtu: u32) -> Result<(), Error> {
        let data = |data: Message| {
            (data.native(NETWORK_ID, vxlan.id))
                .bytes(LOCAL, &vxlan.local.octets())
                .bytes(PORT, &vxlan.port.to_be_bytes())
                .bytes(LEARNING, &[0])
        };
        let request = named(NEW_LINK, name)
            .flagged(CREATE | EXCLUSIVE)
            .bytes(ADDRESS, &mac.0)
            .native(MTU, mtu)
            .nest(INFO, |info| info.text(INFO_KIND, "vxlan").nest(INFO_DATA, data));
        self.socket.change(request).during(|| format!("make VXLAN device {name}"))
    }

    /// None unless [`Routing::add_vxlan`] could have made the link.
    pub fn vxlan(&mut self, link: &Link) -> Result<Option<Vxlan>, Error> {
        self.inspect(link, |_, attributes| {
            let data = attributes.nest(INFO).nest(INFO_DATA);
            let is_ours = link.kind.as_deref() == Some("vxlan") && data.bytes(LEARNING)? == [0];
            is_ours.then_some(Vxlan {
                id: data.native(NETWORK_ID)?,
                port: u16::from_be_bytes(array(data.bytes(PORT)?, 0)?),
                local: array::<4>(data.bytes(LOCAL)?, 0)?.into(),
            })
        })
    }

    /// Those of a link that are permanent.
    pub fn entries(&mut self, table: Entries, link: u32) -> Result<Vec<(Ipv4Addr, Mac)>, Error> {
        let read = |body: &[u8]| {
            let entry = Attributes::after(12, body);
            let IpAddr::V4(address) = address_from(entry.bytes(ENTRY_ADDRESS)?)? else {
                return None;
            };
            let is_wanted = u32::from_ne_bytes(array(body, 4)?) == link
                && u16::from_ne_bytes(array(body, 8)?) & PERMANENT != 0;
            is_wanted.then_some((address, Mac(array(entry.bytes(ENTRY_MAC)?, 0)?)))
        };
        // Forwarding entries are asked for with a link's header, which spares a full bridge's.
        let family = table.header(link)[0];
        let header = match table {
            Entries::Neighbours => [[family, 0, 0, 0], [0; 4], [0; 4]].concat(),
            Entries::Forwarding => [[family, 0, 0, 0], link.to_ne_bytes(), [0; 4], [0; 4]].concat(),
        };
        let found = self.socket.dump_whole(Message::new(GET_NEIGHBOUR, 0, &header), read);
        found.during(|| "list the neighbours".into())
    }

    /// Adds a permanent entry, in place of any other for that next hop or MAC.
    pub fn put_entry(
        &mut self,
        table: Entries,
        link: u32,
        entry: (Ipv4Addr, Mac),
    ) -> Result<(), Error> {
        let request = table.about(NEW_NEIGHBOUR, link, entry).flagged(CREATE | REPLACE);
        self.socket.change(request).during(|| format!("add neighbour {}", entry.0))
    }

    pub fn delete_entry(
        &mut self,
        table: Entries,
        link: u32,
        entry: (Ipv4Addr, Mac),
    ) -> Result<(), Error> {
        tolerate(self.socket.change(table.about(DELETE_NEIGHBOUR, link, entry)), Errno::NOENT)
            .during(|| format!("remove neighbour {}", entry.0))
    }
}
