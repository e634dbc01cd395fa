//! `bowline alloc logs`.

use std::io::{ErrorKind, Read};
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result};

use super::choose::{self, ByJob};
use crate::client::{Client, Connection, Route};
use crate::show::Style;
use crate::terminal;

const DEFAULT_TAIL_LINES: u64 = 10;
/// For Nomad, whose API counts only in bytes.
const BYTES_IN_A_LINE: u64 = 120;
const CHUNK_BYTES: usize = 64 * 1024;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An allocation's id, or the start of one; with -job, a job's
    allocation: String,
    #[command(flatten)]
    task: choose::TaskName,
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
    #[command(flatten)]
    start: Start,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Default, clap::Args)]
pub(crate) struct Start {
    /// Start near the end: 10 lines before it, unless -n or -c is given
    #[arg(long)]
    tail: bool,
    /// Start this many lines before the end
    #[arg(long = "n", value_name = "LINES", conflicts_with = "bytes")]
    lines: Option<u64>,
    /// Start this many bytes before the end
    #[arg(long = "c", value_name = "BYTES")]
    pub(super) bytes: Option<u64>,
}

impl Start {
    pub(super) fn lines(self) -> Option<u64> {
        self.lines.or((self.tail && self.bytes.is_none()).then_some(DEFAULT_TAIL_LINES))
    }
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
    /// Passes `sink` the log from `start` on, piece by piece.
    pub(crate) fn read(
        &self,
        start: Start,
        follow: bool,
        mut sink: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let last = start.lines().map(|count| count.saturating_mul(BYTES_IN_A_LINE)).or(start.bytes);
        let route = Route::new(&["client", "fs", "logs", self.alloc])
            .with("task", self.task)
            .with("type", if self.stream == Stream::Stdout { "stdout" } else { "stderr" })
            .with("origin", if last.is_some() { "end" } else { "start" })
            .with("offset", last.unwrap_or(0))
            .with("follow", follow)
            .with("plain", true);
        let route =
            start.lines().into_iter().fold(route, |route, count| route.with("lines", count));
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

    pub(crate) fn last_lines(&self, count: u64) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        self.read(Start { lines: Some(count), ..Start::default() }, false, |chunk| {
            text.extend_from_slice(chunk);
            Ok(())
        })?;
        Ok(text)
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let client = args.connection.client()?;
    let wanted = args.task.given();
    let full = args.by_job.allocation(&client, &args.allocation, wanted)?;
    let (alloc, task) = (&full.stub.id, choose::task(&full, wanted, args.style)?);
    let streams: &[_] = match (args.stdout, args.stderr) {
        (true, false) => &[Stream::Stdout],
        (false, true) => &[Stream::Stderr],
        (false, false) if !args.follow => &[Stream::Stdout],
        _ => &[Stream::Stdout, Stream::Stderr],
    };
    let (start, follow) = (args.start, args.follow);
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
            report.send(log.read(start, follow, print))
        });
    }
    drop(report);
    results.into_iter().collect()
}
