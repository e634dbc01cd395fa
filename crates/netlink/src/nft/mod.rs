//! nftables: transactions, and reading back what is installed.

mod batch;
mod compare;
mod expression;
mod query;

pub use batch::{Batch, Datatype, Element, Hook, Set};
pub use compare::Likeness;
pub use expression::{Expression, Field};
pub use query::{HookedChain, InstalledRule};

use rustix::net::netlink::{NETFILTER, SocketAddrNetlink};

use crate::message::{ACK, Attributes, Message};
use crate::socket::Socket;
use crate::{During, Errno, Error, Family};

const SUBSYSTEM: u8 = 10;
const BATCH_BEGIN: u16 = 16;
const BATCH_END: u16 = 17;
const GET_GENERATION: u16 = 16;
const GENERATION: u16 = 1;
const INET: u8 = 1;
const BRIDGE: u8 = 7;

/// A table's address.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    pub domain: Domain,
    pub name: String,
}

/// The packets that a table sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    /// Both IP families.
    Inet,
    Ip(Family),
    Bridge,
}

impl Table {
    pub fn new(domain: Domain, name: &str) -> Self {
        Self { domain, name: name.to_owned() }
    }

    /// The one IP family that it is limited to.
    pub fn family(&self) -> Option<Family> {
        match self.domain {
            Domain::Ip(family) => Some(family),
            Domain::Inet | Domain::Bridge => None,
        }
    }

    /// In every message about a table or its contents, the first attribute names the table.
    fn message(&self, operation: u16) -> Message {
        let domain = match self.domain {
            Domain::Inet => INET,
            Domain::Ip(family) => family as u8,
            Domain::Bridge => BRIDGE,
        };
        message(operation, domain).text(1, &self.name)
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let domain = match self.domain {
            Domain::Inet => "inet",
            Domain::Ip(Family::V4) => "ip",
            Domain::Ip(Family::V6) => "ip6",
            Domain::Bridge => "bridge",
        };
        write!(f, "{domain} {}", self.name)
    }
}

fn message(operation: u16, family: u8) -> Message {
    Message::new(u16::from(SUBSYSTEM) << 8 | operation, 0, &[family, 0, 0, 0])
}

/// The number of the ruleset's state. Every transaction, whoever makes it, advances it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Generation(u32);

/// A connection to nftables. Keep it: closing one after a deletion takes milliseconds.
pub struct Nftables {
    socket: Socket,
}

impl Nftables {
    pub fn open() -> Result<Self, Error> {
        let socket =
            Socket::open(Some(NETFILTER), 0).during(|| "open a netfilter socket".into())?;
        Ok(Self { socket })
    }

    /// What notifications call the author of this connection's transactions.
    pub fn port(&self) -> Result<u32, Error> {
        let address = rustix::net::getsockname(&self.socket.fd);
        let port = address.and_then(SocketAddrNetlink::try_from).map(|address| address.pid());
        port.during(|| "name a netfilter socket".into())
    }

    pub fn generation(&mut self) -> Result<Generation, Error> {
        let read = |body: &[u8]| Attributes::after(4, body).big(GENERATION).map(Generation);
        self.socket.get(message(GET_GENERATION, 0), read).during(|| "reach nftables".into())
    }

    /// Applies all of a batch or none of it, and gives the generation that follows. Gives None,
    /// having changed nothing, when the ruleset is no longer at `seen`. That holds for an empty
    /// batch too, so whatever was read since `seen` is whole unless this gives None.
    pub fn commit(&mut self, batch: Batch, seen: Generation) -> Result<Option<Generation>, Error> {
        let mut messages = batch.messages;
        let Some(last) = messages.pop() else {
            return Ok((self.generation()? == seen).then_some(seen));
        };
        let mark = |kind| Message::new(kind, 0, &[0, 0, 0, SUBSYSTEM]);
        messages.insert(0, mark(BATCH_BEGIN).big(GENERATION, seen.0));
        // Refusals come unasked and in order, so the first verdict is the whole batch's.
        messages.extend([last.flagged(ACK), mark(BATCH_END)]);
        match self.socket.exchange(&messages, |_| ()) {
            Ok(_) => Ok(Some(Generation(seen.0.wrapping_add(1)))),
            Err(Errno::RESTART) => Ok(None),
            Err(errno) => Err(errno).during(|| "change the nftables ruleset".into()),
        }
    }
}
