//! An evaluation, and why it could not place something.

use std::collections::BTreeMap;

use model::{Index, PlacementFailure, Timestamp};

use super::{UnixNanos, text_or_empty, unix_nanos};

super::views! {
    struct Evaluation {
        id as "ID": String,
        namespace: String,
        priority: u8,
        r#type: String,
        triggered_by: String,
        job_id as "JobID": String,
        job_modify_index: Index,
        /// Only Nomad names the node that caused an evaluation.
        node_id as "NodeID": String,
        deployment_id as "DeploymentID": String,
        status: String,
        status_description: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        wait_until: Option<Timestamp>,
        previous_eval: String,
        blocked_eval: String,
        /// By group.
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        failed_groups as "FailedTGAllocs": BTreeMap<String, Metrics>,
        queued_allocations: BTreeMap<String, u32>,
        /// On request: those that led to it, and that it led to.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        related_evals: Vec<Evaluation>,
        create_index: Index,
        modify_index: Index,
        create_time: UnixNanos,
        modify_time: UnixNanos,
    }

    /// What the scheduler found. Each map gives a number of nodes.
    struct Metrics {
        nodes_evaluated: u32,
        nodes_filtered: u32,
        nodes_exhausted: u32,
        nodes_in_pool: u32,
        /// By datacenter.
        nodes_available: BTreeMap<String, u32>,
        constraint_filtered: BTreeMap<String, u32>,
        dimension_exhausted: BTreeMap<String, u32>,
        /// How many more allocations than one failed in this way.
        coalesced_failures: u32,
    }
}

impl Evaluation {
    /// `deployment` is that of the version which it evaluates.
    pub fn new(eval: &model::Evaluation, deployment: Option<&model::Deployment>) -> Self {
        let failures = || eval.failures.iter().map(|(group, why)| (group.to_string(), why));
        Self {
            id: eval.id.to_string(),
            namespace: eval.job_id.namespace.to_string(),
            priority: eval.priority,
            r#type: eval.kind.to_string(),
            triggered_by: eval.trigger.to_string(),
            job_id: eval.job_id.to_string(),
            job_modify_index: eval.job_index,
            node_id: String::new(),
            deployment_id: text_or_empty(deployment.map(|deployment| deployment.id)),
            status: eval.status.to_string(),
            status_description: eval.description.clone(),
            wait_until: eval.wait_until,
            previous_eval: text_or_empty(eval.previous),
            blocked_eval: text_or_empty(eval.blocked),
            failed_groups: failures().map(|(group, why)| (group, why.into())).collect(),
            queued_allocations: failures().map(|(group, why)| (group, why.unplaced)).collect(),
            related_evals: Vec::new(),
            create_index: eval.stamps.create_index,
            modify_index: eval.stamps.modify_index,
            create_time: unix_nanos(eval.stamps.create_time),
            modify_time: unix_nanos(eval.stamps.modify_time),
        }
    }
}

impl From<&PlacementFailure> for Metrics {
    fn from(failure: &PlacementFailure) -> Self {
        Self {
            nodes_evaluated: failure.nodes_available.values().sum(),
            nodes_filtered: failure.filtered.values().sum(),
            nodes_exhausted: failure.exhausted.values().sum(),
            nodes_in_pool: failure.nodes_in_pool,
            nodes_available: failure.nodes_available.clone(),
            constraint_filtered: failure.filtered.clone(),
            dimension_exhausted: failure.exhausted.clone(),
            coalesced_failures: failure.unplaced.saturating_sub(1),
        }
    }
}
