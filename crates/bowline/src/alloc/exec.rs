//! `bowline alloc exec` and `bowline job action`.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use api::view::{JobAction, JobStub};

use super::choose::{self, ByJob};
use super::console::Console;
use crate::client::{Connection, Route};
use crate::show::Style;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An allocation's id, or the start of one; with -job, a job's
    allocation: String,
    /// The command and its arguments; flags of our own go before the allocation
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
    /// Which task, if there are several
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    #[command(flatten)]
    by_job: ByJob,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(crate) struct ActionArgs {
    /// The name of an `action` block
    action: String,
    /// The job's id, or the start of one
    #[arg(long, value_name = "JOB", required = true)]
    job: String,
    /// Which allocation; the default is the newest that is running
    #[arg(long, value_name = "ID")]
    alloc: Option<String>,
    /// Which group, if several have the action
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// Which task, if several have the action
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let client = args.connection.client()?;
    let alloc = args.by_job.allocation(&client, &args.allocation, args.task.as_ref())?;
    let route = Route::new(&["client", "allocation", &alloc.stub.id, "exec"])
        .with("task", choose::task(&alloc, args.task.as_ref(), args.style)?)
        .with("command", serde_json::to_string(&args.command)?);
    args.console.attach(&client, route)
}

pub(crate) fn action(args: &ActionArgs) -> Result<ExitCode> {
    let client = args.connection.client()?;
    let job = client.one::<JobStub>(&args.job)?.id;
    let given =
        args.alloc.as_ref().map(|prefix| choose::allocation(&client, prefix)).transpose()?;
    let group = given.as_ref().map(|alloc| &alloc.stub.task_group).or(args.group.as_ref());
    let all: Vec<JobAction> = client.get(Route::new(&["job", &job, "actions"]))?;
    let mut fitting = all.iter().filter(|known| {
        known.name == args.action
            && group.is_none_or(|group| known.task_group_name == *group)
            && args.task.as_ref().is_none_or(|task| known.task_name == *task)
    });
    let JobAction { task_name: task, task_group_name: group, .. } =
        fitting.next().with_context(|| {
            let place = |it: &JobAction| {
                format!("{} (in {}/{})", it.name, it.task_group_name, it.task_name)
            };
            let known = Vec::from_iter(all.iter().map(place)).join(", ");
            let known = if all.is_empty() { "none" } else { &known };
            format!("found no action {:?} there. Job {job:?} has: {known}", args.action)
        })?;
    ensure!(fitting.next().is_none(), "several tasks have that action; give -group and -task");
    let alloc = given.map_or_else(|| choose::of_job(&client, &job, Some(group), Some(task)), Ok)?;
    let route = Route::new(&["job", &job, "action"])
        .with("allocID", &alloc.stub.id)
        .with("group", group)
        .with("task", task)
        .with("action", &args.action);
    args.console.attach(&client, route)
}
