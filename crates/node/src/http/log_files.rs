//! Reads a task's rotated log files as one stream. Everything here blocks.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

use api::view::LastLines;
use drivers::AllocDir;

pub(super) const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    /// The `N` of `TASK.stdout.N`.
    file: u64,
    pub offset: u64,
}

pub(super) struct LogReader {
    dir: AllocDir,
    /// Such as `web.stdout.`.
    prefix: String,
    pub position: Position,
    /// The file at `position`, held open so that rotation cannot take it away half read.
    open: Option<File>,
}

impl LogReader {
    pub(super) fn new(dir: AllocDir, task: &str, stream: &str) -> Self {
        Self { dir, prefix: format!("{task}.{stream}."), position: Position::default(), open: None }
    }

    pub(super) fn file_name(&self) -> String {
        format!("{}{}", self.prefix, self.position.file)
    }

    /// Moves `offset` bytes from the start or back from the end, and says where the end is now.
    pub(super) fn seek(&mut self, offset: u64, from_end: bool) -> io::Result<Position> {
        let files = self.files()?;
        let total = files.iter().map(|(_, size)| size).sum::<u64>();
        self.position =
            locate(&files, if from_end { total.saturating_sub(offset) } else { offset });
        Ok(locate(&files, total))
    }

    /// The same for `count` lines back from the end.
    pub(super) fn seek_lines(&mut self, count: u64) -> io::Result<Position> {
        let files = self.files()?;
        let last = locate(&files, u64::MAX);
        let (mut search, mut piece) = (LastLines::new(count), vec![0; CHUNK_BYTES]);
        for &(file, mut end) in files.iter().rev() {
            // One that was rotated away meanwhile takes the older ones with it.
            let Ok(open) = self.dir.open_log(&format!("{}{file}", self.prefix)) else { break };
            let mut found = None;
            while end > 0 && found.is_none() {
                let start = end.saturating_sub(CHUNK_BYTES as u64);
                let wanted = usize::try_from(end - start).unwrap_or(CHUNK_BYTES);
                let length = open.read_at(&mut piece[..wanted], start)?;
                found = search.look_back(&piece[..length]).map(|within| start + within);
                end = start;
            }
            (self.position, self.open) =
                (Position { file, offset: found.unwrap_or(0) }, Some(open));
            if found.is_some() {
                break;
            }
        }
        Ok(last)
    }

    /// The next bytes; none at the end of the newest file.
    pub(super) fn read(&mut self) -> io::Result<Vec<u8>> {
        loop {
            let bytes = self.read_here()?;
            if !bytes.is_empty() {
                return Ok(bytes);
            }
            let later = self.files()?.into_iter().find(|(file, _)| *file > self.position.file);
            // Once a later file exists this one is complete, but it may have grown just before.
            let bytes = self.read_here()?;
            let Some((file, _)) = later.filter(|_| bytes.is_empty()) else { return Ok(bytes) };
            (self.position, self.open) = (Position { file, offset: 0 }, None);
        }
    }

    fn read_here(&mut self) -> io::Result<Vec<u8>> {
        if self.open.is_none() {
            // Not there yet, rotated away, or something that the task put in its place.
            self.open = self.dir.open_log(&self.file_name()).ok();
        }
        let Some(file) = &self.open else { return Ok(Vec::new()) };
        let mut bytes = vec![0; CHUNK_BYTES];
        let length = file.read_at(&mut bytes, self.position.offset)?;
        bytes.truncate(length);
        self.position.offset += length as u64;
        Ok(bytes)
    }

    /// Each file's number and size, oldest first.
    fn files(&self) -> io::Result<Vec<(u64, u64)>> {
        let entries = match fs::read_dir(self.dir.log_dir()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let describe = |entry: io::Result<fs::DirEntry>| {
            let entry = entry.ok()?;
            let number = entry.file_name().to_str()?.strip_prefix(&self.prefix)?.parse().ok()?;
            let found = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(if found.nlink() > 1 { Err(linked(&entry)) } else { Ok((number, found.len())) })
        };
        let mut files = entries.filter_map(describe).collect::<io::Result<Vec<_>>>()?;
        files.sort_unstable();
        Ok(files)
    }
}

/// Its other name may be a secret's.
fn linked(log: &fs::DirEntry) -> io::Error {
    let name = log.file_name();
    io::Error::other(format!("{name:?} has a hard link, so it is not served; remove that link"))
}

/// The position that lies `offset` bytes into `files`, or their end.
fn locate(files: &[(u64, u64)], mut offset: u64) -> Position {
    let mut end = Position::default();
    for &(file, size) in files {
        if offset < size {
            return Position { file, offset };
        }
        offset -= size;
        end = Position { file, offset: size };
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_counts_across_the_files_that_are_left() {
        let at = |offset| {
            let Position { file, offset } = locate(&[(3, 10), (4, 10), (5, 4)], offset);
            (file, offset)
        };
        assert_eq!(
            [at(0), at(10), at(23), at(24), at(99)],
            [(3, 0), (4, 0), (5, 3), (5, 4), (5, 4)]
        );
    }
}
