//! Builds a container's file system on its task directory, and enters it.

use std::io::{self, ErrorKind};
use std::path::Path;

use linux::isolation::{Namespace, unshare};
use linux::mount::{Attributes, Mount};
use rustix::fs::{
    AtFlags, CWD, FileType, Mode, chmodat, makedev, mkdirat, mknodat, statat, symlinkat,
};

use super::mount_point::{check_way, link, place};
use super::{Error, Step, name_files, read_only};
use crate::spec::{Container, Network, ViewEntry, VolumeBind};

const DEVICES: [(&str, u32, u32); 6] = [
    ("null", 1, 3),
    ("zero", 1, 5),
    ("full", 1, 7),
    ("random", 1, 8),
    ("urandom", 1, 9),
    ("tty", 5, 0),
];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
/// Through these, uid 0 could change the host's kernel with no capability at all.
const READ_ONLY: [&str; 7] = [
    "proc/sys",
    "proc/sysrq-trigger",
    "proc/irq",
    "proc/bus",
    "proc/fs",
    "proc/mtrr",
    "proc/driver",
];
/// These show the host's memory, keys or hardware.
const HIDDEN: [&str; 10] = [
    "proc/kcore",
    "proc/keys",
    "proc/timer_list",
    "proc/sched_debug",
    "proc/latency_stats",
    "proc/acpi",
    "proc/asound",
    "proc/scsi",
    "sys/firmware",
    "sys/devices/virtual/powercap",
];

/// Tasks have `CAP_MKNOD` by default, so no device may work wherever they can write.
const NO_DEVICES: Attributes = Attributes::MOUNT_ATTR_NODEV;
const NO_PROGRAMS: Attributes = Attributes::MOUNT_ATTR_NOEXEC.union(Attributes::MOUNT_ATTR_NOSUID);
const INERT: Attributes = NO_DEVICES.union(NO_PROGRAMS);

pub(super) fn enter(container: &Container, network: &Network) -> Result<(), Error> {
    if container.private_ipc {
        unshare(Namespace::Ipc).step("make an IPC namespace")?;
    }
    let root = writable(&container.task_dir)
        .and_then(|root| root.attach(CWD, &container.task_dir).map(|()| root))
        .step("mount the task directory")?;
    for entry in &container.view {
        match entry {
            ViewEntry::ReadOnly { inside, host } => show(&root, inside, host)?,
            ViewEntry::Link { inside, target } => {
                link(&root, inside, target).step(format_args!("link /{}", inside.display()))?;
            }
        }
    }
    for (name, source) in name_files(network) {
        show(&root, &Path::new("etc").join(name), source)?;
    }
    let add = |name: &str, mount: io::Result<Mount>| {
        mount
            .and_then(|mount| place(&root, name.as_ref(), &mount))
            .step(format_args!("mount /{name}"))
    };
    add("alloc", writable(&container.shared_dir))?;
    add("proc", Mount::new("proc", &[], INERT))?;
    add("sys", Mount::new("sysfs", &[], INERT | Attributes::MOUNT_ATTR_RDONLY))?;
    add("dev", devices())?;
    add("dev/pts", Mount::new("devpts", &[("ptmxmode", "0666"), ("mode", "0620")], NO_PROGRAMS))?;
    add("dev/shm", Mount::new("tmpfs", &[("mode", "1777"), ("size", "64m")], INERT))?;
    match Mount::new("mqueue", &[], INERT) {
        // The kernel was built without message queues.
        Err(error) if error.raw_os_error() == Some(rustix::io::Errno::NODEV.raw_os_error()) => {}
        queues => add("dev/mqueue", queues)?,
    }
    for volume in &container.volumes {
        let VolumeBind { name, host, destination, .. } = volume;
        mount_volume(&root, volume, &container.view).step(format_args!(
            "mount host_volume {name:?} ({}) on {}",
            host.display(),
            destination.display()
        ))?;
    }
    guard_kernel_files(&root).step("guard /proc and /sys")?;
    if container.pivot_root {
        let action = "pivot the root (on a ramdisk, set no_pivot_root = true in plugin \"exec\")";
        root.pivot_into().step(action)
    } else {
        root.chroot_into().step("change the root")
    }
}

fn writable(source: &Path) -> io::Result<Mount> {
    let mount = Mount::bind(source)?;
    mount.restrict(NO_DEVICES)?;
    Ok(mount)
}

fn mount_volume(root: &Mount, volume: &VolumeBind, view: &[ViewEntry]) -> io::Result<()> {
    let mount = writable(&volume.host)?;
    if volume.read_only {
        mount.restrict(Attributes::MOUNT_ATTR_RDONLY)?;
    }
    // The view's own links, such as /lib to /usr/lib, are the only ones that are followed.
    let behind_link = view.iter().find_map(|entry| {
        let ViewEntry::Link { inside, target } = entry else { return None };
        let rest = volume.destination.strip_prefix(Path::new("/").join(inside)).ok()?;
        Some(target.join(rest))
    });
    let path = behind_link.as_ref().unwrap_or(&volume.destination);
    let path = path.strip_prefix("/").unwrap_or(path);
    check_way(root, path, &mount)?;
    place(root, path, &mount)
}

fn show(root: &Mount, inside: &Path, host: &Path) -> Result<(), Error> {
    read_only(host).and_then(|mount| place(root, inside, &mount)).step(format_args!(
        "mount {} on /{}",
        host.display(),
        inside.display()
    ))
}

fn devices() -> io::Result<Mount> {
    let dev = Mount::new("tmpfs", &[("mode", "755")], NO_PROGRAMS)?;
    let everyone = Mode::from_raw_mode(0o666);
    for (name, major, minor) in DEVICES {
        mknodat(&dev, name, FileType::CharacterDevice, everyone, makedev(major, minor))?;
        chmodat(&dev, name, everyone, AtFlags::empty())?;
    }
    for (name, target) in DEVICE_LINKS {
        symlinkat(target, &dev, name)?;
    }
    for name in ["pts", "shm", "mqueue", EMPTY] {
        mkdirat(&dev, name, Mode::from_raw_mode(0o755))?;
    }
    // Devices on a read-only mount can be written to, but no more can be made.
    dev.seal()?;
    Ok(dev)
}

/// A folder in `/dev` that covers hidden folders, which is cheaper than a file system for each.
const EMPTY: &str = ".empty";

fn guard_kernel_files(root: &Mount) -> io::Result<()> {
    for path in READ_ONLY {
        match Mount::bind_at(root, path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            mount => {
                mount.and_then(|mount| mount.seal().and_then(|()| mount.attach(root, path)))?
            }
        }
    }
    for path in HIDDEN {
        let Ok(stat) = statat(root, path, AtFlags::SYMLINK_NOFOLLOW) else { continue };
        let blank = if FileType::from_raw_mode(stat.st_mode).is_dir() { EMPTY } else { "null" };
        Mount::bind_at(root, Path::new("dev").join(blank))?.attach(root, path)?;
    }
    Ok(())
}
