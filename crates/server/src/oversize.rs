//! Keeps what a node says within what one commit holds. The leader tries a failed commit again
//! before all else, so one that could never fit would halt the cluster's scheduling.

use model::AllocStatus;

/// Leaves room for the rest of the node's or the allocation's record.
pub(crate) const MAX_SAID_BYTES: usize = store::MAX_COMMIT_BYTES / 4 * 3;

/// Drops each task's oldest events, until it fits.
pub(crate) fn shorten(status: &mut AllocStatus) {
    while serde_json::to_vec(status).is_ok_and(|json| json.len() > MAX_SAID_BYTES) {
        let longest = status.tasks.values().map(|task| task.events.len()).max();
        let Some(longest @ 1..) = longest else { return };
        for task in status.tasks.values_mut().filter(|task| task.events.len() == longest) {
            task.events.remove(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use model::{EventKind, TaskEvent, TaskState, Timestamp};

    use super::*;

    #[test]
    fn a_status_that_is_too_large_keeps_its_newest_events() {
        let event = |number: usize| TaskEvent {
            time: Timestamp::UNIX_EPOCH,
            kind: EventKind::DriverFailure,
            message: number.to_string().repeat(1000),
            exit: None,
        };
        let task = TaskState { events: (0..10).map(event).collect(), ..TaskState::default() };
        let tasks = (0..100).map(|number| (format!("t{number}").parse().unwrap(), task.clone()));
        let mut status = AllocStatus { tasks: tasks.collect(), ..AllocStatus::default() };
        shorten(&mut status);
        assert!(status.tasks.values().all(|it| it.events == task.events[3..]));
    }
}
