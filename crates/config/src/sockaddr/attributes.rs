//! What `attr` and `join` can show of an address, and the arithmetic of `math`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::entry::Entry;
use super::unknown;

type Attribute = fn(&Entry) -> String;

const ATTRIBUTES: [(&str, Attribute); 19] = [
    ("name", |it| it.interface.name.clone()),
    ("flags", flags),
    ("string", |it| it.text()),
    ("type", |it| if it.ip().is_ipv4() { "IPv4" } else { "IPv6" }.to_owned()),
    ("address", |it| it.ip().to_string()),
    ("host", |it| it.ip().to_string()),
    ("port", |_| "0".to_owned()),
    ("network", |it| it.net.network().to_string()),
    ("netmask", |it| it.net.netmask().to_string()),
    ("mask_bits", |it| it.net.prefix_len().to_string()),
    ("broadcast", |it| it.net.broadcast().to_string()),
    ("first_usable", |it| usable(it, it.net.network(), 1)),
    ("last_usable", |it| usable(it, it.net.broadcast(), -1)),
    ("size", size),
    ("binary", |it| octets(it, |octet| format!("{octet:08b}")).concat()),
    ("hex", |it| octets(it, |octet| format!("{octet:02x}")).concat()),
    ("octets", |it| octets(it, u8::to_string).join(" ")),
    ("uint32", |it| to_bits(it.ip()).to_string()),
    ("uint128", |it| to_bits(it.ip()).to_string()),
];

pub(super) fn find(name: &str) -> Result<Attribute, String> {
    let found = ATTRIBUTES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|(_, it)| it).ok_or_else(|| unknown("attribute", name, &ATTRIBUTES.map(|it| it.0)))
}

fn flags(entry: &Entry) -> String {
    let flags = entry.interface.flags;
    let all = [
        ("up", flags.up),
        ("broadcast", flags.broadcast),
        ("loopback", flags.loopback),
        ("pointtopoint", flags.point_to_point),
        ("multicast", flags.multicast),
    ];
    all.iter().filter(|(_, set)| *set).map(|(name, _)| *name).collect::<Vec<_>>().join("|")
}

/// Only an IPv4 subnet of four addresses or more loses its two ends.
fn usable(entry: &Entry, end: IpAddr, inward: i128) -> String {
    let step = if end.is_ipv4() && entry.host_bits() > 1 { inward } else { 0 };
    from_bits(end, to_bits(end).wrapping_add_signed(step)).to_string()
}

fn size(entry: &Entry) -> String {
    const ALL_OF_IPV6: &str = "340282366920938463463374607431768211456";
    1u128.checked_shl(entry.host_bits().into()).map_or(ALL_OF_IPV6.into(), |size| size.to_string())
}

fn octets(entry: &Entry, show: fn(&u8) -> String) -> Vec<String> {
    match entry.ip() {
        IpAddr::V4(ip) => ip.octets().iter().map(show).collect(),
        IpAddr::V6(ip) => ip.octets().iter().map(show).collect(),
    }
}

pub(super) fn math<'a>(
    operation: &str,
    amount: &str,
    entries: Vec<Entry<'a>>,
) -> Result<Vec<Entry<'a>>, String> {
    let signed = || {
        let number = amount.parse::<i128>().ok().filter(|_| amount.starts_with(['+', '-']));
        number.ok_or_else(|| format!("{amount:?} is not a number with a sign, such as \"+1\""))
    };
    let change: Box<dyn Fn(IpNet) -> IpNet> = match operation.to_lowercase().as_str() {
        "address" => {
            let step = signed()?;
            Box::new(move |net| moved(net, to_bits(net.addr()).wrapping_add_signed(step)))
        }
        "network" => {
            let step = signed()?.cast_unsigned();
            Box::new(move |net| {
                moved(net, to_bits(net.network()) | (step & to_bits(net.hostmask())))
            })
        }
        "mask" => {
            let bits = amount.parse().ok().filter(|bits| *bits <= 128);
            let bits: u8 = bits.ok_or_else(|| format!("{amount:?} is not a prefix length"))?;
            Box::new(move |net| {
                let masked =
                    IpNet::new_assert(net.addr(), bits.min(net.max_prefix_len())).network();
                IpNet::new_assert(masked, bits.min(net.prefix_len()))
            })
        }
        _ => return Err(unknown("operation", operation, &["address", "network", "mask"])),
    };
    Ok(entries.into_iter().map(|entry| Entry { net: change(entry.net), ..entry }).collect())
}

fn moved(net: IpNet, bits: u128) -> IpNet {
    IpNet::new_assert(from_bits(net.addr(), bits), net.prefix_len())
}

pub(super) fn to_bits(ip: IpAddr) -> u128 {
    match ip {
        IpAddr::V4(ip) => ip.to_bits().into(),
        IpAddr::V6(ip) => ip.to_bits(),
    }
}

/// An address of the same family as `like`; for IPv4, from the low 32 bits.
fn from_bits(like: IpAddr, bits: u128) -> IpAddr {
    let [.., a, b, c, d] = bits.to_be_bytes();
    if like.is_ipv4() { Ipv4Addr::new(a, b, c, d).into() } else { Ipv6Addr::from_bits(bits).into() }
}
