//! What can be changed about a link once it exists.

use super::link::{ADDRESS, GET_LINK, INFO, MTU, NAME, NEW_LINK, PROMISCUOUS, header};
use super::{Link, Mac, MacvlanMode, Routing};
use crate::message::{Attributes, Message, array};
use crate::{During, Error};

pub(super) const QUEUE_LENGTH: u16 = 13;
const ALL_MULTICAST: u32 = 0x200;

/// None leaves a setting as it is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LinkSettings {
    pub mac: Option<Mac>,
    pub mtu: Option<u32>,
    pub promiscuous: Option<bool>,
    pub all_multicast: Option<bool>,
    pub queue_length: Option<u32>,
}

impl Routing {
    pub fn settings(&mut self, link: &Link) -> Result<LinkSettings, Error> {
        self.inspect(link, |flags, attributes| LinkSettings {
            mac: link.mac,
            mtu: Some(link.mtu),
            promiscuous: Some(flags & PROMISCUOUS != 0),
            all_multicast: Some(flags & ALL_MULTICAST != 0),
            queue_length: attributes.native(QUEUE_LENGTH),
        })
    }

    /// None unless the link is a macvlan.
    pub fn macvlan_mode(&mut self, link: &Link) -> Result<Option<MacvlanMode>, Error> {
        self.inspect(link, |_, attributes| MacvlanMode::read(attributes.nest(INFO)))
    }

    pub(super) fn inspect<T>(
        &mut self,
        link: &Link,
        read: impl Fn(u32, Attributes) -> T,
    ) -> Result<T, Error> {
        let read = |body: &[u8]| {
            Some(read(u32::from_ne_bytes(array(body, 8)?), Attributes::after(16, body)))
        };
        (self.socket.get(Message::new(GET_LINK, 0, &header(link.index, 0, 0)), read))
            .during(|| format!("look up interface {}", link.name))
    }

    pub fn apply(&mut self, link: &Link, settings: LinkSettings) -> Result<(), Error> {
        let switches =
            [(PROMISCUOUS, settings.promiscuous), (ALL_MULTICAST, settings.all_multicast)];
        let bits = |picked: fn(Option<bool>) -> bool| {
            switches.iter().filter(|(_, on)| picked(*on)).map(|(bit, _)| bit).sum()
        };
        let header = header(link.index, bits(|on| on == Some(true)), bits(|on| on.is_some()));
        let request = Message::new(NEW_LINK, 0, &header)
            .maybe(settings.mac, |request, mac| request.bytes(ADDRESS, &mac.0))
            .maybe(settings.mtu, |request, mtu| request.native(MTU, mtu))
            .maybe(settings.queue_length, |request, length| request.native(QUEUE_LENGTH, length));
        self.socket.change(request).during(|| format!("change the settings of {}", link.name))
    }

    /// The link must be down.
    pub fn rename(&mut self, link: &Link, name: &str) -> Result<(), Error> {
        let request = Message::new(NEW_LINK, 0, &header(link.index, 0, 0)).text(NAME, name);
        self.socket.change(request).during(|| format!("rename {} to {name}", link.name))
    }
}
