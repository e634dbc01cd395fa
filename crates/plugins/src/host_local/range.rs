//! Ranges of addresses, and the order in which they are handed out.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use cni::IpConfig;
use ipnet::IpNet;
use serde::{Deserialize, Deserializer, de};

use crate::Error;

/// A range as it is written.
#[derive(Debug, Clone, Default, Deserialize)]
pub(super) struct Written {
    #[serde(default, deserialize_with = "subnet")]
    pub(super) subnet: Option<IpNet>,
    rangestart: Option<IpAddr>,
    rangeend: Option<IpAddr>,
    gateway: Option<IpAddr>,
}

fn subnet<'de, D: Deserializer<'de>>(from: D) -> Result<Option<IpNet>, D::Error> {
    let text = String::deserialize(from)?;
    let why = || format!("subnet {text:?} is not in CIDR form, such as 10.1.0.0/24");
    text.parse().map(Some).map_err(|_| de::Error::custom(why()))
}

#[derive(Debug, Clone, Copy)]
struct Range {
    subnet: IpNet,
    first: IpAddr,
    last: IpAddr,
    gateway: IpAddr,
}

/// Ranges of one family, from which an attachment gets one address.
#[derive(Debug)]
pub(super) struct RangeSet(Vec<Range>);

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

impl Range {
    fn new(written: &Written) -> Result<Self, Error> {
        let subnet = written.subnet.ok_or_else(|| Error::Config("a range has no subnet".into()))?;
        let invalid = |why: String| Err(Error::Config(format!("subnet {subnet} {why}")));
        if subnet != subnet.trunc() {
            return invalid(format!("has host bits set; write {}", subnet.trunc()));
        }
        if subnet.max_prefix_len() - subnet.prefix_len() < 2 {
            return invalid("is too small to hold a gateway and a container".into());
        }
        let at = |number| address_in(subnet, number);
        let second = at(number(subnet.network()) + 1);
        let end = at(number(subnet.broadcast()) - u128::from(subnet.addr().is_ipv4()));
        let range = Self {
            subnet,
            first: written.rangestart.unwrap_or(second),
            last: written.rangeend.unwrap_or(end),
            gateway: written.gateway.unwrap_or(second),
        };
        if ![range.first, range.last].iter().all(|end| subnet.contains(end)) {
            return invalid(format!("does not hold the range {range}"));
        }
        if range.first > range.last || range.gateway.is_ipv4() != second.is_ipv4() {
            return invalid(format!("cannot have range {range} and gateway {}", range.gateway));
        }
        Ok(range)
    }

    fn holds(&self, address: IpAddr) -> bool {
        (self.first..=self.last).contains(&address)
    }

    fn addresses(self, from: u128, to: u128) -> impl Iterator<Item = IpAddr> {
        (from.max(number(self.first))..=to.min(number(self.last)))
            .map(move |number| address_in(self.subnet, number))
            .filter(move |address| *address != self.gateway)
    }
}

fn address_in(subnet: IpNet, number: u128) -> IpAddr {
    match subnet {
        IpNet::V4(_) => Ipv4Addr::from_bits(number.try_into().unwrap_or(u32::MAX)).into(),
        IpNet::V6(_) => Ipv6Addr::from_bits(number).into(),
    }
}

impl RangeSet {
    pub(super) fn all(written: &[Vec<Written>]) -> Result<Vec<Self>, Error> {
        let set =
            |set: &Vec<Written>| set.iter().map(Range::new).collect::<Result<_, _>>().map(Self);
        let sets: Vec<Self> = written.iter().map(set).collect::<Result<_, _>>()?;
        if sets.is_empty() || sets.iter().any(|set| set.0.is_empty()) {
            return Err(Error::Config("ipam needs a subnet, or ranges that are not empty".into()));
        }
        let mixed =
            |set: &&Self| set.0.iter().any(|it| it.first.is_ipv4() != set.0[0].first.is_ipv4());
        if let Some(set) = sets.iter().find(mixed) {
            return Err(Error::Config(format!("range set {set} mixes IPv4 and IPv6")));
        }
        let mut ranges: Vec<_> = sets.iter().flat_map(|set| &set.0).collect();
        ranges.sort_by_key(|range| range.first);
        match ranges.windows(2).find(|pair| pair[0].holds(pair[1].first)) {
            Some(pair) => Err(Error::Config(format!("ranges {} and {} overlap", pair[0], pair[1]))),
            None => Ok(sets),
        }
    }

    pub(super) fn is_ipv4(&self) -> bool {
        self.0.iter().all(|range| range.first.is_ipv4())
    }

    /// None for an address that this set does not hand out.
    pub(super) fn lease(&self, address: IpAddr) -> Option<IpConfig> {
        let range = self.0.iter().find(|range| range.holds(address) && range.gateway != address)?;
        let address = IpNet::new(address, range.subnet.prefix_len()).ok()?;
        Some(IpConfig { address, gateway: Some(range.gateway), interface: None })
    }

    /// Every address once, beginning after `last`, so that a freed one is not reused at once.
    pub(super) fn after(&self, last: Option<IpAddr>) -> impl Iterator<Item = IpAddr> {
        let position = |last| Some((self.0.iter().position(|it| it.holds(last))?, number(last)));
        let (at, last) = last.and_then(position).unwrap_or((0, 0));
        let others = self.0[at + 1..].iter().chain(&self.0[..at]);
        (self.0[at].addresses(last.saturating_add(1), u128::MAX))
            .chain(others.flat_map(|range| range.addresses(0, u128::MAX)))
            .chain(self.0[at].addresses(0, last))
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}

impl fmt::Display for RangeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Range::to_string).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn sets(ranges: Value) -> Result<Vec<RangeSet>, Error> {
        RangeSet::all(&Vec::deserialize(ranges).unwrap())
    }

    fn order(set: Value, last: Option<&str>) -> String {
        let set = &sets(json!([set])).unwrap()[0];
        let addresses = set.after(last.map(|last| last.parse().unwrap()));
        addresses.map(|address| address.to_string()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_network_the_gateway_and_the_broadcast_address_are_never_leased() {
        assert_eq!(order(json!([{"subnet": "10.1.0.0/30"}]), None), "10.1.0.2");
        assert_eq!(order(json!([{"subnet": "fd00::/126"}]), None), "fd00::2 fd00::3");
    }

    #[test]
    fn the_search_begins_after_the_last_lease_and_wraps_through_every_range() {
        let set = json!([
            {"subnet": "10.1.0.0/24", "rangestart": "10.1.0.5", "rangeend": "10.1.0.7"},
            {"subnet": "10.2.0.0/30"},
        ]);
        assert_eq!(order(set.clone(), Some("10.1.0.6")), "10.1.0.7 10.2.0.2 10.1.0.5 10.1.0.6");
        assert_eq!(order(set, Some("10.9.9.9")), "10.1.0.5 10.1.0.6 10.1.0.7 10.2.0.2");
    }

    #[test]
    fn a_mistake_in_the_ranges_is_named() {
        for (ranges, complaint) in [
            (json!([]), "needs a subnet"),
            (json!([[]]), "not empty"),
            (json!([[{"subnet": "10.1.0.1/24"}]]), "write 10.1.0.0/24"),
            (json!([[{"subnet": "10.1.0.0/31"}]]), "too small"),
            (json!([[{"subnet": "10.1.0.0/24", "rangeend": "10.2.0.1"}]]), "does not hold"),
            (json!([[{"subnet": "10.1.0.0/24"}, {"subnet": "fd00::/64"}]]), "mixes"),
            (json!([[{"subnet": "10.1.0.0/16"}], [{"subnet": "10.1.2.0/24"}]]), "overlap"),
        ] {
            let error = sets(ranges).unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
