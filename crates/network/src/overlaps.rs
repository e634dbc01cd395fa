//! Configured networks whose subnet the host already reaches another way.

use ipnet::IpNet;
use plugins::RoutedSubnet;

use crate::host::Interface;

pub(crate) fn overlap(one: IpNet, other: IpNet) -> bool {
    one.contains(&other) || other.contains(&one)
}

/// Only warnings: a bridge may share a subnet on purpose, as when the uplink is about to join it.
pub(crate) fn warnings(subnets: &[RoutedSubnet], interfaces: &[Interface]) -> Vec<String> {
    let mut warnings = Vec::new();
    for RoutedSubnet { subnet, bridge } in subnets {
        // A VLAN's gateway is on BRIDGE.VLAN.
        let is_own = |name: &str| {
            let rest = bridge.as_deref().and_then(|bridge| name.strip_prefix(bridge));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        // The host's end of a ptp veth has the gateway as a lone address.
        let overlaps =
            |other: &IpNet| other.prefix_len() < other.max_prefix_len() && overlap(*subnet, *other);
        for interface in interfaces.iter().filter(|it| !is_own(&it.name)) {
            let mut networks = interface.addresses.iter().map(|address| address.net.trunc());
            warnings.extend(networks.find(overlaps).map(|other| {
                format!(
                    "subnet {subnet} overlaps {other} on {}; use a subnet that is free",
                    interface.name
                )
            }));
        }
    }
    warnings
}
