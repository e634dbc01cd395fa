//! System and sysbatch jobs, which run each group on every node that qualifies.

mod standing;

use fastrand::Rng;
use model::{Allocation, ClientStatus, Desired, JobKind, Rescheduling, Timestamp};

use crate::cluster::Member;
use crate::failure::Rejection;
use crate::needs::Needs;
use crate::placer::Placer;
use crate::reconcile::{ADDRESS_GONE, Edit, NOT_NEEDED, RESCHEDULED, UPDATING, edit, lost_address};
use crate::reschedule::{self, Verdict};
use crate::spread::Spread;
use crate::{Input, Plan, Step, ports};
use standing::{GroupOutcome, find_holders, pace};

/// One of a group's places on one node, which needs a new allocation.
struct Opening<'a> {
    needs: &'a Needs<'a>,
    ordinal: u32,
    previous: Option<&'a Allocation>,
    stop_previous: Option<&'static str>,
    history: Vec<Rescheduling>,
}

impl<'a> Opening<'a> {
    fn running(&self) -> Option<&'a Allocation> {
        self.previous.filter(|previous| previous.is_live())
    }

    fn is_paced(&self) -> bool {
        self.stop_previous == Some(UPDATING)
    }
}

struct Planner<'a> {
    input: &'a Input<'a>,
    placer: Placer<'a>,
    rng: Rng,
    /// By position.
    groups: Vec<GroupOutcome>,
    plan: Plan,
}

/// `freed` have given up their grants in earlier steps.
pub(crate) fn schedule(input: &Input, freed: &[Allocation]) -> Plan {
    let job = &input.job.job;
    let mut groups = Needs::of_each_group(job);
    groups.retain(|_| !job.stop);
    let static_numbers = ports::static_numbers(job);
    let mut rng = Rng::with_seed(input.seed);
    let (holders, surplus) = find_holders(input, &groups);
    let mut spread = Spread::default();
    for holder in holders.values().filter(|holder| holder.is_live()) {
        let needs = groups.iter().find(|needs| needs.group.name == holder.group);
        if let Some((needs, member)) = needs.zip(input.cluster.member(holder.node_id)) {
            spread.add(needs, &member.node);
        }
    }
    let mut planner = Planner {
        input,
        placer: Placer::new(input.cluster, &static_numbers, spread, rng.fork()),
        rng,
        groups: groups.iter().map(|needs| pace(input, needs, holders.values().copied())).collect(),
        plan: Plan::default(),
    };
    freed.iter().for_each(|allocation| planner.placer.release_grant(allocation));
    for allocation in surplus {
        planner.placer.release_grant(allocation);
        planner.stop(allocation, NOT_NEEDED);
    }
    for member in input.cluster.members() {
        let places =
            groups.iter().flat_map(|needs| (0..needs.rules.count).map(move |n| (needs, n)));
        let openings = places.filter_map(|(needs, ordinal)| {
            let holder = holders.get(&(member.node.id, &needs.group.name, ordinal));
            planner.review(member, needs, ordinal, holder.copied())
        });
        let (replacements, vacancies): (Vec<_>, Vec<_>) =
            openings.partition(|opening| opening.running().is_some());
        // Together first, so that two groups can swap static ports.
        let is_done = replacements.len() > 1 && planner.fill(member, &replacements).is_ok();
        for opening in replacements.into_iter().filter(|_| !is_done).chain(vacancies) {
            planner.fill_alone(member, opening);
        }
    }
    planner.conclude(&groups)
}

impl<'a> Planner<'a> {
    /// Does what needs no new allocation, and says whether one is needed.
    fn review(
        &mut self,
        member: &Member,
        needs: &'a Needs<'a>,
        ordinal: u32,
        holder: Option<&'a Allocation>,
    ) -> Option<Opening<'a>> {
        let mut opening =
            Opening { needs, ordinal, previous: holder, stop_previous: None, history: Vec::new() };
        let Some(holder) = holder else { return Some(opening) };
        let is_current = holder.job_index == self.input.job.index;
        self.groups[needs.position].has_node |= is_current;
        if holder.is_live() {
            opening.stop_previous = Some(self.reason_to_replace(member, needs, holder)?);
        } else if holder.status.client == ClientStatus::Lost && !holder.was_drained() {
            opening.stop_previous = Some(Desired::LOST);
        } else if is_current && self.input.job.job.kind == JobKind::SysBatch {
            return None;
        } else if holder.status.client == ClientStatus::Failed {
            opening.stop_previous = Some(RESCHEDULED);
            match reschedule::judge(holder, &needs.rules.reschedule, self.input.now) {
                _ if !is_current => {}
                Verdict::GiveUp => return None,
                Verdict::WaitUntil(due) => {
                    self.wake_by(due);
                    return None;
                }
                Verdict::Now(history) => opening.history = history,
            }
        }
        Some(opening)
    }

    fn reason_to_replace(
        &mut self,
        member: &Member,
        needs: &Needs,
        holder: &Allocation,
    ) -> Option<&'static str> {
        let edit = edit(self.input, needs, holder.job_index);
        if matches!(edit, Edit::Placement | Edit::Replace) && needs.allows(&member.node).is_err() {
            self.placer.release(needs, holder);
            self.stop(holder, NOT_NEEDED);
            return None;
        }
        self.groups[needs.position].has_node = true;
        match edit {
            Edit::Replace => return Some(UPDATING),
            Edit::InPlace | Edit::Placement => self.plan.steps.push(Step::Update { id: holder.id }),
            Edit::None => {}
        }
        lost_address(&member.node, holder).then_some(ADDRESS_GONE)
    }

    fn fill_alone(&mut self, member: &Member, opening: Opening) {
        let (position, is_running) = (opening.needs.position, opening.running().is_some());
        match self.fill(member, &[opening]) {
            Ok(()) | Err(None | Some(Rejection::OutOfScope)) => {}
            Err(Some(rejection)) => {
                let is_owed = is_running || matches!(rejection, Rejection::Exhausted(_));
                self.groups[position].unplaced += u32::from(is_owed);
                self.groups[position].rejections.record(rejection);
            }
        }
    }

    /// Fills all or none. Nothing is stopped unless its replacement has a place. The error is
    /// `None` if one must wait its turn.
    fn fill(&mut self, member: &Member, party: &[Opening]) -> Result<(), Option<Rejection>> {
        if party.iter().filter_map(Opening::running).any(Allocation::is_unknown) {
            return Err(None);
        }
        for opening in party.iter().filter(|opening| opening.is_paced()) {
            let group = &self.groups[opening.needs.position];
            if group.allowance == 0 {
                group.freed_at.into_iter().for_each(|time| self.wake_by(time));
                return Err(None);
            }
        }
        let leaving = || party.iter().filter_map(|it| Some((it, it.running()?)));
        leaving().for_each(|(opening, old)| self.placer.release(opening.needs, old));
        let mut placed = Vec::new();
        for Opening { needs, ordinal, previous, history, .. } in party {
            match self.placer.fit(needs, member) {
                Ok(spot) => {
                    let new = Allocation {
                        reschedulings: history.clone(),
                        ..spot.allocation(self.input, &mut self.rng, needs, *ordinal, *previous)
                    };
                    self.placer.take(needs, &new);
                    placed.push(new);
                }
                Err(rejection) => {
                    party
                        .iter()
                        .zip(&placed)
                        .for_each(|(it, new)| self.placer.release(it.needs, new));
                    leaving().for_each(|(opening, old)| self.placer.take(opening.needs, old));
                    return Err(Some(rejection));
                }
            }
        }
        let is_exchange = party.len() > 1;
        for (opening, old) in leaving().filter(|_| is_exchange) {
            self.stop(old, opening.stop_previous.unwrap_or(UPDATING));
        }
        for (opening, new) in party.iter().zip(placed) {
            let group = &mut self.groups[opening.needs.position];
            group.has_node = true;
            group.allowance = group.allowance.saturating_sub(opening.previous.is_some().into());
            let stop_previous = opening.stop_previous.filter(|_| !is_exchange).map(str::to_owned);
            self.plan.steps.push(Step::Place { allocation: Box::new(new), stop_previous });
        }
        Ok(())
    }

    /// A node that does not qualify is no failure, unless none does.
    fn conclude(mut self, groups: &[Needs]) -> Plan {
        for (needs, group) in groups.iter().zip(self.groups) {
            let unplaced = group.unplaced.max((needs.rules.count > 0 && !group.has_node).into());
            if unplaced > 0 {
                let mut failure = group.rejections.explain(needs, self.input.cluster);
                failure.unplaced = unplaced;
                self.plan.failures.insert(needs.group.name.clone(), failure);
            }
        }
        self.plan
    }

    fn stop(&mut self, allocation: &Allocation, reason: &str) {
        self.plan.steps.push(Step::Stop { id: allocation.id, reason: reason.to_owned() });
    }

    fn wake_by(&mut self, due: Timestamp) {
        self.plan.wake_at = Some(self.plan.wake_at.map_or(due, |earlier| earlier.min(due)));
    }
}
