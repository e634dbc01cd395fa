//! Waits for a restarted allocation to be healthy. A node judges that only for a deployment.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use api::job::{Task, TaskGroup, UpdateStrategy};
use api::view::{Allocation, AllocationStub, CheckResult};
use model::{Timestamp, format_duration};

use crate::client::{Client, Route, Watch};

/// No blocking query tells of a check's new result.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// Returns at once if the group's `update` block leaves nothing to judge.
pub(super) fn wait_for(client: &Client, id: &str) -> Result<()> {
    let mut watch = Watch::new(client, Route::new(&["allocation", id]));
    let Allocation { stub: mut alloc, job, .. } = watch.next()?;
    let group = job.task_groups.iter().find(|it| it.name.as_ref() == Some(&alloc.task_group));
    let Some((group, update)) = group.and_then(|it| Some((it, it.update.as_ref()?))) else {
        return Ok(());
    };
    let UpdateStrategy { max_parallel, health_check, min_healthy_time, healthy_deadline, .. } =
        update;
    if *max_parallel == Some(0) || health_check.as_deref() == Some("manual") {
        return Ok(());
    }
    let [least, deadline] = [min_healthy_time, healthy_deadline]
        .map(|time| Duration::from_nanos(time.unwrap_or(0).unsigned_abs()));
    let began = Instant::now();
    let (mut seen, mut since) = (None, began);
    loop {
        let advice = format!("see \"bowline alloc status {id}\"");
        ensure!(!alloc.is_over(), "it is {}; {advice}", alloc.client_status);
        let mut now = runs(&group.tasks, &alloc);
        if now.is_some()
            && health_check.as_deref() == Some("checks")
            && !checks_pass(client, id, group)?
        {
            now = None;
        }
        if now != seen {
            (seen, since) = (now, Instant::now());
        }
        if seen.is_some() && since.elapsed() >= least {
            return Ok(());
        }
        ensure!(
            began.elapsed() < deadline,
            "it was not healthy by the healthy_deadline of {}; {advice}",
            format_duration(deadline)
        );
        alloc = watch.next_within::<Allocation>(LOOK_AGAIN)?.stub;
    }
}

/// When each main task and sidecar started; `None` unless all of them run.
fn runs(tasks: &[Task], alloc: &AllocationStub) -> Option<Vec<Timestamp>> {
    let lasting = tasks.iter().filter(|task| task.lifecycle.as_ref().is_none_or(|it| it.sidecar));
    let started = |task: &Task| {
        alloc.task_states.get(&task.name).filter(|state| state.state == "running")?.started_at
    };
    lasting.map(started).collect()
}

fn checks_pass(client: &Client, id: &str, group: &TaskGroup) -> Result<bool> {
    let services = group.services.iter().chain(group.tasks.iter().flat_map(|it| &it.services));
    let checks = services.flat_map(|service| &service.checks);
    let lenient: Vec<_> = checks.filter(|check| check.on_update == "ignore_warnings").collect();
    let passes = |result: &CheckResult| match result.status.as_str() {
        _ if result.mode == "readiness" => true,
        "warning" => lenient.iter().any(|check| check.name == result.check),
        status => status == "success",
    };
    Ok(crate::alloc::checks::fetch(client, id)?.values().all(passes))
}
