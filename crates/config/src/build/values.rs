//! Checks of single values. An error says what is wrong, and the caller says where.

use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use model::{ALL_POOLS, CoreSet, PartitionName, PortSet};

/// The kernel's limit.
const MAX_INTERFACE_BYTES: usize = 15;

pub(super) fn name(text: &str) -> Result<String, String> {
    if text.contains(char::is_control) {
        return Err(format!("{text:?} holds a control character"));
    }
    Ok(text.to_owned())
}

pub(super) fn datacenter(text: &str) -> Result<String, String> {
    if text.contains('*') {
        return Err(format!("{text:?} holds \"*\", which only a job's datacenters may"));
    }
    name(text)
}

pub(super) fn node_pool(text: &str) -> Result<String, String> {
    if text == ALL_POOLS {
        Err("the pool \"all\" stands for every pool, so no node can be in it".into())
    } else if text.parse::<PartitionName>().is_err() {
        Err(format!("{text:?} is not up to 128 letters, digits, dashes and underscores"))
    } else {
        Ok(text.to_owned())
    }
}

pub(super) fn absolute_path(text: &str) -> Result<PathBuf, String> {
    if !text.starts_with('/') {
        return Err(format!("{text:?} is not an absolute path; start it with \"/\""));
    }
    name(text).map(|text| Path::new(&text).components().collect())
}

/// A relative one starts at the working directory, as in Nomad.
pub(super) fn folder(text: &str) -> Result<PathBuf, String> {
    std::path::absolute(name(text)?).map_err(|cause| format!("{text:?} is no folder: {cause}"))
}

/// Such as `/opt/cni/bin:/usr/lib/cni`.
pub(super) fn folder_list(text: &str) -> Result<Vec<PathBuf>, String> {
    text.split(':').filter(|part| !part.is_empty()).map(folder).collect()
}

/// An absolute path that cannot lead out of the root that it is put under.
pub(super) fn confined_path(text: &str) -> Result<PathBuf, String> {
    let path = absolute_path(&format!("/{text}"))?;
    if path.components().any(|part| part == Component::ParentDir) {
        return Err(format!("{text:?} may not hold \"..\""));
    }
    Ok(path)
}

pub(super) fn cgroup_parent(text: &str) -> Result<String, String> {
    match confined_path(text)?.to_string_lossy().trim_start_matches('/') {
        "" => Err("name a cgroup below the root, such as \"/bowline\"".into()),
        relative => Ok(relative.to_owned()),
    }
}

pub(super) fn interface_name(text: &str) -> Result<String, String> {
    let forbidden = |c: char| c.is_whitespace() || c.is_control() || "/:%".contains(c);
    if text.len() > MAX_INTERFACE_BYTES || text.contains(forbidden) || text == "." || text == ".." {
        return Err(format!(
            "{text:?} is not an interface's name, which has up to {MAX_INTERFACE_BYTES} bytes \
             and no space, \"/\", \":\" or \"%\""
        ));
    }
    Ok(text.to_owned())
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    model::parse_duration(text).map_err(|error| error.to_string())
}

pub(super) fn ports(text: &str) -> Result<PortSet, String> {
    text.parse().map_err(|error: model::InvalidPorts| error.to_string())
}

pub(super) fn cores(text: &str) -> Result<CoreSet, String> {
    text.parse().map_err(|error: model::InvalidCores| error.to_string())
}

pub(super) fn subnet_v4(text: &str) -> Result<Ipv4Net, String> {
    match subnet(text)? {
        IpNet::V4(subnet) => Ok(subnet),
        IpNet::V6(_) => Err(format!("{text} is IPv6; give it as bridge_network_subnet_ipv6")),
    }
}

pub(super) fn subnet_v6(text: &str) -> Result<Ipv6Net, String> {
    match subnet(text)? {
        IpNet::V6(subnet) => Ok(subnet),
        IpNet::V4(_) => Err(format!("{text} is IPv4; give it as bridge_network_subnet")),
    }
}

pub(super) fn subnet(text: &str) -> Result<IpNet, String> {
    let subnet = crate::networks::parse_cidr(text)?;
    let first = subnet.network();
    if subnet != subnet.trunc() {
        Err(format!("{text} is an address within a subnet; write \"{}\"", subnet.trunc()))
    } else if subnet.max_prefix_len() - subnet.prefix_len() < 2 {
        Err(format!("{text} has no room for a gateway and an allocation"))
    } else if first.is_loopback() || first.is_multicast() || first.is_unspecified() {
        Err(format!("the addresses of {text} cannot be given to allocations"))
    } else {
        Ok(subnet)
    }
}

/// The non-empty parts of a list such as `"exec, raw_exec"`.
pub(super) fn comma_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|part| !part.is_empty())
}

pub(super) fn id_ranges(text: &str) -> Result<Vec<RangeInclusive<u32>>, String> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
            _ => Err(format!("{part:?} is not an id, or a rising range such as \"10-15\"")),
        }
    };
    comma_list(text).map(range).collect()
}
