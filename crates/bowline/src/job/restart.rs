//! `bowline job restart`.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use api::view::{Allocation, AllocationStub, JobStub, RestartRequest, TaskState};

use super::progress::Progress;
use crate::alloc::control::{order_restart, order_stop};
use crate::client::{Client, Connection, Route, Watch};
use crate::show::Style;
use crate::terminal::{self, confirm};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A job's id, or the start of one
    job: String,
    /// Only this group's allocations; may be given several times
    #[arg(long, value_name = "NAME")]
    group: Vec<String>,
    /// Only this task; may be given several times
    #[arg(long, value_name = "NAME")]
    task: Vec<String>,
    /// Also run again the tasks that have finished, such as prestart ones
    #[arg(long, conflicts_with = "task")]
    all_tasks: bool,
    /// Replace each allocation with a new one, instead of restarting its tasks
    #[arg(long, conflicts_with_all = ["task", "all_tasks"])]
    reschedule: bool,
    /// With -reschedule, signal the old tasks at once, whatever their shutdown_delay
    #[arg(long, requires = "reschedule")]
    no_shutdown_delay: bool,
    /// How many allocations at a time: a number or a percentage; the default is 1
    #[arg(long, value_name = "N", default_value = "1", value_parser = batch_size)]
    batch_size: BatchSize,
    /// How long to pause between batches, or "ask"
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = pause)]
    batch_wait: Pause,
    /// Whether to "ask" before going on after an error, which is the default, or to "fail"
    #[arg(long, value_name = "WHAT", default_value = "ask", value_parser = ["ask", "fail"])]
    on_error: String,
    /// Answer yes to every question
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy)]
enum BatchSize {
    Count(usize),
    Percent(usize),
}

#[derive(Clone, Copy)]
enum Pause {
    For(Duration),
    Ask,
}

fn batch_size(text: &str) -> Result<BatchSize, &'static str> {
    match text.strip_suffix('%').map_or((text.parse(), false), |rest| (rest.parse(), true)) {
        (Ok(count @ 1..), false) => Ok(BatchSize::Count(count)),
        (Ok(percent @ 1..=100), true) => Ok(BatchSize::Percent(percent)),
        _ => Err("give a number above 0, or a percentage such as 25%"),
    }
}

fn pause(text: &str) -> Result<Pause> {
    if text == "ask" { Ok(Pause::Ask) } else { Ok(Pause::For(model::parse_duration(text)?)) }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let client = args.connection.client()?;
    let progress = Progress { client: &client, style: args.style };
    let job = client.one::<JobStub>(&args.job)?.id;
    let may = |question: &str| -> Result<bool> { Ok(args.yes || confirm(question)?) };
    if job != args.job && !may(&format!("Are you sure you want to restart job {job:?}?"))? {
        return Ok(terminal::say("Cancelling job restart")?);
    }
    let allocs = choose(client.get(Route::new(&["job", &job, "allocations"]))?, args)?;
    let size = match args.batch_size {
        BatchSize::Count(count) => count,
        BatchSize::Percent(percent) => (allocs.len() * percent).div_ceil(100).max(1),
    };
    let noun = if allocs.len() == 1 { "allocation" } else { "allocations" };
    progress.stage(&format!("Restarting {} {noun}", allocs.len()))?;
    let mut failures = 0;
    for (number, batch) in allocs.chunks(size).enumerate() {
        match args.batch_wait {
            _ if number == 0 => {}
            Pause::For(time) => thread::sleep(time),
            Pause::Ask => ensure!(may("Go on with the next batch?")?, "the restart was cancelled"),
        }
        let is_last = (number + 1) * size >= allocs.len();
        let failed = restart_batch(&progress, batch, args, !is_last)?;
        failures += failed;
        if failed > 0 && !is_last && (args.on_error == "fail" || !may("Go on all the same?")?) {
            break;
        }
    }
    ensure!(failures == 0, "{failures} of the job's allocations did not come back");
    Ok(progress.stage("Job restart finished")?)
}

fn choose(mut allocs: Vec<AllocationStub>, args: &Args) -> Result<Vec<AllocationStub>> {
    allocs.retain(|alloc| alloc.client_status == "running" && alloc.desired_status == "run");
    for group in &args.group {
        let is_known = allocs.iter().any(|alloc| alloc.task_group == *group);
        ensure!(is_known, "no running allocation of the job is of a group {group:?}");
    }
    allocs.retain(|alloc| args.group.is_empty() || args.group.contains(&alloc.task_group));
    let has = |alloc: &AllocationStub, task| alloc.task_states.contains_key(task);
    for task in &args.task {
        let is_known = allocs.iter().any(|alloc| has(alloc, task));
        ensure!(is_known, "no running allocation of the job has a task {task:?}");
    }
    allocs.retain(|alloc| args.task.is_empty() || args.task.iter().any(|task| has(alloc, task)));
    allocs.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(allocs)
}

/// Says how many failed.
fn restart_batch(
    progress: &Progress,
    batch: &[AllocationStub],
    args: &Args,
    awaits_health: bool,
) -> Result<usize> {
    let verb = if args.reschedule { "Rescheduling" } else { "Restarting" };
    let work = if args.reschedule { replace } else { restart };
    for alloc in batch {
        let (id, group) = (args.style.id(&alloc.id), &alloc.task_group);
        progress.step(&format!("{verb} allocation {id:?} for group {group:?}"))?;
    }
    let outcomes = thread::scope(|scope| {
        let start = |alloc| {
            scope.spawn(move || {
                let id = work(progress.client, alloc, args)?;
                if awaits_health { super::health::wait_for(progress.client, &id) } else { Ok(()) }
            })
        };
        let threads: Vec<_> = batch.iter().map(start).collect();
        Vec::from_iter(threads.into_iter().map(|thread| thread.join()))
    });
    let mut failed = 0;
    for (alloc, outcome) in batch.iter().zip(outcomes) {
        if let Err(error) = outcome.map_err(|_| anyhow!("a thread failed"))? {
            terminal::error(format_args!("Error: {}: {error:#}", progress.allocation(&alloc.id)));
            failed += 1;
        }
    }
    Ok(failed)
}

/// Like [`replace`], it gives the id of the allocation that then runs.
fn restart(client: &Client, alloc: &AllocationStub, args: &Args) -> Result<String> {
    let before = client.get::<Allocation>(Route::new(&["allocation", &alloc.id]))?.stub.task_states;
    let is_named = |name| args.task.is_empty() || args.task.contains(name);
    let mut tasks: Vec<_> = before.iter().filter(|(name, _)| is_named(*name)).collect();
    if args.task.is_empty() {
        let request = RestartRequest { task_name: String::new(), all_tasks: args.all_tasks };
        order_restart(client, &alloc.id, &request)?;
        tasks.retain(|(_, task)| task.state == "running");
    } else {
        for (name, _) in &tasks {
            let request = RestartRequest { task_name: (*name).clone(), all_tasks: false };
            order_restart(client, &alloc.id, &request)?;
        }
    }
    let is_back = |now: &AllocationStub, name: &str, old: &TaskState| {
        now.task_states.get(name).is_some_and(|task| task.started_at > old.started_at)
    };
    wait_for(client, &alloc.id, |now| tasks.iter().all(|(name, old)| is_back(now, name, old)))
}

fn replace(client: &Client, alloc: &AllocationStub, args: &Args) -> Result<String> {
    let eval = client.evaluated(&order_stop(client, &alloc.id, args.no_shutdown_delay)?)?;
    let old: Allocation = client.get(Route::new(&["allocation", &alloc.id]))?;
    let next = Some(old.stub.next_allocation).filter(|next| !next.is_empty());
    let next = next.with_context(|| {
        format!("it has no replacement; see \"bowline eval status {}\"", args.style.id(&eval.id))
    })?;
    wait_for(client, &next, |now| matches!(now.client_status.as_str(), "running" | "complete"))
}

fn wait_for(
    client: &Client,
    id: &str,
    is_back: impl Fn(&AllocationStub) -> bool,
) -> Result<String> {
    let mut watch = Watch::new(client, Route::new(&["allocation", id]));
    loop {
        let now = watch.next::<Allocation>()?.stub;
        if is_back(&now) {
            return Ok(now.id);
        } else if now.is_over() {
            bail!("it is {}; see \"bowline alloc status {id}\"", now.client_status);
        }
    }
}
