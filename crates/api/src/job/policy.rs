//! Where a group is placed, and how it is restarted, moved and replaced.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Nanoseconds, Object, nil};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Constraint {
    pub l_target: String,
    pub r_target: String,
    pub operand: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Affinity {
    pub l_target: String,
    pub r_target: String,
    pub operand: String,
    pub weight: Option<i8>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Spread {
    pub attribute: String,
    pub weight: Option<i8>,
    #[serde(with = "nil")]
    pub spread_target: Vec<SpreadTarget>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct SpreadTarget {
    pub value: String,
    pub percent: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct UpdateStrategy {
    pub stagger: Option<Nanoseconds>,
    pub max_parallel: Option<i64>,
    pub health_check: Option<String>,
    pub min_healthy_time: Option<Nanoseconds>,
    pub healthy_deadline: Option<Nanoseconds>,
    pub progress_deadline: Option<Nanoseconds>,
    pub canary: Option<i64>,
    pub auto_revert: Option<bool>,
    pub auto_promote: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct RestartPolicy {
    pub interval: Option<Nanoseconds>,
    pub attempts: Option<i64>,
    pub delay: Option<Nanoseconds>,
    pub mode: Option<String>,
    pub render_templates: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ReschedulePolicy {
    pub attempts: Option<i64>,
    pub interval: Option<Nanoseconds>,
    pub delay: Option<Nanoseconds>,
    pub delay_function: Option<String>,
    pub max_delay: Option<Nanoseconds>,
    pub unlimited: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct MigrateStrategy {
    pub max_parallel: Option<i64>,
    pub health_check: Option<String>,
    pub min_healthy_time: Option<Nanoseconds>,
    pub healthy_deadline: Option<Nanoseconds>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Disconnect {
    pub lost_after: Option<Nanoseconds>,
    pub stop_on_client_after: Option<Nanoseconds>,
    pub replace: Option<bool>,
    pub reconcile: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ScalingPolicy {
    pub min: Option<i64>,
    pub max: Option<i64>,
    #[serde(with = "nil")]
    pub policy: Object,
    pub enabled: Option<bool>,
    pub r#type: String,
    #[serde(rename = "ID")]
    pub id: String,
    pub namespace: String,
    #[serde(with = "nil")]
    pub target: BTreeMap<String, String>,
    pub create_index: u64,
    pub modify_index: u64,
}
