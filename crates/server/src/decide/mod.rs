//! What to write, as pure functions of the state, the time and a seed.

mod absence;
pub(crate) mod access;
pub(crate) mod children;
mod collect;
pub(crate) mod deployments;
pub(crate) mod drain;
mod evaluate;
pub(crate) mod keys;
mod nodes;
mod overlay;
pub(crate) mod partitions;
mod plan;
mod reevaluate;
mod refusal;
mod stop;
mod submit;
mod sweep;
mod timers;
pub(crate) mod variables;
pub(crate) mod versions;

use std::collections::BTreeMap;

use model::{EvalId, EvalStatus, Evaluation, JobVersion, Stamps, Timestamp, Trigger};

pub(crate) use absence::purge;
pub(crate) use collect::collect;
pub(crate) use evaluate::{abandon, due, evaluate};
pub(crate) use nodes::{describe, jobs_of, report, welcome};
pub(crate) use overlay::settle_leases;
pub(crate) use plan::plan;
pub(crate) use reevaluate::reevaluate;
pub(crate) use refusal::Refusal;
pub(crate) use stop::{skip_shutdown_delay, stop_allocation};
pub(crate) use submit::{Receipt, Submission, deregister, register};
pub(crate) use sweep::sweep;
pub(crate) use timers::TIMERS;

/// All that a decision may know beside the state.
pub(crate) struct Chance {
    pub now: Timestamp,
    random: fastrand::Rng,
}

impl Chance {
    pub(crate) fn new(now: Timestamp, seed: u64) -> Self {
        Self { now, random: fastrand::Rng::with_seed(seed) }
    }

    fn pending_evaluation(&mut self, version: &JobVersion, trigger: Trigger) -> Evaluation {
        Evaluation {
            id: EvalId::from_bits(self.random.u128(..)),
            job_id: version.job.id.clone(),
            job_index: version.index,
            kind: version.job.kind,
            priority: version.job.priority,
            trigger,
            status: EvalStatus::Pending,
            description: String::new(),
            failures: BTreeMap::new(),
            previous: None,
            blocked: None,
            wait_until: None,
            stamps: Stamps::default(),
        }
    }
}
