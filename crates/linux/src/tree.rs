//! Removes a folder whose contents a task chose.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, RenameFlags, chmodat, renameat_with, unlinkat};
use rustix::io::Errno;
use rustix::process::geteuid;

use crate::fs::{names_in, open_dir};

/// Deeper folders are moved to the top first, so that no nesting exhausts the stack.
const MAX_DEPTH: usize = 32;

/// Removes `path` and all below it. Follows no link, and stops at a mount instead of emptying it.
pub fn remove(path: &Path) -> io::Result<()> {
    let top = match open_dir(CWD, path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        other => other?,
    };
    let mut removal = Removal { top: &top, lifted: 0 };
    loop {
        let lifted_before = removal.lifted;
        removal.empty(&top, 0)?;
        if removal.lifted == lifted_before {
            return std::fs::remove_dir(path);
        }
    }
}

struct Removal<'a> {
    top: &'a OwnedFd,
    lifted: u64,
}

impl Removal<'_> {
    fn empty(&mut self, dir: &OwnedFd, depth: usize) -> io::Result<()> {
        for name in names_in(dir)? {
            let removed = match unlinkat(dir, &name, AtFlags::empty()) {
                Err(Errno::ISDIR) => unlinkat(dir, &name, AtFlags::REMOVEDIR),
                other => other,
            };
            match removed {
                Ok(()) | Err(Errno::NOENT) => {}
                Err(Errno::NOTEMPTY | Errno::EXIST) => self.remove_full(dir, &name, depth)?,
                Err(Errno::BUSY) => {
                    let cause = format!("something is mounted on {name:?} in it; unmount that");
                    return Err(io::Error::new(ErrorKind::ResourceBusy, cause));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn remove_full(&mut self, dir: &OwnedFd, name: &OsStr, depth: usize) -> io::Result<()> {
        // Tasks leave read-only folders, which hinder everyone but root.
        if !geteuid().is_root() {
            let _ = chmodat(dir, name, Mode::RWXU, AtFlags::empty());
        }
        if depth < MAX_DEPTH {
            self.empty(&open_dir(dir, name)?, depth + 1)?;
            return Ok(unlinkat(dir, name, AtFlags::REMOVEDIR)?);
        }
        loop {
            self.lifted += 1;
            let lifted = format!(".deep-{}", self.lifted);
            match renameat_with(dir, name, self.top, lifted, RenameFlags::NOREPLACE) {
                Err(Errno::EXIST) => {}
                other => return Ok(other?),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn nesting_goes_and_what_links_point_to_stays() {
        let scratch = tempfile::tempdir().unwrap();
        let (doomed, kept) = (scratch.path().join("doomed"), scratch.path().join("kept"));
        fs::create_dir_all(kept.join("inner")).unwrap();
        fs::create_dir_all(doomed.join("d/".repeat(5 * MAX_DEPTH))).unwrap();
        std::os::unix::fs::symlink(&kept, doomed.join("link")).unwrap();
        remove(&doomed).unwrap();
        assert!(!doomed.exists() && kept.join("inner").exists());
        remove(&doomed).unwrap();
    }
}
