//! The one thread that writes.

mod backup;
mod chores;
mod contact;
mod loading;
mod writing;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use model::{AllocId, AllocStatus, ClusterId, Index, JobId, Node, NodeId, Retention, Timestamp};
use store::Store;
use tokio::sync::watch;

use crate::cipher::Cipher;
use crate::decide::Chance;
use crate::links::Links;
use crate::record::{Change, ClusterRecord, Record};
use crate::state::State;
use crate::{Error, KeyHome};

/// How long to wait before trying again when the store cannot be written.
const RETRY: Duration = Duration::from_secs(1);

/// The longest sleep, so that a step of the wall clock delays a deadline by no more.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Evaluations and reports get a turn after this many commands, or this many commits for them.
const BURST: (usize, Index) = (4096, 64);

pub(crate) enum Command {
    /// Work that answers its caller by itself; see [`crate::Server::on_leader`].
    Run(Box<dyn FnOnce(&mut Leader) + Send>),
    Describe(Box<Node>),
    Disconnected(NodeId),
    Report(NodeId, BTreeMap<AllocId, AllocStatus>),
}

pub(crate) struct Leader {
    store: Box<dyn Store>,
    key_home: KeyHome,
    pub cipher: Arc<Cipher>,
    /// Set at the end of its term, after which it commits nothing.
    pub is_retired: Arc<AtomicBool>,
    state: Arc<RwLock<State>>,
    announce: watch::Sender<Index>,
    pub links: Arc<Links>,
    pub shared_news: watch::Sender<()>,
    /// What nodes have said and the store does not hold yet. `None` is a node that hung up.
    unsaved_nodes: BTreeMap<NodeId, Option<Node>>,
    unsaved_reports: BTreeMap<NodeId, BTreeMap<AllocId, AllocStatus>>,
    /// Nodes that have connected or changed, and whose evaluations are not stored yet.
    unwelcomed: BTreeSet<NodeId>,
    graces: model::Graces,
    /// The state's `changed.room` when blocked evaluations were last tried.
    room_tried: Index,
    /// Its `changed.nodes` when the overlay's leases were last looked over.
    leases_settled: Option<Index>,
    /// Jobs whose sweep is due; at first all, for an earlier leader may not have lived to make it.
    unswept: Vec<JobId>,
    retention: Retention,
    /// When garbage was last collected.
    collected: (Instant, Index),
}

impl Leader {
    pub(crate) fn load(
        mut store: Box<dyn Store>,
        key_home: KeyHome,
        retention: Retention,
        graces: model::Graces,
        announce: watch::Sender<Index>,
    ) -> Result<Self, Error> {
        let (state, key_record) = loading::read(&mut *store, retention.events)?;
        let sample = state.variables.values().next().or(state.authority.as_ref());
        let cipher = Arc::new(key_home.load(&mut *store, key_record.as_deref(), sample)?);
        let is_new = state.cluster.is_none();
        let mut leader = Self {
            store,
            key_home,
            cipher,
            is_retired: Arc::default(),
            // No node is connected yet, so trying now would only lose the reasons.
            room_tried: state.changed.room,
            leases_settled: None,
            unswept: state.jobs.keys().cloned().collect(),
            retention,
            collected: (Instant::now(), state.index),
            state: Arc::new(RwLock::new(state)),
            announce,
            links: Arc::default(),
            shared_news: watch::Sender::default(),
            unsaved_nodes: BTreeMap::new(),
            unsaved_reports: BTreeMap::new(),
            unwelcomed: BTreeSet::new(),
            graces,
        };
        leader.await_nodes();
        if is_new {
            let cluster = ClusterRecord { id: ClusterId::random(), epoch: 1 };
            leader.commit(&[vec![Change::Put(Record::Cluster(cluster))]])?;
        }
        Ok(leader)
    }

    pub(crate) fn state(&self) -> Arc<RwLock<State>> {
        self.state.clone()
    }

    pub(crate) fn run(mut self, inbox: &Receiver<Command>) {
        let mut pause = RETRY;
        loop {
            match inbox.recv_timeout(pause) {
                Ok(command) => self.handle(command),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            let first = self.store.index();
            for command in inbox.try_iter().take(BURST.0) {
                self.handle(command);
                if self.store.index() >= first + BURST.1 {
                    break;
                }
            }
            pause = match self.check_term().and_then(|()| self.catch_up()) {
                Err(error) if error.ends_term() => return,
                Ok(deadline) => {
                    deadline.map_or(LONGEST_PAUSE, pause_until).min(self.until_collection())
                }
                Err(error) => {
                    tracing::error!("{error}; running tasks are not affected, trying again");
                    RETRY
                }
            };
        }
    }

    pub(crate) fn retire(&mut self) {
        self.is_retired.store(true, Ordering::Release);
    }

    fn check_term(&self) -> Result<(), store::Error> {
        let is_over = self.is_retired.load(Ordering::Acquire);
        if is_over { Err(store::etcd::Error::Deposed.into()) } else { Ok(()) }
    }

    fn handle(&mut self, command: Command) {
        match command {
            Command::Run(work) => work(self),
            Command::Describe(node) => {
                self.unsaved_nodes.insert(node.id, Some(*node));
            }
            Command::Disconnected(node) => {
                self.unsaved_nodes.insert(node, None);
            }
            Command::Report(node, statuses) => {
                self.unsaved_reports.entry(node).or_default().extend(statuses);
            }
        }
    }

    pub(crate) fn decide<T>(&self, decide: impl FnOnce(&State, &mut Chance) -> T) -> T {
        let state = self.state.read().unwrap_or_else(PoisonError::into_inner);
        decide(&state, &mut Chance::new(Timestamp::now(), model::random_seed()))
    }
}

fn pause_until(deadline: Timestamp) -> Duration {
    let pause = deadline.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO);
    pause.min(LONGEST_PAUSE)
}
