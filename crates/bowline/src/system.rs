//! `bowline system`.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::client::{Connection, Route};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Remove dead jobs, and finished evaluations and allocations with their files, now
    Gc(Connection),
}

pub(crate) fn run(Command::Gc(connection): &Command) -> Result<()> {
    let answer = connection.client()?.put::<Value>(Route::new(&["system", "gc"]), &());
    answer.map(drop).context("cannot collect garbage")
}
