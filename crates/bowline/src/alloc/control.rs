//! `bowline alloc restart`, `signal` and `stop`.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use api::view::{AllocationStub, RestartRequest, SignalRequest, StopResponse};
use serde::de::IgnoredAny;

use super::choose;
use crate::client::{Client, Connection, Route};
use crate::flags::Following;
use crate::job::progress::Progress;
use crate::show::Style;
use crate::terminal::say;

#[derive(clap::Args)]
struct Target {
    /// An allocation's id, or the start of one
    allocation: String,
    #[command(flatten)]
    task: choose::TaskName,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    connection: Connection,
}

impl Target {
    /// The allocation's id, and the task's name or an empty one.
    fn find(&self, client: &Client) -> Result<(String, String)> {
        let alloc = choose::allocation(client, &self.allocation)?;
        let wanted = self.task.given();
        let task = wanted.map(|task| choose::task(&alloc, Some(task), self.style)).transpose()?;
        Ok((alloc.stub.id, task.unwrap_or_default()))
    }
}

#[derive(clap::Args)]
pub(crate) struct RestartArgs {
    #[command(flatten)]
    target: Target,
    /// Also run again the tasks that have finished, such as prestart ones
    #[arg(long)]
    all_tasks: bool,
}

#[derive(clap::Args)]
pub(crate) struct SignalArgs {
    #[command(flatten)]
    target: Target,
    /// The signal; the default is SIGKILL
    #[arg(long = "s", value_name = "SIGNAL", default_value = "SIGKILL")]
    signal: String,
}

#[derive(clap::Args)]
pub(crate) struct StopArgs {
    /// An allocation's id, or the start of one
    allocation: String,
    /// Signal its tasks at once, whatever their shutdown_delay
    #[arg(long)]
    no_shutdown_delay: bool,
    #[command(flatten)]
    following: Following,
}

pub(crate) fn restart(args: &RestartArgs) -> Result<()> {
    let client = args.target.connection.client()?;
    let (alloc, task_name) = args.target.find(&client)?;
    ensure!(task_name.is_empty() || !args.all_tasks, "name a task or give -all-tasks, not both");
    order_restart(&client, &alloc, &RestartRequest { task_name, all_tasks: args.all_tasks })
}

/// Returns once the old runs have ended, which may take as long as the job allows them.
pub(crate) fn order_restart(client: &Client, alloc: &str, request: &RestartRequest) -> Result<()> {
    let route = Route::new(&["client", "allocation", alloc, "restart"]);
    client.put_patiently(route, request).context("cannot restart the allocation")
}

pub(crate) fn signal(args: &SignalArgs) -> Result<()> {
    let client = args.target.connection.client()?;
    let (alloc, task) = args.target.find(&client)?;
    let route = Route::new(&["client", "allocation", &alloc, "signal"]);
    let request = SignalRequest { task, signal: args.signal.clone() };
    client.put::<IgnoredAny>(route, &request).map(drop).context("cannot signal the allocation")
}

pub(crate) fn stop(args: &StopArgs) -> Result<ExitCode> {
    let client = args.following.connection.client()?;
    let alloc = client.one::<AllocationStub>(&args.allocation)?.id;
    let eval = order_stop(&client, &alloc, args.no_shutdown_delay)?;
    if args.following.detach {
        say(eval)?;
        return Ok(ExitCode::SUCCESS);
    }
    Ok(Progress { client: &client, style: args.following.style }.follow_evaluation(&eval)?.code)
}

/// Gives the evaluation's id.
pub(crate) fn order_stop(client: &Client, alloc: &str, no_shutdown_delay: bool) -> Result<String> {
    let route = Route::new(&["allocation", alloc, "stop"]);
    let answer =
        client.put::<StopResponse>(route.with("no_shutdown_delay", no_shutdown_delay), &());
    Ok(answer.context("cannot stop the allocation")?.eval_id)
}
