//! What the node remembers, so that it recovers before any server answers.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use model::protocol::{AssignedAlloc, Generation};
use model::{AllocId, AllocSpec, AllocStatus, NetworkMode, NodeId, TaskName, Timestamp};
use network::{Attachment, Intent};
use serde::{Deserialize, Serialize};
use store::Operation;

use crate::facts::Facts;

/// The version of the records below, and of the model types inside them.
pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    Header(Header),
    Wanted(Wanted),
    Progress(AllocId, Box<Progress>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub node: NodeId,
    /// Of the last assignment that was acted on.
    pub generation: Option<Generation>,
}

/// What the server wants of one allocation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wanted {
    pub assigned: AssignedAlloc,
    pub spec: Arc<AllocSpec>,
    #[serde(default)]
    pub facts: Facts,
    /// Whether the node stopped it, for want of a server. No assignment undoes that.
    #[serde(default)]
    pub is_given_up: bool,
}

impl Wanted {
    /// Those that its ports are on.
    pub(crate) fn host_addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.assigned.grant.ports.values().map(|port| port.host_ip)
    }

    /// None unless it is in host mode.
    pub(crate) fn host_ports(&self) -> Vec<SocketAddr> {
        let is_host_mode = self.spec.replace.network.mode == NetworkMode::Host;
        let ports = self.assigned.grant.ports.values().filter(|_| is_host_mode);
        ports.map(|port| SocketAddr::new(port.host_ip, port.host_port)).collect()
    }

    /// Such as `web.app[0]`.
    pub(crate) fn name(&self) -> String {
        let shape = &self.spec.replace;
        format!("{}.{}[{}]", shape.job_id, shape.group, self.assigned.ordinal)
    }
}

/// How far the node has got with it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub status: AllocStatus,
    pub sandbox: Sandbox,
    pub runs: BTreeMap<TaskName, Runs>,
    /// How many of each task's artifacts are in place.
    #[serde(default)]
    pub downloaded: BTreeMap<TaskName, usize>,
    /// Each container's address at its last start, with the name of Docker's network.
    #[serde(default)]
    pub containers: BTreeMap<TaskName, (String, IpAddr)>,
    /// The boot that its runs belong to. Empty if that is not known, which proves nothing.
    #[serde(default)]
    pub boot_id: String,
}

impl Progress {
    pub(crate) fn is_from_before(&self, boot_id: &str) -> bool {
        self.boot_id != boot_id && !self.boot_id.is_empty() && !boot_id.is_empty()
    }
}

/// Each state is durable before its effect begins, and is undone from the record alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sandbox {
    #[default]
    Absent,
    Adding(Intent),
    Ready(Intent, Box<Attachment>),
    Deleting(Intent),
}

/// A task's runs so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Runs {
    /// Names the directory of the present run, or of the next.
    pub number: u32,
    /// When the run before this one ended. The wait is worked out from it, so that edits apply.
    pub last_ended: Option<Timestamp>,
    /// When the present restart interval began, and the restarts in it.
    pub interval_start: Option<Timestamp>,
    pub attempts: u32,
    /// Whether the present run is to be ended, and another begun.
    #[serde(default)]
    pub restart_ordered: bool,
    /// Whether a check gave that order, which then uses a restart attempt.
    #[serde(default)]
    pub is_unhealthy: bool,
}

impl Record {
    pub(crate) fn put(&self) -> Operation {
        let key = match self {
            Self::Header(_) => "header".to_owned(),
            Self::Wanted(wanted) => format!("wanted/{}", wanted.assigned.id),
            Self::Progress(id, _) => format!("progress/{id}"),
        };
        Operation::put(key, self)
    }

    pub(crate) fn forget(id: AllocId) -> Vec<Operation> {
        ["wanted", "progress"].map(|kind| Operation::delete(format!("{kind}/{id}"))).into()
    }
}
