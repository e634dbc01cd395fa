//! Filtering and sorting lists of addresses.

use std::cmp::Ordering;

use regexp::Regexp;

use super::attributes::to_bits;
use super::entry::{Entry, parse_net};
use super::{ranges, unknown};

type Test = Box<dyn Fn(&Entry) -> bool>;
type Property = fn(&Entry) -> bool;

const SELECTORS: [&str; 8] = ["address", "flags", "name", "network", "port", "rfc", "size", "type"];

/// When several are named, an interface must have them all.
const INTERFACE_FLAGS: [(&str, Property); 6] = [
    ("up", |it| it.interface.flags.up),
    ("down", |it| !it.interface.flags.up),
    ("broadcast", |it| it.interface.flags.broadcast),
    ("loopback", |it| it.interface.flags.loopback),
    ("multicast", |it| it.interface.flags.multicast),
    ("point-to-point", |it| it.interface.flags.point_to_point),
];

/// Any one of these is enough, whatever else is named.
const ADDRESS_FLAGS: [(&str, Property); 8] = [
    ("forwardable", |it| ranges::is_forwardable(it.net)),
    ("global unicast", |it| ranges::is_global_unicast(it.ip())),
    ("interface-local multicast", |it| ranges::within("ff01::/16", it.ip().into())),
    ("link-local multicast", |it| ranges::within("224.0.0.0/24 ff02::/16", it.ip().into())),
    ("link-local unicast", |it| ranges::is_link_local(it.ip())),
    ("loopback", |it| it.ip().is_loopback()),
    ("multicast", |it| it.ip().is_multicast()),
    ("unspecified", |it| it.ip().is_unspecified()),
];

pub(super) fn include<'a>(
    selector: &str,
    wanted: &str,
    entries: &[Entry<'a>],
) -> Result<Vec<Entry<'a>>, String> {
    let mut found = Vec::new();
    // What the first alternative matches comes first.
    for test in tests(selector, wanted)? {
        let new: Vec<_> = entries.iter().filter(|it| test(it) && !found.contains(*it)).collect();
        found.extend(new);
    }
    Ok(found)
}

fn tests(selector: &str, wanted: &str) -> Result<Vec<Test>, String> {
    let alternatives = || wanted.split('|').map(str::trim);
    let regex =
        || Regexp::new(wanted).map_err(|why| format!("bad regular expression {wanted:?}: {why}"));
    let test: Test = match selector.to_lowercase().as_str() {
        "network" => return alternatives().map(network).collect(),
        "rfc" | "rfcs" => return alternatives().map(rfc).collect(),
        "flag" | "flags" => flags(alternatives())?,
        "type" => families(alternatives())?,
        "name" => {
            let regex = regex()?;
            Box::new(move |entry| regex.is_match(&entry.interface.name))
        }
        "address" => {
            let regex = regex()?;
            Box::new(move |entry| regex.is_match(&entry.text()))
        }
        // An interface's address has no port.
        "port" => {
            let matches = regex()?.is_match("0");
            Box::new(move |_| matches)
        }
        "size" => {
            let bits: u8 =
                wanted.parse().map_err(|_| format!("{wanted:?} is not a prefix length"))?;
            Box::new(move |entry| entry.net.prefix_len() == bits)
        }
        _ => return Err(unknown("selector", selector, &SELECTORS)),
    };
    Ok(vec![test])
}

/// As in Nomad, the address's whole subnet must lie within the network.
fn network(text: &str) -> Result<Test, String> {
    let network = parse_net(text).ok_or_else(|| format!("{text:?} is not a CIDR"))?;
    Ok(Box::new(move |entry| network.contains(&entry.net)))
}

fn rfc(number: &str) -> Result<Test, String> {
    let (_, networks) = ranges::RFCS
        .into_iter()
        .find(|(known, _)| *known == number)
        .ok_or_else(|| unknown("RFC", number, &ranges::RFCS.map(|(known, _)| known)))?;
    Ok(Box::new(move |entry| ranges::within(networks, entry.net)))
}

fn families<'a>(names: impl Iterator<Item = &'a str>) -> Result<Test, String> {
    let (mut v4, mut v6) = (false, false);
    for name in names {
        match name.to_lowercase().as_str() {
            "ip" => (v4, v6) = (true, true),
            "ipv4" => v4 = true,
            "ipv6" => v6 = true,
            "unix" => {}
            _ => return Err(unknown("type", name, &["IP", "IPv4", "IPv6", "unix"])),
        }
    }
    Ok(Box::new(move |entry| if entry.ip().is_ipv4() { v4 } else { v6 }))
}

fn flags<'a>(names: impl Iterator<Item = &'a str>) -> Result<Test, String> {
    let (mut all, mut any) = (Vec::new(), Vec::new());
    for name in names {
        let find = |table: &[(&str, Property)]| {
            table.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, has)| *has)
        };
        let (of_interface, of_address) = (find(&INTERFACE_FLAGS), find(&ADDRESS_FLAGS));
        if of_interface.or(of_address).is_none() {
            let known: Vec<_> =
                INTERFACE_FLAGS.iter().chain(&ADDRESS_FLAGS).map(|it| it.0).collect();
            return Err(unknown("flag", name, &known));
        }
        all.extend(of_interface);
        any.extend(of_address);
    }
    Ok(Box::new(move |entry| {
        (!all.is_empty() && all.iter().all(|has| has(entry))) || any.iter().any(|has| has(entry))
    }))
}

type Order = fn(&Entry, &Entry) -> Ordering;

const ORDERS: [(&str, Order); 7] = [
    ("address", |a, b| by_family(a, b).then(to_bits(a.ip()).cmp(&to_bits(b.ip())))),
    ("default", |a, b| b.interface.is_default.cmp(&a.interface.is_default)),
    ("name", |a, b| a.interface.name.cmp(&b.interface.name)),
    ("port", |_, _| Ordering::Equal),
    ("private", |a, b| ranges::is_special(b.net).cmp(&ranges::is_special(a.net))),
    ("size", |a, b| by_family(a, b).then(a.net.prefix_len().cmp(&b.net.prefix_len()))),
    ("type", by_family),
];

fn by_family(a: &Entry, b: &Entry) -> Ordering {
    a.ip().is_ipv6().cmp(&b.ip().is_ipv6())
}

/// Entries that tie keep their order.
pub(super) fn sort<'a>(keys: &str, mut entries: Vec<Entry<'a>>) -> Result<Vec<Entry<'a>>, String> {
    for key in keys.rsplit(',').map(str::trim) {
        let name = key.trim_start_matches(['+', '-']);
        let (_, order) = ORDERS
            .into_iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .ok_or_else(|| unknown("key", name, &ORDERS.map(|(known, _)| known)))?;
        entries.sort_by(|a, b| if key.starts_with('-') { order(b, a) } else { order(a, b) });
    }
    Ok(entries)
}
