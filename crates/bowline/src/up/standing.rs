//! Whether a job has more to do.

use api::view::{AllocationStub, Evaluation};
use model::{EventKind, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// Something runs, or will: a restart or a replacement counts.
    Busy,
    /// Nothing runs, and the rest waits for room.
    Unplaced,
    Ended {
        code: u8,
    },
}

impl Standing {
    pub(super) fn of(allocs: &[AllocationStub], evals: &[Evaluation]) -> Self {
        let has_eval = |status| evals.iter().any(|eval| eval.status == status);
        if has_eval("pending") || !allocs.iter().all(AllocationStub::is_over) {
            return Self::Busy;
        } else if has_eval("blocked") {
            return Self::Unplaced;
        }
        let failed = allocs.iter().filter(|alloc| alloc.client_status == "failed");
        let for_good = failed.filter(|alloc| alloc.next_allocation.is_empty());
        let first = for_good.min_by_key(|alloc| alloc.modify_index);
        Self::Ended { code: first.map_or(u8::from(has_eval("failed")), exit_code) }
    }

    /// Of several jobs together. The first failure gives the code.
    pub(super) fn overall(jobs: impl Iterator<Item = Self>) -> Self {
        let rank = |standing: &Self| match standing {
            Self::Busy => 0,
            Self::Unplaced => 1,
            Self::Ended { code: 1.. } => 2,
            Self::Ended { code: 0 } => 3,
        };
        jobs.min_by_key(rank).unwrap_or(Self::Ended { code: 0 })
    }
}

/// That of the task which failed, not of those that were killed for it; 1 if it has none.
fn exit_code(alloc: &AllocationStub) -> u8 {
    let events =
        alloc.task_states.values().filter(|task| task.failed).flat_map(|task| &task.events);
    let ends = events.filter(|event| event.r#type == EventKind::Terminated.word());
    let last = ends.max_by_key(|event| event.time);
    last.and_then(|event| u8::try_from(event.exit_code).ok()).unwrap_or(1).max(1)
}

#[cfg(test)]
mod tests {
    use api::view::{TaskEvent, TaskState};

    use super::*;

    fn failed(exit_code: i32, next: &str) -> AllocationStub {
        let end = TaskEvent { r#type: "Terminated".into(), exit_code, ..<_>::default() };
        let task = TaskState { failed: true, events: vec![end], ..<_>::default() };
        AllocationStub {
            client_status: "failed".into(),
            next_allocation: next.into(),
            task_states: [("t".into(), task)].into(),
            ..<_>::default()
        }
    }

    #[test]
    fn a_failure_counts_only_once_nothing_will_replace_it() {
        let eval = |status: &str| [Evaluation { status: status.into(), ..<_>::default() }];
        let complete = AllocationStub { client_status: "complete".into(), ..<_>::default() };
        assert_eq!(Standing::of(&[failed(7, "")], &eval("pending")), Standing::Busy);
        assert_eq!(Standing::of(&[failed(7, "")], &eval("blocked")), Standing::Unplaced);
        assert_eq!(Standing::of(&[failed(7, "")], &[]), Standing::Ended { code: 7 });
        assert_eq!(Standing::of(&[failed(0, "")], &[]), Standing::Ended { code: 1 });
        assert_eq!(Standing::of(&[failed(7, "b"), complete], &[]), Standing::Ended { code: 0 });
    }
}
