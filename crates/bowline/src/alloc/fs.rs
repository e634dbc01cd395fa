//! `bowline alloc fs`.

use std::io::{BufReader, Read};

use anyhow::{Result, anyhow, ensure};
use api::view::{AllocationStub, FileInfo, LogFrame, unix_nanos};

use super::choose::ByJob;
use super::logs::Start;
use crate::client::{self, Client, Connection, Route};
use crate::show::{row, table, units};
use crate::terminal::{self, say};

const WINDOW_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An allocation's id, or the start of one; with -job, a job's
    allocation: String,
    /// A folder to list or a file to print, from the top of the allocation's directory
    #[arg(default_value = "/")]
    path: String,
    /// Describe the file or folder instead
    #[arg(long)]
    stat: bool,
    /// Show sizes in bytes
    #[arg(long = "H")]
    exact: bool,
    /// Keep printing the file as it grows, until it is deleted
    #[arg(long = "f")]
    follow: bool,
    #[command(flatten)]
    start: Start,
    #[command(flatten)]
    by_job: ByJob,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let client = args.connection.client()?;
    let alloc = args.by_job.allocation(&client, &args.allocation, None)?.stub;
    let route =
        |verb: &str| Route::new(&["client", "fs", verb, &alloc.id]).with("path", &args.path);
    let found: FileInfo = client.get(route("stat")).map_err(|error| {
        let is_absent = matches!(error, client::Error::Refused { status: 404, .. });
        match is_absent.then(|| within_a_task(&client, &alloc, &args.path)).flatten() {
            Some(path) => anyhow!("{error}\n  Did you mean {path:?}?"),
            None => error.into(),
        }
    })?;
    if args.stat || found.is_dir {
        let is_plain = !args.follow && args.start.lines().is_none() && args.start.bytes.is_none();
        ensure!(is_plain, "-f, -tail, -n and -c are for printing a file");
        let entries = if args.stat { vec![found] } else { client.get(route("ls"))? };
        return Ok(say(listing(&entries, args.exact))?);
    }
    let offset = match args.start.lines() {
        Some(count) => start_of_last_lines(&client, &route("readat"), found.size, count)?,
        None => args.start.bytes.map_or(0, |bytes| found.size.saturating_sub(bytes)),
    };
    let body = client.stream(route("stream").with("offset", offset).with("follow", args.follow))?;
    for frame in serde_json::Deserializer::from_reader(BufReader::new(body)).into_iter() {
        let frame: LogFrame = frame.map_err(|cause| client.interrupted(cause.into()))?;
        terminal::write(&frame.bytes()?)?;
        if !frame.file_event.is_empty() {
            terminal::warn(format_args!("{:?}: {}", args.path, frame.file_event));
        }
    }
    Ok(())
}

/// A job file's paths start at a task's folder, and this command's one above.
fn within_a_task(client: &Client, alloc: &AllocationStub, path: &str) -> Option<String> {
    let stat = Route::new(&["client", "fs", "stat", &alloc.id]);
    (alloc.task_states.keys())
        .map(|task| format!("{task}/{}", path.trim_start_matches('/')))
        .find(|path| client.get::<FileInfo>(stat.clone().with("path", path)).is_ok())
}

fn listing(entries: &[FileInfo], exact: bool) -> String {
    let rows = entries.iter().map(|entry| {
        let size = if exact { entry.size.to_string() } else { units::bytes(entry.size) };
        let name = format!("{}{}", entry.name, if entry.is_dir { "/" } else { "" });
        row![entry.file_mode, size, units::date(unix_nanos(entry.mod_time)), name]
    });
    table(&["Mode", "Size", "Modified Time", "Name"], rows)
}

fn start_of_last_lines(client: &Client, readat: &Route, size: u64, count: u64) -> Result<u64> {
    let mut search = api::view::LastLines::new(count);
    let mut end = size;
    while end > 0 {
        let (start, mut text) = (end.saturating_sub(WINDOW_BYTES), Vec::new());
        let mut body =
            client.stream(readat.clone().with("offset", start).with("limit", end - start))?;
        body.read_to_end(&mut text).map_err(|cause| client.interrupted(cause))?;
        if let Some(within) = search.look_back(&text) {
            return Ok(start + within);
        }
        end = start;
    }
    Ok(0)
}
