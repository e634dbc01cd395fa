//! Services and their health checks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Connect, Identity, Nanoseconds, nil};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Service {
    pub name: String,
    #[serde(with = "nil")]
    pub tags: Vec<String>,
    #[serde(with = "nil")]
    pub canary_tags: Vec<String>,
    pub enable_tag_override: bool,
    pub port_label: String,
    pub address_mode: String,
    pub address: String,
    #[serde(with = "nil")]
    pub checks: Vec<Check>,
    pub check_restart: Option<CheckRestart>,
    pub connect: Option<Connect>,
    #[serde(with = "nil")]
    pub meta: BTreeMap<String, String>,
    #[serde(with = "nil")]
    pub canary_meta: BTreeMap<String, String>,
    #[serde(with = "nil")]
    pub tagged_addresses: BTreeMap<String, String>,
    pub task_name: String,
    pub on_update: String,
    pub identity: Option<Identity>,
    pub weights: Option<Weights>,
    pub provider: String,
    pub cluster: String,
    pub kind: String,
    /// Only a server sets this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Check {
    pub name: String,
    pub r#type: String,
    pub command: String,
    #[serde(with = "nil")]
    pub args: Vec<String>,
    pub path: String,
    pub protocol: String,
    pub port_label: String,
    pub expose: bool,
    pub address_mode: String,
    pub advertise: String,
    pub interval: Nanoseconds,
    pub timeout: Nanoseconds,
    pub initial_status: String,
    pub notes: String,
    #[serde(rename = "TLSServerName")]
    pub tls_server_name: String,
    #[serde(rename = "TLSSkipVerify")]
    pub tls_skip_verify: bool,
    #[serde(with = "nil")]
    pub header: BTreeMap<String, Vec<String>>,
    pub method: String,
    pub check_restart: Option<CheckRestart>,
    #[serde(rename = "GRPCService")]
    pub grpc_service: String,
    #[serde(rename = "GRPCUseTLS")]
    pub grpc_use_tls: bool,
    pub task_name: String,
    pub success_before_passing: i64,
    pub failures_before_critical: i64,
    pub failures_before_warning: i64,
    pub body: String,
    pub on_update: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct CheckRestart {
    pub limit: i64,
    pub grace: Option<Nanoseconds>,
    pub ignore_warnings: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Weights {
    pub passing: i64,
    pub warning: i64,
}
