//! The directory of one run of a task: its lock, its control socket and its two records.
//!
//! Only a success is synced, so that finished work is not done again. A power cut ends the task
//! too, and a record that it damaged reads as an unknown status.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use linux::process::boot_id;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::PROGRAM_NAME;
use crate::protocol::{self, Exited, Started, Status, VERSION};

const CONTROL: &str = "control";
const STARTED: &str = "started";
const EXIT: &str = "exit";
/// Holds disk space for `exit` from the start, so that a full disk cannot lose the status.
const EXIT_DRAFT: &str = "exit.draft";
const EXIT_SIZE: usize = 512;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} has format version {found}, and this Bowline reads up to {VERSION}; run the newer Bowline that wrote it", path.display())]
    Newer { path: PathBuf, found: u32 },
    #[error("a task was already started in {}", .0.display())]
    AlreadyStarted(PathBuf),
    #[error(
        "{} is a copy: its task (pid {pid}) still runs from the original, and was left alone. Use \
         the original directory, or end that process",
        path.display()
    )]
    Copy { path: PathBuf, pid: i32 },
    #[error(transparent)]
    Cgroup(#[from] linux::cgroup::Error),
}

#[derive(Debug)]
pub enum State {
    /// A shim holds the lock. It greets this connection, unless it is just ending.
    Supervised(UnixStream),
    /// The lock is held, and nobody answers. Look again shortly.
    Changing,
    Exited(Exited),
    NotStarted,
}

pub struct RunDir {
    dir: File,
    /// For messages. Files are reached through `dir`, as a socket's path may have only 107 bytes.
    path: PathBuf,
}

impl RunDir {
    /// Makes and locks the directory. Gives the command that starts its shim, and the connection
    /// on which that shim expects its spec. Drop the command once it has been spawned.
    ///
    /// The shim inherits the lock, so that no moment passes in which it is alive but unseen.
    pub fn prepare_shim(path: &Path) -> Result<(Command, UnixStream), Error> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
        let run = made.and_then(|()| Self::open(path)).map_err(failure("create", path))?;
        if !run.try_lock()? || run.file(STARTED).exists() || run.file(EXIT).exists() {
            return Err(Error::AlreadyStarted(path.to_owned()));
        }
        let socket = run.file(CONTROL);
        let _ = fs::remove_file(&socket);
        let listener = UnixListener::bind(&socket).map_err(run.failure("listen on", CONTROL))?;
        let connection =
            UnixStream::connect(&socket).map_err(run.failure("connect to", CONTROL))?;
        // That path stays this version of the program after an upgrade has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0(PROGRAM_NAME).arg(path).env_clear();
        command.stdin(OwnedFd::from(listener)).stdout(run.dir).stderr(Stdio::null());
        Ok((command, connection))
    }

    /// Finds out what became of a run. If its shim died, first kills what is left of the task.
    pub fn recover(path: &Path) -> Result<State, Error> {
        let run = match Self::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(State::NotStarted),
            other => other.map_err(failure("open", path))?,
        };
        if let Some(exited) = run.read(EXIT)? {
            return Ok(State::Exited(exited));
        }
        if !run.try_lock()? {
            return Ok(
                UnixStream::connect(run.file(CONTROL)).map_or(State::Changing, State::Supervised)
            );
        }
        let state = run.settle();
        run.unlock();
        state
    }

    /// The task's pid, if a shim still supervises it. Changes nothing, and fails on a newer record.
    pub fn running_pid(path: &Path) -> Result<Option<i32>, Error> {
        let run = Self::open(path).map_err(failure("open", path))?;
        let (started, exited) = (run.read::<Started>(STARTED)?, run.read::<Exited>(EXIT)?);
        let Some(started) = started.filter(|_| exited.is_none()) else { return Ok(None) };
        if !run.try_lock()? {
            return Ok(Some(started.pid));
        }
        run.unlock();
        // Recovery would take it for a task whose shim has died, and kill it.
        if is_of_this_boot(&started)? && started.is_child_of_its_shim() {
            return Err(Error::Copy { path: path.to_owned(), pid: started.pid });
        }
        Ok(None)
    }

    /// The `started` record, if there is a sound one.
    pub fn started(path: &Path) -> Option<Started> {
        Self::open(path).ok()?.read(STARTED).ok()?
    }

    /// The state of a run with no shim.
    fn settle(&self) -> Result<State, Error> {
        if let Some(exited) = self.read(EXIT)? {
            return Ok(State::Exited(exited));
        }
        if !self.file(STARTED).try_exists().map_err(self.failure("look for", STARTED))? {
            return Ok(State::NotStarted);
        }
        if let Some(started) = self.read::<Started>(STARTED)?
            && is_of_this_boot(&started)?
        {
            started.kill_all()?;
        }
        let exited = Exited {
            version: VERSION,
            status: Status::Unknown,
            oom: false,
            stopped: false,
            unix_nanos: protocol::now(),
            dropped_log_bytes: 0,
        };
        // The task's next run has the same cgroups, so this must not be done twice.
        self.write_exit(&exited)?;
        Ok(State::Exited(exited))
    }

    fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { dir: File::open(path)?, path: path.to_owned() })
    }

    pub(crate) fn inherited(locked: OwnedFd, path: PathBuf) -> Self {
        Self { dir: locked.into(), path }
    }

    fn try_lock(&self) -> Result<bool, Error> {
        match self.dir.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(cause)) => Err(failure("lock", &self.path)(cause)),
        }
    }

    /// Closing is not enough: a process that another thread is spawning may hold a copy.
    fn unlock(&self) {
        let _ = self.dir.unlock();
    }

    pub(crate) fn write_started(&self, started: &Started) -> Result<(), Error> {
        fs::write(self.file(EXIT_DRAFT), [b' '; EXIT_SIZE])
            .map_err(self.failure("write", EXIT_DRAFT))?;
        let line = protocol::line(started).map_err(io::Error::from);
        line.and_then(|line| linux::fs::write_atomic_unsynced(&self.file(STARTED), &line, 0o600))
            .map_err(self.failure("write", STARTED))
    }

    /// Leaves the directory as if nothing had been tried, for a task that never ran.
    pub(crate) fn abandon(&self) {
        for name in [STARTED, EXIT_DRAFT, CONTROL] {
            let _ = fs::remove_file(self.file(name));
        }
        self.unlock();
    }

    pub(crate) fn write_exit(&self, exited: &Exited) -> Result<(), Error> {
        let write = || {
            let mut line = protocol::line(exited)?;
            line.resize(EXIT_SIZE.max(line.len()), b' ');
            let draft = self.file(EXIT_DRAFT);
            let mut file = File::options().write(true).create(true).truncate(false).open(&draft)?;
            file.write_all(&line)?;
            fs::rename(draft, self.file(EXIT))?;
            if exited.status == Status::Code(0) && !exited.stopped {
                file.sync_data().and_then(|()| self.dir.sync_all())?;
            }
            Ok(())
        };
        write().map_err(self.failure("write", EXIT))
    }

    /// A record, or `None` if it is missing or damaged.
    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let bytes = match fs::read(self.file(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.map_err(self.failure("read", name))?,
        };
        match serde_json::from_slice(&bytes) {
            Ok(Header { version }) if version > VERSION => {
                Err(Error::Newer { path: self.path.join(name), found: version })
            }
            _ => Ok(serde_json::from_slice(&bytes).ok()),
        }
    }

    fn file(&self, name: &str) -> PathBuf {
        linux::fs::path_of(&self.dir).join(name)
    }

    fn failure(&self, action: &'static str, name: &str) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::Io { action, path: self.path.join(name), cause }
    }
}

fn failure(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { action, path: path.to_owned(), cause }
}

fn is_of_this_boot(started: &Started) -> Result<bool, Error> {
    Ok(boot_id().map_err(failure("read the boot id in", Path::new("/proc")))? == started.boot_id)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recover(files: &[(&str, &str)]) -> Result<State, Error> {
        let dir = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        RunDir::recover(dir.path())
    }

    #[test]
    fn records_emptied_by_a_power_cut_give_an_unknown_status() {
        let state = recover(&[(STARTED, ""), (EXIT, "\0\0\0")]);
        assert!(matches!(state, Ok(State::Exited(Exited { status: Status::Unknown, .. }))));
    }

    #[test]
    fn a_record_from_a_newer_version_is_refused() {
        for name in [STARTED, EXIT] {
            let state = recover(&[(name, r#"{"version":2}"#)]);
            assert!(matches!(state, Err(Error::Newer { found: 2, .. })), "{name}");
        }
    }

    #[test]
    fn nothing_from_another_boot_is_touched() {
        let cgroup = tempfile::tempdir().unwrap();
        let started = format!(
            r#"{{"version":1,"pid":0,"unix_nanos":0,"boot_id":"old","cgroups":[{:?}]}}"#,
            cgroup.path()
        );
        assert!(matches!(recover(&[(STARTED, &started)]), Ok(State::Exited(_))));
        assert!(cgroup.path().exists());
    }

    #[test]
    fn a_shim_that_is_about_to_be_spawned_already_counts() {
        let dir = tempfile::tempdir().unwrap();
        assert!(matches!(RunDir::recover(dir.path()), Ok(State::NotStarted)));
        let _prepared = RunDir::prepare_shim(dir.path()).unwrap();
        assert!(matches!(RunDir::recover(dir.path()), Ok(State::Supervised(_))));
        assert!(matches!(RunDir::prepare_shim(dir.path()), Err(Error::AlreadyStarted(_))));
    }
}
