//! `bowline intention`.

use std::process::ExitCode;

use anyhow::Result;
use api::view::{Intention, IntentionCheck};
use model::Verdict;

use crate::client::{Connection, Route};
use crate::show::{self, row, table};
use crate::terminal::say;

/// The exit code of a check that finds the call denied.
const DENIED: u8 = 2;
const INTENTIONS: [&str; 2] = ["connect", "intentions"];

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Allow or deny one service's calls to another
    Create(CreateArgs),
    /// List the intentions
    List(ListArgs),
    /// Say whether a call would be allowed; exits with 2 if not
    Check(Ends),
    /// Delete an intention
    Delete(Ends),
}

#[derive(clap::Args)]
pub(crate) struct Ends {
    /// The service that calls, or * for any
    source: String,
    /// The service that is called, or * for any
    destination: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct CreateArgs {
    /// Allow the calls, which is the default
    #[arg(long, conflicts_with = "deny")]
    allow: bool,
    /// Deny the calls
    #[arg(long)]
    deny: bool,
    /// Overrule an intention for the same two services
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    ends: Ends,
}

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Ends {
    fn added_to(&self, route: Route) -> Route {
        route.with("source", &self.source).with("destination", &self.destination)
    }
}

pub(crate) fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::Create(args) => create(args)?,
        Command::List(args) => list(args)?,
        Command::Delete(ends) => {
            let _: bool =
                ends.connection.client()?.delete(ends.added_to(Route::new(&INTENTIONS)))?;
            say(format_args!("Deleted: {} => {}", ends.source, ends.destination))?;
        }
        Command::Check(ends) => {
            let route = ends.added_to(Route::new(&["connect", "intentions", "check"]));
            let IntentionCheck { allowed } = ends.connection.client()?.get(route)?;
            say(if allowed { "Allowed" } else { "Denied" })?;
            if !allowed {
                return Ok(DENIED.into());
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn create(CreateArgs { allow, deny, replace, ends }: &CreateArgs) -> Result<()> {
    let Ends { source, destination, connection } = ends;
    let action = if *allow || !*deny { Verdict::Allow } else { Verdict::Deny };
    let intention =
        Intention { source_name: source.clone(), destination_name: destination.clone(), action };
    let route = Route::new(&INTENTIONS).with("replace", replace);
    let _: bool = connection.client()?.put(route, &intention)?;
    Ok(say(format_args!("Created: {source} => {destination} ({action})"))?)
}

fn list(args: &ListArgs) -> Result<()> {
    let all: Vec<Intention> = args.connection.client()?.get(Route::new(&INTENTIONS))?;
    if args.json {
        return show::print_json(&all);
    }
    let rows = all.iter().map(|it| row![it.source_name, it.action, it.destination_name]);
    Ok(say(match all.len() {
        0 => "No intentions found".to_owned(),
        _ => table(&["Source", "Action", "Destination"], rows),
    })?)
}
