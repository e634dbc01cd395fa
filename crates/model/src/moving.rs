//! What becomes of an allocation when its node is drained, goes away or comes back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Allocation, ClientStatus, Desired, Timestamp};

/// The pace at which a service leaves draining nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MigratePolicy {
    /// With zero, nothing that runs moves before the drain's deadline.
    pub max_parallel: u32,
    pub health_check: MigrateCheck,
    pub min_healthy_time: Duration,
    pub healthy_deadline: Duration,
}

crate::words! {
    MigrateCheck { Checks = "checks", TaskStates = "task_states" }
}

impl Default for MigratePolicy {
    fn default() -> Self {
        Self {
            max_parallel: 1,
            health_check: MigrateCheck::Checks,
            min_healthy_time: Duration::from_secs(10),
            healthy_deadline: Duration::from_secs(300),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DisconnectPolicy {
    /// How long it is unknown before it is lost.
    pub lost_after: Option<Duration>,
    /// How long its node runs it with no server.
    pub stop_on_client_after: Option<Duration>,
    /// Whether it is replaced while it is unknown.
    pub replace: bool,
    pub reconcile: Reconcile,
}

crate::words! {
    /// Which stays, of an allocation that has come back and its replacement.
    Reconcile {
        BestScore = "best_score",
        KeepOriginal = "keep_original",
        KeepReplacement = "keep_replacement",
        LongestRunning = "longest_running",
    }
}

impl Default for DisconnectPolicy {
    fn default() -> Self {
        Self {
            lost_after: None,
            stop_on_client_after: None,
            replace: true,
            reconcile: Reconcile::BestScore,
        }
    }
}

impl DisconnectPolicy {
    /// When an allocation is lost whose node's grace ended at `since`. `None` is never.
    pub fn lost_at(&self, since: Timestamp) -> Option<Timestamp> {
        match self.lost_after {
            Some(wait) => since.checked_add(wait).ok(),
            None => self.replace.then_some(since),
        }
    }
}

impl Allocation {
    pub fn is_unknown(&self) -> bool {
        self.status.client == ClientStatus::Unknown
    }

    /// Lost, and not replaced yet. If its node comes back first, it carries on.
    pub fn may_return(&self) -> bool {
        self.status.client == ClientStatus::Lost
            && self.desired == Desired::Run
            && self.absent_since.is_some()
    }

    /// Whether its node is to know of more than its files.
    pub fn is_assigned(&self) -> bool {
        !self.status.client.is_terminal() || self.may_return()
    }

    /// One that is unknown is lost at once, since no node is there to confirm its end.
    pub fn stop(&mut self, reason: &str) {
        self.desired = Desired::Stop { reason: reason.to_owned() };
        if self.is_unknown() {
            self.status.client = ClientStatus::Lost;
        }
    }

    /// Its node's grace ended at `since`. Only one that is still wanted can stay unknown.
    pub fn go_missing(&mut self, since: Timestamp, is_lost: bool) {
        self.absent_since = Some(since);
        self.status.services.clear();
        self.status.client = ClientStatus::Unknown;
        if self.desired != Desired::Run {
            self.status.client = ClientStatus::Lost;
        } else if is_lost {
            self.status.client = ClientStatus::Lost;
            if self.next.is_some() {
                self.stop(Desired::LOST);
            }
        }
    }
}
