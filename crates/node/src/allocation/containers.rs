//! What Docker tasks need before their start and after their end.

use drivers::{Images, Launch, PULL_PROGRESS, StartError};
use model::{Driver, EventKind};

use super::task::Task;
use super::{Allocation, event};

impl Task<'_> {
    /// Tells how it goes in the task's events. Cancel-safe.
    pub(super) async fn fetch_images(&self, launch: &Launch) -> Result<Images, StartError> {
        let tell = |message: String| {
            self.update(|task, _| {
                // A long pull must not push out the task's other events.
                task.events.pop_if(|last| last.message.starts_with(PULL_PROGRESS));
                task.record(event(EventKind::Driver, &message));
            });
        };
        self.allocation.node.drivers.docker().fetch(launch, tell).await
    }
}

impl Allocation {
    /// Call it once its tasks have ended for good.
    pub(super) async fn release_containers(&self) {
        let spec = self.wanted.borrow().spec.clone();
        if spec.replace.tasks.values().any(|task| matches!(task.driver, Driver::Docker(_))) {
            self.node.drivers.docker().release(self.id).await;
        }
    }
}
