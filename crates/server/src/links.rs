//! The nodes that are connected, and the way back to each.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use cluster::http::Channel;
use model::NodeId;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

use crate::Server;
use crate::leader::Command;
use crate::state::State;

/// For a node that is just connecting, as all are at the start of a term.
const CONNECT_PATIENCE: Duration = Duration::from_secs(3);
const ROLL_CALL_PATIENCE: Duration = Duration::from_secs(2);
const CALL_BACK_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Links {
    sessions: watch::Sender<BTreeMap<NodeId, mpsc::UnboundedSender<Prompt>>>,
    awaited: Mutex<BTreeMap<u64, oneshot::Sender<Box<dyn Channel>>>>,
}

/// What one node's session is asked to do.
pub(crate) enum Prompt {
    /// Look for a new assignment.
    Assign,
    CallBack(u64),
    /// Have the node show that it is still there.
    RollCall(oneshot::Sender<()>),
}

impl Links {
    /// Prompts only the sessions whose assignments the last commit changed.
    pub(crate) fn prompt_assigned(&self, state: &State) {
        let sessions = self.sessions.borrow();
        let assigned = state.on_node.iter().filter(|(_, work)| work.assigned == state.index);
        for session in assigned.filter_map(|(node, _)| sessions.get(node)) {
            // One that has ended is about to say so.
            let _ = session.send(Prompt::Assign);
        }
    }
}

impl Server {
    /// Whether the node has a session on which it still answers.
    pub(crate) async fn is_present(&self, node: NodeId) -> bool {
        let (sender, answer) = oneshot::channel();
        if let Some(session) = self.links.sessions.borrow().get(&node) {
            let _ = session.send(Prompt::RollCall(sender));
        } else {
            return false;
        }
        matches!(timeout(ROLL_CALL_PATIENCE, answer).await, Ok(Ok(())))
    }

    /// The receiver closes once a newer session of the same node has taken this one's place.
    pub(crate) fn link(&self, node: NodeId) -> mpsc::UnboundedReceiver<Prompt> {
        let (sender, prompts) = mpsc::unbounded_channel();
        self.links.sessions.send_modify(|all| drop(all.insert(node, sender)));
        prompts
    }

    /// Once the receiver that [`Self::link`] gave has been dropped.
    pub(crate) fn unlink(&self, node: NodeId) {
        // Under the lock, so that the leader hears of it before a newer session's first word.
        self.links.sessions.send_modify(|all| {
            if all.get(&node).is_some_and(|session| session.is_closed()) {
                all.remove(&node);
                let _ = self.leader.send(Command::Disconnected(node));
            }
        });
    }

    /// Returns once the node has no session.
    pub(crate) async fn unlinked(&self, node: NodeId) {
        let _ = self.links.sessions.subscribe().wait_for(|all| !all.contains_key(&node)).await;
    }

    /// A new connection, on which the node answers HTTP. It is the node that makes it, since
    /// nothing can call a client.
    pub(crate) async fn reach(&self, node: NodeId) -> Option<Box<dyn Channel>> {
        let mut sessions = self.links.sessions.subscribe();
        let connected = sessions.wait_for(|all| all.contains_key(&node));
        let session = timeout(CONNECT_PATIENCE, connected).await.ok()?.ok()?.get(&node)?.clone();
        let (ticket, (deliver, delivered)) = (model::random_seed(), oneshot::channel());
        {
            let mut awaited = self.links.awaited.lock().unwrap_or_else(PoisonError::into_inner);
            awaited.retain(|_, waiting| !waiting.is_closed());
            awaited.insert(ticket, deliver);
        }
        session.send(Prompt::CallBack(ticket)).ok()?;
        drop(session);
        timeout(CALL_BACK_PATIENCE, delivered).await.ok()?.ok()
    }

    /// Takes the connection that a node has made for a ticket, which only that node was sent.
    pub fn take_call_back(&self, ticket: u64, stream: impl Channel) {
        let mut awaited = self.links.awaited.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(waiting) = awaited.remove(&ticket) {
            let _ = waiting.send(Box::new(stream));
        }
    }
}
