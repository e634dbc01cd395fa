//! The one thread that writes.

mod backup;
mod contact;
mod loading;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use failpoint::Step;
use model::{AllocId, AllocStatus, ClusterId, Index, JobId, Node, NodeId, Retention, Timestamp};
use store::Store;
use tokio::sync::{oneshot, watch};

use crate::cipher::Cipher;
use crate::decide::{self, Chance, Receipt, Refusal, Submission};
use crate::links::Links;
use crate::record::{Change, ClusterRecord, Record, Unit};
use crate::state::State;
use crate::{Error, KeyHome, figures};

/// How long to wait before trying again when the store cannot be written.
const RETRY: Duration = Duration::from_secs(1);

/// The longest sleep, so that a step of the wall clock delays a deadline by no more.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A busy server collects after this many commits, so that the limits on numbers hold.
const COMMITS_PER_COLLECTION: Index = 500;

/// Evaluations and reports get a turn after this many commands, or this many commits for them.
const BURST: (usize, Index) = (4096, 64);

pub(crate) type Reply = oneshot::Sender<Result<Receipt, Refusal>>;

pub(crate) enum Command {
    Register(Box<Submission>, Reply),
    Deregister {
        job: JobId,
        purge: bool,
        reply: Reply,
    },
    /// Work that answers its caller by itself; see [`Leader::write`].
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
            Command::Register(submission, reply) => {
                self.unswept.push(submission.job.id.clone());
                let decision =
                    self.decide(|state, chance| decide::register(state, *submission, chance));
                self.answer(decision, reply);
            }
            Command::Deregister { job, purge, reply } => {
                let decision =
                    self.decide(|state, chance| decide::deregister(state, &job, purge, chance));
                self.unswept.push(job);
                self.answer(decision, reply);
            }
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

    fn answer(&mut self, decision: Result<(Unit, Receipt), Refusal>, reply: Reply) {
        let outcome = decision.and_then(|(unit, receipt)| {
            self.commit(&[unit])?;
            failpoint::reach(Step::JobSaved);
            Ok(receipt)
        });
        // The caller may have hung up; what was committed stands.
        let _ = reply.send(outcome);
    }

    /// Commits what `decide` chooses, and gives its answer with the index of the last commit.
    pub(crate) fn write<T>(
        &mut self,
        decide: impl FnOnce(&State, &mut Chance) -> Result<(Vec<Unit>, T), Refusal>,
    ) -> Result<(T, Index), Refusal> {
        let (units, answer) = self.decide(decide)?;
        self.commit(&units)?;
        Ok((answer, self.store.index()))
    }

    /// Saves what nodes said, then runs every evaluation and timer that can make progress. Gives
    /// the next deadline.
    fn catch_up(&mut self) -> Result<Option<Timestamp>, store::Error> {
        self.save_nodes()?;
        self.save_reports()?;
        if self.until_collection().is_zero() {
            self.collect(self.retention)?;
        }
        self.sweep_all()?;
        loop {
            let (room, due) = self.decide(|state, chance| {
                let room = state.changed.room;
                (room, decide::due(state, chance.now, room > self.room_tried))
            });
            for (evaluation, job) in &due {
                let units =
                    self.decide(|state, chance| figures::evaluate(state, *evaluation, chance));
                failpoint::reach(Step::PlanMade);
                figures::PLAN_APPLY.time(|| self.commit(&units))?;
                failpoint::reach(Step::PlanSaved);
                self.sweep(job)?;
            }
            self.room_tried = room;
            if due.is_empty() {
                let index = self.store.index();
                let deadline = self.run_timers()?;
                if self.store.index() == index {
                    return Ok(deadline);
                }
            }
        }
    }

    fn run_timers(&mut self) -> Result<Option<Timestamp>, store::Error> {
        let nodes = Some(self.decide(|state, _| state.changed.nodes));
        if self.leases_settled != nodes {
            self.commit(&self.decide(|state, _| decide::settle_leases(state)))?;
            self.leases_settled = nodes;
        }
        let mut deadline = None;
        for timer in decide::TIMERS {
            let tick = self.decide(timer);
            self.commit(&tick.units)?;
            deadline = deadline.into_iter().chain(tick.next).min();
        }
        Ok(deadline)
    }

    fn until_collection(&self) -> Duration {
        let (time, index) = self.collected;
        if self.store.index() >= index + COMMITS_PER_COLLECTION {
            return Duration::ZERO;
        }
        self.retention.interval.saturating_sub(time.elapsed())
    }

    pub(crate) fn collect(&mut self, retention: Retention) -> Result<(), store::Error> {
        self.commit(&self.decide(|state, chance| decide::collect(state, &retention, chance.now)))?;
        self.unswept = self.decide(|state, _| state.jobs.keys().cloned().collect());
        self.sweep_all()?;
        self.collected = (Instant::now(), self.store.index());
        Ok(())
    }

    fn sweep_all(&mut self) -> Result<(), store::Error> {
        while let Some(job) = self.unswept.last().cloned() {
            self.sweep(&job)?;
            self.unswept.pop();
        }
        Ok(())
    }

    fn sweep(&mut self, job: &JobId) -> Result<(), store::Error> {
        self.commit(&self.decide(|state, _| decide::sweep(state, job)))
    }

    pub(crate) fn decide<T>(&self, decide: impl FnOnce(&State, &mut Chance) -> T) -> T {
        let state = self.state.read().unwrap_or_else(PoisonError::into_inner);
        decide(&state, &mut Chance::new(Timestamp::now(), model::random_seed()))
    }

    /// Commits the units in order, in as few commits as the store's limits allow.
    fn commit(&mut self, mut units: &[Unit]) -> Result<(), store::Error> {
        while !units.is_empty() {
            let (index, now) = (self.store.index() + 1, Timestamp::now());
            let stamp =
                |unit: &Unit| unit.iter().map(|change| change.stamped(index, now)).collect();
            let mut stamped: Vec<Unit> = Vec::new();
            let operations = store::pack(units.iter().map(|unit| {
                let unit: Unit = stamp(unit);
                let operations = unit.iter().map(Change::operation).collect();
                stamped.push(unit);
                operations
            }));
            self.check_term()?;
            let committed = figures::COMMIT.time(|| self.store.commit(&operations.concat()));
            if let Some(error) = committed.as_ref().err().filter(|error| error.ends_term()) {
                tracing::warn!("stepping down, since {error}; running tasks are not affected");
                self.retire();
            }
            committed?;

            let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
            state.index = index;
            stamped.truncate(operations.len());
            let news = contact::news_of_nodes(&state, &stamped);
            state.apply_and_tell(stamped.into_iter().flatten());
            drop(state);
            news.iter().for_each(|line| tracing::warn!("{line}"));
            self.tell_of_commit();
            units = &units[operations.len()..];
        }
        Ok(())
    }

    fn tell_of_commit(&self) {
        let state = self.state.read().unwrap_or_else(PoisonError::into_inner);
        self.announce.send_replace(state.index);
        self.links.prompt_assigned(&state);
        if crate::answers::last_change(&state).max(state.changed.intentions) == state.index {
            self.shared_news.send_replace(());
        }
    }
}

fn pause_until(deadline: Timestamp) -> Duration {
    let pause = deadline.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO);
    pause.min(LONGEST_PAUSE)
}
