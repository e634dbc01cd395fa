//! The agent's hold on a running task, and how the task ended.

mod connection;

use std::sync::Arc;
use std::time::Duration;
use std::{io, panic};

use model::{LogLimits, Signal, TaskExit, Timestamp};
use shim::protocol::{Exited, Request, Started, Status};
use tokio::sync::{mpsc, watch};

use crate::launch::in_bytes;
pub(crate) use connection::{recover, spawn_shim};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// `None` if it is unknown, because the shim was killed or the machine went down.
    pub status: Option<TaskExit>,
    pub time: Timestamp,
    /// Whether an agent, this one or an earlier, had asked it to stop.
    pub was_stopped: bool,
    /// Output that could not be written, as on a full disk.
    pub dropped_log_bytes: u64,
}

impl Exit {
    pub fn unknown() -> Self {
        Self { status: None, time: Timestamp::now(), was_stopped: false, dropped_log_bytes: 0 }
    }
}

#[derive(Debug)]
pub enum Recovered {
    Running(Run),
    Exited(Exit),
    NotStarted,
}

/// A running task. Dropping this leaves it running.
#[derive(Clone, Debug)]
pub struct Run {
    started: Arc<Started>,
    requests: mpsc::UnboundedSender<Request>,
    exit: watch::Receiver<Option<Exit>>,
}

impl Run {
    /// What stops it, unless its job says otherwise: for a container, its image's `STOPSIGNAL`.
    pub fn usual_stop_signal(&self) -> Signal {
        let Some(container) = &self.started.docker else { return Signal::INT };
        let given = container.stop_signal.as_deref().unwrap_or_default();
        let mut all = Signal::names().filter_map(Signal::from_name);
        let named = Signal::from_name(given).or_else(|| Signal::from_name(&format!("SIG{given}")));
        named.or_else(|| all.find(|it| given.parse() == Ok(it.number()))).unwrap_or(Signal::TERM)
    }

    /// A container's first address on one of Docker's networks, with that network's name.
    pub fn container_address(&self) -> Option<(String, std::net::IpAddr)> {
        self.started.docker.as_ref()?.addresses.first().cloned()
    }

    /// The main process, as the host numbers it.
    pub fn pid(&self) -> i32 {
        self.started.pid
    }

    pub fn started_at(&self) -> Timestamp {
        timestamp(self.started.unix_nanos)
    }

    /// Waits until the task's processes and cgroups are gone and its logs are complete.
    /// Cancel-safe, and may be called again.
    pub async fn wait(&self) -> Exit {
        let exit = self.exit.clone().wait_for(Option::is_some).await.ok().and_then(|exit| *exit);
        match exit {
            Some(exit) => exit,
            // The runtime is shutting down, which says nothing about the task.
            None => std::future::pending().await,
        }
    }

    /// Sends `signal` to the main process, and kills the task if it is still there after
    /// `timeout`. The shim sees that through even if the agent ends. Asking again sends no
    /// signal, and can only bring the deadline closer.
    pub fn stop(&self, signal: Signal, timeout: Duration) {
        let timeout_ms = u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX);
        self.request(Request::Stop { signal: signal.number(), timeout_ms });
    }

    /// Sends `signal` to the main process.
    pub async fn signal(&self, signal: Signal) -> io::Result<()> {
        let started = self.started.clone();
        blocking(move || match &started.docker {
            Some(it) => it.engine.signal(&it.id, signal.number()).map_err(io::Error::other),
            None => started.signal(signal.number()),
        })
        .await
    }

    pub async fn usage(&self) -> crate::Usage {
        let started = self.started.clone();
        blocking(move || match &started.docker {
            Some(container) => crate::docker::usage(container, started.pid),
            None => started.usage(),
        })
        .await
    }

    pub fn set_log_limits(&self, limits: LogLimits) {
        self.request(Request::LogLimits(in_bytes(limits)));
    }

    pub(crate) fn started(&self) -> &Started {
        &self.started
    }

    fn request(&self, request: Request) {
        // Nobody listens once the task has ended, and then there is nothing to ask.
        let _ = self.requests.send(request);
    }
}

/// Runs work that blocks on a thread that may.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(payload)) => panic::resume_unwind(payload),
        // The runtime is shutting down, and is about to drop this future too.
        Err(Err(_)) => std::future::pending().await,
    }
}

impl From<Exited> for Exit {
    fn from(exited: Exited) -> Self {
        let status = |code, signal| Some(TaskExit { code, signal, oom_killed: exited.oom });
        Self {
            status: match exited.status {
                Status::Code(code) => status(code, None),
                Status::Signal(signal) => status(signal.saturating_add(128), Some(signal)),
                Status::Unknown => None,
            },
            time: timestamp(exited.unix_nanos),
            was_stopped: exited.stopped,
            dropped_log_bytes: exited.dropped_log_bytes,
        }
    }
}

pub(crate) fn timestamp(unix_nanos: u64) -> Timestamp {
    Timestamp::from_nanosecond(unix_nanos.into()).unwrap_or_default()
}
