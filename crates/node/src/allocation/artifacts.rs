//! Gets a task's artifacts before it starts.

use std::collections::BTreeMap;

use artifacts::Request;
use drivers::TaskFile;
use model::artifact::{Artifact, Mode, Source};
use model::{EventKind, TaskShape, Text};
use rustix::process::{getegid, geteuid};

use super::task::Task;
use super::{Allocation, event};
use crate::blocking;
use crate::environment::Scope;

/// The entry `name` of the folder that holds `file`.
struct Destination {
    file: TaskFile,
    name: String,
}

impl Task<'_> {
    /// Those that are there already are passed over.
    pub(super) async fn download_artifacts(&self) -> Result<(), String> {
        let spec = self.allocation.wanted.borrow().spec.clone();
        let task = spec.replace.tasks.get(self.name);
        let Some(task) = task.filter(|task| !task.artifacts.is_empty()) else { return Ok(()) };
        let scope = self.allocation.task_scope(self.name, task);
        let done =
            self.allocation.progress.borrow().downloaded.get(self.name).copied().unwrap_or(0);
        let mut is_announced = false;
        for (position, artifact) in task.artifacts.iter().enumerate() {
            let request = self.request(artifact, &scope)?;
            let destination = self.destination(artifact, &request.source, task, &scope)?;
            // A reboot empties `secrets/`.
            if position < done && !destination.file.is_secret() {
                continue;
            }
            if !std::mem::replace(&mut is_announced, true) {
                let message = "Client is downloading artifacts";
                self.update(|state, _| {
                    state.record(event(EventKind::DownloadingArtifacts, message))
                });
            }
            let fetched = self.fetch(&request, destination, artifact, task).await;
            fetched.map_err(|cause| format!("cannot download {}: {cause}", request.source))?;
            self.allocation.update(|progress| {
                progress.downloaded.insert(self.name.clone(), done.max(position + 1));
            });
        }
        if is_announced {
            // Or a later start could download over what the task has changed.
            self.allocation.node.database.flush().await;
        }
        Ok(())
    }

    fn request(&self, artifact: &Artifact, scope: &Scope) -> Result<Request, String> {
        let Artifact { source, destination: _, mode, options, headers, insecure, chown: _ } =
            artifact;
        let texts = |map: &BTreeMap<String, Text>| -> Result<BTreeMap<_, _>, String> {
            map.iter().map(|(key, text)| Ok((key.clone(), scope.resolve_strictly(text)?))).collect()
        };
        let Allocation { id, node, dir, .. } = self.allocation;
        Ok(Request {
            source: Source::parse(&scope.resolve_strictly(source)?, &texts(options)?, *mode)?,
            mode: *mode,
            headers: texts(headers)?,
            insecure: *insecure,
            limits: node.settings.client.artifact.clone(),
            // With the allocation's id, so that no task can have its name.
            staging: dir.path().join(format!(".{}-{}", id.short(), self.name)),
        })
    }

    fn destination(
        &self,
        artifact: &Artifact,
        source: &Source,
        task: &TaskShape,
        scope: &Scope,
    ) -> Result<Destination, String> {
        let mut path = scope.resolve_strictly(&artifact.destination)?;
        if artifact.mode == Mode::File && path.ends_with('/') {
            path += source.file_name();
        }
        let file = |path: &str| self.allocation.dir.file(self.name, &task.driver, path);
        let destination = match (file(&path), file(&format!("{path}/entry"))) {
            (Ok(file), _) => Destination { name: file.name().to_owned(), file },
            // The task's directory itself, or the shared one.
            (Err(_), Ok(file)) => Destination { name: ".".to_owned(), file },
            (Err(outside), Err(_)) => return Err(outside.to_string()),
        };
        if self.allocation.node.drivers.hides(&task.driver, &destination.file) {
            return Err(format!(
                "the task sees the host's files at {path:?}; put it below `local/`"
            ));
        }
        Ok(destination)
    }

    async fn fetch(
        &self,
        request: &Request,
        to: Destination,
        artifact: &Artifact,
        task: &TaskShape,
    ) -> Result<(), String> {
        let downloaded = artifacts::download(request).await;
        let (staging, user, chown) = (request.staging.clone(), task.user.clone(), artifact.chown);
        let (dir, task) = (self.allocation.dir.clone(), self.name.clone());
        blocking(move || {
            let installed = downloaded.and_then(|()| {
                let agent = (geteuid().as_raw(), getegid().as_raw());
                let owner = if chown { drivers::owner_ids(user.as_deref())? } else { agent };
                dir.create_task(&task).map_err(|error| error.to_string())?;
                let install =
                    |folder| artifacts::install(&staging, folder, to.name.as_ref(), owner);
                let moved = to.file.make_folders().and_then(install);
                moved.map_err(|cause| format!("cannot put it in place: {cause}"))
            });
            // What is left goes with the allocation's folder.
            let _ = linux::tree::remove(&staging);
            installed
        })
        .await
    }
}
