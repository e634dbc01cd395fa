//! What the names under `consul` and `nomad` mean.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::wire::{self, A, AAAA, ANY, Code, Query, Record, SRV};
use crate::zone::{Instance, Zone};

const DOMAINS: [&str; 2] = ["consul", "nomad"];

pub(crate) enum Finding {
    /// For the host's resolvers.
    Foreign,
    /// With the cause.
    Failed(Code, &'static str),
    Unknown,
    /// With the addresses of `hosts`, which must be looked up first.
    Known {
        records: Vec<Record>,
        hosts: BTreeSet<String>,
    },
}

pub(crate) fn find(query: &Query, zone: Option<&Zone>) -> Finding {
    let labels: Vec<_> = query.labels.iter().map(String::as_str).collect();
    if wire::TRANSFERS.contains(&query.kind) {
        return Finding::Failed(Code::Refused, "zones are not transferred");
    }
    let Some((domain, labels)) = labels.split_last().filter(|(it, _)| DOMAINS.contains(it)) else {
        return Finding::Foreign;
    };
    if query.class != wire::INTERNET {
        return Finding::Failed(Code::Refused, "only the class IN is served");
    }
    let known = |records| Finding::Known { records, hosts: BTreeSet::new() };
    let (service, datacenter) = match labels {
        // A resolver that asks label by label would stop at an unknown one.
        [] | ["service" | "addr"] => return known(Vec::new()),
        [datacenter] => (&[][..], Some(*datacenter)),
        [hex, "addr"] => {
            let records = |address| known(addresses([address], query.kind));
            return from_hex(hex).map_or(Finding::Unknown, records);
        }
        [service @ .., "service"] => (service, None),
        [service @ .., "service", datacenter] => (service, Some(*datacenter)),
        _ => return Finding::Unknown,
    };
    let Some(zone) = zone else {
        return Finding::Failed(Code::Failure, "the agent has not yet handed over the catalog");
    };
    if service.is_empty() && datacenter.is_some_and(|it| zone.has_datacenter(it)) {
        return known(Vec::new());
    }
    let (name, tag) = name_and_tag(service);
    let is_meant = |it: &&Instance| {
        datacenter.is_none_or(|wanted| it.datacenter.eq_ignore_ascii_case(wanted))
            && (tag.is_empty() || it.tags.iter().any(|it| it.eq_ignore_ascii_case(&tag)))
    };
    let mut instances = zone.instances(name).iter().filter(is_meant).peekable();
    if instances.peek().is_none() {
        return Finding::Unknown;
    }
    let healthy = instances.filter(|it| it.is_healthy);
    if query.kind == SRV {
        return known(healthy.filter_map(|it| service_record(it, domain)).collect());
    }
    let (mut numeric, mut hosts) = (Vec::new(), BTreeSet::new());
    for Instance { address, .. } in healthy.filter(|_| [A, AAAA, ANY].contains(&query.kind)) {
        match address.parse() {
            Ok(address) => numeric.push(address),
            Err(_) => drop(hosts.insert(address.clone())),
        }
    }
    Finding::Known { records: addresses(numeric, query.kind), hosts }
}

/// One record for each address that a question of this kind asks for.
pub(crate) fn addresses(all: impl IntoIterator<Item = IpAddr>, kind: u16) -> Vec<Record> {
    let is_asked = |it: &IpAddr| kind == ANY || kind == if it.is_ipv4() { A } else { AAAA };
    BTreeSet::from_iter(all).into_iter().filter(is_asked).map(Record::Address).collect()
}

/// Of `TAG.NAME`, where the tag may have dots or be absent; or of RFC 2782's `_NAME._TAG`.
fn name_and_tag<'a>(labels: &[&'a str]) -> (&'a str, String) {
    if let [name, tag] = labels
        && let Some((name, tag)) = name.strip_prefix('_').zip(tag.strip_prefix('_'))
    {
        return (name, if ["tcp", "udp"].contains(&tag) { "" } else { tag }.to_owned());
    }
    labels.split_last().map_or(("", String::new()), |(name, tag)| (name, tag.join(".")))
}

/// A target must be a name, so an address is spelt as one.
fn service_record(instance: &Instance, domain: &str) -> Option<Record> {
    let address = instance.address.parse().ok();
    let target = wire::name(&match address {
        Some(IpAddr::V4(it)) => format!("{:08x}.addr.{domain}", it.to_bits()),
        Some(IpAddr::V6(it)) => format!("{:032x}.addr.{domain}", it.to_bits()),
        None => instance.address.clone(),
    })?;
    Some(Record::Service { weight: instance.weight, port: instance.port, target, address })
}

fn from_hex(hex: &str) -> Option<IpAddr> {
    match hex.len() {
        8 => Some(Ipv4Addr::from_bits(u32::from_str_radix(hex, 16).ok()?).into()),
        32 => Some(Ipv6Addr::from_bits(u128::from_str_radix(hex, 16).ok()?).into()),
        _ => None,
    }
}
