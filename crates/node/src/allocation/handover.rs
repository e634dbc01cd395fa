//! A sticky `ephemeral_disk`: files pass from an allocation to the one that replaces it.

use model::{ClientStatus, EventKind};

use super::Allocation;
use crate::blocking;

impl Allocation {
    /// Whether it has failed, and still has the files that its rescheduling is to take over.
    pub(crate) fn keeps_files_for_successor(&self) -> bool {
        let is_sticky = self.wanted.borrow().spec.replace.disk_handover.keeps_files();
        let has_failed = self.progress.borrow().status.client == ClientStatus::Failed;
        is_sticky && has_failed && self.dir.has_data()
    }

    /// Safe to repeat. `announce` says whether the tasks' events should tell how it went.
    pub(super) async fn take_over_files(&self, announce: bool) -> Result<(), String> {
        let wanted = self.wanted.borrow().clone();
        let shape = &wanted.spec.replace;
        let Some(id) = wanted.assigned.previous.filter(|_| shape.disk_handover.keeps_files())
        else {
            return Ok(());
        };
        let short = id.short();
        let message = if self.node.allocation(id).is_some_and(|previous| !previous.is_over()) {
            format!("Starting with an empty ephemeral_disk: allocation {short} is still running")
        } else {
            let (dir, previous) = (self.dir.clone(), self.node.alloc_dir(id));
            let tasks: Vec<_> = shape.tasks.keys().cloned().collect();
            let moved = blocking(move || dir.take_over(&previous, &tasks)).await;
            if moved.map_err(|error| error.to_string())? {
                format!("Took over the ephemeral_disk of allocation {short}")
            } else {
                format!(
                    "Starting with an empty ephemeral_disk: this node has no files of allocation \
                     {short}, and files are not copied between nodes"
                )
            }
        };
        if announce {
            self.announce(EventKind::TaskSetup, &message);
        }
        Ok(())
    }
}
