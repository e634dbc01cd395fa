//! Decides what runs where. Internal to Bowline.
//!
//! [`schedule`] is a pure function of its [`Input`]: it reads no clock, and all its randomness
//! comes from the seed. [`check`] judges a plan by arithmetic of its own.

mod candidates;
mod check;
mod cluster;
mod constraint;
mod failure;
mod needs;
mod pace;
mod placer;
mod planner;
mod ports;
mod prelude;
mod ranking;
mod reconcile;
mod reschedule;
pub mod rollout;
mod spread;
mod system;
mod usage;
mod waiting;

use std::collections::BTreeMap;
use std::sync::Arc;

use model::{
    AllocId, Allocation, EvalId, GroupName, Index, JobVersion, PlacementFailure, Timestamp,
};

pub use check::{Violation, check};
pub use cluster::{Availability, Cluster, Contact};
use prelude::Prelude;

/// What it takes to bring the job's allocations in line with its newest version.
pub fn schedule(input: &Input) -> Plan {
    let plan = if input.job.job.kind.is_per_node() { system::schedule } else { planner::schedule };
    let Some(Prelude { allocations, steps, freed, .. }) = Prelude::of(input) else {
        return plan(input, &[]);
    };
    let allocations: Vec<_> = allocations.iter().map(AsRef::as_ref).collect();
    let mut plan = plan(&Input { allocations: &allocations, ..*input }, &freed);
    plan.steps.splice(..0, steps);
    plan
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The newest version.
    pub job: &'a JobVersion,
    /// At least every version that a live allocation runs.
    pub versions: &'a BTreeMap<Index, Arc<JobVersion>>,
    /// That of the newest version, if it has one.
    pub deployment: Option<&'a model::Deployment>,
    /// All of this job's, finished ones too, in any order.
    pub allocations: &'a [&'a Allocation],
    pub cluster: &'a Cluster,
    pub eval_id: EvalId,
    pub now: Timestamp,
    /// New allocations take their ids from it, so it must differ from run to run.
    pub seed: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// To be applied in order. The state after each one is valid.
    pub steps: Vec<Step>,
    pub failures: BTreeMap<GroupName, PlacementFailure>,
    /// When the next allocation that has ended is due to be replaced.
    pub wake_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Stop {
        id: AllocId,
        reason: String,
    },
    /// It keeps running, now as the newest version; a canary stops being one.
    Update {
        id: AllocId,
    },
    /// It has come back, and stays in the place of its replacement: it has no `next` any more.
    Reinstate {
        id: AllocId,
    },
    /// The allocation's `previous`, if any, gets it as its `next`, and is stopped in the same
    /// commit if there is a reason.
    Place {
        allocation: Box<Allocation>,
        stop_previous: Option<String>,
    },
}
