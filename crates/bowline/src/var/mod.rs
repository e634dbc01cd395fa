//! `bowline var`.

mod put;

use std::io::{IsTerminal, stdout};

use anyhow::{Context, Result, anyhow};
use api::view::{Variable, VariableStub};
use model::Index;

use crate::client::{self, Connection, Paging, Route};
use crate::show::{self, pairs, row, section, table, units};
use crate::terminal::{self, say};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create or replace a variable
    Put(put::Args),
    /// Show a variable
    Get(GetArgs),
    /// List variables
    List(ListArgs),
    /// Delete a variable
    Purge(PurgeArgs),
}

#[derive(clap::Args)]
pub(crate) struct GetArgs {
    /// The variable's path
    path: String,
    /// Print only this item's value
    #[arg(long, value_name = "KEY")]
    item: Option<String>,
    /// The default is table on a terminal, and json elsewhere
    #[arg(long, value_name = "FORMAT", value_parser = ["table", "json", "hcl", "none"])]
    out: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// The start of the paths to list
    prefix: Option<String>,
    #[command(flatten)]
    paging: Paging,
    /// The default is table on a terminal, and json elsewhere
    #[arg(long, value_name = "FORMAT", value_parser = ["table", "json", "terse"])]
    out: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct PurgeArgs {
    /// The variable's path
    path: String,
    /// Delete it only if this is its modify index
    #[arg(long, value_name = "INDEX")]
    check_index: Option<Index>,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Put(args) => put::run(args),
        Command::Get(args) => get(&args),
        Command::List(args) => list(&args),
        Command::Purge(args) => purge(&args),
    }
}

fn route(path: &str, check_index: Option<Index>) -> Route {
    let segments: Vec<_> = ["var"].into_iter().chain(path.trim_matches('/').split('/')).collect();
    check_index.into_iter().fold(Route::new(&segments), |route, index| route.with("cas", index))
}

fn format<'a>(given: &'a Option<String>, on_terminal: &'a str) -> &'a str {
    given.as_deref().unwrap_or(if stdout().is_terminal() { on_terminal } else { "json" })
}

/// The answer to a conflict is the whole variable, which must not end up in an error.
fn explain(error: client::Error, other_way: &str) -> anyhow::Error {
    let client::Error::Refused { status: 409, message } = &error else { return error.into() };
    match serde_json::from_str::<VariableStub>(message).unwrap_or_default().modify_index {
        0 => anyhow!("check-and-set conflict: the variable does not exist"),
        found => anyhow!(
            "check-and-set conflict: the variable exists, with modify index {found}. Go ahead with \
             -check-index={found}, or {other_way}"
        ),
    }
}

fn get(args: &GetArgs) -> Result<()> {
    let found: Option<Variable> = args.connection.client()?.find(route(&args.path, None))?;
    let variable = found.with_context(|| format!("Variable not found: {}", args.path))?;
    let Some(key) = &args.item else { return print(&variable, format(&args.out, "table")) };
    let value = variable.items.0.get(key);
    let value = value.with_context(|| format!("Variable does not contain {key:?} item"))?;
    // A file that it is sent to gets the value exactly.
    Ok(if stdout().is_terminal() { say(value) } else { terminal::write(value.as_bytes()) }?)
}

fn print(variable: &Variable, format: &str) -> Result<()> {
    let Variable { stub, items } = variable;
    let text = match format {
        "none" => return Ok(()),
        "json" => return show::print_json(variable),
        "hcl" => {
            let quote = |text: &str| serde_json::Value::from(text).to_string();
            let line =
                |(key, it): (&String, &String)| format!("  {} = {}\n", quote(key), quote(it));
            format!(
                "namespace    = {}\npath         = {}\nmodify_index = {}\n\nitems = {{\n{}}}",
                quote(&stub.namespace),
                quote(&stub.path),
                stub.modify_index,
                items.0.iter().map(line).collect::<String>()
            )
        }
        _ => {
            let header = pairs([
                row!["Namespace", stub.namespace],
                row!["Path", stub.path],
                row!["Create Time", units::date(stub.create_time)],
                row!["Modify Time", units::date(stub.modify_time)],
                row!["Check Index", stub.modify_index],
            ]);
            header + &section("Items", &pairs(items.0.iter().map(|(key, it)| row![key, it])))
        }
    };
    Ok(say(text)?)
}

fn list(args: &ListArgs) -> Result<()> {
    let route = Route::new(&["vars"]).with("prefix", args.prefix.as_deref().unwrap_or_default());
    let client = args.connection.client()?;
    args.paging.list(&client, route, |found: Vec<VariableStub>| match format(&args.out, "table") {
        "json" => show::print_json(&found),
        "terse" => Ok(found.iter().try_for_each(|stub| say(&stub.path))?),
        _ if found.is_empty() => Ok(say("No variables found")?),
        _ => {
            let rows =
                found.iter().map(|it| row![it.namespace, it.path, units::date(it.modify_time)]);
            Ok(say(table(&["Namespace", "Path", "Last Updated"], rows))?)
        }
    })
}

fn purge(args: &PurgeArgs) -> Result<()> {
    let client = args.connection.client()?;
    client
        .delete::<()>(route(&args.path, args.check_index))
        .map_err(|error| explain(error, "without that flag"))?;
    Ok(say(format_args!("Successfully purged variable {:?}!", args.path))?)
}
