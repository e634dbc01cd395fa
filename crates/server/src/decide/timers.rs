//! What falls due with time. The leader asks every timer after each change, and sleeps until the
//! earliest deadline. Deadlines come from the state, so they outlast a restart.

use model::Timestamp;

use super::Chance;
use crate::record::Unit;
use crate::state::State;

#[derive(Default)]
pub(crate) struct Tick {
    /// What is due now. Once it is committed the timer is asked again, until it gives nothing.
    pub units: Vec<Unit>,
    /// When it next has something to do, if nothing else changes.
    pub next: Option<Timestamp>,
}

type Timer = fn(&State, &mut Chance) -> Tick;

pub(crate) const TIMERS: &[Timer] = &[
    delayed_evaluations,
    super::children::periodic_launches,
    super::deployments::watch,
    super::absence::review_absent,
    super::drain::watch,
];

/// Only wakes the leader, which then runs whatever evaluation is due.
fn delayed_evaluations(state: &State, _: &mut Chance) -> Tick {
    let times = state.open_evaluations().filter_map(|evaluation| evaluation.wait_until);
    Tick { units: Vec::new(), next: times.min() }
}
