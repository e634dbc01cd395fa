//! Keeps the node talking to the leader, wherever that is.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use cluster::{Caller, Purpose, Watched, http};
use model::protocol::LONGEST_SILENCE;
use node::{LinkError, Node};
use server::Server;
use tokio::io::duplex;
use tokio::sync::watch;

use super::lead::Lead;

/// The wait between calls doubles from the first to the second.
const REDIAL: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];
/// For a node that the server has turned away, or that has turned the server away.
const AFTER_REFUSAL: Duration = Duration::from_secs(10);
const PIPE_BYTES: usize = 64 << 10;

pub(super) struct Uplink {
    node: Node,
    routes: Router,
    lead: watch::Sender<Lead>,
    fingerprint: Option<String>,
}

enum Ending {
    Unanswered(String),
    Ended(LinkError),
}

impl Uplink {
    pub(super) fn new(node: Node, lead: watch::Sender<Lead>, fingerprint: Option<String>) -> Self {
        Self { routes: node.router(), node, lead, fingerprint }
    }

    pub(super) async fn run(self) {
        let mut leads = self.lead.subscribe();
        let (mut pause, mut complaint) = (REDIAL[0], String::new());
        loop {
            let lead = leads.borrow_and_update().clone();
            let attempt = async {
                match (lead.term(), lead.caller()) {
                    (Some(term), _) => Ending::Ended(self.talk_here(&term.server).await),
                    (_, Some(caller)) => self.talk_elsewhere(caller).await,
                    _ => std::future::pending().await,
                }
            };
            let replaced =
                async { while leads.changed().await.is_ok() && leads.borrow().is(&lead) {} };
            let ending = tokio::select! {
                ending = attempt => ending,
                () = replaced => continue,
            };
            let why = match ending {
                Ending::Unanswered(causes) => {
                    pause = REDIAL[1].min(pause * 2);
                    format!("no server leads this node yet ({causes})")
                }
                Ending::Ended(error @ (LinkError::Closed | LinkError::Stream(_))) => {
                    pause = REDIAL[0];
                    // Requests that wait on that server are given up too.
                    self.lead.send_if_modified(|lead| matches!(lead, Lead::Elsewhere(_)));
                    error.to_string()
                }
                Ending::Ended(error) => {
                    pause = AFTER_REFUSAL;
                    error.to_string()
                }
            };
            if complaint != why {
                tracing::error!("{why}; running tasks are not affected, calling again");
                complaint = why;
            }
            // Spread out, since every node loses a leader at the same moment.
            let share = u32::try_from(model::random_seed() % 50).unwrap_or_default() + 51;
            let is_new = |now: &Lead| !now.is(&lead);
            let _ = tokio::time::timeout(pause * share / 100, leads.wait_for(is_new)).await;
        }
    }

    /// By the same protocol that would cross a network.
    async fn talk_here(&self, server: &Server) -> LinkError {
        let (near, far) = duplex(PIPE_BYTES);
        tokio::spawn(server.clone().serve_node(far, self.fingerprint.clone()));
        let call_back = |ticket| {
            let (near, far) = duplex(PIPE_BYTES);
            tokio::spawn(http::serve(near, self.routes.clone()));
            server.take_call_back(ticket, far);
        };
        self.node.talk(near, false, call_back).await
    }

    async fn talk_elsewhere(&self, caller: &Arc<Caller>) -> Ending {
        let (leader, stream) = match caller.call(Purpose::Node).await {
            Ok(answered) => answered,
            Err(error) => return Ending::Unanswered(error.to_string()),
        };
        tracing::info!("this node is connected to the leader at {leader}");
        let call_back = |ticket| {
            let (caller, routes) = (caller.clone(), self.routes.clone());
            tokio::spawn(async move {
                // If it fails, the leader tells whoever asked.
                if let Ok((_, stream)) = caller.call(Purpose::CallBack(ticket)).await {
                    http::serve(stream, routes).await;
                }
            });
        };
        let error = self.node.talk(Watched::new(stream, LONGEST_SILENCE), true, call_back).await;
        caller.doubt(&leader);
        Ending::Ended(error)
    }
}
