//! The agent's hold on a running task: one connection to its shim, which closes when that ends.

use std::io::{self, ErrorKind};
use std::os::unix::net;
use std::panic;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use model::{LogLimits, Signal, TaskExit, Timestamp};
use shim::protocol::{self, Exited, Greeting, Request, Started, Status};
use shim::spec::Work;
use shim::{RunDir, State};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use crate::launch::in_bytes;
use crate::{RecoverError, StartError};

/// How long a living shim gets to answer. One that is ending may wait 30 s for its processes.
const ANSWER_TIME: Duration = Duration::from_secs(45);
/// An ending shim closes its socket a moment before its lock.
const LOOK_AGAIN: Duration = Duration::from_millis(2);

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

    pub(crate) async fn launch(run_dir: &Path, shim: NewShim) -> Result<Self, StartError> {
        let NewShim { mut child, connection, spec } = shim;
        let error = match greeting(connection, &spec).await {
            Ok((Greeting::Started(started), connection)) => {
                return Ok(Self::follow(run_dir, &started, connection, Some(child)));
            }
            Ok((Greeting::Failed { message, permanent }, _)) => {
                StartError::Launch { message, permanent }
            }
            Err(cause) => StartError::Shim(cause),
        };
        // A shim that was killed halfway may have started the task, which must not be left behind.
        if matches!(error, StartError::Shim(_)) {
            let _ = child.start_kill();
        }
        let _ = child.wait().await;
        conclude(run_dir).await;
        Err(error)
    }

    fn follow(
        run_dir: &Path,
        started: &Started,
        connection: UnixStream,
        child: Option<Child>,
    ) -> Self {
        let (requests, pending) = mpsc::unbounded_channel();
        let (report, exit) = watch::channel(None);
        tokio::spawn(attend(run_dir.to_owned(), connection, child, pending, report));
        Self { started: Arc::new(started.clone()), requests, exit }
    }
}

pub(crate) struct NewShim {
    child: Child,
    connection: net::UnixStream,
    spec: Vec<u8>,
}

/// Blocks until the shim has been executed.
pub(crate) fn spawn_shim(run_dir: &Path, work: &Work) -> Result<NewShim, StartError> {
    let spec = protocol::line(work).map_err(|error| StartError::Shim(error.into()))?;
    let (command, connection) = RunDir::prepare_shim(run_dir)?;
    let child = Command::from(command).spawn().map_err(StartError::Shim)?;
    failpoint::reach(failpoint::Step::ShimSpawned);
    Ok(NewShim { child, connection, spec })
}

pub(crate) async fn recover(run_dir: &Path) -> Result<Recovered, RecoverError> {
    let look = async {
        loop {
            match state(run_dir).await? {
                State::NotStarted => return Ok(Recovered::NotStarted),
                State::Exited(exited) => return Ok(Recovered::Exited(exited.into())),
                State::Supervised(connection) => {
                    if let Ok((Greeting::Started(started), connection)) =
                        greeting(connection, b"").await
                    {
                        return Ok(Recovered::Running(Run::follow(
                            run_dir, &started, connection, None,
                        )));
                    }
                }
                State::Changing => {}
            }
            sleep(LOOK_AGAIN).await;
        }
    };
    timeout(ANSWER_TIME, look).await.map_err(|_| RecoverError::Silent(run_dir.to_owned()))?
}

async fn greeting(connection: net::UnixStream, spec: &[u8]) -> io::Result<(Greeting, UnixStream)> {
    connection.set_nonblocking(true)?;
    let mut connection = UnixStream::from_std(connection)?;
    connection.write_all(spec).await?;
    let mut line = Vec::new();
    if BufReader::new(&mut connection).read_until(b'\n', &mut line).await? == 0 {
        return Err(io::Error::new(ErrorKind::UnexpectedEof, "it ended without a word"));
    }
    Ok((serde_json::from_slice(&line)?, connection))
}

/// Passes requests on until the shim ends, reaps it if it is our child, and reports the exit.
async fn attend(
    run_dir: PathBuf,
    mut connection: UnixStream,
    child: Option<Child>,
    mut requests: mpsc::UnboundedReceiver<Request>,
    report: watch::Sender<Option<Exit>>,
) {
    let ended = loop {
        tokio::select! {
            () = closed(&connection) => break true,
            request = requests.recv() => match request.map(|it| protocol::line(&it)) {
                // A failed write means that the shim has ended, which the other branch sees.
                Some(line) => drop(connection.write_all(&line.unwrap_or_default()).await),
                None => break false,
            },
        }
    };
    drop(connection);
    if let Some(mut child) = child {
        let _ = child.wait().await;
    }
    if ended {
        report.send_replace(Some(conclude(&run_dir).await.unwrap_or_else(Exit::unknown)));
    }
}

async fn closed(connection: &UnixStream) {
    while connection.readable().await.is_ok() {
        match connection.try_read(&mut [0; 64]) {
            Ok(1..) => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => return,
        }
    }
}

/// The exit of a run whose shim has ended, if it has one.
async fn conclude(run_dir: &Path) -> Option<Exit> {
    loop {
        match state(run_dir).await {
            Ok(State::Exited(exited)) => return Some(exited.into()),
            Ok(State::NotStarted) => return None,
            Ok(State::Supervised(_) | State::Changing) => sleep(LOOK_AGAIN).await,
            Err(error) => {
                tracing::warn!(%error, "cannot learn how a task ended");
                return None;
            }
        }
    }
}

async fn state(run_dir: &Path) -> Result<State, shim::Error> {
    let run_dir = run_dir.to_owned();
    blocking(move || RunDir::recover(&run_dir)).await
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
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
