//! The node's bridge, and its CNI folders.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

/// A Linux bridge has no more ports than this.
pub(crate) const BRIDGE_PORTS: u32 = 1023;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    pub bridge_name: String,
    pub subnet: Ipv4Net,
    pub subnet_ipv6: Option<Ipv6Net>,
    /// Whether an allocation reaches its own published ports.
    pub hairpin: bool,
    /// Where `cni/NAME` networks are defined.
    pub cni_config_dir: PathBuf,
    /// Where their plugins are looked for, in order.
    pub cni_path: Vec<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            bridge_name: "nomad".into(),
            subnet: Ipv4Net::new_assert(Ipv4Addr::new(172, 26, 64, 0), 20),
            subnet_ipv6: None,
            hairpin: true,
            cni_config_dir: PathBuf::new(),
            cni_path: Vec::new(),
        }
    }
}

impl Settings {
    /// How many allocations fit on the bridge.
    pub fn capacity(&self) -> u32 {
        // The network's own address and the gateway's are taken, and with IPv4 the broadcast's.
        let usable = |subnet: IpNet| {
            let bits = (subnet.max_prefix_len() - subnet.prefix_len()).min(16);
            (1_u32 << bits).saturating_sub(if subnet.addr().is_ipv4() { 3 } else { 2 })
        };
        self.subnets().map(usable).fold(BRIDGE_PORTS, u32::min)
    }

    /// The bridge's own address.
    pub fn gateway(&self) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.subnet.network().to_bits() | 1)
    }

    pub fn subnets(&self) -> impl Iterator<Item = IpNet> {
        let ipv6 = self.subnet_ipv6.map(|subnet| subnet.trunc().into());
        [self.subnet.trunc().into()].into_iter().chain(ipv6)
    }

    pub(crate) fn gateways(&self) -> Vec<IpNet> {
        let ipv4 = IpNet::new_assert(self.gateway().into(), self.subnet.prefix_len());
        let ipv6 = self.subnet_ipv6.map(|subnet| {
            let gateway = Ipv6Addr::from_bits(subnet.network().to_bits() | 1);
            IpNet::new_assert(gateway.into(), subnet.prefix_len())
        });
        [ipv4].into_iter().chain(ipv6).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacity_is_the_least_of_both_subnets_and_the_bridge() {
        for (ipv4, ipv6, fits) in [
            ("10.0.0.0/8", Some("fd00::/48"), 1023),
            ("10.0.0.0/24", None, 253),
            ("10.0.0.0/24", Some("fd00::/125"), 6),
            ("10.0.0.0/30", None, 1),
            ("10.0.0.0/32", None, 0),
        ] {
            let (subnet, subnet_ipv6) = (ipv4.parse().unwrap(), ipv6.map(|it| it.parse().unwrap()));
            assert_eq!(Settings { subnet, subnet_ipv6, ..Settings::default() }.capacity(), fits);
        }
    }
}
