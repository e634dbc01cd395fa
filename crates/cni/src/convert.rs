//! Results in the form of each version.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Code, Dns, IpConfig, Object, PluginError, Route, Success, Version, json};

/// A result before 0.3.0.
#[derive(Serialize, Deserialize)]
struct Early {
    #[serde(skip_serializing_if = "Option::is_none")]
    ip4: Option<EarlyAddress>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ip6: Option<EarlyAddress>,
    #[serde(default)]
    dns: Dns,
}

#[derive(Serialize, Deserialize)]
struct EarlyAddress {
    ip: IpNet,
    #[serde(skip_serializing_if = "Option::is_none")]
    gateway: Option<IpAddr>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    routes: Vec<Route>,
}

impl Success {
    /// Reads a result of any version. One that states none is taken to be in `assumed`.
    pub fn from_json(result: &Object, assumed: Version) -> Result<Self, PluginError> {
        let version = match json::text(result, "cniVersion") {
            "" => assumed,
            stated => Version::parse(stated).ok_or_else(|| {
                let known = Version::join(Version::ALL);
                let message = format!("the result is in CNI version {stated:?}, not in {known}");
                PluginError::new(Code::INCOMPATIBLE_VERSION, message)
            })?,
        };
        let early = version < Version::V0_3_0;
        let read = if early { json::read(result).map(from_early) } else { json::read(result) };
        read.map_err(|cause| PluginError::new(Code::UNDECODABLE, cause))
    }

    /// Writes the result in the form of `version`. Before 0.3.0 that keeps the first address of
    /// each family, and fails if there is none.
    pub fn to_json(&self, version: Version) -> Result<Value, PluginError> {
        let mut result =
            if version < Version::V0_3_0 { json!(to_early(self, version)?) } else { json!(self) };
        result["cniVersion"] = json!(version);
        if (Version::V0_3_0..Version::V1_0_0).contains(&version) {
            for (position, ip) in self.ips.iter().enumerate() {
                let family = if ip.address.addr().is_ipv4() { "4" } else { "6" };
                result["ips"][position]["version"] = json!(family);
            }
            // These versions have no place for an interface's later fields.
            let interfaces = result.get_mut("interfaces").and_then(Value::as_array_mut);
            for interface in interfaces.into_iter().flatten().filter_map(Value::as_object_mut) {
                interface.retain(|key, _| matches!(key.as_str(), "name" | "mac" | "sandbox"));
            }
        }
        if let Some(result) = result.as_object_mut()
            && version >= Version::V1_0_0
            && self.dns == Dns::default()
        {
            result.remove("dns");
        }
        Ok(result)
    }
}

fn from_early(Early { ip4, ip6, dns }: Early) -> Success {
    let mut result = Success { dns, ..Success::default() };
    for EarlyAddress { ip, gateway, routes } in ip4.into_iter().chain(ip6) {
        result.ips.push(IpConfig { address: ip, gateway, interface: None });
        result.routes.extend(routes);
    }
    result
}

fn to_early(result: &Success, version: Version) -> Result<Early, PluginError> {
    let family = |ipv4: bool| {
        let first = result.ips.iter().find(|ip| ip.address.addr().is_ipv4() == ipv4)?;
        let routes = result.routes.iter().filter(|route| route.dst.addr().is_ipv4() == ipv4);
        let routes = routes.map(|route| Route::new(route.dst, route.gw)).collect();
        Some(EarlyAddress { ip: first.address, gateway: first.gateway, routes })
    };
    if result.ips.is_empty() {
        let message = format!(
            "a result with no address has no form in CNI {version}; set cniVersion to 0.3.0 or later"
        );
        return Err(PluginError::new(Code::INCOMPATIBLE_VERSION, message));
    }
    Ok(Early { ip4: family(true), ip6: family(false), dns: result.dns.clone() })
}
