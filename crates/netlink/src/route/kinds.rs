//! Links other than bridges and veths.

use std::os::fd::{AsRawFd, BorrowedFd};

use super::link::{
    ADDRESS, INFO, INFO_DATA, INFO_KIND, MTU, NAME, NAMESPACE_FD, NEW_LINK, PEER, UP, header, named,
};
use super::settings::QUEUE_LENGTH;
use super::{Mac, Routing};
use crate::message::{Attributes, CREATE, EXCLUSIVE, Message};
use crate::{During, Error};

const MODE: u16 = 1;
const BROADCAST_QUEUE: u16 = 7;

/// Whom a macvlan reaches. The values are the kernel's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MacvlanMode {
    Private = 1,
    Vepa = 2,
    Bridge = 4,
    Passthru = 8,
}

impl MacvlanMode {
    pub(super) fn read(info: Attributes) -> Option<Self> {
        let mode = info.nest(INFO_DATA).native(MODE)?;
        let all = [Self::Private, Self::Vepa, Self::Bridge, Self::Passthru];
        let is_macvlan = info.text(INFO_KIND)? == "macvlan";
        all.into_iter().find(|it| is_macvlan && *it as u32 == mode)
    }
}

/// A macvlan to be made. Its name must be free both beside its parent and in its namespace.
pub struct Macvlan<'a> {
    pub name: &'a str,
    pub parent: u32,
    pub mode: MacvlanMode,
    pub mac: Option<Mac>,
    pub mtu: Option<u32>,
    pub broadcast_queue: Option<u32>,
    pub namespace: BorrowedFd<'a>,
}

impl Routing {
    /// Makes it, down.
    pub fn add_macvlan(&mut self, macvlan: &Macvlan) -> Result<(), Error> {
        let data = |data: Message| {
            (data.native(MODE, macvlan.mode as u32))
                .maybe(macvlan.broadcast_queue, |data, length| data.native(BROADCAST_QUEUE, length))
        };
        let request = named(NEW_LINK, macvlan.name)
            .flagged(CREATE | EXCLUSIVE)
            .native(PEER, macvlan.parent)
            .native(NAMESPACE_FD, macvlan.namespace.as_raw_fd().cast_unsigned())
            .maybe(macvlan.mac, |request, mac| request.bytes(ADDRESS, &mac.0))
            .maybe(macvlan.mtu, |request, mtu| request.native(MTU, mtu))
            .nest(INFO, |info| info.text(INFO_KIND, "macvlan").nest(INFO_DATA, data));
        self.socket.change(request).during(|| "make a macvlan".into())
    }

    /// Makes, up, a link whose only use is its queue.
    pub fn add_ifb(&mut self, name: &str, mtu: u32) -> Result<(), Error> {
        let request = Message::new(NEW_LINK, CREATE | EXCLUSIVE, &header(0, UP, UP))
            .text(NAME, name)
            .native(MTU, mtu)
            .native(QUEUE_LENGTH, 0)
            .nest(INFO, |info| info.text(INFO_KIND, "ifb"));
        self.socket.change(request).during(|| format!("make ifb {name}"))
    }
}
