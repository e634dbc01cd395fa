//! The server's end of one node's connection: a JSON message on each line.

use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use model::protocol::{self, FromNode, FromServer};
use model::{Catalog, Index, NodeId};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::{Framed, LinesCodec, LinesCodecError};

use crate::Server;
use crate::answers::Subscription;
use crate::assignment::assignment;
use crate::leader::Command;
use crate::links::Prompt;
use crate::oversize::{self, MAX_SAID_BYTES};

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Stream(#[from] LinesCodecError),
    #[error("a message cannot be read: {0}")]
    Message(#[from] serde_json::Error),
    #[error("the node speaks protocol {0}, and this server {ours}; upgrade the older", ours = protocol::VERSION)]
    Protocol(u32),
    #[error("a node must describe itself first, and may speak only for itself")]
    Identity,
    #[error(
        "the node's description takes {0} bytes, and the limit is {MAX_SAID_BYTES}; shorten its `meta`"
    )]
    TooLarge(usize),
    #[error("the store lacks a job version that one of the node's allocations runs")]
    Damaged,
    #[error(
        "node {0} joined with another key. If this is that machine, and it has lost \
         DATA_DIR/member.key, run `bowline node purge {0}`; if it is a copy, start it with an empty data_dir"
    )]
    Taken(NodeId),
    #[error(
        "another agent is connected as node {0}. One machine is a copy of the other; start the \
         copy with an empty data_dir"
    )]
    Twin(NodeId),
    #[error(
        "another agent has connected as this node; if one is a copy, give it an empty data_dir"
    )]
    Superseded,
    #[error("the server has stopped")]
    Stopped,
}

struct Session<'a, S> {
    server: &'a Server,
    lines: Framed<S, LinesCodec>,
    node: Option<NodeId>,
    /// Of the key that the node has proved; `None` on an agent that stands alone.
    fingerprint: Option<String>,
    prompts: Option<mpsc::UnboundedReceiver<Prompt>>,
    /// Sessions that wait to hear whether this one's node is still there.
    rivals: Vec<oneshot::Sender<()>>,
    /// The index of the last assignment that was sent.
    sent: Option<Index>,
    /// The last change of the intentions that were sent.
    intentions: Option<Index>,
    /// The catalog as the node has it.
    catalog: Option<Arc<Catalog>>,
    subscription: Subscription,
    overlay: crate::overlay::Told,
}

impl Server {
    /// Talks to one node until either side hangs up.
    pub async fn serve_node(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        fingerprint: Option<String>,
    ) {
        let lines =
            Framed::new(stream, LinesCodec::new_with_max_length(protocol::MAX_MESSAGE_BYTES));
        let mut session = Session {
            server: &self,
            lines,
            node: None,
            fingerprint,
            prompts: None,
            rivals: Vec::new(),
            sent: None,
            intentions: None,
            catalog: None,
            subscription: Subscription::default(),
            overlay: Default::default(),
        };
        let ended = session.converse().await;
        if let (Some(node), Some(prompts)) = (session.node, session.prompts.take()) {
            drop(prompts);
            self.unlink(node);
        }
        if let Some(error) =
            ended.err().filter(|it| !matches!(it, Error::Stopped | Error::Stream(_)))
        {
            tracing::warn!("a node was turned away: {error}");
            // If it cannot be told, it has gone and will call again.
            let _ = session.send(&FromServer::Refuse { reason: error.to_string() }).await;
        }
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Session<'_, S> {
    async fn converse(&mut self) -> Result<(), Error> {
        let mut shared = self.server.shared_news.clone();
        loop {
            tokio::select! {
                line = self.lines.next() => match line {
                    Some(line) => self.receive(&line?).await?,
                    None => return Ok(()),
                },
                Some(prompt) = async { Some(self.prompts.as_mut()?.recv().await) } => {
                    self.heed(prompt.ok_or(Error::Superseded)?).await?;
                }
                changed = shared.changed() => changed.map_err(|_| Error::Stopped)?,
            }
            if let Some(node) = self.node {
                self.catch_up(node).await?;
            }
        }
    }

    async fn heed(&mut self, prompt: Prompt) -> Result<(), Error> {
        match prompt {
            Prompt::Assign => Ok(()),
            Prompt::CallBack(ticket) => self.send(&FromServer::CallBack(ticket)).await,
            Prompt::RollCall(rival) => {
                self.rivals.push(rival);
                self.send(&FromServer::RollCall).await
            }
        }
    }

    /// The assignment goes before the rest, since a node refuses it from a store that is not its own.
    async fn catch_up(&mut self, node: NodeId) -> Result<(), Error> {
        let (assignment, routes, has_catalog, has_intentions, has_answers) = {
            let state = self.server.read();
            let (assigned, thinned) =
                state.on_node.get(&node).map_or((0, 0), |work| (work.assigned, work.thinned));
            let since = self.sent.filter(|sent| *sent >= thinned);
            let assign = || Some((since.is_none(), assignment(&state, node, since)?));
            (
                (Some(assigned) > self.sent).then(assign),
                self.overlay.news(&state, node),
                self.catalog.as_ref().is_none_or(|theirs| !Arc::ptr_eq(theirs, &state.catalog)),
                Some(state.changed.intentions) > self.intentions,
                self.subscription.is_due(&state),
            )
        };
        if let Some(routes) = routes {
            self.send(&FromServer::Overlay(routes)).await?;
        }
        if let Some(assignment) = assignment {
            let (whole, changes) = assignment.ok_or(Error::Damaged)?;
            self.sent = Some(changes.generation.index);
            self.send(&FromServer::Assign { whole, changes }).await?;
        }
        if has_catalog {
            self.send_catalog().await?;
        }
        if has_intentions {
            self.send_intentions().await?;
        }
        if has_answers { self.answer(node).await } else { Ok(()) }
    }

    async fn receive(&mut self, line: &str) -> Result<(), Error> {
        let is_long = line.len() > MAX_SAID_BYTES;
        let command = match serde_json::from_str(line)? {
            FromNode::Describe { protocol, .. } if protocol != protocol::VERSION => {
                return Err(Error::Protocol(protocol));
            }
            FromNode::Describe { .. } if is_long => return Err(Error::TooLarge(line.len())),
            FromNode::Describe { node, .. } if self.node.is_none_or(|id| id == node.id) => {
                self.identify(node.id).await?;
                Command::Describe(node)
            }
            FromNode::Ping => return self.send(&FromServer::Pong).await,
            FromNode::Present => {
                self.rivals.drain(..).for_each(|rival| _ = rival.send(()));
                return Ok(());
            }
            FromNode::Describe { .. } => return Err(Error::Identity),
            FromNode::Ask(questions) => {
                self.subscription.replace(questions);
                return Ok(());
            }
            FromNode::Certify(requests) => {
                let node = self.node.ok_or(Error::Identity)?;
                for request in requests {
                    let issued = self.server.certify(node, &request).await;
                    let issued = issued.map_err(|error| error.to_string());
                    self.send(&FromServer::Certified(request, issued)).await?;
                }
                return Ok(());
            }
            FromNode::Report(mut statuses) => {
                statuses.values_mut().filter(|_| is_long).for_each(oversize::shorten);
                Command::Report(self.node.ok_or(Error::Identity)?, statuses)
            }
        };
        self.server.leader.send(command).map_err(|_| Error::Stopped)
    }

    async fn identify(&mut self, node: NodeId) -> Result<(), Error> {
        if let Some(fingerprint) = self.fingerprint.take()
            && !self.server.may_be(node, fingerprint).await.ok_or(Error::Stopped)?
        {
            return Err(Error::Taken(node));
        }
        if self.node.is_none() {
            if self.server.is_present(node).await {
                return Err(Error::Twin(node));
            }
            (self.node, self.prompts) = (Some(node), Some(self.server.link(node)));
        }
        Ok(())
    }

    async fn send_intentions(&mut self) -> Result<(), Error> {
        let intentions = {
            let state = self.server.read();
            self.intentions = Some(state.changed.intentions);
            model::Intentions::clone(&state.intentions)
        };
        self.send(&FromServer::Intentions(intentions, self.server.mesh.default_verdict)).await
    }

    async fn send_catalog(&mut self) -> Result<(), Error> {
        let now = self.server.read().catalog.clone();
        let theirs = self.catalog.replace(now.clone());
        let whole = theirs.is_none();
        let changes = now.changes_since(&theirs.unwrap_or_default());
        self.send(&FromServer::Catalog { whole, changes }).await
    }

    async fn answer(&mut self, node: NodeId) -> Result<(), Error> {
        let news = self.subscription.news(&self.server.read(), &self.server.cipher, node);
        if news.is_empty() { Ok(()) } else { self.send(&FromServer::Answer(news)).await }
    }

    async fn send(&mut self, message: &FromServer) -> Result<(), Error> {
        Ok(self.lines.send(serde_json::to_string(message)?).await?)
    }
}
