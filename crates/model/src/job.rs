//! A job, with every default filled in.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::artifact::Artifact;
use crate::{
    Action, Affinity, Constraint, DiskHandover, Driver, GroupName, Index, JobId, Lifecycle,
    Network, Preferences, ReschedulePolicy, Resources, RestartPolicy, Signal, TaskName, Text,
    Timestamp, Volume, VolumeMount,
};

/// A job as it was submitted once. It never changes; allocations refer to it by `index`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobVersion {
    pub job: Job,
    /// Counts from 0, and starts again after a purge.
    pub number: u64,
    /// The commit that stored it: Nomad's `JobModifyIndex`. Never used twice.
    pub index: Index,
    pub submitted: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub name: String,
    pub region: String,
    pub kind: JobKind,
    pub stop: bool,
    pub priority: u8,
    /// Names, in which `*` matches any run of characters.
    pub datacenters: Vec<String>,
    /// A pool's name, or `all`.
    pub node_pool: String,
    pub constraints: Vec<Constraint>,
    #[serde(default)]
    pub preferences: Preferences,
    pub meta: BTreeMap<String, Text>,
    pub groups: Vec<Group>,
    #[serde(default)]
    pub periodic: Option<crate::Periodic>,
    #[serde(default)]
    pub parameterized: Option<crate::Parameterized>,
    #[serde(default)]
    pub origin: Option<crate::Origin>,
}

impl Job {
    /// Whether it runs nothing itself, and only launches copies.
    pub fn is_parent(&self) -> bool {
        self.periodic.is_some() || self.parameterized.is_some()
    }

    /// What launches it now. One that is also parameterized hands its schedule to its children.
    pub fn schedule(&self) -> Option<&crate::Periodic> {
        self.periodic.as_ref().filter(|_| !self.stop && self.parameterized.is_none())
    }

    pub fn group(&self, name: &GroupName) -> Option<&Group> {
        self.groups.iter().find(|group| group.name == *name)
    }
}

crate::words! {
    JobKind { Service = "service", Batch = "batch", System = "system", SysBatch = "sysbatch" }
}

impl JobKind {
    /// Whether its tasks are meant to end.
    pub fn is_batch(self) -> bool {
        matches!(self, Self::Batch | Self::SysBatch)
    }

    /// Whether it runs on every node that qualifies.
    pub fn is_per_node(self) -> bool {
        matches!(self, Self::System | Self::SysBatch)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub name: GroupName,
    pub count: u32,
    pub constraints: Vec<Constraint>,
    #[serde(default)]
    pub preferences: Preferences,
    pub meta: BTreeMap<String, Text>,
    pub network: Network,
    pub disk_mb: u32,
    #[serde(default)]
    pub disk_handover: DiskHandover,
    #[serde(default)]
    pub volumes: BTreeMap<String, Volume>,
    /// What its tasks' policies were merged over; only theirs take effect.
    pub restart: RestartPolicy,
    pub reschedule: ReschedulePolicy,
    #[serde(default)]
    pub shutdown_delay: Duration,
    #[serde(default)]
    pub update: crate::UpdatePolicy,
    #[serde(default)]
    pub migrate: crate::MigratePolicy,
    #[serde(default)]
    pub disconnect: crate::DisconnectPolicy,
    #[serde(default)]
    pub services: Vec<crate::Service>,
    pub tasks: Vec<Task>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub name: TaskName,
    pub driver: Driver,
    pub user: Option<String>,
    #[serde(default)]
    pub lifecycle: Option<Lifecycle>,
    /// Once it is dead, the group's other tasks are stopped.
    #[serde(default)]
    pub leader: bool,
    #[serde(default)]
    pub shutdown_delay: Duration,
    #[serde(default)]
    pub actions: Vec<Action>,
    pub env: BTreeMap<String, Text>,
    pub meta: BTreeMap<String, Text>,
    pub constraints: Vec<Constraint>,
    #[serde(default)]
    pub affinities: Vec<Affinity>,
    #[serde(default)]
    pub services: Vec<crate::Service>,
    pub resources: Resources,
    #[serde(default)]
    pub volume_mounts: Vec<VolumeMount>,
    pub restart: RestartPolicy,
    /// Where a dispatched job's payload is written, below `local`.
    #[serde(default)]
    pub payload_file: Option<String>,
    #[serde(default)]
    pub artifacts: Vec<Artifact>,
    pub logs_disabled: bool,
    #[serde(default)]
    pub templates: Vec<crate::Template>,
    pub log_limits: LogLimits,
    /// `None` leaves the choice to the driver.
    pub kill_signal: Option<Signal>,
    pub kill_timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLimits {
    pub max_files: u32,
    pub max_file_size_mb: u32,
}
