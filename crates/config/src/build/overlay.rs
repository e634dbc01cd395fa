//! The server's `overlay` block.

use std::ops::RangeInclusive;

use ipnet::{IpNet, Ipv4Net};
use model::overlay::Settings;

use super::{Reader, values};

const BLOCK: &str = "server.overlay";
const CIDR: &str = "server.overlay.cidr";
const NODE_PREFIX: &str = "server.overlay.node_prefix";
const USUAL_PREFIX: u8 = 24;
/// A /22 fills a bridge.
const PREFIXES: RangeInclusive<u8> = 22..=28;
const WIDEST: u8 = 8;

pub(super) fn settings(reader: &mut Reader) -> Option<Settings> {
    if reader.merged.text(CIDR).is_none() {
        let help = "add a range that your networks do not use: cidr = \"10.208.0.0/16\"";
        reader.reject(BLOCK, "it has no cidr", Some(help.to_owned()));
    }
    let (range, node_prefix) = (reader.parse(CIDR, range), node_prefix(reader));
    let (range, node_prefix) = range.zip(node_prefix)?;
    if range.prefix_len() >= node_prefix {
        let why = format!("{range} has no room for two nodes with a /{node_prefix} each");
        reader.reject(CIDR, &why, Some("widen it, or raise node_prefix".to_owned()));
    }
    Some(Settings { range, node_prefix })
}

fn range(text: &str) -> Result<Ipv4Net, String> {
    match values::subnet(text)? {
        IpNet::V6(_) => Err(format!("{text} is IPv6, and the overlay has only IPv4")),
        IpNet::V4(range) if range.prefix_len() < WIDEST => {
            Err(format!("{text} is wider than a /{WIDEST}"))
        }
        IpNet::V4(range) if range.addr().is_link_local() || range.broadcast().is_broadcast() => {
            Err(format!("the addresses of {text} cannot be given to allocations"))
        }
        IpNet::V4(range) => Ok(range),
    }
}

fn node_prefix(reader: &mut Reader) -> Option<u8> {
    let Some(number) = reader.merged.limit(NODE_PREFIX) else { return Some(USUAL_PREFIX) };
    let prefix = number.try_into().ok().filter(|prefix| PREFIXES.contains(prefix));
    if prefix.is_none() {
        let why = format!("{number} is not from {} to {}", PREFIXES.start(), PREFIXES.end());
        reader.reject(NODE_PREFIX, &why, None);
    }
    prefix
}
