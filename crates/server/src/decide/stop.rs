//! Stopping one allocation, and stopping without `shutdown_delay`.

use model::{AllocId, Allocation, Desired, EvalId, JobId, Trigger};

use super::{Chance, Refusal};
use crate::record::Unit;
use crate::state::State;

/// The evaluation replaces it, if the job still asks for it.
pub(crate) fn stop_allocation(
    state: &State,
    id: AllocId,
    no_shutdown_delay: bool,
    chance: &mut Chance,
) -> Result<(Vec<Unit>, EvalId), Refusal> {
    let mut allocation = state.allocation(id).ok_or(Refusal::NotFound)?.clone();
    let job = state.visible_job(&allocation.job_id).ok_or(Refusal::NotFound)?;
    let evaluation = chance.pending_evaluation(job.current, Trigger::AllocStop);
    if allocation.is_live() || allocation.may_return() {
        allocation.stop(Desired::MIGRATING);
        // The operator's word ends any wait for its node.
        allocation.absent_since = None;
    }
    allocation.no_shutdown_delay |= no_shutdown_delay;
    let answer = evaluation.id;
    Ok((vec![vec![allocation.into(), evaluation.into()]], answer))
}

pub(crate) fn skip_shutdown_delay(state: &State, job: &JobId) -> Vec<Unit> {
    let unfinished = state.allocations_of(job).filter(|it| !it.status.client.is_terminal());
    let mark = |it: &Allocation| vec![Allocation { no_shutdown_delay: true, ..it.clone() }.into()];
    unfinished.map(mark).collect()
}
