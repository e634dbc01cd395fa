//! A task's `dispatch_payload`.

use model::TaskName;

use super::Allocation;
use crate::blocking;

impl Allocation {
    /// Gives each task that asks for it the payload that the job was dispatched with.
    pub(super) async fn write_payloads(&self) -> Result<(), String> {
        let (spec, dir) = (self.wanted.borrow().spec.clone(), self.dir.clone());
        let Some(bytes) = spec.replace.origin.as_ref().and_then(|it| it.payload.bytes()) else {
            return Ok(());
        };
        let write = move |task: &TaskName, file: &str| {
            let cannot =
                |cause| format!("cannot write the payload to {task}/local/{file}: {cause}");
            dir.write_local(task, file, &bytes).map_err(cannot)
        };
        blocking(move || {
            let mut tasks = spec.replace.tasks.iter();
            tasks.try_for_each(|(name, task)| {
                task.payload_file.iter().try_for_each(|file| write(name, file))
            })
        })
        .await
    }
}
