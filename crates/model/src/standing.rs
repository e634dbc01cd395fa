//! A node's place in the cluster, as the servers decide it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{NodeEvents, Timestamp};

/// How long a node that is out of touch stays `ready`.
#[derive(Clone, Copy, Debug)]
pub struct Graces {
    /// After its session ends.
    pub heartbeat: Duration,
    /// After a server begins to lead.
    pub failover: Duration,
}

crate::words! {
    NodeStatus {
        /// Connected, or in its grace.
        Ready = "ready",
        /// Past its grace, with allocations that are `unknown`.
        Disconnected = "disconnected",
        Down = "down",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub status: NodeStatus,
    /// When it last became ready, or ceased to be.
    pub since: Option<Timestamp>,
    /// When the next of its unknown allocations is lost.
    pub next_loss: Option<Timestamp>,
    pub is_eligible: bool,
    /// It may be over.
    pub last_drain: Option<Drain>,
    pub events: NodeEvents,
    pub drain_events: NodeEvents,
}

impl Default for Standing {
    fn default() -> Self {
        Self {
            status: NodeStatus::Ready,
            since: None,
            next_loss: None,
            is_eligible: true,
            last_drain: None,
            events: NodeEvents::default(),
            drain_events: NodeEvents::default(),
        }
    }
}

impl Standing {
    /// The one that is under way.
    pub fn drain(&self) -> Option<&Drain> {
        self.last_drain.as_ref().filter(|drain| drain.status == DrainStatus::Draining)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drain {
    pub status: DrainStatus,
    pub started: Timestamp,
    /// When its terms or its status last changed.
    pub updated: Timestamp,
    /// When all that is left is stopped.
    pub deadline: Option<Timestamp>,
    pub spares_system_jobs: bool,
    pub meta: BTreeMap<String, String>,
}

crate::words! {
    DrainStatus { Draining = "draining", Complete = "complete", Canceled = "canceled" }
}
