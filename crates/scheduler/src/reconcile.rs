//! Compares a job with its allocations, to find what must change. It places nothing.

use std::collections::{BTreeMap, HashMap};

use model::{
    Allocation, ClientStatus, Desired, GroupName, Index, JobKind, Node, Rescheduling, Role,
    Timestamp, classify,
};

use crate::Input;
use crate::needs::Needs;
use crate::pace::{Allowance, Stage};
use crate::reschedule::{self, Verdict};

pub(crate) const NOT_NEEDED: &str = "alloc not needed due to job update";
pub(crate) const UPDATING: &str = "alloc is being updated due to job update";
pub(crate) const ADDRESS_GONE: &str =
    "alloc is being replaced because its node lost the address of its port";
pub(crate) const RESCHEDULED: &str = "alloc was rescheduled because it failed";

#[derive(Default)]
pub(crate) struct Work<'a> {
    /// Live, and no longer asked for.
    pub(crate) surplus: Vec<&'a Allocation>,
    /// Live and asked for, by group and ordinal.
    pub(crate) wanted: Vec<Wanted<'a>>,
    /// Canaries that take over their ordinals now.
    pub(crate) promoted: Vec<&'a Allocation>,
    pub(crate) allowance: Allowance,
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
    /// In place, unless a new `distinct_*` finds it with too many others.
    Placement,
    Replace,
}

/// An ordinal that needs a new allocation.
pub(crate) struct Vacancy<'a> {
    pub(crate) needs: &'a Needs<'a>,
    pub(crate) seat: Seat,
    pub(crate) previous: Option<&'a Allocation>,
    pub(crate) stop_previous: Option<&'static str>,
    pub(crate) history: Vec<Rescheduling>,
}

/// What a new allocation is to be.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub(crate) version: Index,
    pub(crate) ordinal: u32,
    pub(crate) role: Role,
}

/// `held` has the groups of the older versions that a deployment holds allocations on.
pub(crate) fn reconcile<'a>(
    input: &Input<'a>,
    groups: &'a [Needs<'a>],
    held: &'a BTreeMap<Index, Vec<Needs<'a>>>,
) -> Work<'a> {
    let mut work = Work::default();
    let groups = if input.job.job.stop { &[] } else { groups };
    let stage_of = |needs: &Needs| Stage::of(input.deployment, &needs.group.name);
    let asked: BTreeMap<&GroupName, _> =
        groups.iter().map(|it| (&it.group.name, (it.rules.count, stage_of(it)))).collect();

    // An ordinal belongs to its live allocation, or else to the last that ended by itself.
    let mut claims: Vec<&Allocation> = input.allocations.to_vec();
    let is_owed = |each: &Allocation| {
        each.desired == Desired::Run || each.is_migrating() || each.was_drained()
    };
    claims.retain(|each| each.is_live() || (is_owed(each) && each.next.is_none()));
    claims.sort_by_key(|each| (each.is_live(), each.job_index, each.stamps.create_index, each.id));
    let mut holders = HashMap::new();
    for claim in claims.into_iter().rev() {
        let role = asked.get(&claim.group).and_then(|asked| role_of(input, claim, *asked));
        let slot = (&claim.group, claim.ordinal, role == Some(Role::Canary));
        if role.is_some() && !holders.contains_key(&slot) {
            holders.insert(slot, claim);
            if role == Some(Role::PromotedCanary) && claim.is_live() {
                work.promoted.push(claim);
            }
        } else if claim.is_live() {
            work.surplus.push(claim);
        }
    }

    for needs in groups {
        let (name, stage) = (&needs.group.name, stage_of(needs));
        let seats = |count, role| {
            (0..count).map(move |ordinal| Seat { version: input.job.index, ordinal, role })
        };
        let holder =
            |seat: Seat| holders.get(&(name, seat.ordinal, seat.role == Role::Canary)).copied();
        let regular = seats(needs.rules.count, Role::Regular);
        let members = regular.clone().filter_map(holder);
        work.allowance.set(needs.position, stage, input, members.clone());
        let mut edits = BTreeMap::new();
        let mut edit_of = |it: &Allocation| {
            let edit =
                edits.entry(it.job_index).or_insert_with(|| edit(input, needs, it.job_index));
            if *edit == Edit::Placement && is_barred(input, needs, it) {
                Edit::Replace
            } else {
                *edit
            }
        };
        let is_all_new = members.clone().all(|it| it.job_index == input.job.index);
        let may_add = |role| match stage {
            Stage::Free | Stage::Rolling => true,
            Stage::Canaries(_) => role == Role::Canary,
            Stage::Paused(_) => false,
            // With nothing older left to protect, waiting would only leave the job short.
            Stage::Failed => is_all_new,
        };

        for seat in seats(stage.canaries(), Role::Canary).chain(regular) {
            match holder(seat) {
                Some(allocation) if allocation.is_live() => {
                    work.wanted.push(Wanted { needs, allocation, edit: edit_of(allocation) });
                }
                Some(ended) if stage.holds_back() && edit_of(ended) == Edit::Replace => {
                    let version = ended.job_index;
                    if let Some(old) = held.get(&version).and_then(|it| it.get(needs.position)) {
                        work.refill(input, old, Seat { version, ..seat }, Some(ended));
                    }
                }
                None if !may_add(seat.role) => {}
                ended => work.refill(input, needs, seat, ended),
            }
        }
    }
    work
}

/// `None` if it is not asked for.
fn role_of(input: &Input, claim: &Allocation, (count, stage): (u32, Stage)) -> Option<Role> {
    let (role, most) = match stage.canaries() {
        _ if !claim.is_canary() => (Role::Regular, count),
        _ if claim.job_index != input.job.index || stage == Stage::Failed => return None,
        0 => (Role::PromotedCanary, count),
        canaries => (Role::Canary, canaries),
    };
    (claim.ordinal < most).then_some(role)
}

/// Whether the newest version's own words rule out the node that it is on.
fn is_barred(input: &Input, needs: &Needs, allocation: &Allocation) -> bool {
    let member = input.cluster.member(allocation.node_id);
    member.is_some_and(|member| needs.allows(&member.node).is_err())
}

impl<'a> Work<'a> {
    fn refill(
        &mut self,
        input: &Input,
        needs: &'a Needs<'a>,
        seat: Seat,
        ended: Option<&'a Allocation>,
    ) {
        let mut vacancy =
            Vacancy { needs, seat, previous: ended, stop_previous: None, history: Vec::new() };
        if let Some(lost) = ended.filter(|ended| ended.status.client == ClientStatus::Lost) {
            if let Some(due) = stopped_by(input, lost).filter(|due| *due > input.now) {
                return self.wake_by(due);
            }
            vacancy.stop_previous = (lost.desired == Desired::Run).then_some(Desired::LOST);
        }
        // One that was moved or lost is replaced at once, and uses no attempt.
        let is_cut_short = |ended: &Allocation| {
            ended.is_migrating()
                || (ended.status.client == ClientStatus::Lost && !ended.was_drained())
        };
        if let Some(ended) = ended.filter(|ended| !is_cut_short(ended)) {
            // Any new version starts afresh: finished work runs again, and failures are forgotten.
            let same_version = ended.job_index == seat.version;
            if ended.status.client == ClientStatus::Failed && !ended.was_drained() {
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

/// When its node will have stopped it, by its `stop_on_client_after`.
fn stopped_by(input: &Input, lost: &Allocation) -> Option<Timestamp> {
    let group = input.versions.get(&lost.job_index)?.job.group(&lost.group)?;
    lost.absent_since?.checked_add(group.disconnect.stop_on_client_after?).ok()
}

pub(crate) fn edit(input: &Input, needs: &Needs, from: Index) -> Edit {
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

pub(crate) fn lost_address(node: &Node, allocation: &Allocation) -> bool {
    // An address that the node still offers is not lost: the replacement would get it again.
    let offered = |ip| node.host_networks.values().any(|network| network.addresses.contains(ip));
    let mut addresses = allocation.grant.ports.values().map(|port| &port.host_ip);
    addresses.any(|ip| !node.addresses.contains(ip) && !offered(ip))
}
