//! A deployment, what can be done to one, and reverting and scaling a job.

use std::collections::BTreeMap;

use model::{Allocation, GroupName, GroupRollout, Index, JobVersion, Role, Timestamp};
use serde_json::Value;

use super::{UnixNanos, unix_nanos};
use crate::job::Nanoseconds;

super::views! {
    struct Deployment {
        id as "ID": String,
        namespace: String,
        job_id as "JobID": String,
        job_version: u64,
        job_modify_index: Index,
        job_spec_modify_index: Index,
        job_create_index: Index,
        is_multiregion: bool,
        eval_priority: u8,
        task_groups: BTreeMap<String, DeploymentState>,
        status: String,
        status_description: String,
        create_index: Index,
        modify_index: Index,
        create_time: UnixNanos,
        modify_time: UnixNanos,
    }

    struct DeploymentState {
        auto_revert: bool,
        auto_promote: bool,
        progress_deadline: Nanoseconds,
        require_progress_by: Option<Timestamp>,
        promoted: bool,
        placed_canaries: Vec<String>,
        desired_canaries: u32,
        desired_total: u32,
        placed_allocs: u32,
        healthy_allocs: u32,
        unhealthy_allocs: u32,
    }

    struct AllocDeploymentStatus {
        healthy: Option<bool>,
        timestamp: Option<Timestamp>,
        canary: bool,
        modify_index: Index,
        /// Bowline's own: why it is unhealthy, unless its tasks failed.
        cause: String,
    }

    /// `PUT /v1/deployment/fail/:id`.
    struct FailRequest {
        deployment_id as "DeploymentID": String,
    }

    /// `PUT /v1/deployment/pause/:id`.
    struct PauseRequest {
        deployment_id as "DeploymentID": String,
        pause: bool,
    }

    /// `PUT /v1/deployment/promote/:id`.
    struct PromoteRequest {
        deployment_id as "DeploymentID": String,
        all: bool,
        groups: Vec<String>,
        promoted_at: UnixNanos,
    }

    /// `PUT /v1/deployment/allocation-health/:id`.
    struct AllocHealthRequest {
        deployment_id as "DeploymentID": String,
        healthy as "HealthyAllocationIDs": Vec<String>,
        unhealthy as "UnhealthyAllocationIDs": Vec<String>,
    }

    struct DeploymentUpdateResponse {
        eval_id as "EvalID": String,
        eval_create_index: Index,
        deployment_modify_index: Index,
        reverted_job_version: Option<u64>,
        index: Index,
    }

    /// `PUT /v1/job/:id/revert`.
    struct RevertRequest {
        job_id as "JobID": String,
        job_version: u64,
        enforce_prior_version: Option<u64>,
    }

    /// `PUT /v1/job/:id/scale`.
    struct ScaleRequest {
        count: Option<i64>,
        /// `Group` names the group.
        target: BTreeMap<String, String>,
        message: String,
        error: bool,
        meta: Value,
        policy_override: bool,
        /// Unless it is 0, the job must have this one.
        job_modify_index: Index,
    }

    /// `GET /v1/job/:id/scale`.
    struct ScaleStatus {
        job_id as "JobID": String,
        namespace: String,
        job_create_index: Index,
        job_modify_index: Index,
        job_stopped: bool,
        task_groups: BTreeMap<String, GroupScale>,
    }

    struct GroupScale {
        desired: u32,
        placed: u32,
        running: u32,
        healthy: u32,
        unhealthy: u32,
        /// Newest first.
        events: Vec<ScalingEvent>,
    }

    struct ScalingEvent {
        count: Option<i64>,
        previous_count: u32,
        error: bool,
        message: String,
        meta: Value,
        eval_id as "EvalID": Option<String>,
        time: UnixNanos,
        create_index: Index,
    }

    /// `PUT /v1/job/:id/stable`.
    struct StabilityRequest {
        job_id as "JobID": String,
        job_version: u64,
        stable: bool,
    }
}

impl Deployment {
    /// `version` is the one that it rolls out, and `allocs` are the job's.
    pub fn new<'a>(
        deployment: &model::Deployment,
        version: &JobVersion,
        job_create_index: Index,
        allocs: impl Iterator<Item = &'a Allocation>,
    ) -> Self {
        let mut canaries = BTreeMap::<&GroupName, Vec<String>>::new();
        for alloc in allocs.filter(|alloc| alloc.is_in(deployment.id)) {
            if alloc.trial.as_ref().is_some_and(|trial| trial.role != Role::Regular) {
                canaries.entry(&alloc.group).or_default().push(alloc.id.to_string());
            }
        }
        let groups = version.job.groups.iter().filter_map(|group| {
            let canaries = canaries.remove(&group.name).unwrap_or_default();
            let state = DeploymentState::new(group, deployment.groups.get(&group.name)?, canaries);
            Some((group.name.to_string(), state))
        });
        Self {
            id: deployment.id.to_string(),
            namespace: deployment.job_id.namespace.to_string(),
            job_id: deployment.job_id.to_string(),
            job_version: version.number,
            job_modify_index: version.index,
            job_spec_modify_index: version.index,
            job_create_index,
            is_multiregion: false,
            eval_priority: version.job.priority,
            task_groups: groups.collect(),
            status: deployment.status.to_string(),
            status_description: deployment.description.clone(),
            create_index: deployment.stamps.create_index,
            modify_index: deployment.stamps.modify_index,
            create_time: unix_nanos(deployment.stamps.create_time),
            modify_time: unix_nanos(deployment.stamps.modify_time),
        }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.status.as_str(), "successful" | "failed" | "cancelled")
    }
}

impl DeploymentState {
    fn new(group: &model::Group, rollout: &GroupRollout, placed_canaries: Vec<String>) -> Self {
        let deadline = group.update.progress_deadline.as_nanos();
        Self {
            auto_revert: group.update.auto_revert,
            auto_promote: group.update.auto_promote,
            progress_deadline: deadline.try_into().unwrap_or(Nanoseconds::MAX),
            require_progress_by: rollout.progress_by,
            promoted: rollout.promoted,
            placed_canaries,
            desired_canaries: rollout.canaries,
            desired_total: group.count,
            placed_allocs: rollout.placed,
            healthy_allocs: rollout.healthy,
            unhealthy_allocs: rollout.unhealthy,
        }
    }
}

impl AllocDeploymentStatus {
    pub(super) fn of(alloc: &Allocation) -> Option<Self> {
        alloc.trial.is_some().then(|| Self {
            healthy: alloc.is_healthy(),
            timestamp: alloc.health().map(|health| health.time),
            canary: alloc.is_canary(),
            modify_index: alloc.stamps.modify_index,
            cause: alloc.health().and_then(|health| health.fault.clone()).unwrap_or_default(),
        })
    }
}
