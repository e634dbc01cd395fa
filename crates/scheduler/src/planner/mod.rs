//! Turns what must change into steps, in an order that is valid after each one.

mod exchange;

use std::mem;

use fastrand::Rng;
use model::{Allocation, Node, NodeId, Role};

use crate::candidates::{Candidates, Decks};
use crate::needs::Needs;
use crate::pace::{self, Allowance};
use crate::placer::{Placer, Spot};
use crate::reconcile::{
    ADDRESS_GONE, Edit, NOT_NEEDED, Seat, UPDATING, Vacancy, Wanted, lost_address, reconcile,
};
use crate::spread::Spread;
use crate::waiting::{self, Waiting};
use crate::{Input, Plan, Step, ports};

/// `freed` have given up their grants in earlier steps.
pub(crate) fn schedule(input: &Input, freed: &[Allocation]) -> Plan {
    let groups = Needs::of_each_group(&input.job.job);
    let static_numbers = ports::static_numbers(&input.job.job);
    let held = pace::held_versions(input);
    let held = held.iter().map(|(index, job)| (*index, Needs::of_each_group(job))).collect();
    let work = reconcile(input, &groups, &held);

    let (mut live, mut current) = (Spread::default(), Spread::default());
    for wanted in &work.wanted {
        if let Some(node) = node_of(input, wanted.allocation) {
            live.add(wanted.needs, node);
            if wanted.edit == Edit::None {
                current.add(wanted.needs, node);
            }
        }
    }
    let mut rng = Rng::with_seed(input.seed);
    let mut planner = Planner {
        input,
        placer: Placer::new(input.cluster, &static_numbers, live, rng.fork()),
        current,
        allowance: work.allowance,
        waiting: Waiting::default(),
        rng,
        plan: Plan { wake_at: work.wake_at, ..Plan::default() },
    };
    freed.iter().for_each(|allocation| planner.placer.release_grant(allocation));
    // Before those that they take over from are stopped, in case the plan is cut short.
    planner.plan.steps.extend(work.promoted.iter().map(|canary| Step::Update { id: canary.id }));
    for allocation in work.surplus {
        planner.placer.release_grant(allocation);
        planner.plan.steps.push(Step::Stop { id: allocation.id, reason: NOT_NEEDED.to_owned() });
    }

    // One step can make room for another, so go on until a whole pass does nothing. That pass is
    // what a second run would do, and its failures describe the state that the plan leaves.
    let mut outdated = work.wanted;
    let (mut paced, mut vacancies): (Vec<_>, Vec<_>) =
        work.vacancies.into_iter().partition(|it| planner.allowance.limits(it.needs.position));
    if input.deployment.is_some() {
        // Replacing one that is not serving costs nothing, so those go first.
        outdated.sort_by_key(|wanted| is_serving(wanted.allocation));
    }
    loop {
        let steps = planner.plan.steps.len();
        planner.plan.failures.clear();
        planner.waiting = Waiting::default();
        outdated.retain_mut(|wanted| !planner.keep(wanted));
        // What a deployment adds counts against what it may replace.
        planner.fill(&mut paced);
        planner.replace_singly(&mut outdated);
        planner.exchange(&mut outdated);
        planner.fill(&mut vacancies);
        if planner.plan.steps.len() == steps {
            planner.waiting.report(&groups, input.cluster, &mut planner.plan);
            return planner.plan;
        }
    }
}

struct Planner<'a> {
    input: &'a Input<'a>,
    placer: Placer<'a>,
    /// Counts only allocations of the newest version, so that of those which a new `distinct_*`
    /// finds together, as many stay as it allows.
    current: Spread,
    allowance: Allowance,
    waiting: Waiting,
    rng: Rng,
    plan: Plan,
}

impl<'a> Planner<'a> {
    /// Updates the allocation in place if that can be done. False if it needs replacing.
    fn keep(&mut self, wanted: &mut Wanted) -> bool {
        let Wanted { needs, allocation, edit } = *wanted;
        let node = node_of(self.input, allocation);
        let misplaced = |node| self.current.admits(needs, node).is_err();
        match edit {
            Edit::Replace => return false,
            Edit::Placement if node.is_some_and(misplaced) => return false,
            Edit::Placement | Edit::InPlace => {
                self.plan.steps.push(Step::Update { id: allocation.id });
                wanted.edit = Edit::None;
                if let Some(node) = node {
                    self.current.add(needs, node);
                }
            }
            Edit::None => {}
        }
        !node.is_some_and(|node| lost_address(node, allocation))
    }

    /// Replaces those that fit once they alone have made way.
    fn replace_singly(&mut self, outdated: &mut Vec<Wanted>) {
        let mut decks = Decks::new(self.input, self.rng.fork());
        let mut reportable = self.allowance.clone();
        outdated.retain(|wanted| {
            let Wanted { needs, allocation: old, edit } = *wanted;
            if edit != Edit::None && self.allowance.is_spent(needs.position) {
                return true;
            }
            if waiting::is_out_of_reach(self.input, old) {
                self.waiting.add(needs, old);
                return true;
            }
            self.placer.release(needs, old);
            let Some(spot) = self.placer.search_from(needs, decks.of(needs), old.node_id) else {
                self.placer.take(needs, old);
                if reportable.take(needs.position) || edit == Edit::None {
                    self.report(needs, decks.of(needs));
                }
                return true;
            };
            let new = self.allocate(needs, self.seat_of(old), Some(old), spot);
            let reason = self.retire(wanted);
            self.place(needs, new, Some(reason));
            false
        });
    }

    fn fill(&mut self, vacancies: &mut Vec<Vacancy>) {
        let mut decks = Decks::new(self.input, self.rng.fork());
        vacancies.retain_mut(|vacancy| {
            let needs = vacancy.needs;
            if let Some(previous) = waiting::keeps_files(self.input, needs, vacancy.previous) {
                self.waiting.add(needs, previous);
                return true;
            }
            let avoid = nodes_to_avoid(vacancy);
            let sticky = self.placer.try_sticky(needs, vacancy.previous);
            let Some(spot) = sticky.or_else(|| self.placer.search(needs, decks.of(needs), &avoid))
            else {
                self.report(needs, decks.of(needs));
                return true;
            };
            let mut new = self.allocate(needs, vacancy.seat, vacancy.previous, spot);
            if vacancy.previous.is_none() {
                self.allowance.take(needs.position);
            }
            new.reschedulings = mem::take(&mut vacancy.history);
            self.place(needs, new, vacancy.stop_previous);
            false
        });
    }

    fn seat_of(&self, replaced: &Allocation) -> Seat {
        let role = if replaced.is_canary() { Role::Canary } else { Role::Regular };
        Seat { version: self.input.job.index, ordinal: replaced.ordinal, role }
    }

    /// Makes an allocation, and takes its grant.
    fn allocate(
        &mut self,
        needs: &Needs,
        Seat { version, ordinal, role }: Seat,
        previous: Option<&Allocation>,
        spot: Spot,
    ) -> Allocation {
        let deployment = self.input.deployment.filter(|it| it.job_index == version);
        let allocation = Allocation {
            job_index: version,
            trial: deployment.and_then(|it| it.trial(&needs.group.name, role)),
            ..spot.allocation(self.input, &mut self.rng, needs, ordinal, previous)
        };
        self.placer.take(needs, &allocation);
        allocation
    }

    fn place(&mut self, needs: &Needs, allocation: Allocation, stop_previous: Option<&str>) {
        if let Some(node) = node_of(self.input, &allocation) {
            self.current.add(needs, node);
        }
        let stop_previous = stop_previous.map(str::to_owned);
        self.plan.steps.push(Step::Place { allocation: Box::new(allocation), stop_previous });
    }

    /// Forgets an allocation that has been replaced, and says why it was.
    fn retire(&mut self, wanted: &Wanted) -> &'static str {
        self.allowance.take(wanted.needs.position);
        if wanted.edit != Edit::None {
            return UPDATING;
        }
        if let Some(node) = node_of(self.input, wanted.allocation) {
            self.current.remove(wanted.needs, node);
        }
        ADDRESS_GONE
    }

    fn report(&mut self, needs: &Needs, spent: &Candidates) {
        let explain = || spent.rejections.explain(needs, self.input.cluster);
        self.plan.failures.entry(needs.group.name.clone()).or_insert_with(explain).unplaced += 1;
    }
}

fn node_of<'a>(input: &Input<'a>, allocation: &Allocation) -> Option<&'a Node> {
    input.cluster.member(allocation.node_id).map(|member| &*member.node)
}

fn is_serving(allocation: &Allocation) -> bool {
    allocation.status.client == model::ClientStatus::Running
        && allocation.is_healthy() != Some(false)
}

fn nodes_to_avoid(vacancy: &Vacancy) -> Vec<NodeId> {
    vacancy.history.iter().map(|rescheduling| rescheduling.failed_on).collect()
}
