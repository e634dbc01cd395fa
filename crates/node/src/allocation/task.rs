//! One task's runs: start, watch, start again.

use std::path::PathBuf;

use drivers::{Drivers, Exit, Launch, Recovered, Run, StartError};
use failpoint::Step;
use model::{EventKind, TaskEvent, TaskName, TaskPhase, TaskState, TaskTuning, Timestamp};

use super::ending::Ending;
use super::lifecycle::RETRY;
use super::order::Halt;
use super::{Allocation, event, until};
use crate::blocking;
use crate::record::{Progress, Runs};
use crate::restart;

pub(super) struct Task<'a> {
    pub allocation: &'a Allocation,
    pub name: &'a TaskName,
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

    /// Returns once the whole group is dead, since until then a restart may bring the task back.
    pub(super) async fn run(self, mut adopted: Option<Run>) {
        let is_dead = |task: &TaskState| task.phase == TaskPhase::Dead;
        let has_news = |now: &Progress| {
            let tasks = &now.status.tasks;
            !tasks.get(self.name).is_some_and(is_dead) || tasks.values().all(is_dead)
        };
        loop {
            until(&self.allocation.progress, has_news).await;
            let ending = match adopted.take() {
                Some(run) => self.watch(run).await,
                None if is_dead(&self.state()) => return,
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

    /// Waits for the task's turn, and out its restart delay.
    async fn await_turn(&self) {
        let mut news = self.allocation.news();
        loop {
            let wait = restart::wait(&self.tuning().restart, self.runs(), Timestamp::now());
            let may_start = self.allocation.order(|order| order.may_start(self.name));
            if may_start && wait.is_zero() {
                break;
            }
            news.next(may_start.then_some(wait)).await;
        }
        self.await_snapshot().await;
        let spec = self.allocation.wanted.borrow().spec.clone();
        let has_order = spec.replace.tasks.values().any(|task| task.lifecycle.is_some());
        if has_order || self.runs().number > 0 {
            // What gave it its turn must not be forgotten once it runs.
            self.allocation.node.database.flush().await;
        }
    }

    pub(super) fn halt(&self) -> Option<Halt> {
        self.allocation.order(|order| order.halt(self.name))
    }

    /// Returns when the task must stop for good.
    async fn halted(&self) -> Halt {
        self.allocation.await_order(|order| order.halt(self.name)).await
    }

    async fn start(&self) -> Ending {
        let prepare = async {
            self.await_turn().await;
            Box::pin(self.download_artifacts()).await.map_err(Ending::NotDownloaded)?;
            Box::pin(self.render_templates()).await.map_err(Ending::Unprepared)
        };
        tokio::select! {
            biased;
            halt = self.halted() => {
                self.blame(&halt);
                return Ending::Stopped(None);
            }
            prepared = prepare => if let Err(ending) = prepared {
                return ending;
            },
        }
        let launch = match self.launch() {
            Ok(launch) => self.fit_proxy(launch),
            Err(cause) => return Ending::NotLaunched { cause, permanent: true },
        };
        let images = tokio::select! {
            biased;
            images = Box::pin(self.fetch_images(&launch)) => images,
            halt = self.halted() => {
                self.blame(&halt);
                return Ending::Stopped(None);
            }
        };
        let (drivers, run_dir) = (&self.allocation.node.drivers, self.run_dir());
        let start =
            async { Ok::<_, StartError>((images?, drivers.start(&run_dir, launch).await?)) };
        match Box::pin(start).await {
            Ok((_held, run)) => {
                Box::pin(self.await_listeners(&run)).await;
                self.watch(run).await
            }
            Err(error) => {
                Ending::NotLaunched { cause: error.to_string(), permanent: error.is_permanent() }
            }
        }
    }

    pub(super) fn launch(&self) -> Result<Launch, String> {
        let Allocation { node, dir, .. } = self.allocation;
        let spec = self.allocation.wanted.borrow().spec.clone();
        let shape = &spec.replace;
        let task = shape.tasks.get(self.name).ok_or("the task is no longer in its group")?;
        let scope = self.allocation.scope();
        let view = self.allocation.network_view(&shape.network, &scope)?;
        let paths = dir.task_paths(self.name, &task.driver);
        let scope = scope.of_task(self.name, task, &paths, node.drivers.cgroup_parent());
        let scope = scope.with(self.template_env()?);
        let cores = self.allocation.wanted.borrow().assigned.grant.cores.get(self.name).cloned();
        let volumes =
            crate::volumes::binds(shape, task, &node.settings.client.host_volumes, &scope)?;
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
            volumes,
            node_cpu_mhz: node.description.borrow().total.cpu_mhz,
            ports: self.allocation.wanted.borrow().assigned.grant.ports.clone(),
            logs: (!task.logs_disabled).then(|| self.tuning().log_limits),
            netns: view.namespace,
            hostname: view.hostname,
            hosts_file: view.hosts_file,
            resolv_conf: view.resolv_conf,
            dns: view.dns,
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
        let present = &self.allocation.present_runs;
        present.send_modify(|runs| drop(runs.insert(self.name.clone(), run.clone())));
        if let Some(address) = run.container_address() {
            self.allocation.update(|now| drop(now.containers.insert(self.name.clone(), address)));
        }
        self.record_start(run.started_at());
        let mut news = self.allocation.news();
        let mut limits = None;
        let mut templates = Box::pin(self.follow_templates());
        let exit = loop {
            // Also after adoption: an edit may have been saved and not yet passed on.
            let wanted = self.tuning().log_limits;
            if limits.replace(wanted) != Some(wanted) {
                run.set_log_limits(wanted);
            }
            let left = self.wind_down();
            if left.is_some_and(|left| left.is_zero()) {
                self.kill(&run).await;
                break run.wait().await;
            }
            tokio::select! {
                exit = run.wait() => break exit,
                () = news.next(left) => {}
                never = &mut templates => match never {},
            }
        };
        present.send_modify(|runs| drop(runs.remove(self.name)));
        let was_told = exit.was_stopped || self.state().withdrawn.is_some();
        if was_told { Ending::Stopped(Some(exit)) } else { Ending::Exited(exit) }
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut TaskState, &mut Runs)) {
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

    pub(super) fn state(&self) -> TaskState {
        self.allocation.progress.borrow().status.tasks.get(self.name).cloned().unwrap_or_default()
    }

    pub(super) fn runs(&self) -> Runs {
        self.allocation.progress.borrow().runs.get(self.name).copied().unwrap_or_default()
    }

    pub(super) fn tuning(&self) -> TaskTuning {
        // A change to the set of tasks replaces the allocation, so the name is always there.
        self.allocation.wanted.borrow().spec.in_place[self.name].clone()
    }

    fn run_dir(&self) -> PathBuf {
        self.allocation.node.state_dir.run(
            self.allocation.id,
            self.name.as_str(),
            self.runs().number,
        )
    }
}
