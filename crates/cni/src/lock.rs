//! Keeps operations apart, across threads and processes.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgid, kill_process_group};

use crate::Error;
use crate::process::DYING;
use crate::serve::same_file;

/// `flock` cannot wait with a time limit.
const PAUSE: Duration = Duration::from_millis(10);

/// The lock of one attachment, or of GC. Plugins get its file as their standard input.
pub(crate) struct Lock {
    pub(crate) file: File,
    pub(crate) path: PathBuf,
    folder: File,
}

impl Lock {
    /// With `alone`, it also excludes every other lock of the folder. A plugin that outlived its
    /// runtime gets `patience` to finish, and is then killed as that runtime would have.
    pub(crate) fn take(
        folder: &Path,
        name: &str,
        alone: bool,
        patience: Duration,
    ) -> Result<Self, Error> {
        let lock_folder = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let open = File::open(folder)?;
            if alone { open.lock() } else { open.lock_shared() }.map(|()| open)
        };
        let path = folder.join(name);
        let folder = lock_folder().map_err(Error::file("lock", folder))?;
        let file = lock_file(&path, patience).map_err(Error::file("lock", &path))?;
        Ok(Self { file, path, folder })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        // Closing is not enough: a daemon that a plugin started may have a copy.
        let _ = self.file.unlock();
        let _ = self.folder.unlock();
    }
}

fn lock_file(path: &Path, patience: Duration) -> io::Result<File> {
    let started = Instant::now();
    // Only a plugin that was there when the wait began can have used up its time.
    let mut found = None;
    loop {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).mode(0o600).open(path)?;
        match file.try_lock() {
            Ok(()) if file.metadata()?.nlink() > 0 => return Ok(file),
            // Its holder removed it, having finished.
            Ok(()) => continue,
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {}
        }
        let found = found.get_or_insert_with(|| holders(path));
        if started.elapsed() > patience.saturating_add(DYING) {
            return Err(io::Error::other("another operation still holds it; try again"));
        } else if started.elapsed() > patience && !found.is_empty() {
            for group in holders(path).into_iter().filter(|group| found.contains(group)) {
                // It may just have ended.
                let _ = kill_process_group(group, Signal::KILL);
            }
        }
        thread::sleep(PAUSE);
    }
}

/// The process groups of the plugins that have the lock as their standard input.
fn holders(path: &Path) -> Vec<Pid> {
    let holder = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let group = same_file(&entry.path().join("fd/0"), path).then(|| getpgid(Some(pid)).ok())?;
        group.filter(|group| *group == pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(holder).collect()
}
