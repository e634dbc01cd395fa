//! The node's end of its connection to the server: a JSON message on each line.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use model::AllocId;
use model::protocol::{self, FromNode, FromServer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Notify, watch};
use tokio::time::MissedTickBehavior;
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec, LinesCodecError};

use crate::Node;
use crate::reconciler::Foreign;

/// After a report, news gathers for this long, so that a busy node costs the server few commits.
const REPORT_PAUSE: Duration = Duration::from_millis(10);

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the connection to the server failed: {0}")]
    Stream(LinesCodecError),
    #[error("a message from the server cannot be read: {0}")]
    Message(#[from] serde_json::Error),
    #[error("the server refused this node: {0}")]
    Refused(String),
    #[error("the server hung up")]
    Closed,
    #[error(transparent)]
    Foreign(#[from] Foreign),
}

impl From<LinesCodecError> for LinkError {
    fn from(error: LinesCodecError) -> Self {
        match error {
            // A server that exits says no goodbye in TLS.
            LinesCodecError::Io(it) if it.kind() == ErrorKind::UnexpectedEof => Self::Closed,
            other => Self::Stream(other),
        }
    }
}

/// The allocations whose status the server has not been sent.
#[derive(Default)]
pub(crate) struct Outbox {
    ids: Mutex<BTreeSet<AllocId>>,
    news: Notify,
}

impl Outbox {
    pub(crate) fn add(&self, id: AllocId) {
        self.ids.lock().unwrap_or_else(PoisonError::into_inner).insert(id);
        self.news.notify_one();
    }

    async fn take(&self) -> BTreeSet<AllocId> {
        self.news.notified().await;
        std::mem::take(&mut self.ids.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

struct Unlinks<'a>(&'a watch::Sender<bool>);

impl Drop for Unlinks<'_> {
    fn drop(&mut self) {
        self.0.send_replace(false);
    }
}

impl Node {
    /// Talks to a server until that fails. Allocations carry on regardless.
    /// `call_back` is given each ticket of [`FromServer::CallBack`].
    pub async fn talk(
        &self,
        stream: impl AsyncRead + AsyncWrite,
        with_pings: bool,
        call_back: impl Fn(u64),
    ) -> LinkError {
        let _unlinks = Unlinks(&self.0.is_linked);
        let (reader, writer) = tokio::io::split(stream);
        let roll_call = Notify::new();
        // Apart, so that two long messages that cross cannot wait for each other.
        let Err(error) = tokio::select! {
            ended = self.listen(reader, call_back, &roll_call) => ended,
            ended = self.speak(writer, with_pings, &roll_call) => ended,
        };
        error
    }

    /// Whether a server is giving it work.
    pub fn is_linked(&self) -> bool {
        *self.0.is_linked.borrow()
    }

    async fn listen(
        &self,
        reader: impl AsyncRead + Unpin,
        call_back: impl Fn(u64),
        roll_call: &Notify,
    ) -> Result<std::convert::Infallible, LinkError> {
        let mut lines =
            FramedRead::new(reader, LinesCodec::new_with_max_length(protocol::MAX_MESSAGE_BYTES));
        let mut held: Option<protocol::Assignment> = None;
        loop {
            match serde_json::from_str(&lines.next().await.ok_or(LinkError::Closed)??)? {
                FromServer::Refuse { reason } => return Err(LinkError::Refused(reason)),
                FromServer::Catalog { whole, changes } => self.0.catalog.send_modify(|catalog| {
                    catalog.take_if(|_| whole);
                    std::sync::Arc::make_mut(catalog.get_or_insert_default()).apply(changes);
                }),
                FromServer::Overlay(news) => self.0.hear_of_overlay(news).await?,
                FromServer::Pong => {}
                FromServer::RollCall => roll_call.notify_one(),
                FromServer::CallBack(ticket) => call_back(ticket),
                FromServer::Answer(news) => self.0.answers.receive(news),
                FromServer::Intentions(all, default) => {
                    self.0.trust.intentions.send_replace(Some((all, default).into()));
                }
                FromServer::Certified(request, issued) => self.0.trust.receive(&request, issued),
                FromServer::Assign { whole, changes } => {
                    // Reports are not acknowledged, so those of an earlier connection may be lost.
                    if held.is_none() {
                        let open = changes.groups.iter().flat_map(|group| &group.allocations);
                        open.for_each(|assigned| self.0.outbox.add(assigned.id));
                    }
                    let assignment = match held.take().filter(|_| !whole) {
                        Some(earlier) => earlier.amended(changes),
                        None => changes,
                    };
                    self.0.reconcile(held.insert(assignment).clone())?;
                    self.0.is_linked.send_if_modified(|is| !std::mem::replace(is, true));
                }
            }
        }
    }

    async fn speak(
        &self,
        writer: impl AsyncWrite + Unpin,
        with_pings: bool,
        roll_call: &Notify,
    ) -> Result<std::convert::Infallible, LinkError> {
        let mut lines = FramedWrite::new(writer, LinesCodec::new());
        let mut description = self.0.description.clone();
        description.mark_changed();
        let (mut requests, mut requested) = (self.0.trust.waiting.subscribe(), BTreeSet::new());
        requests.mark_changed();
        let mut upkeep = self.0.upkeep.subscribe();
        let mut asked = self.0.answers.asked.subscribe();
        asked.mark_changed();
        let mut pings = tokio::time::interval(protocol::PING_INTERVAL);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        pings.reset();
        loop {
            let message = tokio::select! {
                biased;
                Ok(()) = upkeep.changed() => {
                    description.mark_changed();
                    continue;
                }
                Ok(()) = description.changed() => {
                    let mut node = Box::new(model::Node::clone(&description.borrow_and_update()));
                    upkeep.borrow().add_to(&mut node);
                    FromNode::Describe { protocol: protocol::VERSION, node }
                }
                () = roll_call.notified() => FromNode::Present,
                _ = pings.tick(), if with_pings => FromNode::Ping,
                Ok(()) = asked.changed() => FromNode::Ask(self.0.answers.questions()),
                Ok(()) = requests.changed() => FromNode::Certify(self.0.trust.unsent(&mut requested)),
                ids = self.0.outbox.take() => {
                    let status = |id| Some((id, self.0.allocation(id)?.progress.borrow().status.clone()));
                    FromNode::Report(ids.into_iter().filter_map(status).collect())
                }
            };
            lines.send(serde_json::to_string(&message)?).await?;
            tokio::time::sleep(REPORT_PAUSE).await;
        }
    }
}
