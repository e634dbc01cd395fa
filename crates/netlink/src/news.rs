//! The notifications that may tell of damage to a working network.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::net::netlink::NETFILTER;

use crate::message::{Attributes, Reply, array};
use crate::socket::Socket;
use crate::{During, Error};

const LINKS: u32 = 0x1;
const ADDRESSES: u32 = 0x10 | 0x100;
const SETTINGS: u32 = 1 << 23 | 1 << 24;
const NEIGHBOURS_AND_ROUTES: u32 = 0x4 | 0x40;
const NFTABLES: u32 = 1 << 6;

const NEW_LINK: u16 = 16;
const DELETE_LINK: u16 = 17;
const DELETE_ADDRESS: u16 = 21;
const DELETE_ROUTE: u16 = 25;
const DELETE_NEIGHBOUR: u16 = 29;
const NEW_SETTING: u16 = 80;
const LINK_NAME: u16 = 3;
const ROUTE_LINK: u16 = 4;
const FORWARDING: u16 = 2;
const PROXY_NEIGHBOURS: u16 = 5;

const NEW_ELEMENT: u16 = 0xa0c;
const DELETE_ELEMENT: u16 = 0xa0e;
const NEW_GENERATION: u16 = 0xa0f;

#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    /// It was made, changed or deleted, as an interface or as a bridge's port.
    Link(String),
    AddressGone {
        link: u32,
    },
    /// A route or a neighbour, while those are [followed](News::follow_entries).
    EntryGone {
        link: u32,
    },
    Forwarding,
    /// `author` is the [port](crate::nft::Nftables::port) that the transaction came from.
    Ruleset {
        table: String,
        author: u32,
        is_element: bool,
    },
    /// The reader fell behind, so anything may have happened.
    Overflow,
}

impl Change {
    fn of_routing(reply: &Reply) -> Option<Self> {
        match reply.kind {
            NEW_LINK | DELETE_LINK => {
                Attributes::after(16, reply.body).text(LINK_NAME).map(Self::Link)
            }
            DELETE_ADDRESS => {
                Some(Self::AddressGone { link: u32::from_ne_bytes(array(reply.body, 4)?) })
            }
            DELETE_ROUTE => Some(Self::EntryGone {
                link: Attributes::after(12, reply.body).native(ROUTE_LINK)?,
            }),
            DELETE_NEIGHBOUR => {
                Some(Self::EntryGone { link: u32::from_ne_bytes(array(reply.body, 4)?) })
            }
            NEW_SETTING => {
                // A new interface reports all of its settings; a change, only the one.
                let has = |kind| Attributes::after(4, reply.body).bytes(kind).is_some();
                (has(FORWARDING) && !has(PROXY_NEIGHBOURS)).then_some(Self::Forwarding)
            }
            _ => None,
        }
    }

    fn of_nftables(reply: &Reply) -> Option<Self> {
        let table = Attributes::after(4, reply.body).text(1);
        Some(Self::Ruleset {
            table: table.filter(|_| reply.kind != NEW_GENERATION)?,
            author: reply.port,
            is_element: matches!(reply.kind, NEW_ELEMENT | DELETE_ELEMENT),
        })
    }
}

/// Hears of changes to links, addresses, forwarding and nftables. Needs root.
pub struct News {
    routing: Socket,
    nftables: Socket,
    entries: Option<Socket>,
    bell: Bell,
}

/// Ends a [wait](News::wait), present or next, from another thread.
#[derive(Clone)]
pub struct Bell(Arc<OwnedFd>);

impl Bell {
    pub fn ring(&self) {
        // It fails only when it has been rung without number.
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }
}

impl News {
    pub fn open() -> Result<Self, Error> {
        let open = || {
            Ok(Self {
                routing: Socket::subscribe(None, LINKS | ADDRESSES | SETTINGS)?,
                nftables: Socket::subscribe(Some(NETFILTER), NFTABLES)?,
                entries: None,
                bell: Bell(Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?)),
            })
        };
        open().during(|| "subscribe to network and firewall changes".into())
    }

    pub fn bell(&self) -> Bell {
        self.bell.clone()
    }

    /// Neighbours change all day, so they are heard of only on request. Tells whether that begins.
    pub fn follow_entries(&mut self, is_wanted: bool) -> Result<bool, Error> {
        self.entries.take_if(|_| !is_wanted);
        let begins = is_wanted && self.entries.is_none();
        if begins {
            let socket = Socket::subscribe(None, NEIGHBOURS_AND_ROUTES);
            self.entries = Some(socket.during(|| "subscribe to changes of routes".into())?);
        }
        Ok(begins)
    }

    /// Waits for a notification, and gives all that have arrived. There may be none.
    pub fn wait(&mut self, timeout: Duration) -> Result<Vec<Change>, Error> {
        let sources = [&self.routing.fd, &self.nftables.fd, &*self.bell.0];
        let sources = sources.into_iter().chain(self.entries.as_ref().map(|it| &it.fd));
        let mut sources: Vec<_> = sources.map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        if poll(&mut sources, timeout.try_into().ok().as_ref()) == Ok(0) {
            return Ok(Vec::new());
        }
        let _ = rustix::io::read(&self.bell.0, &mut [0; 8]);
        let mut changes = drain(&mut self.routing, Change::of_routing)?;
        changes.extend(drain(&mut self.nftables, Change::of_nftables)?);
        if let Some(entries) = &mut self.entries {
            changes.extend(drain(entries, Change::of_routing)?);
        }
        changes.dedup();
        Ok(changes)
    }
}

fn drain(socket: &mut Socket, read: fn(&Reply) -> Option<Change>) -> Result<Vec<Change>, Error> {
    socket.drain(read, || Change::Overflow).during(|| "read network changes".into())
}
