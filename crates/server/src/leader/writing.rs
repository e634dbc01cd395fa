//! From a decision to the store, and then to the state in memory.

use std::sync::PoisonError;

use failpoint::Step;
use model::{Index, JobId, Timestamp};

use super::{Leader, contact};
use crate::decide::{Chance, Receipt, Refusal};
use crate::figures;
use crate::record::{Change, Unit};
use crate::state::State;

impl Leader {
    /// Commits what `decide` chooses, and gives its answer with the index of the last commit.
    pub(crate) fn write<T>(
        &mut self,
        decide: impl FnOnce(&State, &mut Chance) -> Result<(Vec<Unit>, T), Refusal>,
    ) -> Result<(T, Index), Refusal> {
        let (units, answer) = self.decide(decide)?;
        self.commit(&units)?;
        Ok((answer, self.store.index()))
    }

    /// The same for a job that is run or stopped, which may leave old versions to sweep.
    pub(crate) fn write_job(
        &mut self,
        job: JobId,
        decide: impl FnOnce(&State, &mut Chance) -> Result<(Unit, Receipt), Refusal>,
    ) -> Result<Receipt, Refusal> {
        self.unswept.push(job);
        let (unit, receipt) = self.decide(decide)?;
        self.commit(&[unit])?;
        failpoint::reach(Step::JobSaved);
        Ok(receipt)
    }

    /// Commits the units in order, in as few commits as the store's limits allow.
    pub(super) fn commit(&mut self, mut units: &[Unit]) -> Result<(), store::Error> {
        while !units.is_empty() {
            let (index, now) = (self.store.index() + 1, Timestamp::now());
            let stamp =
                |unit: &Unit| unit.iter().map(|change| change.stamped(index, now)).collect();
            let mut stamped: Vec<Unit> = Vec::new();
            let operations = store::pack(units.iter().map(|unit| {
                let unit: Unit = stamp(unit);
                let operations = unit.iter().map(Change::operation).collect();
                stamped.push(unit);
                operations
            }));
            self.check_term()?;
            let committed = figures::COMMIT.time(|| self.store.commit(&operations.concat()));
            if let Some(error) = committed.as_ref().err().filter(|error| error.ends_term()) {
                tracing::warn!("stepping down, since {error}; running tasks are not affected");
                self.retire();
            }
            committed?;

            let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
            state.index = index;
            stamped.truncate(operations.len());
            let news = contact::news_of_nodes(&state, &stamped);
            state.apply_and_tell(stamped.into_iter().flatten());
            drop(state);
            news.iter().for_each(|line| tracing::warn!("{line}"));
            self.tell_of_commit();
            units = &units[operations.len()..];
        }
        Ok(())
    }

    fn tell_of_commit(&self) {
        let state = self.state.read().unwrap_or_else(PoisonError::into_inner);
        self.announce.send_replace(state.index);
        self.links.prompt_assigned(&state);
        if crate::answers::last_change(&state).max(state.changed.intentions) == state.index {
            self.shared_news.send_replace(());
        }
    }
}
