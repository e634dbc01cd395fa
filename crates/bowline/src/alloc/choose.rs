//! Which allocation and task a command means.

use anyhow::{Context, Result, bail};
use api::view::{Allocation, AllocationStub, JobStub};
use diagnostic::did_you_mean;
use model::PROXY_PREFIX;

use crate::client::{Client, Route};
use crate::show::Style;

#[derive(clap::Args)]
pub(super) struct TaskName {
    /// Only this task, if there are several
    #[arg(value_name = "TASK")]
    task_argument: Option<String>,
    /// The same as the argument TASK
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
}

impl TaskName {
    pub(super) fn given(&self) -> Option<&String> {
        self.task.as_ref().or(self.task_argument.as_ref())
    }
}

/// The flags by which a job's id stands for one of its allocations.
#[derive(clap::Args)]
pub(crate) struct ByJob {
    /// Take the job's newest allocation, and a running one if there is any
    #[arg(long)]
    job: bool,
    /// With -job, take an allocation of this group
    #[arg(long, value_name = "NAME", requires = "job")]
    group: Option<String>,
}

impl ByJob {
    pub(crate) fn allocation(
        &self,
        client: &Client,
        prefix: &str,
        task: Option<&String>,
    ) -> Result<Allocation> {
        if self.job {
            of_job(client, &client.one::<JobStub>(prefix)?.id, self.group.as_ref(), task)
        } else {
            allocation(client, prefix)
        }
    }
}

pub(crate) fn allocation(client: &Client, prefix: &str) -> Result<Allocation> {
    Ok(client.get(Route::new(&["allocation", &client.one::<AllocationStub>(prefix)?.id]))?)
}

pub(crate) fn of_job(
    client: &Client,
    job: &str,
    group: Option<&String>,
    task: Option<&String>,
) -> Result<Allocation> {
    let mut allocs: Vec<AllocationStub> = client.get(Route::new(&["job", job, "allocations"]))?;
    allocs.retain(|alloc| group.is_none_or(|group| alloc.task_group == *group));
    let best = allocs.into_iter().max_by_key(|alloc| {
        let has_task = task.is_some_and(|task| alloc.task_states.contains_key(task));
        (has_task, alloc.client_status == "running", alloc.create_index)
    });
    let within = group.map(|group| format!(" in group {group:?}")).unwrap_or_default();
    let id = best.with_context(|| format!("job {job:?} has no allocations{within}"))?.id;
    Ok(client.get(Route::new(&["allocation", &id]))?)
}

/// The one that is wanted, or else the only one that is no proxy.
pub(crate) fn task(alloc: &Allocation, wanted: Option<&String>, style: Style) -> Result<String> {
    let tasks: Vec<_> = alloc.stub.allocated_resources.tasks.keys().map(String::as_str).collect();
    let (id, listed) = (style.id(&alloc.stub.id), tasks.join(", "));
    let own: Vec<_> = tasks.iter().copied().filter(|it| !it.starts_with(PROXY_PREFIX)).collect();
    match (wanted, if own.is_empty() { &tasks[..] } else { &own[..] }) {
        (Some(task), _) if tasks.contains(&task.as_str()) => Ok(task.clone()),
        (Some(task), _) => {
            let hint = did_you_mean(task, tasks.iter().copied())
                .unwrap_or(format!("Its tasks are: {listed}"));
            bail!("allocation {id:?} has no task {task:?}. {hint}")
        }
        (None, [only]) => Ok((*only).to_owned()),
        (None, _) => bail!("allocation {id:?} has several tasks; name one with -task: {listed}"),
    }
}
