//! Whether bridge mode can work on this machine.

use std::fs;

use ipnet::IpNet;

use crate::Settings;
use crate::host::{self, Interface};
use crate::overlaps::overlap;

const CAP_NET_ADMIN: u64 = 1 << 12;
const CAP_SYS_ADMIN: u64 = 1 << 21;

/// Why bridge mode cannot work, and the cure.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("making network namespaces needs root; run the agent with sudo")]
    NotRoot,
    #[error("{0:?} cannot name an interface; set bridge_network_name to 1 to 15 plain characters")]
    BadName(String),
    #[error("interface {0} exists and is not a bridge; set bridge_network_name to another name")]
    NameTaken(String),
    #[error("the bridge's subnet has no room for an allocation; make it at least a /30 or /126")]
    TooSmall,
    #[error(
        "the bridge's subnet {subnet} overlaps {network} on {interface}; \
         set {} to an unused range",
        if subnet.addr().is_ipv4() { "bridge_network_subnet" } else { "bridge_network_subnet_ipv6" }
    )]
    Overlap { subnet: IpNet, interface: String, network: IpNet },
    #[error("the kernel has no IPv6; turn it on, or remove bridge_network_subnet_ipv6")]
    NoIpv6,
    #[error("{0}; bridge mode needs a kernel with nftables (modprobe nf_tables)")]
    NoNftables(String),
    #[error("{0}")]
    Other(String),
}

pub(crate) fn check(settings: &Settings, machine: &plugins::Host) -> Result<(), Unavailable> {
    if !is_privileged() {
        return Err(Unavailable::NotRoot);
    }
    if settings.subnet_ipv6.is_some() && fs::metadata("/proc/sys/net/ipv6").is_err() {
        return Err(Unavailable::NoIpv6);
    }
    let snapshot = host::snapshot().map_err(|error| Unavailable::Other(error.to_string()))?;
    fits(settings, &snapshot.interfaces)?;
    machine.check_nftables().map_err(|error| match error {
        plugins::Error::Kernel(_) => Unavailable::NoNftables(error.to_string()),
        _ => Unavailable::Other(error.to_string()),
    })
}

/// Whether this process may make namespaces and change the network.
pub fn is_privileged() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let effective = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    let needed = CAP_NET_ADMIN | CAP_SYS_ADMIN;
    effective
        .and_then(|bits| u64::from_str_radix(bits.trim(), 16).ok())
        .is_some_and(|bits| bits & needed == needed)
}

fn fits(settings: &Settings, interfaces: &[Interface]) -> Result<(), Unavailable> {
    let name = &settings.bridge_name;
    if !cni::is_interface_name(name) {
        return Err(Unavailable::BadName(name.clone()));
    }
    if settings.capacity() == 0 {
        return Err(Unavailable::TooSmall);
    }
    if interfaces.iter().any(|it| it.name == *name && !it.bridge) {
        return Err(Unavailable::NameTaken(name.clone()));
    }
    for interface in interfaces.iter().filter(|it| it.name != *name) {
        for network in interface.addresses.iter().map(|address| address.net.trunc()) {
            if let Some(subnet) = settings.subnets().find(|subnet| overlap(*subnet, network)) {
                let interface = interface.name.clone();
                return Err(Unavailable::Overlap { subnet, interface, network });
            }
        }
    }
    Ok(())
}
