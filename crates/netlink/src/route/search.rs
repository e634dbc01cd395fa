//! Looking for a link, where it matters that there is none.

use super::link::{GET_LINK, header};
use super::{Link, Routing};
use crate::message::Message;
use crate::{During, Error};

const MASTER: u16 = 10;
/// With any of these, the kernel makes room for the largest link.
const EXTRAS: u16 = 29;
const SKIP_STATISTICS: u32 = 1 << 3;

impl Routing {
    /// Unlike an absence from [`Routing::links`], false is certain.
    pub fn has_port(
        &mut self,
        bridge: &Link,
        is_wanted: impl Fn(&Link) -> bool,
    ) -> Result<bool, Error> {
        let request = Message::new(GET_LINK, 0, &header(0, 0, 0))
            .native(EXTRAS, SKIP_STATISTICS)
            .native(MASTER, bridge.index);
        let read = |body: &[u8]| {
            Link::read(body).filter(|link| link.master == Some(bridge.index) && is_wanted(link))
        };
        let found = self.socket.find(request, read);
        Ok(found.during(|| format!("list the ports of {}", bridge.name))?.is_some())
    }
}
