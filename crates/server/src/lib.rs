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
mod http;
mod leader;
mod overlay;
mod record;
mod session;
mod state;

use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, mpsc};
use std::{io, thread};

use model::Index;
use tokio::sync::watch;

pub use access::AccessControl;
use cipher::Cipher;
pub use http::{Identity, OverTls, Route, Rule, consul_routes, guard, routes};
use leader::{Command, Leader};
use state::State;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(
        "cannot read the record {key:?} in {path}: {cause}. The file was left untouched, as were \
         running tasks. Restore it from a backup, or move it away to start without it"
    )]
    Record { path: String, key: String, cause: serde_json::Error },
    #[error(transparent)]
    Key(#[from] cipher::KeyError),
    #[error("cannot start the leader's thread: {0}")]
    Thread(io::Error),
}

/// A handle to the running server.
#[derive(Clone)]
pub struct Server {
    state: Arc<RwLock<State>>,
    /// The index of the last commit. Closed if the leader has died.
    commits: watch::Receiver<Index>,
    leader: mpsc::Sender<Command>,
    cipher: Arc<Cipher>,
    mesh: model::MeshSettings,
}

impl Server {
    /// Loads the store at `path` and starts the leader, which ends with the last handle.
    pub fn start(
        path: &Path,
        retention: model::Retention,
        graces: model::Graces,
        mesh: model::MeshSettings,
        overlay: Option<model::overlay::Settings>,
    ) -> Result<Self, Error> {
        let (announce, commits) = watch::channel(0);
        let leader = Leader::load(path, retention, graces, announce)?;
        leader.state().write().unwrap_or_else(PoisonError::into_inner).overlay.settings = overlay;
        let sample = leader.decide(|state, _| {
            state.variables.values().next().or(state.authority.as_ref()).cloned()
        });
        let cipher = Arc::new(Cipher::load(&path.with_extension("key"), sample.as_ref())?);
        let (commands, inbox) = mpsc::channel();
        let server = Self { state: leader.state(), commits, leader: commands, mesh, cipher };
        let thread = thread::Builder::new().name("leader".into());
        thread.spawn(move || leader.run(&inbox)).map_err(Error::Thread)?;
        Ok(server)
    }

    /// Returns once a node can be given work.
    pub async fn node_ready(&self) {
        self.wait_until(|state| state.presence.has_any()).await;
    }

    /// Returns only if the leader's thread has died, after which nothing more is scheduled.
    pub async fn failed(&self) {
        self.wait_until(|_| false).await;
    }

    fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// False if the leader died first.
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
