//! Makes the set of allocations what the server's assignment says.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, PoisonError};

use model::AllocId;
use model::protocol::{Assignment, Generation};

use crate::Shared;
use crate::allocation::Allocation;
use crate::facts::Facts;
use crate::record::{Progress, Record, Wanted};

#[derive(Debug, thiserror::Error)]
#[error(
    "the server's state is not the one that this node's running tasks came from: it is new, or \
     older. They are left running, and no new ones are taken. Restore the servers' snapshot; \
     or put their store back, and restart this agent. To let this store stand, and stop the tasks \
     that it does not name, save a snapshot of it and restore that, if it is the same cluster's; \
     or else stop them by hand, then delete {0}"
)]
pub struct Foreign(PathBuf);

/// What changes only with an assignment.
pub(crate) struct Ledger {
    pub header: crate::record::Header,
    /// Allocations that have files and no record.
    pub orphans: BTreeSet<AllocId>,
    /// Those that the server knows to be over.
    pub finished: BTreeSet<AllocId>,
    /// Set once the node is being cleared, after which it takes no more work.
    pub is_closed: bool,
    /// Set on meeting an older copy of its own store, whose index will catch up with other changes.
    pub has_seen_older: bool,
}

impl Shared {
    /// Effects wait for the database, so the assignment is saved before it is acted on.
    pub(crate) fn reconcile(self: &Arc<Self>, assignment: Assignment) -> Result<(), Foreign> {
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        if ledger.is_closed {
            return Ok(());
        }
        failpoint::reach(failpoint::Step::AssignmentReceived);
        let known = self.allocations.borrow().clone();
        let Assignment { generation, groups, finished } = assignment;
        self.admit(&mut ledger, generation)?;
        ledger.header.generation = Some(generation);
        self.database.write(vec![Record::Header(ledger.header).put()]);

        let mut named = BTreeSet::new();
        let mut fresh = Vec::new();
        for group in groups {
            let spec = Arc::new(group.spec);
            for mut assigned in group.allocations {
                named.insert(assigned.id);
                let spec = spec.clone();
                if let Some(allocation) = known.get(&assigned.id) {
                    let Wanted { facts, is_given_up, .. } = allocation.wanted.borrow().clone();
                    assigned.stop |= is_given_up;
                    allocation.want(Wanted { assigned, spec, facts, is_given_up });
                } else {
                    let facts = Facts::gather(&spec.replace, &self.description.borrow());
                    fresh.push(Wanted { assigned, spec, facts, is_given_up: false });
                }
            }
        }
        for (id, allocation) in known.iter().filter(|(id, _)| !named.contains(id)) {
            if finished.contains(id) { allocation.stop() } else { allocation.discard() }
        }
        self.collect(&mut ledger.orphans, &named, &finished);
        for wanted in &fresh {
            self.database.write(vec![Record::Wanted(wanted.clone()).put()]);
        }
        self.launch(fresh.into_iter().map(|wanted| (wanted, Progress::default())), false);
        ledger.finished = finished;
        drop(ledger);
        self.trim_finished();
        Ok(())
    }

    /// Refuses the word of a store that the running tasks did not come from.
    pub(crate) fn admit(&self, ledger: &mut Ledger, generation: Generation) -> Result<(), Foreign> {
        let Some(last) = ledger.header.generation else { return Ok(()) };
        let is_same_store = (generation.cluster, generation.epoch) == (last.cluster, last.epoch);
        let refuses = (!generation.may_follow(&last) || (is_same_store && ledger.has_seen_older))
            && self.allocations.borrow().values().any(|allocation| !allocation.is_over());
        ledger.has_seen_older = refuses && (ledger.has_seen_older || is_same_store);
        self.upkeep
            .send_if_modified(|it| std::mem::replace(&mut it.refuses_store, refuses) != refuses);
        if refuses { Err(Foreign(self.state_dir.database())) } else { Ok(()) }
    }

    /// Starts a runner for each allocation. `recovering` says that they come from the database.
    pub(crate) fn launch(
        self: &Arc<Self>,
        allocations: impl Iterator<Item = (Wanted, Progress)>,
        recovering: bool,
    ) {
        let make = |(wanted, progress): (Wanted, Progress)| {
            (wanted.assigned.id, Arc::new(Allocation::new(self.clone(), wanted, progress)))
        };
        let added: BTreeMap<AllocId, _> = allocations.map(make).collect();
        self.allocations.send_modify(|all| all.extend(added.clone()));
        let all = self.allocations.borrow();
        let leaving: Vec<_> =
            all.values().filter(|other| other.is_stopped() && !other.is_over()).collect();
        for allocation in added.into_values() {
            let ahead = leaving.iter().filter(|other| allocation.must_follow(other));
            let ahead = ahead.map(|other| Arc::clone(other)).collect();
            tokio::spawn(allocation.run(ahead, recovering));
        }
    }

    pub(crate) fn allocation(&self, id: AllocId) -> Option<Arc<Allocation>> {
        self.allocations.borrow().get(&id).cloned()
    }
}
