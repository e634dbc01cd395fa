//! Networks made of the plugins that Nomad's bridge mode does not use.

use serde_json::{Value, json};
use testkit::Host;

use super::chain::Chain;

fn leases() -> Value {
    json!({"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]})
}

impl<'a> Chain<'a> {
    fn of(host: &'a Host, plugins: &[Value]) -> Self {
        let mut chain = Self::new(host);
        chain.plugins = plugins.to_vec();
        chain
    }

    /// A routed network, tuned and shaped, with published ports.
    pub(super) fn ptp(host: &'a Host) -> Self {
        let sysctl = json!({"net.ipv4.conf.IFNAME.arp_filter": "1"});
        let limits = json!({"type": "bandwidth", "ingressRate": 8_000_000, "ingressBurst": 80_000,
            "egressRate": 4_000_000, "egressBurst": 80_000});
        let plugins = [
            json!({"type": "ptp", "ipMasq": true, "ipam": leases()}),
            json!({"type": "tuning", "mtu": 1400, "txQLen": 77, "sysctl": sysctl}),
            json!({"type": "firewall"}),
            json!({"type": "portmap"}),
            limits,
        ];
        Self::of(host, &plugins)
    }

    /// Containers on the link that the host shares with the peer.
    pub(super) fn macvlan(host: &'a Host) -> Self {
        let ipam =
            json!({"type": "host-local", "subnet": "192.0.2.0/24", "rangeStart": "192.0.2.100"});
        Self::of(host, &[json!({"type": "macvlan", "master": "eth0", "ipam": ipam})])
    }
}
