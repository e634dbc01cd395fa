//! Draining a node, and its eligibility.

use std::collections::BTreeMap;

use model::{Drain, Index, Timestamp};

use crate::job::Nanoseconds;

super::views! {
    /// `PUT /v1/node/:id/drain`.
    struct DrainRequest {
        node_id as "NodeID": String,
        /// `None` ends the drain.
        drain_spec: Option<DrainSpec>,
        mark_eligible: bool,
        meta: BTreeMap<String, String>,
    }

    struct DrainSpec {
        /// Zero is none, and less forces the drain.
        deadline: Nanoseconds,
        ignore_system_jobs: bool,
    }

    /// `PUT /v1/node/:id/eligibility`.
    struct EligibilityRequest {
        node_id as "NodeID": String,
        /// `eligible` or `ineligible`.
        eligibility: String,
    }

    struct NodeUpdateResponse {
        eval_ids as "EvalIDs": Vec<String>,
        eval_create_index: Index,
        node_modify_index: Index,
        index: Index,
    }

    /// The drain that is under way.
    struct DrainStrategy {
        /// As in [`DrainSpec`].
        deadline: Nanoseconds,
        ignore_system_jobs: bool,
        force_deadline: Option<Timestamp>,
        started_at: Timestamp,
    }

    struct LastDrain {
        started_at: Timestamp,
        updated_at: Timestamp,
        /// `draining`, `complete` or `canceled`.
        status: String,
        meta: BTreeMap<String, String>,
    }
}

impl From<&Drain> for DrainStrategy {
    fn from(drain: &Drain) -> Self {
        let wait = |time: Timestamp| match time.duration_since(drain.updated).as_nanos() {
            0 => -1,
            wait => wait.try_into().unwrap_or(Nanoseconds::MAX),
        };
        Self {
            deadline: drain.deadline.map_or(0, wait),
            ignore_system_jobs: drain.spares_system_jobs,
            force_deadline: drain.deadline,
            started_at: drain.started,
        }
    }
}

impl From<&Drain> for LastDrain {
    fn from(drain: &Drain) -> Self {
        Self {
            started_at: drain.started,
            updated_at: drain.updated,
            status: drain.status.to_string(),
            meta: drain.meta.clone(),
        }
    }
}
