//! The address ranges that RFCs set aside.

use std::net::IpAddr;

use ipnet::IpNet;

/// RFC 6890: everything with a special purpose.
const SPECIAL: &str = "
    0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
    192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24
    240.0.0.0/4 ::/128 ::1/128 64:ff9b::/96 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32
    2002::/16 fc00::/7 fe80::/10";

/// The part of that which routers do not forward.
const NOT_FORWARDED: &str = "
    0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 192.0.0.0/24 192.0.2.0/24 198.51.100.0/24 203.0.113.0/24
    240.0.0.0/4 ::/128 ::1/128 ::ffff:0:0/96 2001:10::/28 2001:db8::/32 fe80::/10";

pub(super) const RFCS: [(&str, &str); 28] = [
    ("919", "255.255.255.255/32"),
    ("1112", "224.0.0.0/4"),
    ("1122", "0.0.0.0/8 127.0.0.0/8"),
    ("1918", "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16"),
    ("2544", "198.18.0.0/15"),
    ("2765", "::ffff:0:0/96"),
    ("2928", "2001::/23"),
    ("3056", "2002::/16"),
    ("3068", "192.88.99.0/24 2002:c058:6301::/120"),
    ("3171", "224.0.0.0/4"),
    (
        "3330",
        "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.2.0/24
         192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/4 240.0.0.0/4",
    ),
    ("3849", "2001:db8::/32"),
    ("3927", "169.254.0.0/16"),
    ("4038", "::ffff:0:0/96"),
    ("4193", "fc00::/7"),
    ("4291", "::/96 ::ffff:0:0/96 fe80::/10 fec0::/10 ff00::/8"),
    ("4380", "2001::/32"),
    ("4773", "2001::/23"),
    ("4843", "2001:10::/28"),
    ("5180", "2001:2::/48"),
    ("5735", "192.0.2.0/24 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24"),
    ("5737", "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24"),
    ("6052", "64:ff9b::/96"),
    ("6333", "192.0.0.0/29"),
    ("6598", "100.64.0.0/10"),
    ("6666", "100::/64"),
    ("6890", SPECIAL),
    ("7335", "192.0.0.0/29"),
];

/// Whether one of `networks`, which white space separates, holds all of `net`.
pub(super) fn within(networks: &str, net: IpNet) -> bool {
    let mut networks = networks.split_whitespace().filter_map(|text| text.parse::<IpNet>().ok());
    networks.any(|network| network.contains(&net))
}

pub(super) fn is_special(net: IpNet) -> bool {
    within(SPECIAL, net)
}

pub(super) fn is_forwardable(net: IpNet) -> bool {
    !within(NOT_FORWARDED, net)
}

pub(crate) fn is_link_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}

pub(super) fn is_global_unicast(ip: IpAddr) -> bool {
    !(ip.is_unspecified() || ip.is_loopback() || ip.is_multicast() || is_link_local(ip))
}
