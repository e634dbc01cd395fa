//! `bowline operator` and `bowline server`.

use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result};
use api::view::{Member, Members};

use crate::client::{Connection, Route};
use crate::flags::Showing;
use crate::show;
use crate::terminal::say;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Back up the servers' state, and restore it
    #[command(subcommand)]
    Snapshot(SnapshotCommand),
}

#[derive(clap::Subcommand)]
pub(crate) enum SnapshotCommand {
    /// Write all of the state to a file, which holds every secret too
    Save(SnapshotArgs),
    /// Replace all of the state with a file's; what it does not name is stopped
    Restore(SnapshotArgs),
}

#[derive(clap::Args)]
pub(crate) struct SnapshotArgs {
    /// The snapshot's file
    file: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
pub(crate) enum ServerCommand {
    /// List the living servers
    Members(Showing),
}

pub(crate) fn run(Command::Snapshot(command): &Command) -> Result<()> {
    let route = Route::new(&["operator", "snapshot"]);
    match command {
        SnapshotCommand::Save(SnapshotArgs { file, connection }) => {
            let (client, mut archive) = (connection.client()?, Vec::new());
            let mut body = client.stream(route).context("cannot save a snapshot")?;
            body.read_to_end(&mut archive).map_err(|cause| client.interrupted(cause))?;
            linux::fs::write_atomic(&std::path::absolute(file)?, &archive, 0o600)
                .with_context(|| format!("cannot write {}", file.display()))?;
            Ok(say(format_args!("State file written to {}", file.display()))?)
        }
        SnapshotCommand::Restore(SnapshotArgs { file, connection }) => {
            let name = file.display();
            let archive = std::fs::read(file).with_context(|| format!("cannot read {name}"))?;
            let restored = connection.client()?.put_bytes::<()>(route, archive);
            restored.with_context(|| format!("cannot restore {name}"))?;
            Ok(say("Snapshot Restored")?)
        }
    }
}

pub(crate) fn server(ServerCommand::Members(args): &ServerCommand) -> Result<()> {
    let answer = args.connection.client()?.get(Route::new(&["agent", "members"]));
    let Members { members, .. } = answer.context("cannot list the servers")?;
    if args.json {
        return show::print_json(&members);
    }
    let row = |(place, member): (usize, Member)| {
        let tag = |name| member.tags.get(name).cloned().unwrap_or_default();
        let (release, datacenter, region) = (tag("bowline"), tag("dc"), tag("region"));
        let Member { name, addr, port, status, .. } = member;
        vec![
            name,
            addr,
            port.to_string(),
            status,
            (place == 0).to_string(),
            release,
            datacenter,
            region,
        ]
    };
    let mut rows: Vec<_> = members.into_iter().enumerate().map(row).collect();
    rows.sort();
    let heads = ["Name", "Address", "Port", "Status", "Leader", "Build", "Datacenter", "Region"];
    Ok(say(show::table(&heads, rows))?)
}
