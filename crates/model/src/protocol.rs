//! What a node and its server say to each other.
//!
//! Messages carry state, never events, so one that is lost or repeated does no harm.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{AllocId, AllocSpec, AllocStatus, ClusterId, Grant, Index, Node};

/// Raised only when an older peer could not understand a message.
pub const VERSION: u32 = 1;

/// Between a node's pings.
pub const PING_INTERVAL: Duration = Duration::from_secs(3);

/// After this, either end gives up a connection that crosses a network.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(10);

/// The largest message, in bytes of JSON.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromNode {
    /// The first message, sent again whenever the node changes.
    Describe {
        protocol: u32,
        node: Box<Node>,
    },
    Report(BTreeMap<AllocId, AllocStatus>),
    /// Sent again on each connection, until they are answered.
    Certify(Vec<crate::CertificateRequest>),
    /// All that its templates want to know now.
    Ask(BTreeSet<crate::Question>),
    /// Across a network, so that both ends can tell silence from loss.
    Ping,
    Present,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromServer {
    /// The first on a connection is `whole`. One that is not holds only the allocations that have
    /// changed; see [`Assignment::amended`].
    Assign {
        whole: bool,
        changes: Assignment,
    },
    /// Every service of the cluster. The first on a connection is `whole`, and replaces all.
    Catalog {
        whole: bool,
        changes: crate::CatalogChanges,
    },
    /// The answers that are new, or have changed, on this connection. They may hold secrets.
    Answer(Vec<(crate::Question, crate::Answer)>),
    /// All of them, and the verdict where none applies.
    Intentions(crate::Intentions, crate::Verdict),
    Certified(crate::CertificateRequest, Result<crate::Certificate, String>),
    /// Comes before any assignment that was decided with its lease.
    Overlay(crate::overlay::News),
    Pong,
    /// Another agent has called as this node, and takes its place unless it answers `Present`.
    RollCall,
    /// Asks the node to open another connection with this ticket, and to answer HTTP on it.
    CallBack(u64),
    /// The last message of a connection.
    Refuse {
        reason: String,
    },
}

/// Orders assignments, so that an empty or restored store cannot stop a node's tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generation {
    pub cluster: ClusterId,
    /// Raised when the store is restored from a backup.
    pub epoch: u64,
    pub index: Index,
}

impl Generation {
    pub fn may_follow(&self, earlier: &Self) -> bool {
        self.cluster == earlier.cluster
            && (self.epoch, self.index) >= (earlier.epoch, earlier.index)
    }
}

/// Everything that a node should have. What it has and is not named here, it removes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    pub generation: Generation,
    /// The allocations that the server has not yet heard to be over.
    pub groups: Vec<AssignedGroup>,
    /// Allocations that are over, and whose logs are still wanted.
    pub finished: BTreeSet<AllocId>,
}

impl Assignment {
    /// Itself, with what `changes` says of the allocations that it names.
    pub fn amended(mut self, mut changes: Self) -> Self {
        let open = changes.groups.iter().flat_map(|group| &group.allocations).map(|it| it.id);
        let named: BTreeSet<_> = open.chain(changes.finished.iter().copied()).collect();
        self.groups.retain_mut(|group| {
            group.allocations.retain(|assigned| !named.contains(&assigned.id));
            !group.allocations.is_empty()
        });
        changes.finished.extend(self.finished.difference(&named));
        self.groups.extend(changes.groups);
        Self { groups: self.groups, ..changes }
    }
}

/// Allocations of one version of one group, which share its spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AssignedGroup {
    pub spec: AllocSpec,
    pub allocations: Vec<AssignedAlloc>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AssignedAlloc {
    pub id: AllocId,
    pub ordinal: u32,
    pub grant: Grant,
    pub stop: bool,
    #[serde(default)]
    pub no_shutdown_delay: bool,
    /// The allocation that must be over before this one starts.
    pub previous: Option<AllocId>,
    /// Set if a deployment or a drain asks for its health.
    #[serde(default)]
    pub health_test: Option<crate::HealthTest>,
}
