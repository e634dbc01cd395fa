//! Keeps a task's `secrets/` in memory. The mount is the kernel's, so it outlasts the agent.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use linux::fs::{names_in, open_dir, path_of};
use linux::mount::{Attributes, Mount};
use rustix::fs::fstat;
use rustix::io::Errno;
use rustix::mount::{UnmountFlags, unmount};

pub(crate) const NAME: &str = "secrets";

/// A ceiling; only what is written takes memory.
const SIZE: &str = "16m";

/// Gives `secrets` in `task_dir` a file system of its own, unless it has one. An agent that may
/// not mount leaves it on the disk.
pub(crate) fn mount(task_dir: &OwnedFd) -> io::Result<()> {
    let point = open_dir(task_dir, NAME)?;
    let stat = fstat(&point)?;
    // What an earlier version kept on the disk must not vanish from under the task.
    if stat.st_dev != fstat(task_dir)?.st_dev || !names_in(&point)?.is_empty() {
        return Ok(());
    }
    let inert = Attributes::MOUNT_ATTR_NODEV
        | Attributes::MOUNT_ATTR_NOEXEC
        | Attributes::MOUNT_ATTR_NOSUID;
    let mode = format!("{:o}", stat.st_mode & 0o7777);
    match Mount::new("tmpfs", &[("size", SIZE), ("mode", &mode)], inert) {
        Err(error) if error.raw_os_error() == Some(Errno::PERM.raw_os_error()) => Ok(()),
        memory => memory?.attach(&point, ""),
    }
}

/// For every task in an allocation's directory. What stays mounted is reported by its removal.
pub(crate) fn unmount_all(root: impl AsFd) {
    let tasks = names_in(&root).unwrap_or_default();
    for task_dir in tasks.iter().filter_map(|task| open_dir(&root, task).ok()) {
        let _ =
            unmount(path_of(&task_dir).join(NAME), UnmountFlags::DETACH | UnmountFlags::NOFOLLOW);
    }
}
