//! Keeps the folder of all allocations [set apart](linux::crowded) while an agent or a task runs.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use linux::crowded;
use rustix::mount::{UnmountFlags, unmount};

/// For a shim that is ending, and has yet to close its logs.
const PATIENCE: Duration = Duration::from_millis(500);

pub(super) struct AllocMount {
    folder: PathBuf,
    /// Tells our mount from one of the operator's, for whichever agent is the last to need it.
    note: PathBuf,
    is_temporary: bool,
}

impl AllocMount {
    pub(super) fn make(folder: &Path, data_dir: &Path, is_temporary: bool) -> Self {
        let note = data_dir.join("alloc.mount");
        let mount = Self { folder: folder.to_owned(), note, is_temporary };
        // An agent that may not mount puts no mounts there either.
        if linux::isolation::may_isolate()
            && let Err(cause) = mount.set_apart()
        {
            tracing::info!(
                "cannot mount {} on itself ({cause}), so tasks start more slowly beside hundreds \
                 of others; the next agent tries again",
                folder.display()
            );
        }
        mount
    }

    fn set_apart(&self) -> io::Result<()> {
        if crowded::set_apart(&self.folder)? {
            // On a full disk it then stays until the next boot.
            let _ = fs::write(&self.note, self.identity()?);
        }
        Ok(())
    }

    fn identity(&self) -> io::Result<String> {
        let (boot, mount) = (linux::process::boot_id()?, crowded::mount_id(&self.folder)?);
        Ok(format!("version 1, boot {boot}, mount {mount}\n"))
    }

    /// While a task runs it is busy, and stays for the next agent.
    fn undo(&self) -> io::Result<()> {
        if fs::read_to_string(&self.note)? == self.identity()? {
            let how = if self.is_temporary { UnmountFlags::DETACH } else { UnmountFlags::empty() };
            let began = Instant::now();
            while let Err(errno) = unmount(&self.folder, how) {
                if crowded::holds_mounts(&self.folder)? || began.elapsed() > PATIENCE {
                    return Err(errno.into());
                }
                thread::sleep(PATIENCE / 100);
            }
        }
        fs::remove_file(&self.note)
    }
}

impl Drop for AllocMount {
    fn drop(&mut self) {
        let _ = self.undo();
    }
}
