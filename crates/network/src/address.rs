//! Which of a CNI result's addresses is the allocation's.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use cni::{Interface, IpConfig, Success};

/// Where the addresses were found, best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    InSandbox,
    NamesNoInterface,
    Any,
    NoAddress,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Choice {
    pub(crate) ipv4: Option<Ipv4Addr>,
    pub(crate) ipv6: Option<Ipv6Addr>,
    /// `None` when the result shows nothing but loopback inside.
    pub(crate) interface: Option<String>,
    pub(crate) reason: Reason,
}

/// Both addresses are of one rank, so that a host's IPv4 address never joins a sandbox's IPv6 one.
/// `ifname` is the interface that the plugins were asked to make.
pub(crate) fn choose(result: &Success, ifname: &str) -> Choice {
    let is_inside = |interface: &&Interface| !interface.sandbox.is_empty();
    let inside = |ip: &IpConfig| {
        result.interfaces.get(usize::try_from(ip.interface?).ok()?).filter(is_inside)
    };
    let rank = |ip: &IpConfig| match ip.interface {
        None | Some(..0) => Reason::NamesNoInterface,
        Some(_) if inside(ip).is_some() => Reason::InSandbox,
        Some(_) => Reason::Any,
    };
    // The loopback plugin reports 127.0.0.1 on a sandbox interface.
    let usable = result.ips.iter().filter(|ip| !ip.address.addr().is_loopback());
    let reason = usable.clone().map(rank).min().unwrap_or(Reason::NoAddress);
    let mut best = usable.filter(|ip| rank(ip) == reason).peekable();

    let interface = match best.peek() {
        Some(first) => Some(inside(first).map_or(ifname, |it| &it.name)),
        None => {
            result.interfaces.iter().filter(is_inside).map(|it| &*it.name).find(|it| *it != "lo")
        }
    };
    let mut choice =
        Choice { ipv4: None, ipv6: None, interface: interface.map(Into::into), reason };
    for ip in best {
        match ip.address.addr() {
            IpAddr::V4(address) => choice.ipv4 = choice.ipv4.or(Some(address)),
            IpAddr::V6(address) => choice.ipv6 = choice.ipv6.or(Some(address)),
        }
    }
    choice
}

impl fmt::Display for Choice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let why = match self.reason {
            Reason::InSandbox => "the first on a sandbox interface",
            Reason::NamesNoInterface => "the first to name no interface; none is on a sandbox one",
            Reason::Any => "the first of any; each names an interface, and none a sandbox one",
            Reason::NoAddress => {
                return formatter.write_str("no address, since the result has none");
            }
        };
        let both = [self.ipv4.map(IpAddr::V4), self.ipv6.map(IpAddr::V6)];
        let both: Vec<_> = both.iter().flatten().map(IpAddr::to_string).collect();
        write!(formatter, "{} ({why})", both.join(" and "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Reason::*;
    use super::*;

    fn with(interfaces: &[Value], ips: &[(&str, Option<i64>)]) -> Value {
        let ips: Vec<_> =
            ips.iter().map(|(ip, at)| json!({"address": ip, "interface": at})).collect();
        json!({"cniVersion": "1.0.0", "interfaces": interfaces, "ips": ips})
    }

    #[test]
    fn each_plugins_result_gives_the_workloads_address() {
        let host = |name| json!({"name": name});
        let inside = |name| json!({"name": name, "sandbox": "/run/netns/a"});
        let (ours, ours6, gateway) = ("10.5.0.7/24", "fd00:5::7/112", "10.5.0.1/24");
        let bridge = [host("cni0"), host("veth1"), inside("eth0")];
        let cases = [
            ("bridge", with(&bridge, &[(ours, Some(2))]), "eth0 10.5.0.7", InSandbox),
            (
                "bridge, dual stack with a second range",
                with(&bridge, &[(ours6, Some(2)), (ours, Some(2)), ("10.6.0.7/24", Some(2))]),
                "eth0 10.5.0.7 fd00:5::7",
                InSandbox,
            ),
            ("bridge, IPv6 only", with(&bridge, &[(ours6, Some(2))]), "eth0 fd00:5::7", InSandbox),
            ("macvlan", with(&[inside("eth0")], &[(ours, Some(0))]), "eth0 10.5.0.7", InSandbox),
            ("macvlan, layer 2", with(&[inside("eth0")], &[]), "eth0", NoAddress),
            ("calico", with(&[host("cali1")], &[(ours, None)]), "eth0 10.5.0.7", NamesNoInterface),
            (
                "an index of -1",
                with(&bridge, &[(ours, Some(-1))]),
                "eth0 10.5.0.7",
                NamesNoInterface,
            ),
            (
                "a plugin of 0.2.0",
                json!({"cniVersion": "0.2.0", "ip4": {"ip": ours}, "ip6": {"ip": ours6}}),
                "eth0 10.5.0.7 fd00:5::7",
                NamesNoInterface,
            ),
            ("no sandbox key", with(&[host("eth0")], &[(ours, Some(0))]), "eth0 10.5.0.7", Any),
            ("an index past the end", with(&bridge, &[(ours, Some(9))]), "eth0 10.5.0.7", Any),
            (
                "the host's address first",
                with(&bridge, &[(gateway, Some(0)), (ours, Some(2))]),
                "eth0 10.5.0.7",
                InSandbox,
            ),
            (
                "the host's address first, and ours with no index",
                with(&bridge, &[(gateway, Some(0)), (ours, None)]),
                "eth0 10.5.0.7",
                NamesNoInterface,
            ),
            (
                "IPv4 only on the host's side",
                with(&bridge, &[(gateway, Some(0)), (ours6, Some(2))]),
                "eth0 fd00:5::7",
                InSandbox,
            ),
            (
                "loopback, then a plugin that adds to its result",
                with(&[inside("lo"), inside("net1")], &[("127.0.0.1/8", Some(0)), (ours, Some(1))]),
                "net1 10.5.0.7",
                InSandbox,
            ),
            ("loopback alone", with(&[inside("lo")], &[("::1/128", Some(0))]), "", NoAddress),
        ];
        for (shape, result, expected, why) in cases {
            let result = Success::from_json(result.as_object().unwrap(), cni::Version::V1_0_0);
            let Choice { ipv4, ipv6, interface, reason } = choose(&result.unwrap(), "eth0");
            let words = [interface, ipv4.map(|it| it.to_string()), ipv6.map(|it| it.to_string())];
            let words: Vec<_> = words.into_iter().flatten().collect();
            assert_eq!((words.join(" ").as_str(), reason), (expected, why), "{shape}");
        }
    }
}
