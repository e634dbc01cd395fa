//! Folders that hold a mount for every allocation.
//!
//! A new mount namespace is a copy of all mounts, and one that follows the host receives every
//! later mount too. Left so, a thousand tasks would hold millions of them.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Stat, StatxAttributes, StatxFlags, stat, statx};
use rustix::mount::{UnmountFlags, unmount};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::isolation::{Namespace, on_own_thread, unshare};
use crate::mount::{Mount, stop_propagation};

/// Mounts `folder` on itself, so that a namespace can let go of it and still follow the rest of
/// the host. Tells whether it did: one that is a mount already needs nothing.
pub fn set_apart(folder: &Path) -> io::Result<bool> {
    let folder = folder.canonicalize()?;
    if is_mount(&folder)? {
        return Ok(false);
    }
    if holds_mounts(&folder)? {
        return Err(io::Error::other("something is mounted in it"));
    }
    Mount::bare(&folder)?.attach(CWD, &folder)?;
    Ok(true)
}

pub fn holds_mounts(folder: &Path) -> io::Result<bool> {
    let inside = escaped(&folder.canonicalize()?.join(""));
    Ok(mount_table()?.iter().any(|mount| mount.point.starts_with(&inside)))
}

/// The number of the mount that holds `path`. It is used again once that mount has gone.
pub fn mount_id(path: &Path) -> io::Result<u64> {
    Ok(statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID)?.stx_mnt_id)
}

/// A mount namespace that tasks copy in place of the host's.
#[derive(Debug)]
pub struct Template {
    namespace: File,
    /// Whether the host's later mounts arrive in it.
    pub follows_host: bool,
}

impl Template {
    /// The caller's mounts, but for those inside each of `folders` that is itself a mount.
    pub fn without(folders: &[PathBuf]) -> io::Result<Self> {
        on_own_thread(|| {
            unshare(Namespace::Mount)?;
            stop_propagation(true)?;
            let folders = folders.iter().filter_map(|folder| folder.canonicalize().ok());
            for folder in folders.filter(|folder| is_mount(folder).unwrap_or(false)) {
                let bare = Mount::bare(&folder)?;
                unmount(&folder, UnmountFlags::DETACH)?;
                bare.attach(CWD, &folder)?;
            }
            let follows_host = mount_table()?.iter().any(|it| it.point == b"/" && it.follows);
            let (namespace, root) = (File::open("/proc/thread-self/ns/mnt")?, stat("/")?);
            enter(namespace.as_fd())?;
            if !is_same(&root, &stat("/")?) {
                return Err(io::Error::other("entering it would leave the agent's chroot"));
            }
            Ok(Self { namespace, follows_host })
        })
    }
}

impl AsFd for Template {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.namespace.as_fd()
    }
}

/// Moves this single-threaded process to a copy of `template`, taking the mounts in `own` along.
/// Call [`stop_propagation`] next.
pub fn copy(template: BorrowedFd, own: &Path) -> io::Result<()> {
    let mounts = Mount::bind(own)?;
    enter(template)?;
    unshare(Namespace::Mount)?;
    mounts.attach(CWD, own)
}

fn enter(namespace: BorrowedFd) -> io::Result<()> {
    Ok(move_into_link_name_space(namespace, Some(LinkNameSpaceType::Mount))?)
}

fn is_mount(path: &Path) -> io::Result<bool> {
    let found = statx(CWD, path, AtFlags::empty(), StatxFlags::empty())?;
    Ok(found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

fn is_same(one: &Stat, other: &Stat) -> bool {
    (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino)
}

struct Listed {
    /// See [`escaped`].
    point: Vec<u8>,
    follows: bool,
}

fn mount_table() -> io::Result<Vec<Listed>> {
    let listed = |line: &[u8]| {
        let mut fields = line.split(|byte| *byte == b' ').take_while(|field| *field != b"-");
        let point = fields.nth(4)?.to_vec();
        Some(Listed { point, follows: fields.any(|field| field.starts_with(b"master:")) })
    };
    let table = fs::read("/proc/thread-self/mountinfo")?;
    Ok(table.split(|byte| *byte == b'\n').filter_map(listed).collect())
}

/// As the mount table writes it.
fn escaped(path: &Path) -> Vec<u8> {
    let escape = |byte: &u8| match byte {
        b' ' | b'\t' | b'\n' | b'\\' => format!("\\{byte:03o}").into_bytes(),
        _ => vec![*byte],
    };
    path.as_os_str().as_bytes().iter().flat_map(escape).collect()
}
