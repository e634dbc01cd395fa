//! Makes mount points in folders that the task may have tampered with, or that are the host's.
//!
//! No symbolic link is followed, and nothing is written to the host's folders.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use linux::fs::{ensure_dir, open_dir};
use linux::mount::Mount;
use rustix::fs::{AtFlags, FileType, readlinkat, statat, symlinkat, unlinkat};

/// Mounts `mount` at `path` below `root`, and makes whatever is missing on the way.
pub(super) fn place(root: &Mount, path: &Path, mount: &Mount) -> io::Result<()> {
    let (dir, name) = parent(root, path)?;
    changing(&dir, |dir| {
        if mount.is_dir()? {
            return mount.attach(ensure_dir(dir, name)?, "");
        }
        match kind(dir, name) {
            Some(FileType::Directory) => {
                unlinkat(dir, name, AtFlags::REMOVEDIR)?;
                mount.make_point(dir, name)?;
            }
            Some(_) => {}
            None => mount.make_point(dir, name)?,
        }
        mount.attach(dir, name)
    })
}

/// Fails where [`place`] would remove something, which may be data in a volume or on a sticky disk.
pub(super) fn check_way(root: &Mount, path: &Path, mount: &Mount) -> io::Result<()> {
    let mut dir = open_dir(root, ".")?;
    let mut names = path.iter().peekable();
    while let Some(name) = names.next() {
        let needs_dir = names.peek().is_some() || mount.is_dir()?;
        match kind(&dir, name) {
            None => break,
            Some(FileType::Directory) if needs_dir && name != ".." => dir = open_dir(&dir, name)?,
            Some(found) if !needs_dir && found != FileType::Directory => {}
            Some(_) => {
                let needed = if needs_dir { "folder" } else { "file" };
                let cause = format!("{name:?} is in the way: it is not a {needed}");
                return Err(io::Error::other(cause));
            }
        }
    }
    Ok(())
}

/// Makes `path` below `root` a symbolic link, in place of any file or empty folder.
pub(super) fn link(root: &Mount, path: &Path, target: &Path) -> io::Result<()> {
    let (dir, name) = parent(root, path)?;
    if readlinkat(&dir, name, Vec::new())
        .is_ok_and(|it| it.as_bytes() == target.as_os_str().as_encoded_bytes())
    {
        return Ok(());
    }
    changing(&dir, |dir| {
        match kind(dir, name) {
            Some(FileType::Directory) => unlinkat(dir, name, AtFlags::REMOVEDIR)?,
            Some(_) => unlinkat(dir, name, AtFlags::empty())?,
            None => {}
        }
        Ok(symlinkat(target, dir, name)?)
    })
}

/// Mounts a file on `name` in one of the host's own folders, which may lack it.
pub(super) fn cover(dir: impl AsFd, name: &OsStr, file: &Mount) -> io::Result<()> {
    if kind(&dir, name).is_some() {
        return file.attach(dir, name);
    }
    in_stand_in(dir, |dir| file.make_point(dir, name).and_then(|()| file.attach(dir, name)))
}

fn parent<'a>(root: &Mount, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
    let mut names = path.iter();
    let last = names.next_back().ok_or(ErrorKind::InvalidInput)?;
    let mut dir = open_dir(root, ".")?;
    for name in names {
        dir = changing(&dir, |dir| ensure_dir(dir, name))?;
    }
    Ok((dir, last))
}

/// Applies `change` to `dir`, or to a stand-in if `dir` is a read-only view of the host's.
fn changing<T>(dir: &OwnedFd, change: impl Fn(BorrowedFd<'_>) -> io::Result<T>) -> io::Result<T> {
    match change(dir.as_fd()) {
        Err(error) if error.kind() == ErrorKind::ReadOnlyFilesystem => in_stand_in(dir, change),
        other => other,
    }
}

fn in_stand_in<T>(
    dir: impl AsFd,
    change: impl Fn(BorrowedFd<'_>) -> io::Result<T>,
) -> io::Result<T> {
    let stand_in = Mount::stand_in_for(dir)?;
    let changed = change(stand_in.as_fd())?;
    stand_in.seal()?;
    Ok(changed)
}

fn kind(dir: impl AsFd, name: &OsStr) -> Option<FileType> {
    let stat = statat(dir, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
    Some(FileType::from_raw_mode(stat.st_mode))
}
