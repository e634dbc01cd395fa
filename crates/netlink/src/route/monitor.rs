//! The kernel's notifications.

use std::os::fd::{AsFd, BorrowedFd};
use std::thread;

use rustix::net::RecvFlags;

use super::address::{DELETE_ADDRESS, NEW_ADDRESS};
use super::link::{self, DELETE_LINK, Link, NEW_LINK};
use super::table::{DELETE_ROUTE, DefaultRoute, NEW_ROUTE};
use crate::message::{ACK, Reply};
use crate::socket::{self, ERROR, Socket};
use crate::{During, Errno, Error, tolerate};

const LINKS: u32 = 0x1;
const ADDRESSES: u32 = 0x10 | 0x100;
const ROUTES: u32 = 0x40 | 0x400;

#[derive(Debug)]
pub enum Event {
    Link(Link),
    LinkGone(Link),
    Address,
    DefaultRoute,
    /// The reader fell behind, so anything may have happened.
    Overflow,
}

impl Event {
    fn read(reply: &Reply) -> Option<Self> {
        match reply.kind {
            NEW_LINK => Link::read(reply.body).map(Self::Link),
            DELETE_LINK => Link::read(reply.body).map(Self::LinkGone),
            NEW_ADDRESS | DELETE_ADDRESS => Some(Self::Address),
            NEW_ROUTE | DELETE_ROUTE => DefaultRoute::read(reply.body).map(|_| Self::DefaultRoute),
            _ => None,
        }
    }
}

/// Hears of changes to links, addresses and default routes. Needs no privilege.
pub struct Monitor {
    socket: Socket,
}

impl Monitor {
    pub fn open() -> Result<Self, Error> {
        let socket = Socket::subscribe(None, LINKS | ADDRESSES | ROUTES);
        Ok(Self { socket: socket.during(|| "subscribe to network changes".into())? })
    }

    /// Everything that has arrived. Never waits.
    pub fn drain(&mut self) -> Result<Vec<Event>, Error> {
        self.socket.drain(Event::read, || Event::Overflow).during(|| "read network changes".into())
    }
}

impl AsFd for Monitor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.fd.as_fd()
    }
}

/// Deletes a link if it exists, and returns as soon as it is out of use.
///
/// The request itself blocks for tens of milliseconds more, until the kernel has freed the
/// memory, so a throw-away thread makes it.
pub fn delete_link(name: &str) -> Result<(), Error> {
    let request = || link::named(DELETE_LINK, name).flagged(ACK);
    let delete = || {
        let mut socket = Socket::open(None, LINKS)?;
        let (fd, message) = (rustix::io::fcntl_dupfd_cloexec(&socket.fd, 0)?, request());
        let sender = thread::Builder::new()
            .spawn(move || socket::send(&fd, &[message], 1))
            .map_err(|_| Errno::AGAIN)?;
        match await_deletion(&mut socket, name) {
            // The news was lost in a flood of others, or is late: ask again, the slow way.
            Err(Errno::NOBUFS | Errno::MSGSIZE | Errno::AGAIN) => {
                sender.join().map_err(|_| Errno::IO)??;
                Socket::open(None, 0)?.change(request())
            }
            outcome => outcome,
        }
    };
    tolerate(delete(), Errno::NODEV).during(|| format!("delete interface {name}"))
}

fn await_deletion(socket: &mut Socket, name: &str) -> Result<(), Errno> {
    use rustix::net::sockopt::{Timeout, set_socket_timeout};
    set_socket_timeout(&socket.fd, Timeout::Recv, Some(std::time::Duration::from_secs(1)))?;
    loop {
        for reply in socket.receive(RecvFlags::empty())? {
            match reply.kind {
                ERROR => return socket::verdict(&reply),
                DELETE_LINK if Link::read(reply.body).is_some_and(|link| link.name == name) => {
                    return Ok(());
                }
                _ => {}
            }
        }
    }
}
