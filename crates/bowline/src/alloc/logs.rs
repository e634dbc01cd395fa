//! `bowline alloc logs`.

use std::io::{ErrorKind, Read};
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result};
use api::view::TaskState;

use super::choose::{self, ByJob};
use crate::client::{Client, Connection, Route};
use crate::show::Style;
use crate::terminal;

const DEFAULT_TAIL_LINES: usize = 10;
const FIRST_TAIL_BYTES: usize = 16 * 1024;
const CHUNK_BYTES: usize = 64 * 1024;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An allocation's id, or the start of one; with -job, a job's
    allocation: String,
    /// Which task, if there are several
    #[arg(value_name = "TASK")]
    task_argument: Option<String>,
    /// Which task, if there are several
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    #[command(flatten)]
    by_job: ByJob,
    /// Print the task's standard output; this is the default
    #[arg(long)]
    stdout: bool,
    /// Print the task's standard error
    #[arg(long)]
    stderr: bool,
    /// Keep printing until the task has ended for good; both streams, unless one is named
    #[arg(long = "f")]
    follow: bool,
    /// Start near the end: 10 lines before it, unless -n or -c is given
    #[arg(long)]
    tail: bool,
    /// Start this many lines before the end
    #[arg(long = "n", value_name = "LINES", conflicts_with = "bytes")]
    lines: Option<usize>,
    /// Start this many bytes before the end
    #[arg(long = "c", value_name = "BYTES")]
    bytes: Option<usize>,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// One stream of one task.
pub(crate) struct Log<'a> {
    pub(crate) client: &'a Client,
    pub(crate) alloc: &'a str,
    pub(crate) task: &'a str,
    pub(crate) stream: Stream,
}

impl Log<'_> {
    /// Passes `sink` the whole log, or its `last` bytes, piece by piece.
    pub(crate) fn read(
        &self,
        last: Option<usize>,
        follow: bool,
        mut sink: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let route = Route::new(&["client", "fs", "logs", self.alloc])
            .with("task", self.task)
            .with("type", if self.stream == Stream::Stdout { "stdout" } else { "stderr" })
            .with("origin", if last.is_some() { "end" } else { "start" })
            .with("offset", last.unwrap_or(0))
            .with("follow", follow)
            .with("plain", true);
        let mut body = (self.client.stream(route))
            .with_context(|| format!("cannot read the log of task {:?}", self.task))?;
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            match body.read(&mut chunk) {
                Ok(0) => return Ok(()),
                Ok(length) => sink(&chunk[..length])?,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.client.interrupted(error).into()),
            }
        }
    }

    /// The API counts in bytes, so this reads ever further back until it has enough.
    pub(crate) fn last_lines(&self, count: usize) -> Result<Vec<u8>> {
        let mut window = FIRST_TAIL_BYTES;
        loop {
            let mut text = Vec::new();
            self.read(Some(window), false, |chunk| {
                text.extend_from_slice(chunk);
                Ok(())
            })?;
            match start_of_last_lines(&text, count) {
                Some(start) => return Ok(text.split_off(start)),
                None if text.len() < window => return Ok(text),
                None => window = window.saturating_mul(4),
            }
        }
    }
}

/// `None` unless `text` has more than `count` lines.
fn start_of_last_lines(text: &[u8], count: usize) -> Option<usize> {
    let mut lines = text.split_inclusive(|byte| *byte == b'\n').rev();
    let length: usize = lines.by_ref().take(count).map(<[u8]>::len).sum();
    lines.next().map(|_| text.len() - length)
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let client = args.connection.client()?;
    let wanted = args.task.as_ref().or(args.task_argument.as_ref());
    let full = args.by_job.allocation(&client, &args.allocation, wanted)?;
    let (alloc, task) = (&full.stub.id, choose::task(&full, wanted, args.style)?);
    let streams: &[_] = match (args.stdout, args.stderr) {
        (true, false) => &[Stream::Stdout],
        (false, true) => &[Stream::Stderr],
        (false, false) if !args.follow => &[Stream::Stdout],
        _ => &[Stream::Stdout, Stream::Stderr],
    };
    let (follow, bytes) = (args.follow, args.bytes);
    let lines = args.lines.or((args.tail && bytes.is_none()).then_some(DEFAULT_TAIL_LINES));
    // A task that has yet to start has no last lines, and -f waits for its first.
    let has_started = full.stub.task_states.get(&task).is_some_and(TaskState::has_started);
    let lines = lines.filter(|_| has_started || !follow);
    let (report, results) = mpsc::channel();
    for (position, &stream) in streams.iter().enumerate() {
        let (client, alloc, task) = (client.clone(), alloc.clone(), task.clone());
        let report = report.clone();
        let print = move |chunk: &[u8]| {
            if position == 0 {
                terminal::write(chunk)?
            } else {
                terminal::write_stderr(chunk)
            }
            Ok(())
        };
        // Not joined: when one stream fails, the other may never end.
        thread::spawn(move || {
            let log = Log { client: &client, alloc: &alloc, task: &task, stream };
            report.send(match lines.map(|count| log.last_lines(count)) {
                Some(Ok(text)) if follow => log.read(Some(text.len()), true, print),
                Some(text) => text.and_then(|text| print(&text)),
                None => log.read(bytes, follow, print),
            })
        });
    }
    drop(report);
    results.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unfinished_line_counts_as_one() {
        assert_eq!(start_of_last_lines(b"a\nb\nc\n", 2), Some(2));
        assert_eq!(start_of_last_lines(b"a\nb\nc", 1), Some(4));
        assert_eq!(start_of_last_lines(b"a\nb\n", 0), Some(4));
        assert_eq!(start_of_last_lines(b"a\nb\n", 2), None);
    }
}
