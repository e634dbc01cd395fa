//! What an operator, or another part of the node, may ask of a task.

use std::io;
use std::path::PathBuf;

use drivers::{Run, Session};
use model::{EventKind, Signal, TaskName, TaskPhase};

use super::task::Task;
use super::{Allocation, event, until};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ControlError {
    #[error("task {:?} is not running", .0.as_str())]
    NotRunning(TaskName),
    #[error("the allocation is stopping, or has stopped")]
    Ending,
    #[error("cannot signal task {:?}: {cause}", task.as_str())]
    Signal { task: TaskName, cause: io::Error },
    #[error("{0}")]
    Exec(String),
}

impl Allocation {
    /// Stops a running task as a stop would, and starts it again, using no restart attempt.
    /// Returns once the order is on disk, after which it is carried out even across an agent kill.
    pub(crate) async fn restart_task(
        &self,
        name: &TaskName,
        reason: &str,
    ) -> Result<(), ControlError> {
        if self.phase(name) != Some(TaskPhase::Running) {
            return Err(ControlError::NotRunning(name.clone()));
        }
        self.restart_tasks(|task, phase| task == name && phase == TaskPhase::Running, reason).await
    }

    /// The same for each task that is `chosen`. A dead one runs again, in its turn.
    pub(crate) async fn restart_tasks(
        &self,
        chosen: impl Fn(&TaskName, TaskPhase) -> bool,
        reason: &str,
    ) -> Result<(), ControlError> {
        let spec = self.wanted.borrow().spec.clone();
        let is_stopped = self.is_stopped();
        let mut outcome = Err(ControlError::Ending);
        self.update(|progress| {
            if (super::Order { spec: &spec, progress, is_stopped }).ending().is_some() {
                return;
            }
            outcome = Ok(());
            for (name, task) in &mut progress.status.tasks {
                if task.phase == TaskPhase::Pending || !chosen(name, task.phase) {
                    continue;
                }
                tracing::info!(alloc = %self.id.short(), task = %name, "restarting: {reason}");
                task.record(event(EventKind::RestartSignaled, reason));
                let runs = progress.runs.entry(name.clone()).or_default();
                match task.phase {
                    TaskPhase::Dead => super::ending::start_over(task, runs),
                    _ => runs.restart_ordered = true,
                }
            }
        });
        self.node.database.flush().await;
        outcome
    }

    /// Restarts a running task, or else all of them, as if it had failed.
    pub(super) fn restart_unhealthy(&self, only: Option<&TaskName>, reason: &str) {
        for name in self.running_tasks().iter().filter(|name| only.is_none_or(|it| it == *name)) {
            Task::new(self, name).update(|task, runs| {
                task.record(event(EventKind::RestartSignaled, reason));
                (runs.restart_ordered, runs.is_unhealthy) = (true, true);
            });
        }
    }

    /// Waits until every run that was ordered to restart has ended.
    pub(crate) async fn restarts_made(&self) {
        until(&self.progress, |now| now.runs.values().all(|runs| !runs.restart_ordered)).await;
    }

    /// Sends a signal to a task's main process.
    pub(crate) async fn signal_task(
        &self,
        name: &TaskName,
        signal: Signal,
        reason: &str,
    ) -> Result<(), ControlError> {
        let run = self.present_run(name).await?;
        // First, so that it comes before any event that the signal causes.
        Task::new(self, name).update(|task, _| task.record(event(EventKind::Signaling, reason)));
        run.signal(signal).await.map_err(|cause| ControlError::Signal { task: name.clone(), cause })
    }

    /// Runs a program and its arguments inside a running task, as that task's user. For a script,
    /// call `finish` on the result, under a timeout.
    pub(crate) async fn exec_in(
        &self,
        name: &TaskName,
        command: (String, Vec<String>),
        terminal: bool,
    ) -> Result<Session, ControlError> {
        let run = self.present_run(name).await?;
        let launch = Task::new(self, name).launch().map_err(ControlError::Exec)?;
        let session = self.node.drivers.exec(&run, launch, command, terminal).await;
        session.map_err(|error| ControlError::Exec(error.to_string()))
    }

    pub(crate) fn running_tasks(&self) -> Vec<TaskName> {
        let mut tasks = self.living_tasks();
        tasks.retain(|name| self.phase(name) == Some(TaskPhase::Running));
        tasks
    }

    /// `None` unless every running task is a container on one of Docker's own networks.
    pub(crate) fn container_namespaces(&self) -> Option<Vec<PathBuf>> {
        let (tasks, runs) = (self.running_tasks(), self.present_runs.borrow().clone());
        let namespace = |task| {
            let run = runs.get(task).filter(|run| run.container_address().is_some())?;
            Some(format!("/proc/{}/ns/net", run.pid()).into())
        };
        tasks.iter().map(namespace).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    }

    /// Just after the agent has started, this waits for the task to be found again.
    pub(crate) async fn present_run(&self, name: &TaskName) -> Result<Run, ControlError> {
        let (mut runs, mut progress) = (self.present_runs.subscribe(), self.progress.subscribe());
        while self.phase(name) == Some(TaskPhase::Running) {
            if let Some(run) = runs.borrow_and_update().get(name) {
                return Ok(run.clone());
            }
            tokio::select! {
                _ = runs.changed() => {}
                _ = progress.changed() => {}
            }
        }
        Err(ControlError::NotRunning(name.clone()))
    }

    fn phase(&self, name: &TaskName) -> Option<TaskPhase> {
        self.progress.borrow().status.tasks.get(name).map(|task| task.phase)
    }
}
