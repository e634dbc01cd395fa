//! An allocation's folders, laid out as Nomad's are.
//!
//! ```text
//! alloc/{data,logs,tmp}        shared by the group's tasks
//! TASK/{local,secrets,tmp}
//! ```

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use linux::fs::{ensure_dir, open_dir, open_plain};
use linux::isolation::Identity;
use model::{Driver, TaskName};
use rustix::fs::{CWD, Gid, Mode, Uid, fchmod, fchown, renameat};
use rustix::io::Errno;

use crate::secrets;

/// A group's tasks may be different users, and a task may change its user. Other users of the
/// host cannot list the allocations to find these.
const OPEN: u32 = 0o777;
/// Nobody can swap another's entry, such as `secrets`, for their own.
const STICKY: u32 = 0o1777;
const PRIVATE: u32 = 0o700;
const UNLISTED: u32 = 0o711;

#[derive(Debug, thiserror::Error)]
pub enum DirError {
    #[error("cannot make the folders of {}: {cause}", path.display())]
    Create { path: PathBuf, cause: io::Error },
    #[error("cannot move the files of {} for the sticky ephemeral_disk: {cause}", path.display())]
    Move { path: PathBuf, cause: io::Error },
    #[error("cannot remove {}: {cause}", path.display())]
    Remove { path: PathBuf, cause: io::Error },
}

/// The values of `NOMAD_ALLOC_DIR`, `NOMAD_TASK_DIR` and `NOMAD_SECRETS_DIR`.
#[derive(Debug)]
pub struct TaskPaths {
    pub alloc_dir: PathBuf,
    pub task_dir: PathBuf,
    pub secrets_dir: PathBuf,
}

/// Its methods block.
#[derive(Clone, Debug)]
pub struct AllocDir {
    root: PathBuf,
}

impl AllocDir {
    /// `root` is absolute, as in `DATA_DIR/alloc/ID`. A `raw_exec` task with a `user` must be able
    /// to pass through the folders above it. Only the agent can add entries to `root` itself.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// Holds `TASK.stdout.N` and `TASK.stderr.N`. Tasks can write there: use [`Self::open_log`].
    pub fn log_dir(&self) -> PathBuf {
        self.shared_dir().join("logs")
    }

    /// Opens a file of [`Self::log_dir`] for reading, unless it is a link, a FIFO or a device.
    pub fn open_log(&self, file_name: &str) -> io::Result<File> {
        if file_name.contains('/') {
            return Err(ErrorKind::InvalidInput.into());
        }
        open_plain(open_dir(CWD, self.log_dir())?, file_name.as_ref(), File::options().read(true))
    }

    /// The paths as the task sees them.
    pub fn task_paths<T>(&self, task: &TaskName, driver: &Driver<T>) -> TaskPaths {
        let (alloc_dir, own) = match driver {
            Driver::RawExec(_) | Driver::Proxy(_) => (self.shared_dir(), self.task_dir(task)),
            Driver::Exec(_) | Driver::Docker(_) => ("/alloc".into(), "/".into()),
        };
        TaskPaths { alloc_dir, task_dir: own.join("local"), secrets_dir: own.join("secrets") }
    }

    /// Makes the shared folders, if they are missing. A task's own are made when it starts.
    pub fn create(&self) -> Result<(), DirError> {
        self.create_shared()
            .map(drop)
            .map_err(|cause| DirError::Create { path: self.root.clone(), cause })
    }

    /// Moves `alloc/data` and each task's `local` here from an allocation that is over. What was
    /// moved before, or would replace files, is passed over. Gives whether anything moved.
    pub fn take_over(&self, previous: &Self, tasks: &[TaskName]) -> Result<bool, DirError> {
        let take = |parent: &str, name: &str| -> io::Result<bool> {
            let from = match open_dir(CWD, previous.root.join(parent)) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
                other => other?,
            };
            match renameat(from, name, folder(self.create_shared()?, parent, STICKY)?, name) {
                Ok(()) => Ok(true),
                Err(Errno::NOENT | Errno::NOTEMPTY | Errno::EXIST | Errno::ISDIR) => Ok(false),
                Err(error) => Err(error.into()),
            }
        };
        let locals = tasks.iter().map(|task| (task.as_str(), "local"));
        (locals.chain([("alloc", "data")]))
            .try_fold(false, |any, (parent, name)| take(parent, name).map(|moved| any || moved))
            .map_err(|cause| DirError::Move { path: previous.root.clone(), cause })
    }

    /// Whether `alloc/data` was made, and has not been taken over.
    pub fn has_data(&self) -> bool {
        self.shared_dir().join("data").exists()
    }

    /// Makes a task's folders ahead of its start, so that files can be put there.
    pub fn create_task(&self, task: &TaskName) -> Result<(), DirError> {
        self.prepare_task(task, None)
    }

    /// Empties every task's `secrets/`, where that is in memory. Stop the tasks first.
    pub fn drop_secrets(&self) {
        open_dir(CWD, &self.root).into_iter().for_each(secrets::unmount_all);
    }

    /// Removes everything, without following a link or entering a mount. Stop the tasks first.
    pub fn remove(&self) -> Result<(), DirError> {
        self.drop_secrets();
        linux::tree::remove(&self.root)
            .map_err(|cause| DirError::Remove { path: self.root.clone(), cause })
    }

    pub(crate) fn shared_dir(&self) -> PathBuf {
        self.root.join("alloc")
    }

    pub(crate) fn task_dir(&self, task: &TaskName) -> PathBuf {
        self.root.join(task.as_str())
    }

    /// Makes all that a task needs, and repairs what its last run removed or replaced.
    pub(crate) fn prepare_task(
        &self,
        task: &TaskName,
        owner: Option<&Identity>,
    ) -> Result<(), DirError> {
        let prepare = || {
            let dir = folder(self.create_shared()?, task.as_str(), STICKY)?;
            folder(&dir, secrets::NAME, PRIVATE)?;
            secrets::mount(&dir)?;
            let (local, secrets) = (folder(&dir, "local", OPEN)?, open_dir(&dir, secrets::NAME)?);
            if let Some(owner) = owner {
                for dir in [local, secrets] {
                    fchown(dir, Some(Uid::from_raw(owner.uid)), Some(Gid::from_raw(owner.gid)))?;
                }
            }
            folder(&dir, "tmp", STICKY).map(drop)
        };
        prepare().map_err(|cause| DirError::Create { path: self.task_dir(task), cause })
    }

    /// Puts a new file at `path` below the task's `local`. No link on the way is followed.
    pub fn write_local(&self, task: &TaskName, path: &str, bytes: &[u8]) -> io::Result<()> {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let mut dir = folder(self.create_shared()?, task.as_str(), STICKY)?;
        for part in ["local"].into_iter().chain(folders.split('/').filter(|part| !part.is_empty()))
        {
            dir = folder(&dir, part, OPEN)?;
        }
        let path = linux::fs::path_of(&dir).join(name);
        // If something stays in the way, the next step says so.
        let _ = fs::remove_file(&path);
        let mut file = File::create_new(path)?;
        file.set_permissions(fs::Permissions::from_mode(0o755))?;
        io::Write::write_all(&mut file, bytes)
    }

    /// Only the image knows a container's user, so `secrets` is open to all. It is mounted by
    /// itself, and on the host the task's own folder keeps it private.
    pub(crate) fn prepare_container(&self, task: &TaskName) -> Result<(), DirError> {
        self.prepare_task(task, None)?;
        let open_secrets = || {
            let dir = open_dir(CWD, self.task_dir(task))?;
            fchmod(&dir, Mode::from_raw_mode(PRIVATE))?;
            Ok(fchmod(open_dir(&dir, secrets::NAME)?, Mode::from_raw_mode(OPEN))?)
        };
        open_secrets().map_err(|cause| DirError::Create { path: self.task_dir(task), cause })
    }

    fn create_shared(&self) -> io::Result<OwnedFd> {
        make_unlisted(&self.root)?;
        let root = open_dir(CWD, &self.root)?;
        let shared = folder(&root, "alloc", STICKY)?;
        for name in ["data", "logs", "tmp"] {
            folder(&shared, name, OPEN)?;
        }
        Ok(root)
    }
}

/// Makes `path` and its missing parents, which anyone may pass through whatever the umask.
fn make_unlisted(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|dir| !dir.exists()).collect();
    for dir in missing.into_iter().rev() {
        match fs::create_dir(dir) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => fs::set_permissions(dir, fs::Permissions::from_mode(UNLISTED))?,
        }
    }
    Ok(())
}

/// A folder that is there already keeps its mode: a database may insist on the one that it set.
fn folder(parent: impl AsFd, name: &str, mode: u32) -> io::Result<OwnedFd> {
    open_dir(&parent, name).or_else(|_| {
        let dir = ensure_dir(&parent, name.as_ref())?;
        fchmod(&dir, Mode::from_raw_mode(mode))?;
        Ok(dir)
    })
}
