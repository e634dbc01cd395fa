//! `bowline job validate`.

use std::path::PathBuf;

use anyhow::Result;

use super::file::Reading;
use crate::client::Connection;
use crate::terminal::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The job file, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    reading: Reading,
    // Scripts pass these to every command. The verdict does not depend on an agent.
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    args.reading.read(&args.file)?.check()?;
    Ok(say("Job validation successful")?)
}
