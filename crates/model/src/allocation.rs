//! One copy of a group, placed on a node.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    AllocId, AllocStatus, EvalId, GroupName, Index, JobId, NodeId, Stamps, TaskCores, TaskName,
    Timestamp,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    pub id: AllocId,
    /// The evaluation that placed it, or last updated it in place.
    pub eval_id: EvalId,
    pub job_id: JobId,
    /// The `index` of the job version that it runs.
    pub job_index: Index,
    pub group: GroupName,
    /// Which of the group's `count` it is: `NOMAD_ALLOC_INDEX`.
    pub ordinal: u32,
    pub node_id: NodeId,
    pub grant: Grant,
    pub desired: Desired,
    /// Whether its stop is to skip every `shutdown_delay`.
    #[serde(default)]
    pub no_shutdown_delay: bool,
    /// The allocation that this one replaces, and the one that replaced it.
    pub previous: Option<AllocId>,
    pub next: Option<AllocId>,
    /// The failures that led to this one, oldest first.
    pub reschedulings: Vec<Rescheduling>,
    /// Whether it has failed, and is to be replaced now whatever its policy says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force_reschedule: bool,
    #[serde(default)]
    pub trial: Option<crate::Trial>,
    /// Whether it replaces one that was moved, and so is judged by the group's `migrate`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_migrant: bool,
    /// When its node's grace ended, if the node has said nothing of it since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absent_since: Option<Timestamp>,
    pub status: AllocStatus,
    pub stamps: Stamps,
}

impl Allocation {
    /// Such as `web.app[0]`.
    pub fn name(&self) -> String {
        format!("{}.{}[{}]", self.job_id, self.group, self.ordinal)
    }

    /// Whether it holds its grant. One that is told to stop gives it up at once; its node makes
    /// the next holder of a port wait.
    pub fn is_live(&self) -> bool {
        self.desired == Desired::Run && !self.status.client.is_terminal()
    }

    /// Stopped by `alloc stop` or a drain, and owed a replacement.
    pub fn is_migrating(&self) -> bool {
        matches!(&self.desired, Desired::Stop { reason } if reason == Desired::MIGRATING)
    }

    /// Stopped by a drain, and owed none.
    pub fn was_drained(&self) -> bool {
        matches!(&self.desired, Desired::Stop { reason } if reason == Desired::DRAINED)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Desired {
    Run,
    Stop { reason: String },
}

impl Desired {
    pub const MIGRATING: &str = "alloc is being migrated";
    pub const DRAINED: &str = "alloc was stopped since its node was drained";
    pub const LOST: &str = "alloc is lost since its node is down";
}

/// The part of a node that an allocation was given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub cpu_mhz: u64,
    pub memory_mb: u64,
    pub disk_mb: u64,
    /// Whether it takes one of the bridge's addresses.
    pub bridge_address: bool,
    /// By label.
    pub ports: BTreeMap<String, AllocatedPort>,
    /// For the tasks that ask for `cores`. They are counted in `cpu_mhz` too.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cores: BTreeMap<TaskName, TaskCores>,
}

impl Grant {
    pub fn core_ids(&self) -> impl Iterator<Item = u16> {
        self.cores.values().flat_map(|cores| cores.ids.0.iter().copied())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllocatedPort {
    pub host_ip: IpAddr,
    pub host_port: u16,
    pub to: Option<u16>,
    /// Published on every address of the node, so it takes the number on all of them.
    pub everywhere: bool,
}

impl AllocatedPort {
    /// The port that the task listens on.
    pub fn inner(&self) -> u16 {
        self.to.unwrap_or(self.host_port)
    }

    pub fn collides_with(&self, other: &Self) -> bool {
        self.host_port == other.host_port
            && (self.everywhere || other.everywhere || self.host_ip == other.host_ip)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rescheduling {
    pub time: Timestamp,
    pub failed: AllocId,
    pub failed_on: NodeId,
    /// How long was waited after the failure.
    pub delay: Duration,
}
