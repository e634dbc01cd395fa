//! Moves a finished download into the allocation. Tasks may be changing its folders meanwhile, so
//! every step is relative to an open folder, and follows no link.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use linux::fs::{ensure_dir, names_in, open_dir, path_of};
use rustix::fs::{self, AtFlags, CWD, FileType, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;

use crate::RESULT;

const MAX_DEPTH: usize = 128;

/// Makes the download in `staging` the entry `name` of `folder`. A folder is merged with one that
/// is there. `owner` is a user's and a group's id.
pub fn install(
    staging: &Path,
    folder: impl AsFd,
    name: &OsStr,
    owner: (u32, u32),
) -> io::Result<()> {
    let owner = (Some(Uid::from_raw(owner.0)), Some(Gid::from_raw(owner.1)));
    let from = open_dir(CWD, staging)?;
    // Nothing that still runs as its user can get at the files by their path any more.
    fs::fchown(&from, Some(rustix::process::geteuid()), None)?;
    Move { owner, depth: 0 }.entry((from.as_fd(), RESULT.as_ref()), (folder.as_fd(), name))?;
    // It will be on record as done, so a power cut must not leave part of it.
    Ok(fs::syncfs(&from)?)
}

type Entry<'a> = (BorrowedFd<'a>, &'a OsStr);

#[derive(Clone, Copy)]
struct Move {
    owner: (Option<Uid>, Option<Gid>),
    depth: usize,
}

impl Move {
    fn entry(self, from: Entry, to: Entry) -> io::Result<()> {
        let mode = fs::statat(from.0, from.1, AtFlags::SYMLINK_NOFOLLOW)?.st_mode;
        let (kind, mode) = (FileType::from_raw_mode(mode), mode & 0o777);
        if kind.is_dir() {
            return self.folder(from, to, mode);
        }
        let moved = match fs::renameat(from.0, from.1, to.0, to.1) {
            Err(Errno::XDEV) => copy(from, to, kind, mode),
            moved => moved.map_err(io::Error::from),
        };
        moved.map_err(|cause| io::Error::new(cause.kind(), format!("{:?}: {cause}", to.1)))?;
        self.hand_over(to)
    }

    fn folder(self, from: Entry, to: Entry, mode: u32) -> io::Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(io::Error::other(format!("its folders nest more than {MAX_DEPTH} deep")));
        }
        let is_new = open_dir(to.0, to.1).is_err();
        let (source, target) = (open_dir(from.0, from.1)?, ensure_dir(to.0, to.1)?);
        if is_new {
            fs::fchmod(&target, Mode::from_raw_mode(mode))?;
            fs::fchown(&target, self.owner.0, self.owner.1)?;
        }
        let inner = Self { depth: self.depth + 1, ..self };
        let names = names_in(&source)?;
        names
            .iter()
            .try_for_each(|name| inner.entry((source.as_fd(), name), (target.as_fd(), name)))
    }

    fn hand_over(self, (folder, name): Entry) -> io::Result<()> {
        Ok(fs::chownat(folder, name, self.owner.0, self.owner.1, AtFlags::SYMLINK_NOFOLLOW)?)
    }
}

/// For `secrets/`, which is a file system of its own.
fn copy(from: Entry, to: Entry, kind: FileType, mode: u32) -> io::Result<()> {
    match fs::unlinkat(to.0, to.1, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => {}
        Err(error) => return Err(error.into()),
    }
    if kind.is_symlink() {
        return Ok(fs::symlinkat(fs::readlinkat(from.0, from.1, Vec::new())?, to.0, to.1)?);
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut source = File::from(fs::openat(from.0, from.1, flags, Mode::empty())?);
    let path = path_of(to.0).join(to.1);
    let mut target = File::options().write(true).create_new(true).mode(mode).open(path)?;
    io::copy(&mut source, &mut target).map(drop)
}
