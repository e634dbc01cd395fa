//! `bowline status`, which takes any kind of id.

use anyhow::{Result, bail};
use api::view::{AllocationStub, Evaluation, JobStub, NodeStub};

use crate::client::{Client, Connection, Error, Route, only};
use crate::job::status::Detail;
use crate::show::{Listed, Style};
use crate::terminal::say;
use crate::{alloc, eval, job, node};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The id of a job, allocation, node or evaluation, or the start of one
    id: Option<String>,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let client = args.connection.client()?;
    Ok(say(match &args.id {
        Some(prefix) => describe(&client, prefix, args.style)?,
        None => job::status::list(&client.get::<Vec<_>>(Route::new(&["jobs"]))?, args.style),
    })?)
}

fn describe(client: &Client, prefix: &str, style: Style) -> Result<String> {
    // A name that someone chose goes before a random id that happens to start the same way.
    let jobs = client.matching::<JobStub>(prefix)?;
    if !jobs.is_empty() {
        return job::status::describe(client, &only(jobs, prefix)?, &Detail::default(), style);
    }
    let allocs = client.matching::<AllocationStub>(prefix)?;
    let nodes = match client.matching::<NodeStub>(prefix) {
        // Most tokens are for namespaces alone.
        Err(Error::Refused { status: 403, .. }) => Vec::new(),
        other => other?,
    };
    let evals = client.matching::<Evaluation>(prefix)?;
    match (&allocs[..], &nodes[..], &evals[..]) {
        ([], [], []) => {
            let help = client.instead::<JobStub>(prefix).map(|it| format!("\n  {it}"));
            let help = help.unwrap_or_default();
            bail!("No job, allocation, node or evaluation with prefix {prefix:?} found{help}")
        }
        ([one], [], []) => {
            alloc::status::describe(client, &one.id, alloc::status::Detail::Usual, style)
        }
        ([], [one], []) => node::status::describe(client, &one.id, false, style),
        ([], [], [one]) => Ok(eval::describe(one, style)),
        _ => bail!(
            "Multiple matches found for id {prefix:?}{}{}{}",
            matches("Allocations", &allocs, style),
            matches("Nodes", &nodes, style),
            matches("Evaluations", &evals, style)
        ),
    }
}

fn matches<T: Listed>(title: &str, found: &[T], style: Style) -> String {
    if found.is_empty() {
        String::new()
    } else {
        format!("\n\n{title}:\n{}", T::table(found, style))
    }
}
