//! Runs the allocations assigned to one machine. Internal to Bowline.
//!
//! Nothing that a task needs lives here: the process may end at any moment, and the next one
//! carries on from the node's own database.

mod allocation;
mod answers;
mod changes;
mod database;
mod environment;
mod facts;
mod figures;
mod fingerprint;
mod garbage;
mod host_usage;
mod http;
mod leftovers;
mod link;
mod names;
mod overlay;
mod probe;
mod reconciler;
mod record;
mod repair;
mod restart;
mod saved;
mod state_dir;
mod trust;
mod upkeep;
mod volumes;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use drivers::{Drivers, blocking};
use model::{AllocId, NodeId};
use network::Network;
use store::{Sqlite, Store};
use tokio::sync::{Semaphore, watch};

use allocation::Allocation;
use database::Database;
pub use fingerprint::interfaces;
use fingerprint::{Grace, Reloadable};
pub use link::LinkError;
use link::Outbox;
use reconciler::Ledger;
use record::{FORMAT, Record};
pub use saved::Saved;
use state_dir::StateDir;

/// Plugins that hang in CHECK must not use up the threads that may block.
const CHECKS_AT_ONCE: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(
        "cannot read the record {key:?} in {path}: {cause}. The file was left untouched, as were \
         running tasks. Restore it from a backup, or move it away to start without it"
    )]
    Record { path: PathBuf, key: String, cause: serde_json::Error },
    #[error(
        "{path} is missing, or has no record of some running tasks (pid {pids}). They were left \
         running. Put the right file back; or end those processes, and the agent will start them afresh"
    )]
    Unrecorded { path: PathBuf, pids: String },
    #[error(transparent)]
    Run(#[from] drivers::RecoverError),
    #[error(transparent)]
    Network(#[from] network::Error),
    #[error(transparent)]
    Cgroups(#[from] linux::cgroup::Error),
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
}

pub struct Settings {
    pub name: String,
    pub region: String,
    pub datacenter: String,
    pub http_address: String,
    pub has_https: bool,
    /// Both exist. Tasks can reach only the second.
    pub state_dir: PathBuf,
    pub alloc_dir: PathBuf,
    /// Under `up` and `-dev`, where nothing outlasts the agent.
    pub is_temporary: bool,
    pub client: config::Client,
}

/// A handle to the running node.
#[derive(Clone)]
pub struct Node(Arc<Shared>);

struct Shared {
    settings: Arc<Settings>,
    state_dir: StateDir,
    /// Empty if it cannot be read.
    boot_id: String,
    database: Database,
    drivers: Drivers,
    network: Arc<Network>,
    description: watch::Receiver<Arc<model::Node>>,
    ledger: Mutex<Ledger>,
    allocations: watch::Sender<BTreeMap<AllocId, Arc<Allocation>>>,
    /// A permit for each address that the bridge can lease.
    bridge_addresses: Mutex<Arc<Semaphore>>,
    overlay: overlay::Overlay,
    checks: Semaphore,
    trust: trust::Trust,
    reloadable: Arc<Reloadable>,
    upkeep: watch::Sender<upkeep::Upkeep>,
    dns: OnceLock<Arc<dns::Keeper>>,
    outbox: Outbox,
    /// Whether it has taken an assignment on a connection that is still open.
    is_linked: watch::Sender<bool>,
    /// `None` until a server has sent it.
    catalog: watch::Sender<Option<Arc<model::Catalog>>>,
    answers: Arc<answers::Answers>,
    changes: Arc<changes::Changes>,
}

impl Node {
    /// Takes up every allocation in the node's database. Call it inside a tokio runtime.
    pub fn start(settings: Settings, saved: Saved) -> Result<Self, Error> {
        let settings = Arc::new(settings);
        let Saved { store, header: found, mut allocations, orphans } = saved;
        let state_dir = StateDir(settings.state_dir.clone());
        let mut store = store.map_or_else(|| Sqlite::open(&state_dir.database(), FORMAT), Ok)?;
        let header = saved::identify(found, state_dir.id_file());
        if found.is_none() {
            store.commit(&[Record::Header(header).put()])?;
        }
        let boot_id = linux::process::boot_id().unwrap_or_default();
        let client = &settings.client;
        let drivers = Drivers::new(drivers::Settings {
            raw_exec: client.raw_exec.clone(),
            exec: client.exec.clone(),
            docker: drivers::DockerSettings {
                policy: client.docker.clone(),
                node_id: header.node,
                node_name: settings.name.clone(),
                state_dir: settings.state_dir.clone(),
            },
            isolation: client.isolation.clone(),
            cgroup_parent: client.cgroup_parent.clone(),
            crowded: vec![settings.alloc_dir.clone(), network::PINS.into()],
        })?;
        let bridge = network_settings(client);
        let network = Arc::new(Network::new(bridge.clone()));
        let reloadable = Arc::new(Reloadable::new(client.clone())?);
        let grace = Grace::at_start(&allocations, &boot_id);
        let shared = Arc::new(Shared {
            changes: changes::Changes::start()?,
            description: fingerprint::start(
                header.node,
                &settings,
                &drivers,
                &network,
                &bridge,
                &reloadable,
                grace,
            )?,
            settings,
            state_dir,
            boot_id,
            database: Database::start(store)?,
            drivers,
            network,
            ledger: Mutex::new(Ledger {
                header,
                orphans: orphans.clone(),
                finished: Default::default(),
                is_closed: false,
                has_seen_older: false,
            }),
            allocations: watch::Sender::default(),
            bridge_addresses: Mutex::new(Arc::new(Semaphore::new(0))),
            overlay: overlay::Overlay::default(),
            checks: Semaphore::new(CHECKS_AT_ONCE),
            trust: trust::Trust::default(),
            reloadable,
            upkeep: watch::Sender::default(),
            dns: OnceLock::new(),
            outbox: Outbox::default(),
            is_linked: watch::Sender::default(),
            catalog: watch::Sender::default(),
            answers: Arc::default(),
        });
        orphans.into_iter().for_each(|id| shared.remove_runs(id));
        for (wanted, progress) in &mut allocations {
            if progress.is_from_before(&shared.boot_id) && !progress.status.client.is_terminal() {
                wanted.facts.renew(&shared.description.borrow());
                shared.database.write(vec![Record::Wanted(wanted.clone()).put()]);
            }
        }
        shared.launch_kept(allocations)?;
        shared.collect_from_docker();
        let interval = shared.settings.client.garbage.interval;
        tokio::spawn(Shared::collect_garbage(Arc::downgrade(&shared), interval));
        Ok(Self(shared))
    }

    pub fn id(&self) -> NodeId {
        self.0.description.borrow().id
    }

    /// Takes the host networks and CNI folders of `newer`. Running allocations keep what they have.
    pub fn reload(&self, newer: config::Client) {
        let client = self.0.settings.client.reloaded(newer);
        self.0.network.set_cni_folders(client.cni_config_dir.clone(), client.cni_path.clone());
        self.0.reloadable.replace(client);
    }

    /// Stops every allocation, and removes all that the node made on the machine.
    pub async fn clear(&self) -> Result<(), Error> {
        self.0.ledger.lock().unwrap_or_else(PoisonError::into_inner).is_closed = true;
        self.0.allocations.borrow().values().for_each(|allocation| allocation.discard());
        let _ = self.0.allocations.subscribe().wait_for(BTreeMap::is_empty).await;
        let node = self.0.clone();
        blocking(move || {
            let stopped = node.stop_dns();
            node.drivers.remove_shared();
            node.network.remove_shared()?;
            stopped
        })
        .await
    }
}

/// What the `network` crate needs of the configuration.
pub fn network_settings(client: &config::Client) -> network::Settings {
    network::Settings {
        bridge_name: client.bridge.name.clone(),
        subnet: client.bridge.subnet,
        subnet_ipv6: client.bridge.subnet_ipv6,
        hairpin: client.bridge.hairpin,
        cni_config_dir: client.cni_config_dir.clone(),
        cni_path: client.cni_path.clone(),
    }
}

/// What the node with this state directory was last told of the overlay.
pub fn overlay_memory(state_dir: PathBuf) -> Result<network::overlay::Memory, Error> {
    Ok(network::overlay::Memory::read(&StateDir(state_dir).networks())?)
}

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

fn spawn_thread(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(work);
    spawned.map(drop).map_err(|cause| Error::System { action: "start a thread", cause })
}
