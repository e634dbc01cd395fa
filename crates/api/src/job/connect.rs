//! A service's place in the mesh: its sidecar and upstreams.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Gateway, Identity, LogConfig, Nanoseconds, Object, Resources, VolumeMount, nil};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Connect {
    pub native: bool,
    pub gateway: Option<Gateway>,
    pub sidecar_service: Option<SidecarService>,
    pub sidecar_task: Option<SidecarTask>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct SidecarService {
    #[serde(with = "nil")]
    pub tags: Vec<String>,
    pub port: String,
    pub proxy: Option<Proxy>,
    #[serde(rename = "DisableDefaultTCPCheck")]
    pub disable_default_tcp_check: bool,
    #[serde(with = "nil")]
    pub meta: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Proxy {
    pub local_service_address: String,
    pub local_service_port: i64,
    pub expose: Option<Expose>,
    pub expose_config: Option<Expose>,
    #[serde(with = "nil")]
    pub upstreams: Vec<Upstream>,
    pub transparent_proxy: Option<TransparentProxy>,
    #[serde(with = "nil")]
    pub config: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Expose {
    #[serde(with = "nil")]
    pub paths: Vec<ExposePath>,
    #[serde(with = "nil")]
    pub path: Vec<ExposePath>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ExposePath {
    pub path: String,
    pub protocol: String,
    pub local_path_port: i64,
    pub listener_port: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Upstream {
    pub destination_name: String,
    pub destination_namespace: String,
    pub destination_peer: String,
    pub destination_partition: String,
    pub destination_type: String,
    pub local_bind_port: i64,
    pub datacenter: String,
    pub local_bind_address: String,
    pub local_bind_socket_path: String,
    pub local_bind_socket_mode: String,
    pub mesh_gateway: Option<MeshGateway>,
    #[serde(with = "nil")]
    pub config: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct MeshGateway {
    pub mode: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct TransparentProxy {
    #[serde(rename = "UID")]
    pub uid: String,
    pub outbound_port: u16,
    #[serde(with = "nil")]
    pub exclude_inbound_ports: Vec<String>,
    #[serde(with = "nil")]
    pub exclude_outbound_ports: Vec<u16>,
    #[serde(rename = "ExcludeOutboundCIDRs", with = "nil")]
    pub exclude_outbound_cidrs: Vec<String>,
    #[serde(rename = "ExcludeUIDs", with = "nil")]
    pub exclude_uids: Vec<String>,
    #[serde(rename = "NoDNS")]
    pub no_dns: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct SidecarTask {
    pub name: String,
    pub driver: String,
    pub user: String,
    #[serde(with = "nil")]
    pub config: Object,
    #[serde(with = "nil")]
    pub env: BTreeMap<String, String>,
    pub resources: Option<Resources>,
    #[serde(with = "nil")]
    pub meta: BTreeMap<String, String>,
    pub kill_timeout: Option<Nanoseconds>,
    pub log_config: Option<LogConfig>,
    pub shutdown_delay: Option<Nanoseconds>,
    pub kill_signal: String,
    #[serde(with = "nil")]
    pub volume_mounts: Vec<VolumeMount>,
    #[serde(with = "nil")]
    pub identities: Vec<Identity>,
}
