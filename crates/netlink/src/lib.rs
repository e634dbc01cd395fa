//! Links, addresses, routes, nftables and conntrack. Internal to Bowline.
//!
//! Every call blocks. A socket stays in the network namespace of the thread that opened it.

pub mod conntrack;
pub mod diag;
mod message;
pub mod news;
pub mod nft;
pub mod route;
mod socket;

use std::net::IpAddr;

pub use rustix::io::Errno;
#[cfg(feature = "stand-in")]
pub use socket::STAND_IN;

/// What the kernel refused, and its reason.
#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot {operation}: {errno}{}", hint(*errno))]
pub struct Error {
    operation: String,
    pub errno: Errno,
}

fn hint(errno: Errno) -> &'static str {
    match errno {
        Errno::PERM => "; this needs root",
        Errno::INTR => "; the list kept changing, so try again",
        Errno::XFULL => "; a bridge holds at most 1023 ports",
        Errno::OPNOTSUPP | Errno::PROTONOSUPPORT | Errno::NOENT => {
            "; the kernel may lack a module, as it does between an upgrade and the next reboot"
        }
        _ => "",
    }
}

/// Names the operation that a bare error number belongs to.
trait During<T> {
    fn during(self, operation: impl FnOnce() -> String) -> Result<T, Error>;
}

impl<T> During<T> for Result<T, Errno> {
    fn during(self, operation: impl FnOnce() -> String) -> Result<T, Error> {
        self.map_err(|errno| Error { operation: operation(), errno })
    }
}

/// Takes one refusal to mean that there was nothing to do.
fn tolerate(outcome: Result<(), Errno>, harmless: Errno) -> Result<(), Errno> {
    outcome.or_else(|errno| if errno == harmless { Ok(()) } else { Err(errno) })
}

/// An IP version. The values are the kernel's, for sockets and netfilter alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Family {
    V4 = 2,
    V6 = 10,
}

impl Family {
    pub const BOTH: [Self; 2] = [Self::V4, Self::V6];

    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }
}

/// An address in network byte order.
pub fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    }
}

/// The reverse of [`octets`].
pub fn address_from(bytes: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}
