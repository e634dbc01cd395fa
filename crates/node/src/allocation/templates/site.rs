//! The task as its templates see it: its variables and its files.

use std::collections::BTreeMap;
use std::sync::Arc;

use drivers::{AllocDir, TaskFile};
use model::driver_docker::MountKind;
use model::{Answer, Asker, Driver, Query, Shape, TaskShape, Text};
use template::Inputs;

use crate::allocation::task::Task;
use crate::environment::Scope;
use crate::{Shared, interfaces};

pub(super) struct Site {
    pub node: Arc<Shared>,
    pub asker: Asker,
    pub scope: Scope,
    /// What the group's containers mount from the allocation.
    pub mounted: Vec<TaskFile>,
    dir: AllocDir,
    driver: Driver,
}

impl Site {
    pub(super) fn new(task: &Task, group: &Shape, shape: &TaskShape) -> Self {
        let (node, dir) = (task.allocation.node.clone(), task.allocation.dir.clone());
        let scope = task.allocation.task_scope(task.name, shape);
        let asker = Asker {
            job: group.job_id.clone(),
            group: group.group.clone(),
            task: task.name.clone(),
        };
        let mounted = mounted(group, &dir, &scope);
        Self { node, asker, scope, mounted, dir, driver: shape.driver.clone() }
    }

    pub(super) fn file(&self, path: &str) -> Result<TaskFile, String> {
        self.dir.file(&self.asker.task, &self.driver, path).map_err(|why| why.to_string())
    }

    pub(super) fn destination(&self, path: &Text) -> Result<TaskFile, String> {
        let file = self.file(&self.scope.resolve_strictly(path)?)?;
        if self.node.drivers.hides(&self.driver, &file) {
            return Err("the task sees the host's files there; write it below `local/`".to_owned());
        }
        Ok(file)
    }

    pub(super) fn read(&self, path: &str) -> Result<String, String> {
        read_text(&self.file(path)?).map_err(|why| format!("{path:?}: {why}"))
    }

    pub(super) fn inputs(self: &Arc<Self>, answers: BTreeMap<Query, Arc<Answer>>) -> Inputs {
        let (for_env, for_files) = (self.clone(), self.clone());
        Inputs {
            namespace: self.asker.job.namespace.clone(),
            answers,
            env: Box::new(move |name| for_env.scope.get(name)),
            file: Box::new(move |path| for_files.read(path)),
            sockaddr: Box::new(|pipeline| {
                config::sockaddr(pipeline, &interfaces().map_err(|why| why.to_string())?)
            }),
        }
    }
}

fn mounted(group: &Shape, dir: &AllocDir, scope: &Scope) -> Vec<TaskFile> {
    let mut files = Vec::new();
    for (name, task) in &group.tasks {
        let Driver::Docker(config) = &task.driver else { continue };
        let binds = config.mount.iter().filter(|mount| mount.r#type == MountKind::Bind);
        for text in config.volumes.iter().chain(binds.filter_map(|mount| mount.source.as_ref())) {
            let text = scope.resolve_strictly(text).unwrap_or_else(|_| text.to_string());
            let source = text.split(':').next().filter(|source| !source.starts_with('/'));
            files.extend(source.and_then(|source| dir.file(name, &task.driver, source).ok()));
        }
    }
    files
}

pub(super) fn read_text(file: &TaskFile) -> Result<String, String> {
    let bytes = file.read(template::MAX_BYTES).map_err(|why| format!("cannot read it: {why}"))?;
    String::from_utf8(bytes).map_err(|_| "it is not UTF-8".to_owned())
}
