//! The job and its groups.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Affinity, Constraint, Consul, Disconnect, EphemeralDisk, MigrateStrategy, Nanoseconds, Network,
    ReschedulePolicy, RestartPolicy, ScalingPolicy, Service, Spread, Task, UpdateStrategy, Volume,
    nil,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Job {
    pub region: Option<String>,
    pub namespace: Option<String>,
    #[serde(rename = "ID")]
    pub id: Option<String>,
    pub name: Option<String>,
    pub r#type: Option<String>,
    pub priority: Option<i64>,
    pub all_at_once: Option<bool>,
    #[serde(with = "nil")]
    pub datacenters: Vec<String>,
    pub node_pool: Option<String>,
    #[serde(with = "nil")]
    pub constraints: Vec<Constraint>,
    #[serde(with = "nil")]
    pub affinities: Vec<Affinity>,
    #[serde(with = "nil")]
    pub task_groups: Vec<TaskGroup>,
    pub update: Option<UpdateStrategy>,
    pub multiregion: Option<Multiregion>,
    #[serde(with = "nil")]
    pub spreads: Vec<Spread>,
    pub periodic: Option<Periodic>,
    pub parameterized_job: Option<Parameterized>,
    pub reschedule: Option<ReschedulePolicy>,
    pub migrate: Option<MigrateStrategy>,
    #[serde(with = "nil")]
    pub meta: BTreeMap<String, String>,
    #[serde(rename = "UI")]
    pub ui: Option<Ui>,
    pub stop: Option<bool>,
    #[serde(rename = "ParentID")]
    pub parent_id: Option<String>,
    pub dispatched: bool,
    pub dispatch_idempotency_token: Option<String>,
    /// In base64.
    pub payload: Option<String>,
    pub consul_namespace: Option<String>,
    pub vault_namespace: Option<String>,
    #[serde(rename = "NomadTokenID")]
    pub nomad_token_id: Option<String>,
    pub status: Option<String>,
    pub status_description: Option<String>,
    pub stable: Option<bool>,
    pub version: Option<u64>,
    pub submit_time: Option<i64>,
    pub create_index: Option<u64>,
    pub modify_index: Option<u64>,
    pub job_modify_index: Option<u64>,
    pub version_tag: Option<VersionTag>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct TaskGroup {
    pub name: Option<String>,
    pub count: Option<i64>,
    #[serde(with = "nil")]
    pub constraints: Vec<Constraint>,
    #[serde(with = "nil")]
    pub affinities: Vec<Affinity>,
    #[serde(with = "nil")]
    pub tasks: Vec<Task>,
    #[serde(with = "nil")]
    pub spreads: Vec<Spread>,
    #[serde(with = "nil")]
    pub volumes: BTreeMap<String, Volume>,
    pub restart_policy: Option<RestartPolicy>,
    pub disconnect: Option<Disconnect>,
    pub reschedule_policy: Option<ReschedulePolicy>,
    pub ephemeral_disk: Option<EphemeralDisk>,
    pub update: Option<UpdateStrategy>,
    pub migrate: Option<MigrateStrategy>,
    #[serde(with = "nil")]
    pub networks: Vec<Network>,
    #[serde(with = "nil")]
    pub meta: BTreeMap<String, String>,
    #[serde(with = "nil")]
    pub services: Vec<Service>,
    pub shutdown_delay: Option<Nanoseconds>,
    pub stop_after_client_disconnect: Option<Nanoseconds>,
    pub max_client_disconnect: Option<Nanoseconds>,
    pub scaling: Option<ScalingPolicy>,
    pub consul: Option<Consul>,
    pub prevent_reschedule_on_lost: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Multiregion {
    pub strategy: Option<MultiregionStrategy>,
    #[serde(with = "nil")]
    pub regions: Vec<MultiregionRegion>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct MultiregionStrategy {
    pub max_parallel: Option<i64>,
    pub on_failure: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct MultiregionRegion {
    pub name: String,
    pub count: Option<i64>,
    #[serde(with = "nil")]
    pub datacenters: Vec<String>,
    pub node_pool: String,
    #[serde(with = "nil")]
    pub meta: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Periodic {
    pub enabled: Option<bool>,
    pub spec: Option<String>,
    #[serde(with = "nil")]
    pub specs: Vec<String>,
    pub spec_type: Option<String>,
    pub prohibit_overlap: Option<bool>,
    pub time_zone: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Parameterized {
    pub payload: String,
    #[serde(with = "nil")]
    pub meta_required: Vec<String>,
    #[serde(with = "nil")]
    pub meta_optional: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Ui {
    pub description: String,
    #[serde(with = "nil")]
    pub links: Vec<UiLink>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct UiLink {
    pub label: String,
    #[serde(rename = "URL")]
    pub url: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct VersionTag {
    pub name: String,
    pub description: String,
    pub tagged_time: i64,
}
