//! What nodes say. Who is connected only the leader's memory knows, so a node that returns as it
//! was costs no commit.

use std::sync::PoisonError;

use failpoint::Step;
use model::{NodeStatus, Timestamp};

use super::Leader;
use crate::decide;
use crate::record::{Change, Record, Unit};
use crate::state::State;

impl Leader {
    /// Gives every node time to find this leader.
    pub(super) fn await_nodes(&mut self) {
        let until = after(self.graces.failover.max(self.graces.heartbeat));
        self.state.write().unwrap_or_else(PoisonError::into_inner).await_nodes(until);
    }

    pub(super) fn save_nodes(&mut self) -> Result<(), store::Error> {
        while let Some((&id, node)) = self.unsaved_nodes.first_key_value() {
            let units = self.decide(|state, chance| {
                node.as_ref().map(|node| decide::describe(state, node, chance.now))
            });
            self.commit(units.as_deref().unwrap_or_default())?;
            let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
            match units {
                None => state.hang_up(id, after(self.graces.heartbeat)),
                Some(units) if state.connect(id) || !units.is_empty() => {
                    self.unwelcomed.insert(id);
                }
                Some(_) => {}
            }
            drop(state);
            self.unsaved_nodes.pop_first();
        }
        if !self.unwelcomed.is_empty() {
            self.room_tried = 0;
            self.announce.send_modify(|_| {});
            self.commit(
                &self.decide(|state, chance| decide::welcome(state, &self.unwelcomed, chance)),
            )?;
            self.unwelcomed.clear();
        }
        Ok(())
    }

    /// Together, so that many nodes share each commit.
    pub(super) fn save_reports(&mut self) -> Result<(), store::Error> {
        if self.unsaved_reports.is_empty() {
            return Ok(());
        }
        let (units, jobs) = self.decide(|state, chance| {
            let reports = self.unsaved_reports.iter();
            let units =
                reports.flat_map(|(id, statuses)| decide::report(state, *id, statuses, chance));
            let allocations = self.unsaved_reports.values().flat_map(|statuses| statuses.keys());
            (Vec::from_iter(units), decide::jobs_of(state, allocations))
        });
        failpoint::reach(Step::ReportReceived);
        self.commit(&units)?;
        failpoint::reach(Step::ReportSaved);
        self.unswept.extend(jobs);
        self.unsaved_reports.clear();
        Ok(())
    }
}

/// What the log says of the nodes that `units` are about to change.
pub(super) fn news_of_nodes(state: &State, units: &[Unit]) -> Vec<String> {
    let news = |change: &Change| {
        let Change::Put(Record::Node(new)) = change else { return None };
        let old = state.nodes.get(&new.node.id);
        let what = if new.node.refuses_store && old.is_none_or(|old| !old.node.refuses_store) {
            "refuses this store, and is given nothing; its log says why"
        } else {
            match new.standing.status {
                status if status == old?.standing.status => return None,
                NodeStatus::Ready => "is back",
                NodeStatus::Disconnected => "is disconnected, since it has not been heard from",
                NodeStatus::Down => "is down, since it has not been heard from",
            }
        };
        Some(format!("node {} ({}) {what}", new.node.name, new.node.id))
    };
    units.iter().flatten().filter_map(news).collect()
}

fn after(grace: std::time::Duration) -> Timestamp {
    Timestamp::now().checked_add(grace).unwrap_or(Timestamp::MAX)
}
