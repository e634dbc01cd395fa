//! The `docker` driver: all that comes before a container's shim, and after it.

mod container;
mod credentials;
mod error;
mod holder;
mod holder_image;
mod images;
mod inside;
mod limits;
mod mounts;
mod network;
mod presence;
mod pull;
mod reference;
mod strays;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use engine::Engine;
use model::driver_docker::DockerConfig;
use model::{DockerPolicy, NodeId};
use serde_json::Value;
use shim::spec::{DockerSpec, Work};
use tokio::sync::{Semaphore, watch};

use crate::{Drivers, Launch, StartError, run};
pub(crate) use error::Error;
pub use images::Images;
pub(crate) use inside::usage;
pub use presence::Presence;
pub use pull::PULL_PROGRESS;

const USUAL_ENDPOINT: &str = "unix:///var/run/docker.sock";
const ALLOC_LABEL: &str = "com.hashicorp.nomad.alloc_id";
/// Several agents may share a daemon, and each touches only what has its own id here.
const NODE_LABEL: &str = "bowline.node_id";
/// A daemon that hangs must not use up the threads that may block.
const CALLS_AT_ONCE: usize = 16;
/// How often, and how long apart, to try for a name whose last container is being removed.
const NAME_ATTEMPTS: (u32, Duration) = (50, Duration::from_millis(100));

#[derive(Clone, Debug)]
pub struct DockerSettings {
    pub policy: DockerPolicy,
    pub node_id: NodeId,
    pub node_name: String,
    /// Where the list of pulled images is kept.
    pub state_dir: PathBuf,
}

#[derive(Debug)]
pub struct Docker {
    policy: DockerPolicy,
    node_id: NodeId,
    node_name: String,
    engine: Engine,
    presence: watch::Sender<Presence>,
    calls: Semaphore,
    pulls: pull::Pulls,
    fetched: Mutex<images::Fetched>,
    holders: holder::Locks,
}

impl Docker {
    /// Does not connect.
    pub(crate) fn new(settings: DockerSettings) -> Self {
        let DockerSettings { mut policy, node_id, node_name, state_dir } = settings;
        let of_environment = || std::env::var("DOCKER_HOST").ok().filter(|it| !it.is_empty());
        let endpoint = policy.endpoint.clone().or_else(of_environment);
        let endpoint = endpoint.as_deref().unwrap_or(USUAL_ENDPOINT);
        let socket = endpoint.strip_prefix("unix://").unwrap_or_else(|| {
            policy.disabled.get_or_insert(format!(
                "Bowline reaches Docker only by a Unix socket, not at {endpoint:?}; set endpoint in \
                 plugin \"docker\" to one, such as {USUAL_ENDPOINT:?}"
            ));
            ""
        });
        Self {
            engine: Engine::new(socket.into()),
            presence: watch::Sender::new(Presence::unseen(&policy)),
            policy,
            node_id,
            node_name,
            calls: Semaphore::new(CALLS_AT_ONCE),
            pulls: pull::Pulls::default(),
            fetched: Mutex::new(images::Fetched::read(&state_dir)),
            holders: holder::Locks::default(),
        }
    }

    async fn call<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let (_turn, docker) = (self.calls.acquire().await, self.clone());
        run::blocking(move || work(&docker)).await
    }

    /// A name ends in an allocation's id, so a container that has it is an earlier run's.
    fn create(&self, name: &str, body: &Value) -> Result<String, engine::Error> {
        let (attempts, pause) = NAME_ATTEMPTS;
        for _ in 1..attempts {
            match self.engine.create(name, body) {
                Err(error) if error.is_conflict() => {}
                other => return other,
            }
            if self.engine.remove(name).is_err() {
                std::thread::sleep(pause);
            }
        }
        self.engine.create(name, body)
    }
}

impl Drivers {
    /// Makes the task's folders and its container, with a holder if its group has a network.
    pub(crate) async fn prepare_container(
        &self,
        run_dir: &Path,
        launch: Launch,
        config: DockerConfig<String>,
    ) -> Result<Work, StartError> {
        let (run_dir, cgroups) = (run_dir.to_owned(), (*self.cgroups).clone());
        let prepare = move |docker: &Docker| {
            let Docker { policy, engine, .. } = docker;
            launch.alloc_dir.prepare_container(&launch.task)?;
            let body = docker.describe(&run_dir, &launch, &config)?;
            if let Some(namespace) = network::shared(&launch, &config) {
                docker.ensure_holder(&launch, namespace)?;
            }
            let name = container::name(&launch);
            let id = docker.create(&name, &body).map_err(Error::failed("make the container"))?;
            Ok(Work::Docker(Box::new(DockerSpec {
                engine: engine.clone(),
                id,
                tty: config.tty,
                keep: !policy.removes_containers,
                cgroups,
                logs: launch.log_files().filter(|_| policy.collects_logs),
            })))
        };
        self.docker.call(prepare).await
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
