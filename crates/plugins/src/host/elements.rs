//! The bytes of keys and values in our table's sets. Each part is padded to four bytes.

use std::net::SocketAddr;

use netlink::nft::Element;
use netlink::{address_from, octets};

pub(crate) const TCP: u8 = 6;
pub(crate) const UDP: u8 = 17;
const NAME_LENGTH: usize = 16;

/// For a set of [links](super::layout::links).
pub(super) fn link_key(name: &str) -> Vec<u8> {
    let mut padded = name.as_bytes().to_vec();
    padded.resize(NAME_LENGTH, 0);
    padded.repeat(2)
}

pub(super) fn link_name(element: &Element) -> String {
    let name = element.key.split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(name).into_owned()
}

/// A port on every address. On one address, that comes first.
pub(crate) fn port_key(protocol: u8, port: u16) -> Vec<u8> {
    [[protocol, 0, 0, 0], padded(port)].concat()
}

/// The port that a map's element is for.
pub(super) fn port_of(element: &Element) -> Option<u16> {
    element.key.last_chunk().map(unpadded)
}

/// The value that leads a port to `target`.
pub(crate) fn target_value(target: SocketAddr) -> Vec<u8> {
    [&octets(target.ip())[..], &padded(target.port())].concat()
}

/// None for an element of a plain set.
pub(crate) fn target_of(element: &Element) -> Option<SocketAddr> {
    let (address, port) = element.value.split_last_chunk()?;
    Some(SocketAddr::new(address_from(address)?, unpadded(port)))
}

fn padded(port: u16) -> [u8; 4] {
    let [high, low] = port.to_be_bytes();
    [high, low, 0, 0]
}

fn unpadded([high, low, ..]: &[u8; 4]) -> u16 {
    u16::from_be_bytes([*high, *low])
}
