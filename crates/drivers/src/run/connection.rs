//! The one connection to a task's shim, new or found again, which closes when the shim ends.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::net;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use linux::crowded::Template;
use shim::protocol::{self, Greeting, Request, Started};
use shim::spec::Work;
use shim::{RunDir, State};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::{Exit, Recovered, Run, blocking};
use crate::{RecoverError, StartError};

/// How long a living shim gets to answer. One that is ending may wait 30 s for its processes.
const ANSWER_TIME: Duration = Duration::from_secs(45);
/// An ending shim closes its socket a moment before its lock.
const LOOK_AGAIN: Duration = Duration::from_millis(2);

impl Run {
    pub(crate) async fn launch(run_dir: &Path, shim: NewShim) -> Result<Self, StartError> {
        let NewShim { mut child, connection, spec, template: _in_use } = shim;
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
    template: Option<Arc<Template>>,
}

/// Blocks until the shim has been executed.
pub(crate) fn spawn_shim(
    run_dir: &Path,
    work: &Work,
    template: Option<Arc<Template>>,
) -> Result<NewShim, StartError> {
    let spec = protocol::line(work).map_err(|error| StartError::Shim(error.into()))?;
    let (mut command, connection) = RunDir::prepare_shim(run_dir)?;
    if let Some(template) = &template {
        command.stderr(template.as_fd().try_clone_to_owned().map_err(StartError::Shim)?);
    }
    let child = Command::from(command).spawn().map_err(StartError::Shim)?;
    failpoint::reach(failpoint::Step::ShimSpawned);
    Ok(NewShim { child, connection, spec, template })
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
