//! One task's runs: start, watch, stop, restart.

use std::path::PathBuf;

use drivers::{Exit, Launch, Recovered, Run};
use model::{
    EventKind, JobKind, Signal, TaskEvent, TaskExit, TaskName, TaskPhase, TaskState, TaskTuning,
    Timestamp, format_duration,
};

use super::lifecycle::RETRY;
use super::{Allocation, bury, event};
use crate::blocking;
use crate::record::Runs;
use crate::restart;

pub(super) struct Task<'a> {
    allocation: &'a Allocation,
    name: &'a TaskName,
}

/// How a run ended.
enum Ending {
    Exited(Exit),
    /// The exit, unless it was stopped before it started.
    Stopped(Option<Exit>),
    NotLaunched {
        cause: String,
        permanent: bool,
    },
}

impl<'a> Task<'a> {
    pub(super) fn new(allocation: &'a Allocation, name: &'a TaskName) -> Self {
        Self { allocation, name }
    }

    /// What became of the present run. In doubt it asks again, and never launches a second.
    pub(super) async fn recover(&self) -> Recovered {
        loop {
            match self.allocation.node.drivers.recover(&self.run_dir()).await {
                // Run directories are not synced, so a power cut can leave no trace of one.
                Ok(Recovered::NotStarted) if self.state().phase == TaskPhase::Running => {
                    let time = Timestamp::now();
                    return Recovered::Exited(Exit { status: None, time, dropped_log_bytes: 0 });
                }
                Ok(recovered) => return recovered,
                Err(error) => tracing::error!(task = %self.name, "{error}; trying again"),
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Returns once the task is dead for good.
    pub(super) async fn run(self, mut found: Recovered) {
        while self.state().phase != TaskPhase::Dead {
            let run_dir = self.run_dir();
            let ending = match std::mem::replace(&mut found, Recovered::NotStarted) {
                Recovered::Running(run) => self.watch(run).await,
                Recovered::Exited(exit) if self.allocation.is_stopped() => {
                    Ending::Stopped(Some(exit))
                }
                Recovered::Exited(exit) => Ending::Exited(exit),
                Recovered::NotStarted => self.start().await,
            };
            self.conclude(ending);
            // Until that is on disk, the directory is the only proof that the run took place.
            self.allocation.node.database.flush().await;
            // What cannot be removed now goes with the allocation's other files.
            let _ = blocking(move || std::fs::remove_dir_all(run_dir)).await;
        }
    }

    async fn start(&self) -> Ending {
        let mut wanted = self.allocation.wanted.subscribe();
        loop {
            let wait = restart::wait(&self.tuning().restart, self.runs(), Timestamp::now());
            tokio::select! {
                biased;
                sibling = self.allocation.halted() => {
                    self.blame(sibling);
                    return Ending::Stopped(None);
                }
                // Even a sleep of no length would last until the timer's next tick.
                () = async { if !wait.is_zero() { tokio::time::sleep(wait).await } } => break,
                _ = wanted.changed() => {}
            }
        }
        let launch = match self.launch() {
            Ok(launch) => launch,
            Err(cause) => return Ending::NotLaunched { cause, permanent: true },
        };
        match self.allocation.node.drivers.start(&self.run_dir(), launch).await {
            Ok(run) => self.watch(run).await,
            Err(error) => {
                Ending::NotLaunched { cause: error.to_string(), permanent: error.is_permanent() }
            }
        }
    }

    fn launch(&self) -> Result<Launch, String> {
        let Allocation { node, dir, .. } = self.allocation;
        let spec = self.allocation.wanted.borrow().spec.clone();
        let shape = &spec.replace;
        let task = shape.tasks.get(self.name).ok_or("the task is no longer in its group")?;
        let scope = self.allocation.scope();
        let view = self.allocation.network_view(&shape.network, &scope)?;
        let paths = dir.task_paths(self.name, &task.driver);
        let scope = scope.of_task(self.name, task, &paths, node.drivers.cgroup_parent());
        Ok(Launch {
            alloc_id: self.allocation.id,
            alloc_dir: dir.clone(),
            task: self.name.clone(),
            driver: task.driver.resolve(|text| scope.resolve_strictly(text))?,
            user: task.user.clone(),
            env: scope.into_variables(),
            resources: task.resources,
            logs: (!task.logs_disabled).then(|| self.tuning().log_limits),
            netns: view.namespace,
            hostname: view.hostname,
            hosts_file: view.hosts_file,
            resolv_conf: view.resolv_conf,
        })
    }

    async fn watch(&self, run: Run) -> Ending {
        if self.state().phase != TaskPhase::Running {
            self.update(|task, _| {
                (task.phase, task.started) = (TaskPhase::Running, Some(run.started_at()));
                task.record(event(EventKind::Started, "Task started by client"));
            });
        }
        let mut wanted = self.allocation.wanted.subscribe();
        loop {
            // Also after adoption: an edit may have been saved and not yet passed on.
            run.set_log_limits(self.tuning().log_limits);
            tokio::select! {
                biased;
                sibling = self.allocation.halted() => break self.blame(sibling),
                exit = run.wait() => return Ending::Exited(exit),
                _ = wanted.changed() => {}
            }
        }
        self.kill(&run);
        Ending::Stopped(Some(run.wait().await))
    }

    fn kill(&self, run: &Run) {
        let TaskTuning { kill_signal, kill_timeout, .. } = self.tuning();
        let signal = kill_signal.unwrap_or(Signal::INT);
        let timeout = kill_timeout.min(self.allocation.node.settings.client.max_kill_timeout);
        run.stop(signal, timeout);
        let capped = if timeout < kill_timeout { " (the node's max_kill_timeout)" } else { "" };
        let sent = if signal == Signal::INT { "interrupt".to_owned() } else { signal.to_string() };
        let wait = format_duration(timeout);
        let message = format!("Sent {sent}. Waiting {wait}{capped} before force killing");
        self.update(|task, _| task.record(event(EventKind::Killing, &message)));
    }

    fn blame(&self, failed_sibling: Option<TaskName>) {
        if let Some(sibling) = failed_sibling {
            let message = format!("Task's sibling {:?} failed", sibling.as_str());
            self.update(|task, _| task.record(event(EventKind::SiblingFailed, &message)));
        }
    }

    /// Records the ending together with what follows from it.
    fn conclude(&self, ending: Ending) {
        let policy = self.tuning().restart;
        let is_batch = self.allocation.wanted.borrow().spec.replace.kind == JobKind::Batch;
        self.update(|task, runs| {
            let now = Timestamp::now();
            let judge = || restart::judge(&policy, *runs, now);
            let verdict = match ending {
                Ending::Stopped(exit) => {
                    exit.into_iter().for_each(|exit| task.record(terminated(exit)));
                    task.record(event(EventKind::Killed, "Task successfully killed"));
                    return bury(task, false);
                }
                Ending::Exited(exit) => {
                    task.record(terminated(exit));
                    if is_batch
                        && exit.status.is_some_and(|status| status.code == 0 && !status.oom_killed)
                    {
                        return bury(task, false);
                    }
                    judge()
                }
                Ending::NotLaunched { cause, permanent } => {
                    task.record(event(EventKind::DriverFailure, &cause));
                    if permanent { Err("Error was unrecoverable".to_owned()) } else { judge() }
                }
            };
            match verdict {
                Err(reason) => {
                    task.record(event(EventKind::NotRestarting, &reason));
                    bury(task, true);
                }
                Ok(next) => {
                    let delay = restart::wait(&policy, next, now);
                    let message = format!("Task restarting in {}", format_duration(delay));
                    task.record(event(EventKind::Restarting, &message));
                    (task.phase, task.last_restart) = (TaskPhase::Pending, Some(now));
                    task.restarts += 1;
                    *runs = next;
                }
            }
        });
    }

    fn update(&self, change: impl FnOnce(&mut TaskState, &mut Runs)) {
        self.allocation.update(|progress| {
            let state = progress.status.tasks.entry(self.name.clone()).or_default();
            let before = state.events.last().map(|event| event.time);
            change(state, progress.runs.entry(self.name.clone()).or_default());
            for event in state.events.iter().filter(|event| Some(event.time) > before) {
                let alloc = self.allocation.id.short();
                tracing::info!(%alloc, task = %self.name, "{}: {}", event.kind, event.message);
            }
        });
    }

    fn state(&self) -> TaskState {
        self.allocation.progress.borrow().status.tasks.get(self.name).cloned().unwrap_or_default()
    }

    fn runs(&self) -> Runs {
        self.allocation.progress.borrow().runs.get(self.name).copied().unwrap_or_default()
    }

    fn tuning(&self) -> TaskTuning {
        // A change to the set of tasks replaces the allocation, so the name is always there.
        self.allocation.wanted.borrow().spec.in_place[self.name]
    }

    fn run_dir(&self) -> PathBuf {
        self.allocation.private_dir().join(format!("{}.run{}", self.name, self.runs().number))
    }
}

fn terminated(exit: Exit) -> TaskEvent {
    let mut message = match exit.status {
        None => {
            "Exit status unknown: the task's shim was killed, or the machine went down".to_owned()
        }
        Some(TaskExit { code, signal, oom_killed }) => {
            let signal = signal.map(|signal| format!(", Signal: {signal}")).unwrap_or_default();
            let oom = ", Exit Message: \"OOM Killed\"; raise `memory` in the task's `resources`";
            format!("Exit Code: {code}{signal}{}", if oom_killed { oom } else { "" })
        }
    };
    if exit.dropped_log_bytes > 0 {
        message += &format!("; {} bytes of output could not be written", exit.dropped_log_bytes);
    }
    // An unknown status must not read as success.
    let status = exit.status.unwrap_or(TaskExit { code: 255, signal: None, oom_killed: false });
    TaskEvent { exit: Some(status), time: exit.time, ..event(EventKind::Terminated, &message) }
}
