//! Which sockets are listening.

use std::fmt;
use std::net::IpAddr;

use rustix::net::netlink::SOCK_DIAG;

use crate::message::{Attributes, Message, array};
use crate::socket::Socket;
use crate::{During, Error, Family, address_from};

const BY_FAMILY: u16 = 20;
const V6_ONLY: u16 = 11;
const LISTENING: u32 = 1 << 10;
/// The state of a UDP socket that is bound but not connected.
const CLOSED: u32 = 1 << 7;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Protocol {
    Tcp = 6,
    Udp = 17,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listener {
    pub protocol: Protocol,
    pub address: IpAddr,
    pub port: u16,
    /// Whether a socket on `::` takes IPv4 too.
    pub dual_stack: bool,
    /// As in `/proc/PID/fd`.
    pub inode: u32,
}

/// The listeners of the calling thread's namespace. `/proc/net/tcp` would walk every connection.
pub fn listeners() -> Result<Vec<Listener>, Error> {
    let list = || {
        let mut socket = Socket::open(Some(SOCK_DIAG), 0)?;
        let mut found = Vec::new();
        for (protocol, states) in [(Protocol::Tcp, LISTENING), (Protocol::Udp, CLOSED)] {
            for family in Family::BOTH {
                let request = Message::new(BY_FAMILY, 0, &[family as u8, protocol as u8, 0, 0])
                    .raw(&states.to_ne_bytes())
                    .raw(&[0; 48]);
                found.extend(socket.dump(request, |body| read(protocol, family, body))?);
            }
        }
        Ok(found)
    };
    list().during(|| "list the listening sockets (kernel modules tcp_diag and udp_diag)".into())
}

fn read(protocol: Protocol, family: Family, body: &[u8]) -> Option<Listener> {
    let address = address_from(body.get(8..if family == Family::V4 { 12 } else { 24 })?)?;
    let v6_only = Attributes::after(72, body).bytes(V6_ONLY) == Some(&[1]);
    Some(Listener {
        protocol,
        address: address.to_canonical(),
        port: u16::from_be_bytes(array(body, 4)?),
        dual_stack: address.is_ipv6() && address.is_unspecified() && !v6_only,
        inode: u32::from_ne_bytes(array(body, 68)?),
    })
}
