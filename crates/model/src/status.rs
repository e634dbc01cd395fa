//! What a node says of an allocation.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};

use crate::{TaskName, Timestamp};

/// The most events that a task keeps; older ones are dropped.
const MAX_EVENTS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllocStatus {
    pub client: ClientStatus,
    pub tasks: BTreeMap<TaskName, TaskState>,
    pub address: Option<AllocAddress>,
    #[serde(default)]
    pub health: Option<crate::Health>,
    /// Those that should be in the catalog now.
    #[serde(default)]
    pub services: Vec<crate::Registration>,
}

impl Default for AllocStatus {
    fn default() -> Self {
        Self {
            client: ClientStatus::Pending,
            tasks: BTreeMap::new(),
            address: None,
            health: None,
            services: Vec::new(),
        }
    }
}

impl AllocStatus {
    /// When the last task ended.
    pub fn finished(&self) -> Option<Timestamp> {
        self.tasks.values().filter_map(|task| task.finished).max()
    }
}

crate::words! {
    /// `Complete` and `Failed` also promise that its processes and network are gone.
    ClientStatus {
        Pending = "pending",
        Running = "running",
        Complete = "complete",
        Failed = "failed",
        /// Given up, for want of contact between its node and the servers.
        Lost = "lost",
        /// Its node is away, and may be running it. Only a server says this.
        Unknown = "unknown",
    }
}

impl ClientStatus {
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Complete | Self::Failed | Self::Lost)
    }
}

/// An allocation's own address, inside its namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllocAddress {
    pub interface: String,
    pub ipv4: Option<Ipv4Addr>,
    pub ipv6: Option<Ipv6Addr>,
}

impl AllocAddress {
    /// IPv4 where it has both. A layer-2 network gives neither.
    pub fn main(&self) -> Option<IpAddr> {
        self.ipv4.map(IpAddr::from).or(self.ipv6.map(IpAddr::from))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskState {
    pub phase: TaskPhase,
    pub failed: bool,
    pub restarts: u32,
    pub last_restart: Option<Timestamp>,
    pub started: Option<Timestamp>,
    pub finished: Option<Timestamp>,
    /// When its present run was told to end. From then on it is to be sent no new work, and its
    /// `shutdown_delay` counts.
    #[serde(default)]
    pub withdrawn: Option<Timestamp>,
    /// Oldest first.
    pub events: Vec<TaskEvent>,
}

impl Default for TaskState {
    fn default() -> Self {
        Self {
            phase: TaskPhase::Pending,
            failed: false,
            restarts: 0,
            last_restart: None,
            started: None,
            finished: None,
            withdrawn: None,
            events: Vec::new(),
        }
    }
}

impl TaskState {
    pub fn record(&mut self, event: TaskEvent) {
        self.events.drain(..(self.events.len() + 1).saturating_sub(MAX_EVENTS));
        self.events.push(event);
    }
}

crate::words! {
    TaskPhase { Pending = "pending", Running = "running", Dead = "dead" }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskEvent {
    pub time: Timestamp,
    pub kind: EventKind,
    pub message: String,
    /// Set on `Terminated`.
    pub exit: Option<TaskExit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskExit {
    /// As a shell gives it: 128 plus the number of a fatal signal.
    pub code: i32,
    pub signal: Option<i32>,
    pub oom_killed: bool,
}

crate::words! {
    EventKind {
        Received = "Received",
        TaskSetup = "Task Setup",
        SetupFailure = "Setup Failure",
        DownloadingArtifacts = "Downloading Artifacts",
        FailedArtifactDownload = "Failed Artifact Download",
        Driver = "Driver",
        DriverFailure = "Driver Failure",
        Started = "Started",
        Terminated = "Terminated",
        Restarting = "Restarting",
        NotRestarting = "Not Restarting",
        SiblingFailed = "Sibling Task Failed",
        LeaderDead = "Leader Task Dead",
        MainTasksDead = "Main Tasks Dead",
        RestartSignaled = "Restart Signaled",
        Signaling = "Signaling",
        ShutdownDelay = "Waiting for shutdown delay",
        Killing = "Killing",
        Killed = "Killed",
        CutOff = "Disconnected",
        Network = "Network",
        Service = "Service",
        Template = "Template",
    }
}
