//! One task's runs: start, watch, stop, restart.

use std::path::PathBuf;

use drivers::{Drivers, Exit, Launch, Recovered, Run};
use failpoint::Step;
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
pub(super) enum Ending {
    Exited(Exit),
    /// By the machine, so that it counts against no policy.
    CutShort {
        exit: Exit,
        has_rebooted: bool,
    },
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
                    return Recovered::Exited(Exit::unknown());
                }
                Ok(Recovered::Exited(exit)) => {
                    let run_dir = self.run_dir();
                    let started = blocking(move || Drivers::started_at(&run_dir)).await;
                    self.record_start(started.unwrap_or(exit.time));
                    return Recovered::Exited(exit);
                }
                Ok(recovered) => return recovered,
                Err(error) => tracing::error!(task = %self.name, "{error}; trying again"),
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Returns once the task is dead for good.
    pub(super) async fn run(self, mut adopted: Option<Run>) {
        while self.state().phase != TaskPhase::Dead {
            let ending = match adopted.take() {
                Some(run) => self.watch(run).await,
                None => self.start().await,
            };
            self.finish(ending).await;
        }
    }

    pub(super) async fn finish(&self, ending: Ending) {
        let (node, id) = (self.allocation.node.clone(), self.allocation.id);
        let (run_dir, name) = (self.run_dir(), self.name.clone());
        failpoint::reach(Step::TaskEnded);
        self.conclude(ending);
        // Until that is on disk, the directory is the only proof that the run took place.
        node.database.flush().await;
        failpoint::reach(Step::EndSaved);
        blocking(move || node.drivers.remove_run(&run_dir, id, name.as_str())).await;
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
        let cores = self.allocation.wanted.borrow().assigned.grant.cores.get(self.name).cloned();
        let mut resources = task.resources;
        if let Some(cores) = &cores {
            resources.cpu_mhz = cores.cpu_mhz.try_into().unwrap_or(u32::MAX);
        }
        Ok(Launch {
            alloc_id: self.allocation.id,
            alloc_dir: dir.clone(),
            task: self.name.clone(),
            driver: task.driver.resolve(|text| scope.resolve_strictly(text))?,
            user: task.user.clone(),
            env: scope.into_variables(),
            resources,
            cores: cores.map(|cores| cores.ids),
            logs: (!task.logs_disabled).then(|| self.tuning().log_limits),
            netns: view.namespace,
            hostname: view.hostname,
            hosts_file: view.hosts_file,
            resolv_conf: view.resolv_conf,
        })
    }

    /// Unless an earlier agent lived to record it.
    fn record_start(&self, time: Timestamp) {
        if self.state().phase != TaskPhase::Running {
            failpoint::reach(Step::TaskStarted);
            self.update(|task, _| {
                (task.phase, task.started) = (TaskPhase::Running, Some(time));
                task.record(TaskEvent {
                    time,
                    ..event(EventKind::Started, "Task started by client")
                });
            });
        }
    }

    async fn watch(&self, run: Run) -> Ending {
        self.record_start(run.started_at());
        let mut wanted = self.allocation.wanted.subscribe();
        loop {
            // Also after adoption: an edit may have been saved and not yet passed on.
            run.set_log_limits(self.tuning().log_limits);
            tokio::select! {
                biased;
                sibling = self.allocation.halted() => break self.blame(sibling),
                exit = run.wait() => {
                    return if exit.was_stopped { Ending::Stopped(Some(exit)) } else { Ending::Exited(exit) };
                }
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
        failpoint::reach(Step::StopSent);
        self.record_once(EventKind::Killing, &message);
    }

    fn blame(&self, failed_sibling: Option<TaskName>) {
        if let Some(sibling) = failed_sibling {
            let message = format!("Task's sibling {:?} failed", sibling.as_str());
            self.record_once(EventKind::SiblingFailed, &message);
        }
    }

    /// For the steps of a task's last stop, which an agent that restarts takes again.
    fn record_once(&self, kind: EventKind, message: &str) {
        if self.state().events.iter().all(|event| event.kind != kind) {
            self.update(|task, _| task.record(event(kind, message)));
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
                Ending::CutShort { exit, has_rebooted } => {
                    task.record(terminated(exit));
                    let cause =
                        if has_rebooted { "The machine rebooted" } else { "Its shim is gone" };
                    let message = format!("{cause}. Task starting again, using no restart attempt");
                    task.record(event(EventKind::Restarting, &message));
                    task.phase = TaskPhase::Pending;
                    return *runs = Runs { number: runs.number + 1, last_ended: None, ..*runs };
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
        self.allocation.node.state_dir.run(
            self.allocation.id,
            self.name.as_str(),
            self.runs().number,
        )
    }
}

fn terminated(exit: Exit) -> TaskEvent {
    let mut message = match exit.status {
        None => {
            "Exit status unknown: the task's shim was killed, or the machine went down".to_owned()
        }
        Some(TaskExit { code, signal, oom_killed }) => {
            let signal = signal.map(|signal| format!(", Signal: {signal}")).unwrap_or_default();
            let oom = ", Exit Message: \"OOM Killed\"; raise `memory` or `memory_max` in the task's `resources`";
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
