//! Rolling a version out: the policy, the deployment, and each allocation's part in it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Allocation, ClientStatus, DeploymentId, Desired, GroupName, Index, JobId, Stamps, Timestamp,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpdatePolicy {
    /// Zero replaces everything at once, with no deployment.
    pub max_parallel: u32,
    pub health_check: HealthCheck,
    pub min_healthy_time: Duration,
    pub healthy_deadline: Duration,
    /// Zero fails the deployment at its first unhealthy allocation.
    pub progress_deadline: Duration,
    pub auto_revert: bool,
    pub auto_promote: bool,
    pub canary: u32,
    pub stagger: Duration,
}

crate::words! {
    HealthCheck { Checks = "checks", TaskStates = "task_states", Manual = "manual" }
}

/// Nomad's. A batch job has it too, and takes no notice of it.
impl Default for UpdatePolicy {
    fn default() -> Self {
        Self {
            max_parallel: 1,
            health_check: HealthCheck::Checks,
            min_healthy_time: Duration::from_secs(10),
            healthy_deadline: Duration::from_secs(300),
            progress_deadline: Duration::from_secs(600),
            auto_revert: false,
            auto_promote: false,
            canary: 0,
            stagger: Duration::from_secs(30),
        }
    }
}

/// The rollout of one version of a service. It is stored and removed with that version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deployment {
    pub id: DeploymentId,
    pub job_id: JobId,
    /// The `index` of its version.
    pub job_index: Index,
    pub status: DeploymentStatus,
    pub description: String,
    /// Only those that roll.
    pub groups: BTreeMap<GroupName, GroupRollout>,
    pub stamps: Stamps,
}

crate::words! {
    DeploymentStatus {
        Running = "running",
        Paused = "paused",
        Failed = "failed",
        Successful = "successful",
        Cancelled = "cancelled",
    }
}

impl Deployment {
    pub fn is_active(&self) -> bool {
        matches!(self.status, DeploymentStatus::Running | DeploymentStatus::Paused)
    }

    /// For an allocation of this group that starts to run the version now.
    pub fn trial(&self, group: &GroupName, role: Role) -> Option<Trial> {
        let is_tried = self.is_active() && self.groups.contains_key(group);
        is_tried.then_some(Trial { deployment: self.id, role, ruling: None })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupRollout {
    /// Zero where nothing had to be replaced, whatever the policy says.
    pub canaries: u32,
    pub promoted: bool,
    pub placed: u32,
    pub healthy: u32,
    pub unhealthy: u32,
    /// `None` while nothing is expected of the group.
    pub progress_by: Option<Timestamp>,
}

impl GroupRollout {
    pub fn awaits_promotion(&self) -> bool {
        self.canaries > 0 && !self.promoted
    }
}

/// An allocation's part in a deployment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub deployment: DeploymentId,
    pub role: Role,
    /// What an operator said of its health, which overrides its node.
    pub ruling: Option<Health>,
}

crate::words! {
    /// A canary runs beside the allocation that has its ordinal, until it is promoted.
    Role { Regular = "regular", Canary = "canary", PromotedCanary = "promoted-canary" }
}

/// How a node is to judge an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HealthTest {
    /// `None` for a migration.
    pub deployment: Option<DeploymentId>,
    /// Whether its services' checks must pass too.
    pub with_checks: bool,
    pub min_healthy_time: Duration,
    pub deadline: Duration,
}

/// Judged once for each deployment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    /// `None` for a migration.
    pub deployment: Option<DeploymentId>,
    pub time: Timestamp,
    /// Why it is unhealthy; `None` if it is healthy.
    pub fault: Option<String>,
}

impl Allocation {
    pub fn is_canary(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.role == Role::Canary)
    }

    pub fn is_in(&self, deployment: DeploymentId) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.deployment == deployment)
    }

    /// What was said of it in its present deployment.
    pub fn health(&self) -> Option<&Health> {
        let trial = self.trial.as_ref()?;
        let reported = self.status.health.as_ref();
        trial
            .ruling
            .as_ref()
            .or(reported.filter(|health| health.deployment == Some(trial.deployment)))
    }

    /// `None` until that is known. One that ends by itself before then is unhealthy.
    pub fn is_healthy(&self) -> Option<bool> {
        let has_ended = self.status.client == ClientStatus::Failed
            || (self.status.client == ClientStatus::Complete && self.desired == Desired::Run);
        let said = self.health().map(|health| health.fault.is_none());
        said.or((has_ended && self.trial.is_some()).then_some(false))
    }

    /// It keeps running, now as a regular member of the version that has this index and deployment.
    pub fn update_in_place(&mut self, version: Index, deployment: Option<&Deployment>) {
        match &mut self.trial {
            Some(trial) if self.job_index == version => trial.role = Role::PromotedCanary,
            trial => *trial = deployment.and_then(|it| it.trial(&self.group, Role::Regular)),
        }
        self.job_index = version;
    }
}
