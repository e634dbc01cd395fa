//! `bowline job stop`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Context, Result};
use api::view::{AllocationStub, DeregisterResponse, JobStub};

use super::progress::Progress;
use crate::client::{Client, Route, Watch};
use crate::flags::Following;
use crate::terminal::{confirm, say};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A job's id, or the start of one
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<String>,
    /// Also forget the job and its history
    #[arg(long)]
    purge: bool,
    /// Signal its tasks at once, whatever their shutdown_delay
    #[arg(long)]
    no_shutdown_delay: bool,
    /// Do not ask before stopping a job that was named by a prefix
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    following: Following,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let client = args.following.connection.client()?;
    let mut ids = BTreeSet::new();
    for prefix in &args.jobs {
        let id = client.one::<JobStub>(prefix)?.id;
        let question = format!("Are you sure you want to stop job {id:?}?");
        if id == *prefix || args.yes || confirm(&question)? {
            ids.insert(id);
        } else {
            say("Cancelling job stop")?;
        }
    }
    // All are told first, so that they wind down together.
    let evals = ids.iter().map(|id| deregister(&client, id, args.purge, args.no_shutdown_delay));
    let evals = evals.collect::<Result<Vec<_>>>()?;
    let progress = Progress { client: &client, style: args.following.style };
    let mut code = ExitCode::SUCCESS;
    for (id, eval) in ids.iter().zip(evals) {
        if eval.is_empty() {
            say(format_args!("Job {id:?} launches no more. What it has launched carries on"))?;
            continue;
        } else if args.following.detach {
            say(eval)?;
            continue;
        }
        if progress.follow_evaluation(&eval)?.code != ExitCode::SUCCESS {
            code = ExitCode::FAILURE;
            continue;
        }
        wait_until_over(&client, id, |alloc, is_lost| {
            let end =
                if is_lost { "is lost, and stops when its node is back" } else { "has stopped" };
            Ok(progress.step(&format!("{} {end}", progress.allocation(alloc)))?)
        })?;
        progress.stage(&format!("Job {id:?} has stopped"))?;
    }
    Ok(code)
}

/// Gives the evaluation's id.
pub(crate) fn deregister(
    client: &Client,
    job: &str,
    purge: bool,
    no_shutdown_delay: bool,
) -> Result<String> {
    let route = Route::new(&["job", job]).with("purge", purge);
    let answer =
        client.delete::<DeregisterResponse>(route.with("no_shutdown_delay", no_shutdown_delay));
    Ok(answer.with_context(|| format!("cannot stop job {job:?}"))?.eval_id)
}

/// Waits for the allocations that the job has now, and tells `ended` each one's id, and whether it is lost.
pub(crate) fn wait_until_over(
    client: &Client,
    job: &str,
    mut ended: impl FnMut(&str, bool) -> Result<()>,
) -> Result<()> {
    let mut watch = Watch::new(client, Route::new(&["job", job, "allocations"]).with("all", true));
    // One that should run belongs to a later submission.
    let is_stopping = |alloc: &AllocationStub| !alloc.is_over() && alloc.desired_status != "run";
    let first = watch.next::<Vec<AllocationStub>>()?.into_iter();
    let mut left: BTreeSet<_> = first.filter(is_stopping).map(|alloc| alloc.id).collect();
    while !left.is_empty() {
        let all = watch.next::<Vec<AllocationStub>>()?;
        let now: BTreeMap<_, _> = all.iter().map(|alloc| (&alloc.id, alloc)).collect();
        for id in std::mem::take(&mut left) {
            match now.get(&id) {
                Some(alloc) if is_stopping(alloc) => _ = left.insert(id),
                found => ended(&id, found.is_some_and(|alloc| alloc.client_status == "lost"))?,
            }
        }
    }
    Ok(())
}
