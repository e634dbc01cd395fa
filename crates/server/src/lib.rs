//! Cluster state, scheduling and the HTTP API. Internal to Bowline.
//!
//! One thread, the leader, makes every change: it asks `decide` what to write, commits that, and
//! only then applies it to the state in memory, which everything else reads.

mod access;
mod answers;
mod assignment;
mod certificates;
mod cipher;
mod decide;
mod events;
mod figures;
mod http;
mod key_home;
mod leader;
mod links;
mod node_keys;
mod overlay;
mod oversize;
mod record;
mod session;
mod snapshot;
mod state;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, mpsc};
use std::{io, thread};

use model::Index;
use tokio::sync::{oneshot, watch};

pub use access::AccessControl;
use cipher::Cipher;
use decide::Refusal;
pub use figures::measure;
pub use http::{
    CALLERS_NODE, EXPECTS_RULES, Identity, OverTls, Route, Rule, UNGUARDED, consul_routes, guard,
    routes,
};
pub use key_home::{KEY_RECORD, KeyHome};
use leader::{Command, Leader};
pub use record::FORMAT;
use state::State;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(
        "cannot read the record {key:?} in {place}: {cause}. It was left untouched, as were \
         running tasks. Restore it from a backup, or move it away to start without it"
    )]
    Record { place: String, key: String, cause: serde_json::Error },
    #[error(transparent)]
    Key(#[from] key_home::KeyError),
    #[error("cannot start the leader's thread: {0}")]
    Thread(io::Error),
}

/// A handle to one term of leadership.
#[derive(Clone)]
pub struct Server {
    state: Arc<RwLock<State>>,
    /// The index of the last commit. Closed at the end of the term.
    commits: watch::Receiver<Index>,
    leader: mpsc::Sender<Command>,
    cipher: Arc<Cipher>,
    mesh: model::MeshSettings,
    links: Arc<links::Links>,
    /// Tells of each commit that may concern every node. Closed at the end of the term.
    shared_news: watch::Receiver<()>,
    is_retired: Arc<AtomicBool>,
}

impl Server {
    /// Loads the store, and starts the leader.
    pub fn start(
        store: Box<dyn store::Store>,
        key_home: KeyHome,
        retention: model::Retention,
        graces: model::Graces,
        mesh: model::MeshSettings,
        overlay: Option<model::overlay::Settings>,
    ) -> Result<Self, Error> {
        let (announce, commits) = watch::channel(0);
        let leader = Leader::load(store, key_home, retention, graces, announce)?;
        leader.state().write().unwrap_or_else(PoisonError::into_inner).overlay.settings = overlay;
        let (commands, inbox) = mpsc::channel();
        let server = Self {
            state: leader.state(),
            commits,
            leader: commands,
            mesh,
            cipher: leader.cipher.clone(),
            links: leader.links.clone(),
            shared_news: leader.shared_news.subscribe(),
            is_retired: leader.is_retired.clone(),
        };
        let thread = thread::Builder::new().name("leader".into());
        thread.spawn(move || leader.run(&inbox)).map_err(Error::Thread)?;
        Ok(server)
    }

    /// Whether access control has ever been set up on this store.
    pub fn is_bootstrapped(&self) -> bool {
        self.read().access.bootstrapped.is_some()
    }

    /// What the cluster's certificates are derived from.
    pub fn key(&self) -> [u8; 32] {
        self.cipher.key
    }

    /// Returns once the node can be given work.
    pub async fn node_ready(&self, id: model::NodeId) {
        self.wait_until(|state| state.presence.is_connected(id)).await;
    }

    /// Ends the term. Nothing more is committed, and every node is hung up on.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Release);
        let _ = self.leader.send(Command::Run(Box::new(Leader::retire)));
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Ordering::Acquire)
    }

    /// Returns at the end of the term. If the server has not retired, its thread has died.
    pub async fn ended(&self) {
        self.wait_until(|_| false).await;
    }

    /// Runs `work` on the leader's thread. If the caller stops waiting, what was committed stands.
    async fn on_leader<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Leader) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (reply, answer) = oneshot::channel();
        let work = |leader: &mut Leader| drop(reply.send(work(leader)));
        // If the leader has gone, so has `reply`, and the wait below says so.
        let _ = self.leader.send(Command::Run(Box::new(work)));
        answer.await.map_err(|_| Refusal::Retired)?
    }

    fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// False if the term ended first.
    async fn wait_until(&self, holds: impl Fn(&State) -> bool) -> bool {
        let mut commits = self.commits.clone();
        loop {
            commits.mark_unchanged();
            if holds(&self.read()) {
                return true;
            }
            if commits.changed().await.is_err() {
                return false;
            }
        }
    }
}
