//! Compares a job with its allocations, to find what must change. It places nothing.

use std::collections::{BTreeMap, HashMap};

use model::{
    Allocation, ClientStatus, Desired, GroupName, Index, JobKind, Rescheduling, Timestamp, classify,
};

use crate::Input;
use crate::needs::Needs;
use crate::reschedule::{self, Verdict};

const RESCHEDULED: &str = "alloc was rescheduled because it failed";

#[derive(Default)]
pub(crate) struct Work<'a> {
    /// Live, and no longer asked for.
    pub(crate) surplus: Vec<&'a Allocation>,
    /// Live and asked for, by group and ordinal.
    pub(crate) wanted: Vec<Wanted<'a>>,
    pub(crate) vacancies: Vec<Vacancy<'a>>,
    pub(crate) wake_at: Option<Timestamp>,
}

#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub(crate) needs: &'a Needs<'a>,
    pub(crate) allocation: &'a Allocation,
    pub(crate) edit: Edit,
}

/// How the newest version differs from the one that an allocation runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Edit {
    None,
    InPlace,
    /// In place, if its node meets the new constraints, datacenters and pool.
    Placement,
    Replace,
}

/// An ordinal that needs a new allocation.
pub(crate) struct Vacancy<'a> {
    pub(crate) needs: &'a Needs<'a>,
    pub(crate) ordinal: u32,
    pub(crate) previous: Option<&'a Allocation>,
    pub(crate) stop_previous: Option<&'static str>,
    pub(crate) history: Vec<Rescheduling>,
}

pub(crate) fn reconcile<'a>(input: &Input<'a>, groups: &'a [Needs<'a>]) -> Work<'a> {
    let mut work = Work::default();
    let groups = if input.job.job.stop { &[] } else { groups };
    let counts: BTreeMap<&GroupName, u32> =
        groups.iter().map(|needs| (&needs.group.name, needs.rules.count)).collect();

    // An ordinal belongs to its live allocation, or else to the last that ended by itself.
    let mut claims: Vec<&Allocation> = input.allocations.to_vec();
    let is_owed =
        |each: &Allocation| each.desired == Desired::Run || each.was_stopped_by_operator();
    claims.retain(|each| each.is_live() || (is_owed(each) && each.next.is_none()));
    claims.sort_by_key(|each| (each.is_live(), each.job_index, each.stamps.create_index, each.id));
    let mut holders = HashMap::new();
    for claim in claims.into_iter().rev() {
        let slot = (&claim.group, claim.ordinal);
        let asked_for = counts.get(&claim.group).is_some_and(|count| claim.ordinal < *count);
        if asked_for && !holders.contains_key(&slot) {
            holders.insert(slot, claim);
        } else if claim.is_live() {
            work.surplus.push(claim);
        }
    }

    for needs in groups {
        let mut edits = BTreeMap::new();
        for ordinal in 0..needs.rules.count {
            match holders.get(&(&needs.group.name, ordinal)).copied() {
                Some(allocation) if allocation.is_live() => {
                    let index = allocation.job_index;
                    let edit = *edits.entry(index).or_insert_with(|| edit(input, needs, index));
                    work.wanted.push(Wanted { needs, allocation, edit });
                }
                ended => work.refill(input, needs, ordinal, ended),
            }
        }
    }
    work
}

impl<'a> Work<'a> {
    fn refill(
        &mut self,
        input: &Input,
        needs: &'a Needs<'a>,
        ordinal: u32,
        ended: Option<&'a Allocation>,
    ) {
        let mut vacancy =
            Vacancy { needs, ordinal, previous: ended, stop_previous: None, history: Vec::new() };
        if let Some(ended) = ended.filter(|ended| !ended.was_stopped_by_operator()) {
            // Any new version starts afresh: finished work runs again, and failures are forgotten.
            let same_version = ended.job_index == input.job.index;
            if ended.status.client == ClientStatus::Failed {
                vacancy.stop_previous = Some(RESCHEDULED);
                if same_version {
                    match reschedule::judge(ended, &needs.rules.reschedule, input.now) {
                        Verdict::GiveUp => return,
                        Verdict::WaitUntil(due) => return self.wake_by(due),
                        Verdict::Now(history) => vacancy.history = history,
                    }
                }
            } else if input.job.job.kind == JobKind::Batch {
                if same_version {
                    return;
                }
                vacancy.previous = None;
            }
        }
        self.vacancies.push(vacancy);
    }

    fn wake_by(&mut self, due: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(due, |earlier| earlier.min(due)));
    }
}

fn edit(input: &Input, needs: &Needs, from: Index) -> Edit {
    if from == input.job.index {
        return Edit::None;
    }
    let old = input.versions.get(&from).map(|version| &version.job);
    let Some((spec, rules)) =
        old.and_then(|job| Some(classify(job, job.group(&needs.group.name)?)))
    else {
        return Edit::Replace;
    };
    if spec.replace != needs.spec.replace {
        Edit::Replace
    } else if rules.datacenters != needs.rules.datacenters
        || rules.node_pool != needs.rules.node_pool
        || rules.job_constraints != needs.rules.job_constraints
        || rules.group_constraints != needs.rules.group_constraints
    {
        Edit::Placement
    } else {
        Edit::InPlace
    }
}
