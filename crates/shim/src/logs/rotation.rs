//! Numbered log files, limited in size and count, in a folder that the task can write to.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;

use rustix::fs::{AtFlags, Mode, OFlags, openat, unlinkat};
use rustix::io::Errno;

use crate::protocol::LogLimits;
use crate::spec::Logs;

/// A file ends at the first line break this close to its limit, so no shorter line is split.
const LINE_SLACK: u64 = 32 * 1024;

pub(crate) struct RotatingLog {
    dir: OwnedFd,
    prefix: String,
    limits: LogLimits,
    index: u64,
    /// `None` until there is something to write to file number `index`.
    file: Option<File>,
    size: u64,
    dropped: u64,
}

impl RotatingLog {
    /// Standard output's, then standard error's.
    pub(crate) fn both(logs: &Logs) -> io::Result<[Self; 2]> {
        let open = |stream| {
            let dir = linux::fs::open_dir(rustix::fs::CWD, &logs.dir)?;
            io::Result::Ok(Self::resume(dir, format!("{}.{stream}.", logs.task), logs.limits))
        };
        Ok([open("stdout")?, open("stderr")?])
    }

    /// Carries on in the newest file, which an earlier run of the task may have left.
    fn resume(dir: OwnedFd, prefix: String, limits: LogLimits) -> Self {
        let mut log = Self { dir, prefix, limits, index: 0, file: None, size: 0, dropped: 0 };
        if let Some(newest) = log.indexes().into_iter().max() {
            log.index = newest;
            log.file = linux::fs::open_plain(
                &log.dir,
                log.name(newest).as_ref(),
                File::options().append(true),
            )
            .ok();
            log.size =
                log.file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |it| it.len());
            log.prune();
        }
        // Readers find a file from the start. On a full disk, the first write tries again.
        let _ = log.current();
        log
    }

    pub(crate) fn dropped_bytes(&self) -> u64 {
        self.dropped
    }

    pub(crate) fn set_limits(&mut self, limits: LogLimits) {
        self.limits = limits;
        self.prune();
    }

    /// Drops and counts what cannot be written, so that a full disk never blocks the task.
    pub(crate) fn write(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = self.limits.max_file_bytes.max(1).saturating_sub(self.size);
            let (length, ends_file) =
                portion(bytes, room, LINE_SLACK.min(self.limits.max_file_bytes / 2));
            let written = self.current().map_or(0, |file| write_what_fits(file, &bytes[..length]));
            self.size += written as u64;
            bytes = &bytes[written..];
            if written < length {
                self.dropped += bytes.len() as u64;
                return;
            }
            if ends_file {
                (self.file, self.size) = (None, 0);
                self.index += 1;
            }
        }
    }

    fn current(&mut self) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => self.create()?,
        };
        Ok(self.file.insert(file))
    }

    /// Whatever the task has put under the new name is removed, and never opened.
    fn create(&mut self) -> io::Result<File> {
        while unlinkat(&self.dir, self.name(self.index), AtFlags::empty()) == Err(Errno::ISDIR) {
            self.index += 1;
        }
        if self.index >= self.limits.max_files {
            self.remove_older_than(self.index);
        }
        let flags =
            OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(openat(&self.dir, self.name(self.index), flags, Mode::from_raw_mode(0o644))?.into())
    }

    fn prune(&self) {
        self.remove_older_than(self.indexes().into_iter().max().unwrap_or(0));
    }

    /// Keeps `newest`, and as many before it as the limit allows.
    fn remove_older_than(&self, newest: u64) {
        let kept = self.limits.max_files.max(1);
        for index in self.indexes().into_iter().filter(|it| newest.saturating_sub(*it) >= kept) {
            let _ = unlinkat(&self.dir, self.name(index), AtFlags::empty());
        }
    }

    fn indexes(&self) -> Vec<u64> {
        let names = linux::fs::names_in(&self.dir).unwrap_or_default();
        let index = |name: &str| name.strip_prefix(&self.prefix)?.parse::<u32>().ok();
        names.iter().filter_map(|name| index(name.to_str()?)).map(u64::from).collect()
    }

    fn name(&self, index: u64) -> String {
        format!("{}{index}", self.prefix)
    }
}

/// How much of `bytes` goes to a file with `room` left, and whether that file then ends.
fn portion(bytes: &[u8], room: u64, slack: u64) -> (usize, bool) {
    let within = |limit: u64| usize::try_from(limit).map_or(bytes.len(), |it| it.min(bytes.len()));
    let (near, end) = (within(room.saturating_sub(slack)), within(room));
    match bytes[near..end].iter().position(|byte| *byte == b'\n') {
        Some(offset) => (near + offset + 1, true),
        None => (end, end as u64 == room),
    }
}

fn write_what_fits(file: &mut File, bytes: &[u8]) -> usize {
    let mut written = 0;
    while written < bytes.len() {
        match file.write(&bytes[written..]) {
            Ok(0) | Err(_) => break,
            Ok(length) => written += length,
        }
    }
    written
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;
    use std::path::Path;

    use rustix::fs::{CWD, FileType, mknodat};

    use super::*;

    fn log(dir: &Path, max_files: u64) -> RotatingLog {
        let limits = LogLimits { max_files, max_file_bytes: 10 };
        RotatingLog::resume(linux::fs::open_dir(CWD, dir).unwrap(), "t.".into(), limits)
    }

    fn files(dir: &Path) -> Vec<String> {
        let entries = fs::read_dir(dir).unwrap().flatten().filter(|it| it.path().is_file());
        let describe = |it: fs::DirEntry| {
            format!("{}={}", it.file_name().display(), fs::read_to_string(it.path()).unwrap())
        };
        let mut files: Vec<_> = entries.map(describe).collect();
        files.sort();
        files
    }

    #[test]
    fn files_end_at_line_breaks_however_the_bytes_arrive() {
        for piece in 1..=20 {
            let dir = tempfile::tempdir().unwrap();
            let mut log = log(dir.path(), 9);
            b"one\ntwo\nsix\nten\nend".chunks(piece).for_each(|bytes| log.write(bytes));
            assert_eq!(files(dir.path()), ["t.0=one\ntwo\n", "t.1=six\nten\n", "t.2=end"]);
        }
    }

    #[test]
    fn a_long_line_is_split_at_the_limit_and_the_oldest_files_go() {
        let dir = tempfile::tempdir().unwrap();
        log(dir.path(), 2).write(b"aaaaaaaaaabbbbbbbbbbcc");
        assert_eq!(files(dir.path()), ["t.1=bbbbbbbbbb", "t.2=cc"]);
    }

    #[test]
    fn the_next_run_carries_on_and_lower_limits_apply_at_once() {
        let dir = tempfile::tempdir().unwrap();
        log(dir.path(), 5).write(b"aaaaaaaaaabbbb");
        let mut log = log(dir.path(), 5);
        log.set_limits(LogLimits { max_files: 1, max_file_bytes: 3 });
        assert_eq!(files(dir.path()), ["t.1=bbbb"]);
        log.write(b"c");
        assert_eq!(files(dir.path()), ["t.2=c"]);
    }

    #[test]
    fn links_fifos_and_folders_under_a_logs_name_are_never_written_to() {
        let plants: [fn(&Path, &Path); 4] = [
            |victim, name| symlink(victim, name).unwrap(),
            |victim, name| fs::hard_link(victim, name).unwrap(),
            |_, name| mknodat(CWD, name, FileType::Fifo, Mode::RWXU, 0).unwrap(),
            |_, name| fs::create_dir(name).unwrap(),
        ];
        for plant in plants {
            let (dir, victim) =
                (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
            plant(victim.path(), &dir.path().join("t.0"));
            let mut log = log(dir.path(), 9);
            plant(victim.path(), &dir.path().join("t.2"));
            log.write(&[b'x'; 25]);
            assert_eq!((log.dropped_bytes(), files(dir.path()).len()), (0, 3));
            assert_eq!(fs::read(victim.path()).unwrap(), b"");
        }
    }
}
