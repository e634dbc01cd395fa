//! A netlink socket: requests out, replies in.

use std::os::fd::OwnedFd;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

use crate::message::{ACK, DUMP, Message, Reply, array, replies};

pub(crate) const ERROR: u16 = 2;
const DONE: u16 = 3;
const INTERRUPTED: u16 = 0x10;
/// The kernel fills a dump's datagrams to 32 KiB, but one link may have 64 KiB of other names.
const DATAGRAM: usize = 96 * 1024;
/// Fits the default send buffer with room to spare.
const ORDINARY_SEND: usize = 64 * 1024;
/// Holds the notifications of some hundreds of new links.
const BACKLOG: usize = 4 << 20;
const DUMP_ATTEMPTS: usize = 4;
/// How long a list that must be whole gets to stand still.
const PATIENCE: Duration = Duration::from_secs(20);

#[cfg(feature = "stand-in")]
thread_local! {
    /// While it is set, each socket that this thread opens is a copy of it.
    pub static STAND_IN: std::cell::RefCell<Option<OwnedFd>> = const { std::cell::RefCell::new(None) };
}

pub(crate) struct Socket {
    pub(crate) fd: OwnedFd,
    sequence: u32,
    buffer: Vec<u8>,
}

impl Socket {
    /// `groups` are the notifications to receive. No protocol means rtnetlink.
    pub(crate) fn open(protocol: Option<Protocol>, groups: u32) -> Result<Self, Errno> {
        #[cfg(feature = "stand-in")]
        if let Some(fd) = STAND_IN.with_borrow(|fd| fd.as_ref().map(rustix::io::dup)) {
            return Ok(Self { fd: fd?, sequence: 0, buffer: Vec::with_capacity(DATAGRAM) });
        }
        let fd = net::socket_with(
            AddressFamily::NETLINK,
            SocketType::RAW,
            SocketFlags::CLOEXEC,
            protocol,
        )?;
        net::bind(&fd, &SocketAddrNetlink::new(0, groups))?;
        Ok(Self { fd, sequence: 0, buffer: Vec::with_capacity(DATAGRAM) })
    }

    /// A socket for notifications alone.
    pub(crate) fn subscribe(protocol: Option<Protocol>, groups: u32) -> Result<Self, Errno> {
        let socket = Self::open(protocol, groups)?;
        net::sockopt::set_socket_recv_buffer_size_force(&socket.fd, BACKLOG)
            .or_else(|_| net::sockopt::set_socket_recv_buffer_size(&socket.fd, BACKLOG))?;
        Ok(socket)
    }

    /// Makes a change and waits for the verdict.
    pub(crate) fn change(&mut self, message: Message) -> Result<(), Errno> {
        self.exchange(&[message.flagged(ACK)], |_| ()).map(drop)
    }

    /// Asks for one object.
    pub(crate) fn get<T>(
        &mut self,
        message: Message,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<T, Errno> {
        let mut found = None;
        self.exchange(&[message.flagged(ACK)], |body| found = read(body))?;
        found.ok_or(Errno::BADMSG)
    }

    /// Lists objects without waiting for a busy host. Each one did exist, but a list that kept
    /// changing may repeat some and lack others, so an absence proves nothing.
    pub(crate) fn dump<T>(
        &mut self,
        message: Message,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Vec<T>, Errno> {
        self.dump_until(message, read, |_, attempts| attempts >= DUMP_ATTEMPTS)
    }

    /// Lists every object, once the kernel can do so with no change in between.
    pub(crate) fn dump_whole<T>(
        &mut self,
        message: Message,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Vec<T>, Errno> {
        self.dump_until(message, read, |_, _| false)
    }

    /// The first object that `read` takes. Only to say that there is none needs a whole list.
    pub(crate) fn find<T>(
        &mut self,
        message: Message,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Option<T>, Errno> {
        Ok(self.dump_until(message, read, |found, _| !found.is_empty())?.into_iter().next())
    }

    /// Reads a list until it is whole, or `will_do` after so many attempts.
    fn dump_until<T>(
        &mut self,
        message: Message,
        read: impl Fn(&[u8]) -> Option<T>,
        will_do: impl Fn(&[T], usize) -> bool,
    ) -> Result<Vec<T>, Errno> {
        let (request, started) = ([message.flagged(DUMP)], Instant::now());
        let mut attempts = 0;
        loop {
            let mut found = Vec::new();
            let is_whole = self.exchange(&request, |body| found.extend(read(body)))?;
            attempts += 1;
            if is_whole || will_do(&found, attempts) {
                return Ok(found);
            } else if attempts < DUMP_ATTEMPTS {
                continue;
            } else if started.elapsed() > PATIENCE {
                return Err(Errno::INTR);
            }
            // Reading competes for the kernel's lock with the work that it waits for.
            sleep(started.elapsed() / 16);
        }
    }

    /// Sends messages as one datagram and reads up to the first verdict. Tells whether the replies
    /// were consistent.
    pub(crate) fn exchange(
        &mut self,
        messages: &[Message],
        each: impl FnMut(&[u8]),
    ) -> Result<bool, Errno> {
        self.sequence = self.sequence.wrapping_add(1);
        send(&self.fd, messages, self.sequence)?;
        // A refused batch leaves a verdict for each fault. Once those have filled the socket, the
        // kernel drops every reply without a word until it is empty.
        self.await_verdict(each).inspect_err(|_| drop(self.drain(|_| None, || ())))
    }

    fn await_verdict(&mut self, mut each: impl FnMut(&[u8])) -> Result<bool, Errno> {
        let (sequence, mut consistent, mut flags) = (self.sequence, true, RecvFlags::empty());
        loop {
            let replies = match self.receive(flags) {
                // The last replies were dropped, but the first are still there.
                Err(Errno::NOBUFS) if flags.is_empty() => {
                    flags = RecvFlags::DONTWAIT;
                    continue;
                }
                Err(Errno::AGAIN) if !flags.is_empty() => return Err(Errno::NOBUFS),
                replies => replies?,
            };
            for reply in replies.filter(|reply| reply.sequence == sequence) {
                consistent &= reply.flags & INTERRUPTED == 0;
                match reply.kind {
                    ERROR | DONE => return verdict(&reply).map(|()| consistent),
                    _ => each(reply.body),
                }
            }
        }
    }

    /// Everything that has arrived, with `lost` in the place of what could not be read. Never waits.
    pub(crate) fn drain<T>(
        &mut self,
        read: impl Fn(&Reply) -> Option<T>,
        lost: impl Fn() -> T,
    ) -> Result<Vec<T>, Errno> {
        let mut found = Vec::new();
        loop {
            match self.receive(RecvFlags::DONTWAIT) {
                Ok(replies) => found.extend(replies.filter_map(|reply| read(&reply))),
                Err(Errno::NOBUFS | Errno::MSGSIZE) => found.push(lost()),
                Err(Errno::AGAIN) => return Ok(found),
                Err(errno) => return Err(errno),
            }
        }
    }

    pub(crate) fn receive(
        &mut self,
        flags: RecvFlags,
    ) -> Result<impl Iterator<Item = Reply<'_>>, Errno> {
        self.buffer.clear();
        let (kept, sent) = retry_on_intr(|| {
            net::recv(&self.fd, spare_capacity(&mut self.buffer), flags | RecvFlags::TRUNC)
        })?;
        if sent > kept {
            return Err(Errno::MSGSIZE);
        }
        Ok(replies(&self.buffer))
    }
}

/// The kernel does the work inside this call.
pub(crate) fn send(fd: &OwnedFd, messages: &[Message], sequence: u32) -> Result<(), Errno> {
    let mut datagram = Vec::new();
    for message in messages {
        message.encode(sequence, &mut datagram);
    }
    if datagram.len() > ORDINARY_SEND {
        // Forcing is not allowed in a user namespace, where the ordinary limit may still do.
        net::sockopt::set_socket_send_buffer_size_force(fd, datagram.len())
            .or_else(|_| net::sockopt::set_socket_send_buffer_size(fd, datagram.len()))?;
    }
    retry_on_intr(|| net::send(fd, &datagram, SendFlags::empty())).map(drop)
}

pub(crate) fn verdict(reply: &Reply) -> Result<(), Errno> {
    match array(reply.body, 0).map_or(0, i32::from_ne_bytes) {
        code @ -4095..0 => Err(Errno::from_raw_os_error(-code)),
        _ => Ok(()),
    }
}
