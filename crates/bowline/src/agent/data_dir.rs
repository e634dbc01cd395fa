//! The directory that an agent keeps its state in, and holds against a second agent.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::alloc_mount::AllocMount;

/// A task's user must pass through to its own directory, and may list nothing on the way.
pub(super) const PASSABLE: u32 = 0o711;
pub(super) const PRIVATE: u32 = 0o700;

pub(super) struct DataDir {
    pub path: PathBuf,
    /// Dropped before the fields below.
    apart: OnceLock<AllocMount>,
    /// The kernel lets go of it when the process ends, in whatever way.
    _lock: File,
    temporary: Option<TempDir>,
}

impl DataDir {
    /// With no `path`, makes a directory that goes when this is dropped.
    pub(super) fn open(path: Option<&Path>) -> Result<Self> {
        let (path, temporary) = match path {
            Some(path) => (make(path.to_owned(), PASSABLE)?, None),
            None => {
                let dir = tempfile::Builder::new().prefix("bowline-").tempdir().context(
                    "cannot make a temporary data_dir; set TMPDIR to a folder that you can write",
                )?;
                fs::set_permissions(dir.path(), Permissions::from_mode(PASSABLE))?;
                (dir.path().to_owned(), Some(dir))
            }
        };
        Ok(Self { _lock: lock(&path)?, path, temporary, apart: OnceLock::new() })
    }

    pub(super) fn is_temporary(&self) -> bool {
        self.temporary.is_some()
    }

    /// Call it once, before any allocation starts.
    pub(super) fn set_apart(&self, alloc_dir: &Path) {
        self.apart.get_or_init(|| AllocMount::make(alloc_dir, &self.path, self.is_temporary()));
    }
}

/// Makes `path` and its missing parents. One that exists keeps its mode.
pub(super) fn make(path: PathBuf, mode: u32) -> Result<PathBuf> {
    let missing: Vec<_> = path.ancestors().take_while(|dir| !dir.exists()).collect();
    for dir in missing.into_iter().rev() {
        let mode = if dir == path { mode } else { PASSABLE };
        let made = DirBuilder::new().recursive(true).mode(mode).create(dir);
        made.and_then(|()| fs::set_permissions(dir, Permissions::from_mode(mode)))
            .with_context(|| format!("cannot make the directory {}", dir.display()))?;
    }
    Ok(path)
}

fn lock(dir: &Path) -> Result<File> {
    let path = dir.join("bowline.lock");
    let opened = File::options().read(true).append(true).create(true).mode(0o600).open(&path);
    let mut file = opened.with_context(|| format!("cannot open {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            let mut pid = String::new();
            file.take(20).read_to_string(&mut pid)?;
            bail!(
                "another agent (pid {}) is using the data_dir {}; stop it, or choose another data_dir",
                pid.trim(),
                dir.display()
            );
        }
        Err(TryLockError::Error(cause)) => bail!("cannot lock {}: {cause}", path.display()),
    }
    // The pid only improves the message above, so a full disk need not stop the agent here.
    let _ = file.set_len(0).and_then(|()| writeln!(file, "{}", std::process::id()));
    Ok(file)
}
