//! An evaluation that an operator asks for.

use model::{Allocation, ClientStatus, Desired, JobId, Trigger};

use super::{Chance, Receipt, Refusal};
use crate::record::Unit;
use crate::state::State;

/// With `force`, it replaces failed allocations whatever their `reschedule` block says.
pub(crate) fn reevaluate(
    state: &State,
    id: &JobId,
    force: bool,
    chance: &mut Chance,
) -> Result<(Vec<Unit>, Receipt), Refusal> {
    let job = state.visible_job(id).ok_or(Refusal::NotFound)?.current;
    if job.job.is_parent() {
        let why = "can't evaluate a periodic or parameterized job; evaluate one that it launched";
        return Err(Refusal::Invalid(why.to_owned()));
    }
    let failed = state.allocations_of(id).filter(|it| {
        it.status.client == ClientStatus::Failed && it.desired == Desired::Run && it.next.is_none()
    });
    let mark = |it: &Allocation| vec![Allocation { force_reschedule: true, ..it.clone() }.into()];
    let mut units: Vec<Unit> = failed.filter(|_| force).map(mark).collect();
    let evaluation = chance.pending_evaluation(job, Trigger::JobRegister);
    let receipt = Receipt {
        evaluation: Some(evaluation.id),
        index: state.index + 1,
        job_index: job.index,
        warning: None,
    };
    units.push(vec![evaluation.into()]);
    Ok((units, receipt))
}
