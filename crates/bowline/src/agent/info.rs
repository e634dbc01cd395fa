//! `bowline agent-info`.

use anyhow::Result;
use api::view::AgentSelf;
use serde_json::Value;

use crate::client::{Connection, Route};
use crate::show;
use crate::terminal::{harmless, say};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (client, route) = (args.connection.client()?, Route::new(&["agent", "self"]));
    if args.json {
        return show::print_json(&client.get::<Value>(route)?);
    }
    for (part, figures) in client.get::<AgentSelf>(route)?.stats {
        say(harmless(&part))?;
        for (key, value) in figures {
            say(harmless(&format!("  {key} = {value}")))?;
        }
    }
    Ok(())
}
