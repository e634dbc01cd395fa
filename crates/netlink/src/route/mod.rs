//! Links, addresses and routes.

mod address;
mod bridge;
mod kinds;
mod link;
mod monitor;
mod neighbours;
mod settings;
mod table;
mod traffic;
mod vxlan;

pub use address::Address;
pub use bridge::Port;
pub use kinds::{Macvlan, MacvlanMode};
pub use link::{Link, Mac, Veth};
pub use monitor::{Event, Monitor, delete_link};
pub use neighbours::NeighbourTable;
pub use settings::LinkSettings;
pub use table::{DefaultRoute, Route, RouteOptions};
pub use traffic::TokenBucket;
pub use vxlan::{Entries, Vxlan};

use crate::socket::Socket;
use crate::{During, Error};

/// A connection to the links, addresses and routes of one network namespace.
pub struct Routing {
    socket: Socket,
}

impl Routing {
    pub fn open() -> Result<Self, Error> {
        Ok(Self { socket: Socket::open(None, 0).during(|| "open a routing socket".into())? })
    }
}
