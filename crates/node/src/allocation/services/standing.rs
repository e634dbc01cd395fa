//! When a service is in the catalog.

use std::time::Duration;

use model::{Service, TaskName, TaskPhase, TaskState, Timestamp};

use crate::allocation::order::Order;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    /// A group's, whose tasks have yet to start.
    Early,
    /// When the last of its tasks did.
    Started(Timestamp),
    /// A group's, while one of its tasks waits out its `shutdown_delay` before a restart.
    Draining,
}

impl Standing {
    /// `None` if it is not to be registered. `owner` is the task in whose block it stands.
    pub(super) fn of(order: &Order, owner: Option<&TaskName>, service: &Service) -> Option<Self> {
        let states = &order.progress.status.tasks;
        if let Some(owner) = owner {
            let task = states.get(owner)?;
            let is_up = task.phase == TaskPhase::Running && task.withdrawn.is_none();
            return task
                .started
                .filter(|_| is_up && order.halt(owner).is_none())
                .map(Self::Started);
        }
        let serves = |name: &TaskName| match &service.task {
            Some(task) => task == name,
            None => order.spec.replace.tasks.get(name).is_some_and(|it| it.lifecycle.is_none()),
        };
        // With no delay, nobody could act on the news.
        let is_draining = |(name, task): (&TaskName, &TaskState)| {
            let tuning = order.spec.in_place.get(name);
            let delay = tuning.map(|it| it.group_shutdown_delay + it.shutdown_delay);
            task.withdrawn.is_some() && delay > Some(Duration::ZERO)
        };
        let servers = || states.iter().filter(|(name, _)| serves(name));
        if order.ending().is_some() {
            None
        } else if servers().any(is_draining) {
            Some(Self::Draining)
        } else {
            let starts: Option<Vec<_>> = servers().map(|(_, task)| task.started).collect();
            Some(starts.into_iter().flatten().max().map_or(Self::Early, Self::Started))
        }
    }
}
