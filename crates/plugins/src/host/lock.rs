//! Locks that hold across threads and processes.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::Error;

/// Private, because whoever can open the folder can lock it.
pub(super) fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// An `flock`.
pub(crate) struct Lock(File);

impl Lock {
    /// Locks a file exclusively, making it if need be.
    pub(crate) fn file(path: &Path) -> Result<Self, Error> {
        let lock = || {
            let file = File::options().append(true).create(true).mode(0o600).open(path)?;
            file.lock()?;
            Ok(Self(file))
        };
        lock().map_err(Error::file("lock", path))
    }

    /// Locks a folder, making it if need be. An exclusive holder may remove it.
    pub(super) fn folder(path: &Path, exclusive: bool) -> Result<Self, Error> {
        let lock = || loop {
            make_private(path)?;
            let folder = match File::open(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            if exclusive { folder.lock() } else { folder.lock_shared() }?;
            if folder.metadata()?.nlink() > 0 {
                return Ok(Self(folder));
            }
        };
        lock().map_err(Error::file("lock", path))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec has a copy of the descriptor.
        let _ = self.0.unlock();
    }
}
