//! Every member knows the cluster's secret, so a node's id belongs to the first key that uses it.

use model::NodeId;
use tokio::sync::oneshot;

use crate::Server;
use crate::leader::{Command, Leader};
use crate::record::{Change, Record};

impl Server {
    /// `None` if the store could not be asked.
    pub(crate) async fn may_be(&self, node: NodeId, fingerprint: String) -> Option<bool> {
        if let Some(owner) = self.read().node_keys.get(&node) {
            return Some(*owner == fingerprint);
        }
        let (reply, answer) = oneshot::channel();
        let claim = move |leader: &mut Leader| {
            let written = leader.write(|state, _| {
                Ok(match state.node_keys.get(&node) {
                    Some(owner) => (Vec::new(), *owner == fingerprint),
                    None => (vec![vec![Change::Put(Record::NodeKey(node, fingerprint))]], true),
                })
            });
            drop(reply.send(written));
        };
        self.leader.send(Command::Run(Box::new(claim))).ok()?;
        Some(answer.await.ok()?.ok()?.0)
    }
}
