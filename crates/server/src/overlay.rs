//! What one connection to a node has been told of the overlay.

use model::NodeId;
use model::overlay::{Lease, News};
use model::protocol::Generation;

use crate::state::{Serial, State};

#[derive(Default)]
pub(crate) struct Told(Option<(Option<Lease>, Serial)>);

impl Told {
    fn is_behind(&self, state: &State, node: NodeId) -> bool {
        let Some(record) = state.nodes.get(&node) else { return false };
        self.0.as_ref().is_none_or(|(lease, seen)| {
            *lease != record.node.overlay.lease
                || (lease.is_some() && *seen != state.overlay.serial())
        })
    }

    /// Counts it as told.
    pub(crate) fn news(&mut self, state: &State, node: NodeId) -> Option<News> {
        let cluster = state.cluster.filter(|_| self.is_behind(state, node))?;
        let lease = state.nodes.get(&node)?.node.overlay.lease.clone();
        let before = self.0.replace((lease.clone(), state.overlay.serial()));
        // A node with no lease keeps no routes.
        let seen = before.and_then(|(had, seen)| had.and(lease.as_ref()).map(|_| seen));
        let routes = lease.iter().flat_map(|_| state.overlay.since(seen.unwrap_or(0)));
        Some(News {
            generation: Generation {
                cluster: cluster.id,
                epoch: cluster.epoch,
                index: state.index,
            },
            whole: seen.is_none(),
            routes: routes.collect(),
            lease,
        })
    }
}
