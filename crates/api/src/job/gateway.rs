//! Gateways into, out of and between meshes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Nanoseconds, Object, nil};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Gateway {
    pub proxy: Option<GatewayProxy>,
    pub ingress: Option<Ingress>,
    pub terminating: Option<Terminating>,
    pub mesh: Option<Mesh>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct GatewayProxy {
    pub connect_timeout: Option<Nanoseconds>,
    pub envoy_gateway_bind_tagged_addresses: bool,
    #[serde(with = "nil")]
    pub envoy_gateway_bind_addresses: BTreeMap<String, BindAddress>,
    pub envoy_gateway_no_default_bind: bool,
    #[serde(rename = "EnvoyDNSDiscoveryType")]
    pub envoy_dns_discovery_type: String,
    #[serde(with = "nil")]
    pub config: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct BindAddress {
    pub name: String,
    pub address: String,
    pub port: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Ingress {
    #[serde(rename = "TLS")]
    pub tls: Option<GatewayTls>,
    #[serde(with = "nil")]
    pub listeners: Vec<IngressListener>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct GatewayTls {
    pub enabled: bool,
    #[serde(rename = "TLSMinVersion")]
    pub tls_min_version: String,
    #[serde(rename = "TLSMaxVersion")]
    pub tls_max_version: String,
    #[serde(with = "nil")]
    pub cipher_suites: Vec<String>,
    #[serde(rename = "SDS")]
    pub sds: Option<Sds>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Sds {
    pub cluster_name: String,
    pub cert_resource: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct IngressListener {
    pub port: i64,
    pub protocol: String,
    #[serde(with = "nil")]
    pub services: Vec<IngressService>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct IngressService {
    pub name: String,
    #[serde(with = "nil")]
    pub hosts: Vec<String>,
    #[serde(rename = "TLS")]
    pub tls: Option<GatewayTls>,
    pub request_headers: Option<HeaderModifiers>,
    pub response_headers: Option<HeaderModifiers>,
    pub max_connections: Option<u32>,
    pub max_pending_requests: Option<u32>,
    pub max_concurrent_requests: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct HeaderModifiers {
    #[serde(with = "nil")]
    pub add: BTreeMap<String, String>,
    #[serde(with = "nil")]
    pub set: BTreeMap<String, String>,
    #[serde(with = "nil")]
    pub remove: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Terminating {
    #[serde(with = "nil")]
    pub services: Vec<LinkedService>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct LinkedService {
    pub name: String,
    #[serde(rename = "CAFile")]
    pub ca_file: String,
    pub cert_file: String,
    pub key_file: String,
    #[serde(rename = "SNI")]
    pub sni: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Mesh {}
