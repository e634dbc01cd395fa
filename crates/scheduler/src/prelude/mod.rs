//! What follows from nodes that drain, go away and come back. It is decided first, and the planner
//! then sees the allocations as it leaves them.

mod drain;
mod rivals;

use std::borrow::Cow;

use model::{Allocation, Desired};

use crate::cluster::Contact;
use crate::reconcile::NOT_NEEDED;
use crate::{Input, Step};

pub(crate) struct Prelude<'a> {
    input: &'a Input<'a>,
    /// By id.
    pub(crate) allocations: Vec<Cow<'a, Allocation>>,
    pub(crate) steps: Vec<Step>,
    /// Those that give up their grants in these steps.
    pub(crate) freed: Vec<Allocation>,
}

impl<'a> Prelude<'a> {
    /// `None` if all the job's nodes are as they should be.
    pub(crate) fn of(input: &'a Input<'a>) -> Option<Self> {
        let is_concerned = |each: &&Allocation| {
            is_astray(each) || (each.is_live() && input.cluster.is_draining(each.node_id))
        };
        if !input.allocations.iter().any(is_concerned) {
            return None;
        }
        let mut allocations: Vec<_> =
            input.allocations.iter().copied().map(Cow::Borrowed).collect();
        allocations.sort_by_key(|each| each.id);
        let mut prelude = Self { input, allocations, steps: Vec::new(), freed: Vec::new() };
        for position in prelude.find(|each| is_astray(each) && !is_asked_for(input, each)) {
            prelude.stop(position, NOT_NEEDED);
        }
        if !input.job.job.kind.is_per_node() {
            prelude.choose_among_rivals();
            prelude.drain();
            prelude.vacate_unknown();
        }
        Some(prelude)
    }

    /// An unknown allocation keeps its grant and is not stopped, but gives up its ordinal.
    fn vacate_unknown(&mut self) {
        let input = self.input;
        for each in self.allocations.iter_mut().filter(|it| it.is_live() && it.is_unknown()) {
            let group = input.job.job.group(&each.group);
            let is_replaced = group.is_some_and(|group| group.disconnect.replace)
                && input.cluster.contact(each.node_id) == Contact::Gone;
            if is_replaced || each.next.is_some() {
                each.to_mut().desired = Desired::Stop { reason: Desired::MIGRATING.to_owned() };
            }
        }
    }

    fn find(&self, holds: impl Fn(&Allocation) -> bool) -> Vec<usize> {
        (0..self.allocations.len()).filter(|position| holds(&self.allocations[*position])).collect()
    }

    fn stop(&mut self, position: usize, reason: &str) {
        let allocation = self.allocations[position].to_mut();
        self.freed.extend(allocation.is_live().then(|| allocation.clone()));
        allocation.stop(reason);
        self.steps.push(Step::Stop { id: allocation.id, reason: reason.to_owned() });
    }
}

/// Whether it is away, or has come back to find itself replaced.
fn is_astray(allocation: &Allocation) -> bool {
    allocation.may_return()
        || (allocation.is_live() && (allocation.is_unknown() || allocation.next.is_some()))
}

fn is_asked_for(input: &Input, allocation: &Allocation) -> bool {
    let job = &input.job.job;
    job.group(&allocation.group).filter(|_| !job.stop).is_some_and(|group| {
        if allocation.is_canary() {
            allocation.job_index == input.job.index && allocation.ordinal < group.update.canary
        } else {
            allocation.ordinal < group.count
        }
    })
}
