//! `bowline intention`.

use std::process::ExitCode;

use anyhow::Result;
use api::view::{Intention, IntentionCheck, ServiceList};
use model::{ANY_SERVICE, Verdict};

use crate::client::{Client, Connection, Route};
use crate::flags::Showing;
use crate::show::{self, row, table};
use crate::terminal::{self, say};

/// The exit code of a check that finds the call denied.
const DENIED: u8 = 2;
const INTENTIONS: [&str; 2] = ["connect", "intentions"];

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Allow or deny one service's calls to another
    Create(CreateArgs),
    /// List the intentions
    List(Showing),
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
    let client = connection.client()?;
    let _: bool = client.put(route, &intention)?;
    say(format_args!("Created: {source} => {destination} ({action})"))?;
    warn_of_slips(&client, [source, destination]);
    Ok(())
}

/// An intention may come before its services, but a misspelt denial would let every call through.
fn warn_of_slips(client: &Client, names: [&String; 2]) {
    // The caller may have no right to see them.
    let lists: Vec<ServiceList> =
        client.within("*").get(Route::new(&["services"])).unwrap_or_default();
    let known = || lists.iter().flat_map(|it| &it.services).map(|it| it.service_name.as_str());
    for name in names.into_iter().filter(|name| *name != ANY_SERVICE) {
        if known().all(|it| it != name)
            && let Some(hint) = diagnostic::did_you_mean(name, known())
        {
            terminal::warn(format_args!("Warning: no running service is named {name:?}. {hint}"));
        }
    }
}

fn list(args: &Showing) -> Result<()> {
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
