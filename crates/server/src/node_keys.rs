//! Every member knows the cluster's secret, so a node's id belongs to the first key that uses it.

use model::NodeId;

use crate::Server;
use crate::leader::Leader;
use crate::record::{Change, Record};

impl Server {
    /// `None` if the store could not be asked.
    pub(crate) async fn may_be(&self, node: NodeId, fingerprint: String) -> Option<bool> {
        if let Some(owner) = self.read().node_keys.get(&node) {
            return Some(*owner == fingerprint);
        }
        let claim = move |leader: &mut Leader| {
            leader.write(|state, _| {
                Ok(match state.node_keys.get(&node) {
                    Some(owner) => (Vec::new(), *owner == fingerprint),
                    None => (vec![vec![Change::Put(Record::NodeKey(node, fingerprint))]], true),
                })
            })
        };
        Some(self.on_leader(claim).await.ok()?.0)
    }
}
