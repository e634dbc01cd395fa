//! Keeps a running task's own `hosts` and `resolv.conf` in place.
//!
//! When the host replaces one of its files, as NetworkManager and dhclient do, the kernel drops
//! every mount on the old one, in all namespaces. Only a private `/etc` would prevent that, and
//! the task would then miss the host's other changes; so the mount is made again at once.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use linux::fs::open_dir;
use rustix::fs::{AtFlags, StatxAttributes, StatxFlags, statx};
use rustix::process::{Pid, chroot, fchdir};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::spec::Network;
use crate::task::{name_files, read_only};

/// Nothing tells us when the host makes a file again that it had removed.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

pub(crate) struct NameFiles {
    files: Vec<(&'static str, PathBuf)>,
    task: Place,
    mount_table: File,
    /// Whether a file may be out of place.
    is_due: bool,
}

/// Where a process sees the file system from.
struct Place {
    namespace: File,
    root: File,
}

impl Place {
    fn of(process: &str) -> io::Result<Self> {
        let open = |name| File::open(format!("/proc/{process}/{name}"));
        Ok(Self { namespace: open("ns/mnt")?, root: open("root")? })
    }

    fn enter(&self) -> io::Result<()> {
        move_into_link_name_space(self.namespace.as_fd(), Some(LinkNameSpaceType::Mount))?;
        fchdir(&self.root)?;
        Ok(chroot(".")?)
    }
}

impl NameFiles {
    /// `None` if the task has no such files, or has ended already.
    pub(crate) fn of(task: Pid, network: &Network) -> Option<Self> {
        let files: Vec<_> = name_files(network).map(|(name, file)| (name, file.into())).collect();
        if files.is_empty() {
            return None;
        }
        let task = task.as_raw_pid().to_string();
        let mount_table = File::open(format!("/proc/{task}/mountinfo")).ok()?;
        let mut names = Self { files, task: Place::of(&task).ok()?, mount_table, is_due: true };
        names.keep(false);
        Some(names)
    }

    /// Has priority data whenever the task's mounts have changed.
    pub(crate) fn changes(&self) -> BorrowedFd<'_> {
        self.mount_table.as_fd()
    }

    /// How soon to call [`Self::keep`] even if no mount changes.
    pub(crate) fn patience(&self) -> Option<Duration> {
        self.is_due.then_some(LOOK_AGAIN)
    }

    pub(crate) fn keep(&mut self, mounts_changed: bool) {
        if self.is_due || mounts_changed {
            // Every file gets its turn. Waiting cures only the lack of something to mount on.
            let failures =
                self.files.iter().filter_map(|(name, file)| self.restore(name, file).err());
            self.is_due = failures.filter(|error| error.kind() == ErrorKind::NotFound).count() > 0;
        }
    }

    fn restore(&self, name: &str, source: &Path) -> io::Result<()> {
        let etc = open_dir(&self.task.root, "etc")?;
        let found = statx(&etc, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())?;
        if found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT) {
            return Ok(());
        }
        let (file, home) = (read_only(source)?, Place::of("self")?);
        // The kernel mounts only in the caller's own namespace.
        let mounted = self.task.enter().and_then(|()| file.attach(&etc, name));
        home.enter().and(mounted)
    }
}
