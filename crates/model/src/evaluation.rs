//! One run of the scheduler over one job.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{EvalId, GroupName, Index, JobId, JobKind, Stamps, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evaluation {
    pub id: EvalId,
    pub job_id: JobId,
    pub job_index: Index,
    pub kind: JobKind,
    pub priority: u8,
    pub trigger: Trigger,
    pub status: EvalStatus,
    pub description: String,
    /// What could not be placed. A blocked evaluation keeps this up to date.
    pub failures: BTreeMap<GroupName, PlacementFailure>,
    pub previous: Option<EvalId>,
    /// The evaluation that will place what this one could not.
    pub blocked: Option<EvalId>,
    /// A pending evaluation is not run before this.
    pub wait_until: Option<Timestamp>,
    pub stamps: Stamps,
}

crate::words! {
    Trigger {
        JobRegister = "job-register",
        JobDeregister = "job-deregister",
        PeriodicJob = "periodic-job",
        RollingUpdate = "rolling-update",
        NodeUpdate = "node-update",
        NodeDrain = "node-drain",
        Reconnect = "reconnect",
        AllocStop = "alloc-stop",
        AllocFailure = "alloc-failure",
        DeploymentWatcher = "deployment-watcher",
        QueuedAllocs = "queued-allocs",
    }
}

crate::words! {
    EvalStatus {
        Pending = "pending",
        Blocked = "blocked",
        Complete = "complete",
        Failed = "failed",
        Canceled = "canceled",
    }
}

/// Why some of a group's allocations have no node. Each reason maps to a number of nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlacementFailure {
    pub unplaced: u32,
    pub nodes_in_pool: u32,
    /// Ready nodes in each of the job's datacenters; one that has none is listed with 0.
    pub nodes_available: BTreeMap<String, u32>,
    /// Nodes that can never run it as they are: a constraint, a driver, a host network.
    pub filtered: BTreeMap<String, u32>,
    /// Nodes that have no room now: `memory`, `network: reserved port collision www=80`.
    pub exhausted: BTreeMap<String, u32>,
}
