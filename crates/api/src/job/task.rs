//! A task and its blocks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Affinity, Constraint, Nanoseconds, Object, Resources, RestartPolicy, ScalingPolicy, Service,
    VolumeMount, nil,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Task {
    pub name: String,
    pub driver: String,
    pub user: String,
    pub lifecycle: Option<Lifecycle>,
    #[serde(with = "nil")]
    pub config: Object,
    #[serde(with = "nil")]
    pub constraints: Vec<Constraint>,
    #[serde(with = "nil")]
    pub affinities: Vec<Affinity>,
    #[serde(with = "nil")]
    pub env: BTreeMap<String, String>,
    #[serde(with = "nil")]
    pub services: Vec<Service>,
    pub resources: Option<Resources>,
    pub restart_policy: Option<RestartPolicy>,
    #[serde(with = "nil")]
    pub meta: BTreeMap<String, String>,
    pub kill_timeout: Option<Nanoseconds>,
    pub log_config: Option<LogConfig>,
    #[serde(with = "nil")]
    pub artifacts: Vec<Artifact>,
    pub vault: Option<Vault>,
    pub consul: Option<Consul>,
    #[serde(with = "nil")]
    pub templates: Vec<Template>,
    pub dispatch_payload: Option<DispatchPayload>,
    #[serde(with = "nil")]
    pub volume_mounts: Vec<VolumeMount>,
    #[serde(rename = "CSIPluginConfig", skip_serializing_if = "Option::is_none")]
    pub csi_plugin_config: Option<CsiPlugin>,
    pub leader: bool,
    pub shutdown_delay: Nanoseconds,
    pub kill_signal: String,
    pub kind: String,
    #[serde(with = "nil")]
    pub scaling_policies: Vec<ScalingPolicy>,
    #[serde(with = "nil")]
    pub secrets: Vec<Secret>,
    pub identity: Option<Identity>,
    #[serde(with = "nil")]
    pub identities: Vec<Identity>,
    #[serde(with = "nil")]
    pub actions: Vec<Action>,
    pub schedule: Option<Schedule>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Lifecycle {
    pub hook: String,
    pub sidecar: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct LogConfig {
    pub max_files: Option<i64>,
    #[serde(rename = "MaxFileSizeMB")]
    pub max_file_size_mb: Option<i64>,
    pub enabled: Option<bool>,
    pub disabled: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Artifact {
    pub getter_source: Option<String>,
    #[serde(with = "nil")]
    pub getter_options: BTreeMap<String, String>,
    #[serde(with = "nil")]
    pub getter_headers: BTreeMap<String, String>,
    pub getter_mode: Option<String>,
    pub getter_insecure: Option<bool>,
    pub relative_dest: Option<String>,
    pub chown: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Vault {
    #[serde(with = "nil")]
    pub policies: Vec<String>,
    pub role: String,
    pub namespace: Option<String>,
    pub cluster: String,
    pub env: Option<bool>,
    pub disable_file: Option<bool>,
    pub change_mode: Option<String>,
    pub change_signal: Option<String>,
    pub allow_token_expiration: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Consul {
    pub namespace: String,
    pub cluster: String,
    pub partition: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Template {
    pub source_path: Option<String>,
    pub dest_path: Option<String>,
    pub embedded_tmpl: Option<String>,
    pub change_mode: Option<String>,
    pub change_script: Option<ChangeScript>,
    pub change_signal: Option<String>,
    pub once: Option<bool>,
    pub splay: Option<Nanoseconds>,
    pub perms: Option<String>,
    pub uid: Option<i64>,
    pub gid: Option<i64>,
    pub left_delim: Option<String>,
    pub right_delim: Option<String>,
    pub envvars: Option<bool>,
    pub vault_grace: Option<Nanoseconds>,
    pub wait: Option<Wait>,
    pub err_missing_key: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ChangeScript {
    pub command: Option<String>,
    #[serde(with = "nil")]
    pub args: Vec<String>,
    pub timeout: Option<Nanoseconds>,
    pub fail_on_error: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Wait {
    pub min: Option<Nanoseconds>,
    pub max: Option<Nanoseconds>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct DispatchPayload {
    pub file: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct CsiPlugin {
    #[serde(rename = "ID")]
    pub id: String,
    pub r#type: String,
    pub mount_dir: String,
    pub stage_publish_base_dir: String,
    pub health_timeout: Nanoseconds,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Secret {
    pub name: String,
    pub provider: String,
    pub path: String,
    #[serde(with = "nil")]
    pub config: Object,
    #[serde(with = "nil")]
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Identity {
    pub name: String,
    #[serde(with = "nil")]
    pub audience: Vec<String>,
    pub change_mode: String,
    pub change_signal: String,
    pub env: bool,
    pub file: bool,
    pub filepath: String,
    pub service_name: String,
    #[serde(rename = "TTL")]
    pub ttl: Nanoseconds,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Action {
    pub name: String,
    pub command: String,
    #[serde(with = "nil")]
    pub args: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Schedule {
    pub cron: Option<ScheduleCron>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ScheduleCron {
    pub start: String,
    pub end: String,
    pub timezone: String,
}
