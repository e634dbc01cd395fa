//! What each commit changed, for `/v1/event/stream`.
//!
//! The leader only keeps a copy of each record. Each listener chooses among them, and makes the JSON.

mod news;
mod subject;

use std::collections::VecDeque;
use std::sync::Arc;

use model::Index;
use tokio::sync::broadcast;

use crate::record::Change;
use crate::state::State;
use news::News;
pub(crate) use subject::{Subject, TOPICS};

/// How many commits a listener may fall behind before it is cut off.
const LONGEST_LAG: usize = 512;

pub(crate) struct Commit {
    pub index: Index,
    /// Each with Nomad's name for its type.
    pub events: Vec<(&'static str, Subject)>,
}

pub(crate) type Listener = broadcast::Receiver<Arc<Commit>>;

#[derive(Clone)]
pub(crate) struct Feed {
    /// `None` if the stream is turned off.
    room: Option<usize>,
    /// Oldest first.
    kept: VecDeque<Arc<Commit>>,
    live: broadcast::Sender<Arc<Commit>>,
}

impl Default for Feed {
    fn default() -> Self {
        Self { room: None, kept: VecDeque::new(), live: broadcast::Sender::new(LONGEST_LAG) }
    }
}

impl Feed {
    pub(crate) fn keep(&mut self, commits: Option<usize>) {
        self.room = commits;
    }

    /// The commits from `first` on that are still kept, and then all that follow them.
    pub(crate) fn listen(&self, first: Index) -> Option<(VecDeque<Arc<Commit>>, Listener)> {
        let past = self.kept.iter().filter(|commit| commit.index >= first).cloned();
        self.room.map(|_| (past.collect(), self.live.subscribe()))
    }

    pub(crate) fn listeners(&self) -> usize {
        self.live.receiver_count()
    }

    fn publish(&mut self, commit: Arc<Commit>) {
        // It fails when nobody listens.
        let _ = self.live.send(commit.clone());
        self.kept.push_back(commit);
        if self.kept.len() > self.room.unwrap_or(0) {
            self.kept.pop_front();
        }
    }
}

impl State {
    /// Applies all that the commit `self.index` changed.
    pub(crate) fn apply_and_tell(&mut self, changes: impl Iterator<Item = Change>) {
        let is_heard = self.events.listeners() > 0;
        let mut news = (is_heard || self.events.room > Some(0)).then(|| News::new(is_heard));
        for change in changes {
            if let Some(news) = &mut news {
                news.note(self, &change);
            }
            self.apply(change);
        }
        let events = news.map(|news| news.into_events(self)).unwrap_or_default();
        if !events.is_empty() {
            self.events.publish(Commit { index: self.index, events }.into());
        }
    }
}
