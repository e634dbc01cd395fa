//! Removing connection-tracking entries.
//!
//! Each removal walks the kernel's whole table. A filtered delete does so quickly, for one kind
//! of flow; a dump is slower, but serves any number. So callers that arrive together are served
//! together, by whichever is cheaper.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

use rustix::net::netlink::NETFILTER;

use crate::message::{Attributes, Message, array};
use crate::socket::Socket;
use crate::{During, Errno, Error, Family, address_from, octets, tolerate};

const GET: u16 = 0x101;
const DELETE: u16 = 0x102;

const ORIGINAL: u16 = 1;
const REPLY: u16 = 2;
const STATUS: u16 = 3;
const SEEN_REPLY: u32 = 1 << 1;
const ZONE: u16 = 18;
const FILTER: u16 = 25;
const TUPLE_IP: u16 = 1;
const TUPLE_PROTOCOL: u16 = 2;
const V4_SOURCE: u16 = 1;
const V4_DESTINATION: u16 = 2;
const V6_SOURCE: u16 = 3;
const V6_DESTINATION: u16 = 4;
const PROTOCOL_NUMBER: u16 = 1;
const DESTINATION_PORT: u16 = 3;

const BY_SOURCE: u32 = 1 << 0;
const BY_DESTINATION: u32 = 1 << 1;
const BY_PROTOCOL: u32 = 1 << 3;
const BY_DESTINATION_PORT: u32 = 1 << 5;

const UDP: u8 = 17;
/// One dump costs about as much as this many filtered deletes.
const FILTERS_PER_DUMP: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Flows {
    StartedBy(IpAddr),
    /// Whatever address was dialled.
    AnsweredBy(IpAddr),
    /// By the address and port that were dialled.
    UdpTo(IpAddr, u16),
    /// Started by this address or sent on to it, and with no reply so far.
    Unanswered(IpAddr),
}

impl Flows {
    pub fn involving(address: IpAddr) -> [Self; 2] {
        [Self::StartedBy(address), Self::AnsweredBy(address)]
    }

    /// None for IPv6: there are kernels whose filter compares such addresses the wrong way round,
    /// and would delete every flow but these.
    fn filtered_delete(self) -> Option<Message> {
        let (direction, address, field, flags, port) = match self {
            Self::StartedBy(address) => (ORIGINAL, address, V4_SOURCE, BY_SOURCE, None),
            Self::AnsweredBy(address) => (REPLY, address, V4_SOURCE, BY_SOURCE, None),
            Self::Unanswered(_) => return None,
            Self::UdpTo(address, port) => {
                let flags = BY_DESTINATION | BY_PROTOCOL | BY_DESTINATION_PORT;
                (ORIGINAL, address, V4_DESTINATION, flags, Some(port))
            }
        };
        let udp = |tuple: Message, port: u16| {
            tuple.nest(TUPLE_PROTOCOL, |protocol| {
                protocol.bytes(PROTOCOL_NUMBER, &[UDP]).bytes(DESTINATION_PORT, &port.to_be_bytes())
            })
        };
        // The family counts only when the header's version is not zero.
        address.is_ipv4().then(|| {
            Message::new(DELETE, 0, &[Family::V4 as u8, 1, 0, 0])
                .nest(direction, |tuple| {
                    tuple.nest(TUPLE_IP, |ip| ip.bytes(field, &octets(address))).maybe(port, udp)
                })
                .nest(FILTER, |filter| filter.native(direction, flags))
        })
    }

    /// The kinds that a dumped entry belongs to.
    fn of(entry: Attributes) -> [Option<Self>; 5] {
        let address = |direction, v4, v6| {
            let ip = entry.nest(direction).nest(TUPLE_IP);
            address_from(ip.bytes(v4).or_else(|| ip.bytes(v6))?)
        };
        let udp_to = || {
            let protocol = entry.nest(ORIGINAL).nest(TUPLE_PROTOCOL);
            let [UDP] = protocol.bytes(PROTOCOL_NUMBER)? else { return None };
            let port = u16::from_be_bytes(array(protocol.bytes(DESTINATION_PORT)?, 0)?);
            Some(Self::UdpTo(address(ORIGINAL, V4_DESTINATION, V6_DESTINATION)?, port))
        };
        let unanswered = |direction| {
            entry.big(STATUS).filter(|status| status & SEEN_REPLY == 0)?;
            address(direction, V4_SOURCE, V6_SOURCE).map(Self::Unanswered)
        };
        [
            unanswered(ORIGINAL),
            unanswered(REPLY),
            address(ORIGINAL, V4_SOURCE, V6_SOURCE).map(Self::StartedBy),
            address(REPLY, V4_SOURCE, V6_SOURCE).map(Self::AnsweredBy),
            udp_to(),
        ]
    }
}

/// Keeps its socket open, since closing a netfilter socket can take milliseconds.
#[derive(Default)]
pub struct Conntrack {
    queue: Mutex<Queue>,
    served: Condvar,
}

#[derive(Default)]
struct Queue {
    flows: HashSet<Flows>,
    /// Shared by all whose flows are waiting.
    outcome: Arc<OnceLock<Result<(), Errno>>>,
    busy: bool,
    sweeper: Sweeper,
}

impl Conntrack {
    /// Removes every entry of these kinds that existed when it was called.
    pub fn forget(&self, flows: &[Flows]) -> Result<(), Error> {
        if flows.is_empty() {
            return Ok(());
        }
        let lock = || self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let mut queue = lock();
        queue.flows.extend(flows);
        let outcome = Arc::clone(&queue.outcome);
        queue = (self.served.wait_while(queue, |queue| queue.busy && outcome.get().is_none()))
            .unwrap_or_else(PoisonError::into_inner);
        let outcome = if let Some(outcome) = outcome.get() {
            *outcome
        } else {
            let mut round =
                std::mem::replace(&mut *queue, Queue { busy: true, ..Queue::default() });
            drop(queue);
            let outcome = *outcome.get_or_init(|| round.sweeper.sweep(&round.flows));
            let mut queue = lock();
            (queue.sweeper, queue.busy) = (round.sweeper, false);
            self.served.notify_all();
            outcome
        };
        outcome.during(|| "remove conntrack entries (kernel module nf_conntrack_netlink)".into())
    }
}

#[derive(Default)]
struct Sweeper {
    socket: Option<Socket>,
    kernel_lacks_filters: bool,
}

impl Sweeper {
    fn sweep(&mut self, flows: &HashSet<Flows>) -> Result<(), Errno> {
        let socket = match &mut self.socket {
            Some(socket) => socket,
            closed => closed.insert(Socket::open(Some(NETFILTER), 0)?),
        };
        if !self.kernel_lacks_filters
            && flows.len() <= FILTERS_PER_DUMP
            && let Some(deletes) =
                flows.iter().map(|flows| flows.filtered_delete()).collect::<Option<Vec<_>>>()
        {
            match deletes.into_iter().try_for_each(|delete| socket.change(delete)) {
                // An older kernel takes the request for a single flow's, and finds it incomplete.
                Err(Errno::INVAL | Errno::OPNOTSUPP) => self.kernel_lacks_filters = true,
                outcome => return outcome,
            }
        }
        let deletes = socket.dump(Message::new(GET, 0, &[0; 4]), |body| {
            let entry = Attributes::after(4, body);
            Flows::of(entry).iter().flatten().find(|kind| flows.contains(kind))?;
            let tuple = entry.bytes(ORIGINAL)?;
            let delete = Message::new(DELETE, 0, &[*body.first()?, 0, 0, 0])
                .nest(ORIGINAL, |nest| nest.raw(tuple))
                .maybe(entry.bytes(ZONE), |delete, zone| delete.bytes(ZONE, zone));
            Some(delete)
        })?;
        deletes.into_iter().try_for_each(|delete| tolerate(socket.change(delete), Errno::NOENT))
    }
}
