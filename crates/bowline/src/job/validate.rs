//! `bowline job validate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::file::Reading;
use crate::client::Connection;
use crate::terminal::{self, say};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A job file, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    // Scripts pass these to every command. The verdict does not depend on an agent.
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let mut failure = None;
    for file in args.reading.read_together(&args.files)? {
        if let Err(fault) = file.and_then(|file| Ok(file.check()?)) {
            failure = Some(terminal::fail(&fault));
        }
    }
    if failure.is_none() {
        say("Job validation successful")?;
    }
    Ok(failure.unwrap_or(ExitCode::SUCCESS))
}
