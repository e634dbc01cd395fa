//! Gets a task's artifacts before it starts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use artifacts::Request;
use drivers::{Destination, TaskPaths};
use model::artifact::{Artifact, Mode, Source};
use model::{EventKind, TaskShape, Text};
use rustix::process::{getegid, geteuid};

use super::event;
use super::task::Task;
use crate::blocking;
use crate::environment::Scope;

impl Task<'_> {
    /// Those that are there already are passed over.
    pub(super) async fn download_artifacts(&self) -> Result<(), String> {
        let spec = self.allocation.wanted.borrow().spec.clone();
        let task = spec.replace.tasks.get(self.name);
        let Some(task) = task.filter(|task| !task.artifacts.is_empty()) else { return Ok(()) };
        let paths = self.allocation.dir.task_paths(self.name, &task.driver);
        let cgroup_parent = self.allocation.node.drivers.cgroup_parent();
        let scope = self.allocation.scope().of_task(self.name, task, &paths, cgroup_parent);
        let done =
            self.allocation.progress.borrow().downloaded.get(self.name).copied().unwrap_or(0);
        let mut is_announced = false;
        for (position, artifact) in task.artifacts.iter().enumerate() {
            let (request, destination) = self.resolve(artifact, &scope, &paths)?;
            // A reboot empties `secrets/`.
            if position < done && !destination.is_secret() {
                continue;
            }
            if !std::mem::replace(&mut is_announced, true) {
                let message = "Client is downloading artifacts";
                self.update(|state, _| {
                    state.record(event(EventKind::DownloadingArtifacts, message))
                });
            }
            let fetched = fetch(&request, destination, artifact, task).await;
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

    fn resolve(
        &self,
        artifact: &Artifact,
        scope: &Scope,
        paths: &TaskPaths,
    ) -> Result<(Request, Destination), String> {
        let Artifact { source, destination, mode, options, headers, insecure, chown: _ } = artifact;
        let texts = |map: &BTreeMap<String, Text>| -> Result<BTreeMap<_, _>, String> {
            map.iter().map(|(key, text)| Ok((key.clone(), scope.resolve_strictly(text)?))).collect()
        };
        let source = Source::parse(&scope.resolve_strictly(source)?, &texts(options)?, *mode)?;
        let mut destination = scope.resolve_strictly(destination)?;
        if *mode == Mode::File && destination.ends_with('/') {
            destination += source.file_name();
        }
        let request = Request {
            source,
            mode: *mode,
            headers: texts(headers)?,
            insecure: *insecure,
            limits: self.allocation.node.settings.client.artifact.clone(),
            staging: self.staging(),
        };
        Ok((request, Destination::new(&self.allocation.dir, self.name, paths, &destination)?))
    }

    /// With the allocation's id, so that no task can have its name.
    fn staging(&self) -> PathBuf {
        self.allocation.dir.path().join(format!(".{}-{}", self.allocation.id.short(), self.name))
    }
}

async fn fetch(
    request: &Request,
    destination: Destination,
    artifact: &Artifact,
    task: &TaskShape,
) -> Result<(), String> {
    let downloaded = artifacts::download(request).await;
    let (staging, user, chown) = (request.staging.clone(), task.user.clone(), artifact.chown);
    blocking(move || {
        let installed = downloaded.and_then(|()| {
            let agent = (geteuid().as_raw(), getegid().as_raw());
            let owner = if chown { drivers::owner_ids(user.as_deref())? } else { agent };
            let moved = destination
                .open()
                .and_then(|(folder, name)| artifacts::install(&staging, folder, &name, owner));
            moved.map_err(|cause| format!("cannot put it in place: {cause}"))
        });
        // What is left goes with the allocation's folder.
        let _ = linux::tree::remove(&staging);
        installed
    })
    .await
}
