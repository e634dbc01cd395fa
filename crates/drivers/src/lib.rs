//! The task drivers, `docker`, `exec` and `raw_exec`. Internal to Bowline.
//!
//! Each run of a task has a shim and a directory of its own. Nothing that a task needs lives in
//! this process: dropping a [`Run`] leaves the task alone, and [`Drivers::recover`] finds it again.

mod alloc_dir;
mod browse;
mod capabilities;
mod command;
mod docker;
mod error;
mod launch;
mod run;
mod secrets;
mod session;
mod settings;
mod task_file;
mod templates;
mod user;
mod view;
mod visit;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use linux::cgroup::{self, Cgroups};
use model::{AllocId, CoreSet, Driver, Support, Timestamp};
use shim::RunDir;
use shim::spec::Work;

pub use alloc_dir::{AllocDir, DirError, TaskPaths};
pub use browse::Entry;
pub use docker::{Docker, DockerSettings, Images, PULL_PROGRESS, Presence};
pub use error::{RecoverError, StartError};
pub use launch::Launch;
pub use linux::cgroup::{MemoryUsage, Usage, Version as CgroupVersion};
pub use run::{Exit, Recovered, Run, blocking};
pub use session::{Finished, Input, Output, Session};
pub use settings::Settings;
pub use shim::spec::VolumeBind;
pub use task_file::TaskFile;
pub use user::owner_ids;

/// Cheap to clone. The program that uses it must call `shim::dispatch` first thing in `main`.
#[derive(Clone, Debug)]
pub struct Drivers {
    settings: Arc<Settings>,
    cgroups: Arc<Cgroups>,
    docker: Arc<Docker>,
    templates: Arc<templates::Templates>,
}

impl Drivers {
    pub fn new(settings: Settings) -> Result<Self, cgroup::Error> {
        Ok(Self {
            cgroups: Cgroups::discover(settings.cgroup_parent())?.into(),
            docker: Docker::new(settings.docker.clone()).into(),
            templates: templates::Templates::without(settings.crowded.clone()).into(),
            settings: settings.into(),
        })
    }

    pub fn cgroups(&self) -> &Cgroups {
        &self.cgroups
    }

    pub fn docker(&self) -> &Arc<Docker> {
        &self.docker
    }

    pub fn cgroup_parent(&self) -> &str {
        self.settings.cgroup_parent()
    }

    /// Whether each driver, by name, can run tasks here. For Docker, see [`Docker::presence`].
    pub fn health(&self) -> BTreeMap<String, Support> {
        let support =
            |obstacle: Option<String>| obstacle.map_or(Support::Available, Support::Missing);
        BTreeMap::from([
            ("exec".to_owned(), support(self.exec_obstacle())),
            ("raw_exec".to_owned(), support(self.settings.raw_exec.disabled.clone())),
        ])
    }

    /// `None` if this process may not write to any cgroup. A hybrid host counts as v1.
    pub fn cgroup_version(&self) -> Option<CgroupVersion> {
        self.cgroups.version()
    }

    /// The cores that tasks can be pinned to. There are none without the cpuset controller.
    pub fn cores(&self) -> CoreSet {
        self.cgroups.cores().and_then(|list| list.parse().ok()).unwrap_or_default()
    }

    /// Starts one run of a task, and returns once its command has been executed.
    ///
    /// `run_dir` is made if need be, and serves one run only. The task's previous run must have ended.
    /// A container's images come from [`Docker::fetch`].
    pub async fn start(&self, run_dir: &Path, launch: Launch) -> Result<Run, StartError> {
        let (drivers, dir) = (self.clone(), run_dir.to_owned());
        let shim = if let Driver::Docker(config) = launch.driver.clone() {
            let work = self.prepare_container(run_dir, launch, *config).await?;
            run::blocking(move || run::spawn_shim(&dir, &work, None)).await?
        } else {
            run::blocking(move || {
                let (spec, template) = drivers.prepare(launch)?;
                run::spawn_shim(&dir, &Work::Process(spec.into()), template)
            })
            .await?
        };
        Run::launch(run_dir, shim).await
    }

    /// Finds out what became of the run in `run_dir`, which need not exist. An error means
    /// that the task may be running: do not start it again.
    pub async fn recover(&self, run_dir: &Path) -> Result<Recovered, RecoverError> {
        run::recover(run_dir).await
    }

    /// The pid of the task in `run_dir`, if it is running. Blocks, and changes nothing.
    pub fn running_pid(run_dir: &Path) -> Result<Option<i32>, RecoverError> {
        Ok(RunDir::running_pid(run_dir)?)
    }

    /// When the run in `run_dir` began, if that is on record. Blocks.
    pub fn started_at(run_dir: &Path) -> Option<Timestamp> {
        RunDir::started(run_dir).map(|started| run::timestamp(started.unix_nanos))
    }

    /// Removes a run whose exit is safely recorded, or that failed to start, with any cgroups that
    /// a killed shim left. Blocks. Call it before the task's next run starts.
    pub fn remove_run(&self, run_dir: &Path, alloc: AllocId, task: &str) {
        // While the directory stays, it is tried again when the allocation's files go.
        if self.cgroups.group(&launch::cgroup_name(alloc, task)).destroy().is_ok() {
            let _ = std::fs::remove_dir_all(run_dir);
        }
    }

    /// Removes the cgroups that all tasks share, unless any agent's tasks still use them.
    pub fn remove_shared(&self) {
        self.cgroups.remove_shared();
    }

    fn exec_obstacle(&self) -> Option<String> {
        let unprivileged =
            !rustix::process::geteuid().is_root() || !linux::isolation::may_isolate();
        let needs_root =
            "exec needs root with CAP_SYS_ADMIN; run the agent as root, or use raw_exec";
        let needs_controller = |name| {
            format!(
                "exec needs the {name} cgroup controller, writable under /sys/fs/cgroup; enable it \
                 (in a container on cgroup v2, move every process out of the root cgroup first), \
                 or use raw_exec"
            )
        };
        let disabled = self.settings.exec.disabled.clone();
        disabled
            .or_else(|| unprivileged.then(|| needs_root.to_owned()))
            .or_else(|| self.cgroups.missing_controller().map(needs_controller))
    }
}
