//! What the leader does unasked: evaluations, timers and the collection of garbage.

use std::time::{Duration, Instant};

use failpoint::Step;
use model::{Index, JobId, Retention, Timestamp};

use super::Leader;
use crate::{decide, figures};

/// A busy server collects after this many commits, so that the limits on numbers hold.
const COMMITS_PER_COLLECTION: Index = 500;

impl Leader {
    /// Saves what nodes said, then runs every evaluation and timer that can make progress. Gives
    /// the next deadline.
    pub(super) fn catch_up(&mut self) -> Result<Option<Timestamp>, store::Error> {
        self.save_nodes()?;
        self.save_reports()?;
        if self.until_collection().is_zero() {
            self.collect(self.retention)?;
        }
        self.sweep_all()?;
        loop {
            let (room, due) = self.decide(|state, chance| {
                let room = state.changed.room;
                (room, decide::due(state, chance.now, room > self.room_tried))
            });
            for (evaluation, job) in &due {
                let units =
                    self.decide(|state, chance| figures::evaluate(state, *evaluation, chance));
                failpoint::reach(Step::PlanMade);
                match figures::PLAN_APPLY.time(|| self.commit(&units)) {
                    // Trying again would hold up every other job for ever.
                    Err(error @ store::Error::TooLarge { .. }) => {
                        let why = format!("its outcome cannot be saved: {error}. Split the job");
                        let units =
                            self.decide(|state, _| decide::abandon(state, *evaluation, &why));
                        self.commit(&units)?;
                    }
                    saved => saved?,
                }
                failpoint::reach(Step::PlanSaved);
                self.sweep(job)?;
            }
            self.room_tried = room;
            if due.is_empty() {
                let index = self.store.index();
                let deadline = self.run_timers()?;
                if self.store.index() == index {
                    return Ok(deadline);
                }
            }
        }
    }

    fn run_timers(&mut self) -> Result<Option<Timestamp>, store::Error> {
        let nodes = Some(self.decide(|state, _| state.changed.nodes));
        if self.leases_settled != nodes {
            self.commit(&self.decide(|state, _| decide::settle_leases(state)))?;
            self.leases_settled = nodes;
        }
        let mut deadline = None;
        for timer in decide::TIMERS {
            let tick = self.decide(timer);
            self.commit(&tick.units)?;
            deadline = deadline.into_iter().chain(tick.next).min();
        }
        Ok(deadline)
    }

    pub(super) fn until_collection(&self) -> Duration {
        let (time, index) = self.collected;
        if self.store.index() >= index + COMMITS_PER_COLLECTION {
            return Duration::ZERO;
        }
        self.retention.interval.saturating_sub(time.elapsed())
    }

    pub(crate) fn collect(&mut self, retention: Retention) -> Result<(), store::Error> {
        self.commit(&self.decide(|state, chance| decide::collect(state, &retention, chance.now)))?;
        self.unswept = self.decide(|state, _| state.jobs.keys().cloned().collect());
        self.sweep_all()?;
        self.collected = (Instant::now(), self.store.index());
        Ok(())
    }

    fn sweep_all(&mut self) -> Result<(), store::Error> {
        while let Some(job) = self.unswept.last().cloned() {
            self.sweep(&job)?;
            self.unswept.pop();
        }
        Ok(())
    }

    fn sweep(&mut self, job: &JobId) -> Result<(), store::Error> {
        self.commit(&self.decide(|state, _| decide::sweep(state, job)))
    }
}
