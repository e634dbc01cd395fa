//! Follows new allocations until they run or fail.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use api::job::Job;
use api::view::{Allocation, AllocationStub, TaskEvent, TaskState};
use model::{EventKind, JobKind, Word};

use super::ended;
use super::progress::{Outcome, Progress, Told};
use crate::client::{Route, Watch};
use crate::show;
use crate::terminal;

/// How long running tasks are still watched, so that one that dies at once is not called good.
const SETTLING: Duration = Duration::from_millis(500);

#[derive(Debug, PartialEq)]
pub(super) enum Startup<'a> {
    Waiting,
    Started,
    TaskFailed {
        task: &'a str,
        event: &'a TaskEvent,
    },
    /// Over, or told to stop, with no event that says why.
    Ended,
}

pub(super) fn judge(alloc: &AllocationStub, kind: JobKind) -> Startup<'_> {
    let is_fault = |event: &&TaskEvent| match EventKind::from_word(&event.r#type) {
        Some(EventKind::SetupFailure | EventKind::DriverFailure) => true,
        Some(EventKind::Terminated) => !kind.is_batch() && alloc.desired_status == "run",
        _ => false,
    };
    for (task, state) in &alloc.task_states {
        if let Some(event) = state.events.iter().find(is_fault) {
            return Startup::TaskFailed { task, event };
        }
    }
    let all_started =
        !alloc.task_states.is_empty() && alloc.task_states.values().all(TaskState::has_started);
    let ending = alloc.is_over() || alloc.desired_status != "run";
    match kind {
        JobKind::Batch | JobKind::SysBatch if all_started => Startup::Started,
        _ if ending => Startup::Ended,
        JobKind::Service | JobKind::System if all_started && alloc.client_status == "running" => {
            Startup::Started
        }
        _ => Startup::Waiting,
    }
}

/// A `lifecycle` task that is no sidecar counts only once it has gone wrong.
pub(super) fn overlook_short_tasks(alloc: &mut AllocationStub, job: &model::Job) {
    let group = job.groups.iter().filter(|group| group.name.as_str() == alloc.task_group);
    let is_sound = |event: &TaskEvent| event.exit_code == 0 && !event.r#type.ends_with("Failure");
    for task in group.flat_map(|group| &group.tasks) {
        let state = alloc.task_states.get(task.name.as_str());
        if task.lifecycle.is_some_and(|lifecycle| !lifecycle.sidecar)
            && state.is_some_and(|state| state.events.iter().all(is_sound))
        {
            alloc.task_states.remove(task.name.as_str());
        }
    }
}

/// The last time that a task of a service ended unasked, even if the allocation was stopped since.
pub(super) fn last_fault(alloc: &AllocationStub) -> Option<Startup<'_>> {
    let faults = alloc.task_states.iter().filter_map(|(task, state)| {
        let kind = |event: &TaskEvent| EventKind::from_word(&event.r#type);
        let unasked = state.events.iter().take_while(|it| kind(it) != Some(EventKind::Killing));
        let is_fault = |it: &&TaskEvent| match kind(it) {
            Some(EventKind::SetupFailure | EventKind::DriverFailure) => true,
            Some(EventKind::Terminated) => state.failed || state.restarts > 0,
            _ => false,
        };
        Some((task, unasked.filter(is_fault).last()?))
    });
    let (task, event) = faults.max_by_key(|(_, event)| event.time)?;
    Some(Startup::TaskFailed { task, event })
}

/// Whether a service's allocation should run and does not. One that failed under an older version
/// was replaced by this submission, waits for room, or is no longer asked for.
fn is_owed(alloc: &AllocationStub, version: Option<u64>) -> bool {
    let is_unreplaced = alloc.client_status == "failed"
        && alloc.next_allocation.is_empty()
        && Some(alloc.job_version) == version;
    alloc.desired_status == "run" && (alloc.client_status == "pending" || is_unreplaced)
}

/// Whether all that the evaluation made started, and with them any older ones that a service is owed.
pub(super) fn follow(progress: &Progress, job: &model::Job, outcome: &Outcome) -> Result<bool> {
    let route = Route::new(&["job", job.id.as_str(), "allocations"]);
    let purged = || format!("job \"{}\" was purged meanwhile", job.id);
    let mut awaited = outcome.created.clone();
    if !job.kind.is_batch() {
        let stored = progress.client.find::<Job>(Route::new(&["job", job.id.as_str()]))?;
        let stored = stored.with_context(purged)?;
        let all = progress.client.get::<Vec<AllocationStub>>(route.clone())?.into_iter();
        awaited.extend(all.filter(|one| is_owed(one, stored.version)).map(|alloc| alloc.id));
    }
    if awaited.is_empty() {
        if job.kind.is_batch() && outcome.unplaced == 0 {
            progress.stage(&format!(
                "Job \"{}\" has nothing new to run. To run it afresh, stop it first",
                job.id
            ))?;
        }
        return Ok(true);
    }
    progress.stage(&format!("Monitoring the allocations of job \"{}\"", job.id))?;
    let mut watch = Watch::new(progress.client, route);
    let mut started = BTreeSet::new();
    let mut told = Told::new();
    let mut settled: Option<Instant> = None;
    loop {
        let mut allocs: Vec<AllocationStub> = match settled {
            Some(time) => watch.next_within(time.saturating_duration_since(Instant::now()))?,
            None => watch.next()?,
        };
        allocs.iter_mut().for_each(|alloc| overlook_short_tasks(alloc, job));
        let allocs: Vec<_> = allocs.iter().filter(|alloc| awaited.contains(&alloc.id)).collect();
        anyhow::ensure!(allocs.len() == awaited.len(), purged());
        let are_over = allocs.iter().all(|alloc| alloc.is_over());
        for alloc in allocs {
            if job.kind.is_batch() {
                warn_of_failed_runs(progress, alloc, &mut told);
            }
            match judge(alloc, job.kind) {
                Startup::Started if started.insert(alloc.id.clone()) => announce(progress, alloc)?,
                Startup::Started => {}
                Startup::Waiting => say_what_is_missing(progress, alloc, &mut told)?,
                fault => {
                    explain(progress, alloc, &fault);
                    if alloc.client_status == "failed" && !outcome.created.contains(&alloc.id) {
                        terminal::error(format_args!(
                            "  The job has not changed, so its `reschedule` block decides when this is \
                             replaced. To try again now, stop the job and run it."
                        ));
                    }
                    return Ok(false);
                }
            }
        }
        if started.len() == awaited.len() {
            let settled = *settled.get_or_insert_with(|| Instant::now() + SETTLING);
            if are_over || Instant::now() >= settled {
                progress.stage(&match outcome.unplaced {
                    0 => format!("Job \"{}\" has started", job.id),
                    unplaced => format!(
                        "Job \"{}\" is incomplete: {} started, {unplaced} not placed",
                        job.id,
                        started.len()
                    ),
                })?;
                return Ok(true);
            }
        }
    }
}

/// A batch task may yet succeed, so this is no error. Each task once, however many allocations fail.
fn warn_of_failed_runs(progress: &Progress, alloc: &AllocationStub, told: &mut Told) {
    for (task, state) in &alloc.task_states {
        let mut unasked =
            state.events.iter().take_while(|it| it.r#type != EventKind::Killing.word());
        if let Some(event) = unasked.find(|event| ended::has_failed(event))
            && told.insert((alloc.task_group.clone(), task.clone()))
        {
            terminal::warn(format_args!(
                "Warning: {} task {task:?}: {}: {}{}",
                progress.allocation(&alloc.id),
                event.r#type,
                event.display_message,
                ended::details(progress.client, alloc, task, event)
            ));
        }
    }
}

/// Each thing once, however many allocations wait for it.
pub(super) fn say_what_is_missing(
    progress: &Progress,
    alloc: &AllocationStub,
    told: &mut Told,
) -> Result<()> {
    let latest = alloc.task_states.values().filter_map(|task| task.events.last());
    for event in latest.filter(|event| event.r#type == EventKind::Template.word()) {
        if told.insert((event.r#type.clone(), event.display_message.clone())) {
            let name = progress.allocation(&alloc.id);
            progress.step(&format!("{name} template: {}", event.display_message))?;
        }
    }
    let unstarted = alloc.task_states.values().filter(|task| !task.has_started());
    for event in unstarted.flat_map(|task| &task.events) {
        let (kind, message) = (&event.r#type, &event.display_message);
        let is_download = [kind, message].iter().any(|it| it.starts_with("Downloading "));
        if is_download && told.insert((kind.clone(), message.clone())) {
            progress.step(&format!("{}: {message}", progress.allocation(&alloc.id)))?;
        }
    }
    Ok(())
}

pub(super) fn announce(progress: &Progress, listed: &AllocationStub) -> Result<()> {
    // Nomad's lists leave the addresses out.
    let full: Option<Allocation> = (listed.allocated_resources.tasks.is_empty())
        .then(|| progress.client.get(Route::new(&["allocation", &listed.id])))
        .transpose()?;
    let alloc = full.as_ref().map_or(listed, |full| &full.stub);
    let name = progress.allocation(&alloc.id);
    let (status, description) = (&alloc.client_status, &alloc.client_description);
    if status != "pending" {
        progress
            .step(&format!("{name} status changed: \"pending\" -> {status:?} ({description})"))?;
    }
    for port in alloc.allocated_resources.shared.ports.iter().filter(|_| !alloc.is_over()) {
        let address = show::mapping(port, alloc.network_mode() != "host");
        progress.step(&format!("{name} port {:?}: {address}", port.label))?;
    }
    // Such as that those ports cannot be reached. Each task has the same ones.
    let events = alloc.task_states.values().take(1).flat_map(|task| &task.events);
    for event in events.filter(|event| event.r#type == EventKind::Network.word()) {
        progress.step(&format!("{name} network: {}", event.display_message))?;
    }
    Ok(())
}

pub(super) fn explain(progress: &Progress, alloc: &AllocationStub, fault: &Startup) {
    let name = progress.allocation(&alloc.id);
    let mut text = match fault {
        Startup::TaskFailed { task, event } => {
            let TaskEvent { r#type: kind, display_message: message, .. } = event;
            format!("Error: {name} failed: task {task:?}: {kind}: {message}")
        }
        _ if alloc.desired_status == "run" => format!("Error: {name} is {}", alloc.client_status),
        _ => {
            let why = &alloc.desired_description;
            return terminal::error(format_args!("Error: {name} was stopped meanwhile: {why}"));
        }
    };
    if let Startup::TaskFailed { task, event } = fault {
        text += &ended::details(progress.client, alloc, task, event);
    }
    terminal::error(format_args!(
        "{text}\n  The job is still registered. See \"bowline alloc status {}\", or end it with \
         \"bowline job stop {}\".",
        progress.style.id(&alloc.id),
        alloc.job_id
    ));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alloc(status: &str, events: &[&str]) -> AllocationStub {
        let events =
            events.iter().map(|kind| TaskEvent { r#type: (*kind).into(), ..<_>::default() });
        let task = TaskState { events: events.collect(), ..TaskState::default() };
        AllocationStub {
            desired_status: "run".into(),
            client_status: status.into(),
            task_states: [("t".into(), task)].into(),
            ..AllocationStub::default()
        }
    }

    #[test]
    fn a_task_that_ends_is_a_fault_only_in_a_service() {
        let restarting = alloc("pending", &["Started", "Terminated", "Restarting"]);
        assert!(matches!(judge(&restarting, JobKind::Service), Startup::TaskFailed { .. }));
        assert_eq!(judge(&restarting, JobKind::Batch), Startup::Started);
    }

    #[test]
    fn a_task_that_cannot_start_is_always_a_fault() {
        let broken = alloc("pending", &["Received", "Driver Failure"]);
        for kind in [JobKind::Service, JobKind::Batch] {
            assert!(matches!(judge(&broken, kind), Startup::TaskFailed { task: "t", .. }));
            assert_eq!(judge(&alloc("pending", &["Received"]), kind), Startup::Waiting);
            assert_eq!(judge(&alloc("failed", &["Received"]), kind), Startup::Ended);
        }
    }
}
