//! A file that the agent reads or writes for a task, in folders where the task may have put links.
//!
//! The kernel resolves each path beneath the task's directory or the shared one, so no link leads
//! out, whenever it is swapped in.

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use linux::fs::{open_dir, open_plain, path_of};
use model::{Driver, OutsideTask, TaskName, TaskPath};
use rustix::fs::{
    AtFlags, CWD, Gid, Mode, OFlags, ResolveFlags, Uid, fchmod, fchown, mkdirat, openat, openat2,
    renameat, unlinkat,
};
use rustix::io::Errno;

use crate::{AllocDir, Drivers, view};

/// The kernel gives up on a path with `..`, also in a link, if anything at all is renamed meanwhile.
const TRIES: usize = 16;

/// Its methods block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskFile {
    base: PathBuf,
    path: TaskPath,
}

impl AllocDir {
    /// `path` is as the task sees it, or as the host does, or starts at the task's directory.
    pub fn file<T>(
        &self,
        task: &TaskName,
        driver: &Driver<T>,
        path: &str,
    ) -> Result<TaskFile, OutsideTask> {
        let (written, own) = (Path::new(path), self.task_dir(task));
        // An `exec` task's directory is its root, so `alloc/x` is the same as `/alloc/x`.
        let relative =
            written.strip_prefix("alloc").ok().filter(|_| matches!(driver, Driver::Exec(_)));
        let shared =
            written.strip_prefix(self.task_paths(task, driver).alloc_dir).ok().or(relative);
        let from_task = match shared {
            Some(below) => Path::new("../alloc").join(below),
            None => written.strip_prefix(&own).unwrap_or(written).to_owned(),
        };
        let path = TaskPath::new(task, &from_task.to_string_lossy())?;
        Ok(TaskFile { base: if path.is_shared { self.shared_dir() } else { own }, path })
    }
}

impl Drivers {
    /// Whether the task would find the host's files mounted over this one.
    pub fn hides<T>(&self, driver: &Driver<T>, file: &TaskFile) -> bool {
        matches!(driver, Driver::Exec(_))
            && !file.path.is_shared
            && view::covers(self.settings.isolation.chroot_env.as_ref(), &file.below(0))
    }
}

impl TaskFile {
    pub fn name(&self) -> &str {
        self.path.parts.last().map_or("", String::as_str)
    }

    pub fn is_secret(&self) -> bool {
        !self.path.is_shared && self.below(0).starts_with(crate::secrets::NAME)
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.open(0)?.metadata()
    }

    pub fn read(&self, most_bytes: usize) -> io::Result<Vec<u8>> {
        let handle = self.open(0)?;
        if !handle.metadata()?.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        let mut bytes = Vec::new();
        File::open(path_of(&handle))?.take(most_bytes as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > most_bytes {
            return Err(io::Error::other(format!("it is larger than {most_bytes} bytes")));
        }
        Ok(bytes)
    }

    /// The nearest folder above it that exists.
    pub fn folder(&self) -> io::Result<OwnedFd> {
        let nearest = (1..self.path.parts.len()).find_map(|up| self.open(up).ok());
        nearest.map_or_else(|| open_dir(CWD, &self.base), |folder| Ok(folder.into()))
    }

    /// A reader sees the old contents or the new. A link in the file's place is replaced.
    pub fn replace(&self, bytes: &[u8], mode: u32, [uid, gid]: [Option<u32>; 2]) -> io::Result<()> {
        let folder = self.make_folders()?;
        let draft = format!(".draft-{:016x}", model::random_seed());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(openat(&folder, &draft, flags, Mode::RUSR)?);
        let mut finish = || {
            file.write_all(bytes)?;
            fchown(&file, uid.map(Uid::from_raw), gid.map(Gid::from_raw))?;
            fchmod(&file, Mode::from_raw_mode(mode))?;
            Ok(renameat(&folder, &draft, &folder, self.name())?)
        };
        finish().inspect_err(|_| _ = unlinkat(&folder, &draft, AtFlags::empty()))
    }

    /// Keeps the inode, which a mount of this one file shows for good. Anything there that is not
    /// a plain file with one name is replaced instead.
    pub fn overwrite(&self, bytes: &[u8], mode: u32, owner: [Option<u32>; 2]) -> io::Result<()> {
        let opened =
            open_plain(self.make_folders()?, self.name().as_ref(), File::options().write(true));
        let Ok(mut file) = opened else { return self.replace(bytes, mode, owner) };
        let [uid, gid] = owner;
        fchown(&file, uid.map(Uid::from_raw), gid.map(Gid::from_raw))?;
        fchmod(&file, Mode::from_raw_mode(mode))?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)
    }

    /// Makes the folders above it, and gives the innermost.
    pub fn make_folders(&self) -> io::Result<OwnedFd> {
        let mut folder = open_dir(CWD, &self.base)?;
        for (name, up) in self.path.parts.iter().zip((1..self.path.parts.len()).rev()) {
            let mode = Mode::from_raw_mode(0o755);
            match mkdirat(&folder, name, mode) {
                // Whatever the agent's umask is.
                Ok(()) => fchmod(open_dir(&folder, name)?, mode)?,
                Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
            folder = self.open(up)?.into();
        }
        Ok(folder)
    }

    /// The path without its last `up` parts.
    fn below(&self, up: usize) -> PathBuf {
        self.path.parts.iter().rev().skip(up).rev().collect()
    }

    fn open(&self, up: usize) -> io::Result<File> {
        let leads_out = || io::Error::other("a symbolic link leads out of the task's directory");
        open_beneath(open_dir(CWD, &self.base)?, &self.below(up))?.ok_or_else(leads_out)
    }
}

/// A path descriptor, which has none of the effects of opening a device or a FIFO. `None` if the
/// path leads out of `dir`.
pub(crate) fn open_beneath(dir: impl AsFd, path: &Path) -> io::Result<Option<File>> {
    let confined = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS;
    let open = |_| openat2(&dir, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), confined);
    match (0..TRIES).map(open).find(|opened| !matches!(opened, Err(Errno::AGAIN))) {
        Some(Err(Errno::XDEV)) => Ok(None),
        opened => Ok(Some(opened.unwrap_or(Err(Errno::AGAIN))?.into())),
    }
}
