//! The result of ADD.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// What the plugins so far have set up. For the form of one version, see [`Success::to_json`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Success {
    /// Those made or used, inside the container and outside.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub interfaces: Vec<Interface>,
    /// The addresses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ips: Vec<IpConfig>,
    /// The routes inside the container.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<Route>,
    /// What the container should resolve names with.
    pub dns: Dns,
}

impl Success {
    /// The addresses on the container's interface `ifname`, and those that name no interface.
    pub fn addresses<'a>(&'a self, ifname: &'a str) -> impl Iterator<Item = IpAddr> + 'a {
        let inside = move |ip: &&IpConfig| {
            let named = ip.interface.and_then(|at| self.interfaces.get(usize::try_from(at).ok()?));
            named.is_none_or(|interface| interface.name == ifname && !interface.sandbox.is_empty())
        };
        self.ips.iter().filter(inside).map(|ip| ip.address.addr())
    }

    /// The interfaces outside the container, in order: for a bridge, itself and then the veth.
    pub fn host_interfaces(&self) -> impl Iterator<Item = &str> {
        self.interfaces.iter().filter(|it| it.sandbox.is_empty()).map(|it| it.name.as_str())
    }
}

/// A network interface.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Interface {
    /// Such as `eth0`.
    pub name: String,
    /// Empty for none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub mac: String,
    /// The namespace's path; empty on the host.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub sandbox: String,
    /// Since 1.1.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtu: Option<u32>,
    /// Since 1.1.0; empty for none.
    #[serde(rename = "socketPath", alias = "socketpath", skip_serializing_if = "String::is_empty")]
    pub socket_path: String,
    /// Since 1.1.0; empty for none.
    #[serde(rename = "pciID", alias = "pciid", skip_serializing_if = "String::is_empty")]
    pub pci_id: String,
}

/// An address.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IpConfig {
    /// With its subnet's prefix length.
    pub address: IpNet,
    /// The subnet's router.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway: Option<IpAddr>,
    /// An index into [`Success::interfaces`]. Some plugins write -1 for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interface: Option<i64>,
}

/// A route.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    /// The destination.
    pub dst: IpNet,
    /// The next hop; `None` leaves it to the plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gw: Option<IpAddr>,
    /// The path's MTU. Since 1.1.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtu: Option<u32>,
    /// The TCP segment size to advertise. Since 1.1.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advmss: Option<u32>,
    /// The metric; lower wins. Since 1.1.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<u32>,
    /// The routing table. Since 1.1.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<u32>,
    /// 0 for global, 253 for link, 254 for host. Since 1.1.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<u8>,
}

impl Route {
    /// A route with none of the later settings.
    pub fn new(dst: IpNet, gw: Option<IpAddr>) -> Self {
        Self { dst, gw, mtu: None, advmss: None, priority: None, table: None, scope: None }
    }
}

/// Settings for `resolv.conf`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dns {
    /// Addresses, most preferred first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nameservers: Vec<String>,
    /// The local domain; empty for none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub domain: String,
    /// Domains to try short names in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub search: Vec<String>,
    /// Such as `ndots:2`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}
