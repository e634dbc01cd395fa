//! Replacements that need each other's room.

use std::collections::BTreeSet;
use std::mem;

use fastrand::Rng;
use model::Allocation;

use super::Planner;
use crate::candidates::Decks;
use crate::reconcile::Wanted;
use crate::{Step, waiting};

/// Attempts at an exchange that leave out single misfits. Later ones leave out their whole groups,
/// which bounds the work.
const FINE_ATTEMPTS: usize = 4;

impl Planner<'_> {
    /// Replaces those that fit only when several make way at once, as when two groups swap static
    /// ports. None is stopped unless its own replacement has a place.
    pub(super) fn exchange(&mut self, outdated: &mut Vec<Wanted>) {
        let mut party = outdated.clone();
        party.retain(|wanted| !waiting::is_out_of_reach(self.input, wanted.allocation));
        if self.input.deployment.is_some() {
            // Only some may go, and it is those on one node that make way for each other.
            party.sort_by_key(|wanted| wanted.allocation.node_id);
            let mut allowance = self.allowance.clone();
            party.retain(|wanted| allowance.take(wanted.needs.position));
        }
        let mut attempts = 0;
        while party.len() > 1 {
            let before = self.placer.clone();
            let placed = self.try_together(&party);
            if placed.iter().all(Option::is_some) {
                for wanted in &party {
                    let reason = self.retire(wanted).to_owned();
                    self.plan.steps.push(Step::Stop { id: wanted.allocation.id, reason });
                }
                for (wanted, new) in party.iter().zip(placed.into_iter().flatten()) {
                    self.place(wanted.needs, new, None);
                }
                let gone: BTreeSet<_> = party.iter().map(|wanted| wanted.allocation.id).collect();
                return outdated.retain(|wanted| !gone.contains(&wanted.allocation.id));
            }
            self.placer = before;
            attempts += 1;
            let mut misfit_groups = BTreeSet::new();
            for (wanted, new) in mem::take(&mut party).into_iter().zip(placed) {
                match new {
                    Some(_) => party.push(wanted),
                    None => _ = misfit_groups.insert(wanted.needs.position),
                }
            }
            if attempts >= FINE_ATTEMPTS {
                party.retain(|wanted| !misfit_groups.contains(&wanted.needs.position));
            }
        }
    }

    fn try_together(&mut self, party: &[Wanted]) -> Vec<Option<Allocation>> {
        for wanted in party {
            self.placer.release(wanted.needs, wanted.allocation);
        }
        // Whether an exchange works can turn on the nodes chosen. They do not follow the seed, so
        // that what fails now does not succeed by chance when nothing has changed.
        let mut decks = Decks::new(self.input, Rng::with_seed(0));
        let mut placed = vec![None; party.len()];
        for moving in [false, true] {
            let open = party.iter().zip(&mut placed).filter(|(_, new)| new.is_none());
            for (&Wanted { needs, allocation: old, .. }, new) in open {
                let spot = if moving {
                    self.placer.search(needs, decks.of(needs), &[])
                } else {
                    self.placer.try_node(needs, old.node_id)
                };
                *new = spot.map(|spot| self.allocate(needs, self.seat_of(old), Some(old), spot));
            }
        }
        placed
    }
}
