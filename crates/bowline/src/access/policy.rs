//! `bowline acl policy`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use api::view::AclPolicy;
use serde::de::IgnoredAny;

use crate::client::{Connection, Route};
use crate::flags::Showing;
use crate::show::{self, pairs, row, section, table};
use crate::terminal::{self, harmless, say};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create or replace a policy
    Apply(ApplyArgs),
    /// List the policies that the token may read: its own, or all
    List(Showing),
    /// List the policies of the token in use; a management token has them all
    #[command(name = "self")]
    Own(Showing),
    /// Show a policy and its rules
    Info {
        /// The policy's name
        name: String,
        #[command(flatten)]
        show: Showing,
    },
    /// Delete a policy; tokens that name it lose what it gave
    Delete {
        /// The policy's name
        name: String,
        #[command(flatten)]
        connection: Connection,
    },
}

#[derive(clap::Args)]
pub(crate) struct ApplyArgs {
    /// The policy's name; "anonymous" is for requests with no token
    name: String,
    /// Its rules, in HCL or JSON; - is standard input
    file: PathBuf,
    /// What it is for
    #[arg(long, value_name = "TEXT", default_value = "")]
    description: String,
    #[command(flatten)]
    connection: Connection,
}

pub(super) fn run(command: Command) -> Result<()> {
    match command {
        Command::Apply(args) => apply(args),
        Command::List(args) | Command::Own(args) => list(&args),
        Command::Info { name, show } => describe(&name, &show),
        Command::Delete { name, connection } => {
            connection.client()?.delete::<()>(route(&name))?;
            Ok(say(format_args!("Successfully deleted {name} policy!"))?)
        }
    }
}

fn route(name: &str) -> Route {
    Route::new(&["acl", "policy", name])
}

fn apply(ApplyArgs { name, file, description, connection }: ApplyArgs) -> Result<()> {
    let rules = jobspec::read(&file)?;
    // The server reads it too, but cannot name the file.
    let called =
        if file == Path::new("-") { "standard input".into() } else { file.to_string_lossy() };
    terminal::report(&acl::read(&called, &rules)?.warnings);
    let policy = AclPolicy { name, description, rules, ..AclPolicy::default() };
    connection.client()?.put::<IgnoredAny>(route(&policy.name), &policy)?;
    Ok(say(format_args!("Successfully wrote {:?} ACL policy!", policy.name))?)
}

fn list(args: &Showing) -> Result<()> {
    let all: Vec<AclPolicy> = args.connection.client()?.get(Route::new(&["acl", "policies"]))?;
    if args.json {
        return show::print_json(&all);
    } else if all.is_empty() {
        return Ok(say("No policies found")?);
    }
    Ok(say(table(&["Name", "Description"], all.iter().map(|it| row![it.name, it.description])))?)
}

fn describe(name: &str, args: &Showing) -> Result<()> {
    let policy: AclPolicy = args.connection.client()?.get(route(name))?;
    if args.json {
        return show::print_json(&policy);
    }
    let head = pairs([
        row!["Name", policy.name],
        row!["Description", policy.description],
        row!["CreateIndex", policy.create_index],
        row!["ModifyIndex", policy.modify_index],
    ]);
    let rules = policy.rules.replace('\t', "    ");
    let lines: Vec<_> = rules.lines().map(harmless).collect();
    Ok(say(head + &section("Rules", &format!("\n{}", lines.join("\n"))))?)
}
