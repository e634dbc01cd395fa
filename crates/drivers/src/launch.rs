//! From what a job asks for to what a shim is told.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use linux::cgroup::Limits;
use linux::crowded::Template;
use model::driver::ExecConfig;
use model::{
    AllocId, AllocatedPort, CoreSet, Dns, Driver, LogLimits, NamespaceMode, Resources, TaskName,
};
use rustix::process::{getegid, geteuid};
use shim::Visit;
use shim::protocol::{self, Started};
use shim::spec::{Container, Logs, Network, Privileges, Program, Spec, VolumeBind};

use crate::user::{self, User};
use crate::{AllocDir, Drivers, StartError, capabilities, command, view};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const OWN_PROGRAM: &str = "/proc/self/exe";
const MIB: u64 = 1024 * 1024;

/// One run of a task. All text is already interpolated, and all paths are absolute.
#[derive(Clone, Debug)]
pub struct Launch {
    pub alloc_id: AllocId,
    pub alloc_dir: AllocDir,
    pub task: TaskName,
    pub driver: Driver<String>,
    pub user: Option<String>,
    /// `PATH`, `HOME`, `USER` and `LOGNAME` are added unless they are here.
    pub env: BTreeMap<String, String>,
    /// With the worth of its `cores` in `cpu_mhz`.
    pub resources: Resources,
    pub cores: Option<CoreSet>,
    /// Outer mounts first. `raw_exec` has none.
    pub volumes: Vec<VolumeBind>,
    pub node_cpu_mhz: u64,
    /// The group's, by label.
    pub ports: BTreeMap<String, AllocatedPort>,
    /// `None` discards the output.
    pub logs: Option<LogLimits>,
    pub netns: Option<PathBuf>,
    pub hostname: Option<String>,
    /// Shown to the task as `/etc/hosts`.
    pub hosts_file: Option<PathBuf>,
    /// Shown to the task as `/etc/resolv.conf`.
    pub resolv_conf: Option<PathBuf>,
    /// The group's `dns` block, for a container whose `resolv.conf` Docker writes.
    pub dns: Dns<String>,
}

impl Launch {
    pub(crate) fn log_files(&self) -> Option<Logs> {
        let (dir, task) = (self.alloc_dir.log_dir(), self.task.to_string());
        self.logs.map(|limits| Logs { dir, task, limits: in_bytes(limits) })
    }
}

impl Drivers {
    /// Checks the launch against the node's settings, and makes the task's folders. Blocks.
    pub(crate) fn prepare(
        &self,
        launch: Launch,
    ) -> Result<(Spec, Option<Arc<Template>>), StartError> {
        let (user, privileges, container, oom_score_adj) = match &launch.driver {
            Driver::RawExec(config) => {
                let (user, privileges) = self.raw_exec_user(launch.user.as_deref())?;
                (user, privileges, None, config.oom_score_adj)
            }
            Driver::Exec(config) => {
                let (user, privileges) = self.exec_user(launch.user.as_deref(), config)?;
                (user, privileges, Some(self.container(&launch, config)?), 0)
            }
            // It gives up root by itself, once it listens.
            Driver::Proxy(_) => (User::find("0")?, Privileges::Inherited, None, 0),
            Driver::Docker(_) => return Err(StartError::NotAProcess),
        };
        let logs = launch.log_files();
        let Launch { alloc_id, alloc_dir, task, driver, env, resources, .. } = launch;
        let owner = (!matches!(privileges, Privileges::Inherited)).then_some(&user.identity);
        alloc_dir.prepare_task(&task, owner)?;
        let task_dir = alloc_dir.task_dir(&task);
        let seen_as = if container.is_some() { Path::new("/") } else { &task_dir };
        let program = program(driver, environment(env, &user), seen_as)?;
        command::make_executable(&program.candidates, seen_as, &task_dir);
        let Launch { netns, hostname, hosts_file, resolv_conf, .. } = launch;
        let mut spec = Spec {
            program,
            privileges,
            network: Network { netns, hostname, hosts_file, resolv_conf },
            container,
            own_mounts: None,
            cgroups: (*self.cgroups).clone(),
            cgroup_name: cgroup_name(alloc_id, task.as_str()),
            limits: Limits {
                memory_bytes: resources.hard_memory_mb().map(|mb| u64::from(mb) * MIB),
                soft_memory_bytes: resources.soft_memory_mb().map(|mb| u64::from(mb) * MIB),
                cpu_mhz: resources.cpu_mhz.into(),
            },
            cores: launch.cores.map(|cores| cores.to_string()),
            oom_score_adj,
            logs,
        };
        // A volume may be a mount that the template lacks.
        let has_volumes = spec.container.as_ref().is_some_and(|it| !it.volumes.is_empty());
        let template = (spec.has_mounts() && !has_volumes).then(|| self.templates.get()).flatten();
        spec.own_mounts = template.as_ref().map(|_| alloc_dir.path().to_owned());
        Ok((spec, template))
    }

    /// The same for another command in a task that is running. Blocks.
    pub(crate) fn prepare_visit(
        &self,
        task: Started,
        mut launch: Launch,
        command: (String, Vec<String>),
        terminal: bool,
    ) -> Result<Visit, StartError> {
        let name = launch.user.as_deref();
        let ((user, privileges), is_confined) = match &mut launch.driver {
            Driver::RawExec(config) => {
                (config.command, config.args) = command;
                (self.raw_exec_user(name)?, false)
            }
            Driver::Exec(config) => {
                (config.command, config.args) = command;
                (self.exec_user(name, config)?, true)
            }
            Driver::Proxy(_) => {
                let reason = "a proxy has no shell or other program; choose another task";
                return Err(StartError::Unavailable(reason.to_owned()));
            }
            Driver::Docker(_) => return Err(StartError::NotAProcess),
        };
        if terminal {
            launch.env.entry("TERM".to_owned()).or_insert_with(|| "xterm".to_owned());
        }
        let task_dir =
            if is_confined { "/".into() } else { launch.alloc_dir.task_dir(&launch.task) };
        let program = program(launch.driver, environment(launch.env, &user), &task_dir)?;
        Ok(Visit { task, program, privileges, is_confined, terminal })
    }

    fn raw_exec_user(&self, name: Option<&str>) -> Result<(User, Privileges), StartError> {
        let policy = &self.settings.raw_exec;
        if let Some(reason) = &policy.disabled {
            return Err(StartError::Unavailable(reason.clone()));
        }
        let (uid, gid) = (geteuid(), getegid());
        let user = User::find(name.unwrap_or(&format!("{}:{}", uid.as_raw(), gid.as_raw())))?;
        user.check(policy)?;
        let privileges = match name {
            Some(_) if uid.is_root() => Privileges::User(user.identity.clone()),
            Some(name) if user.identity.uid != uid.as_raw() => {
                return Err(user::Error::NeedsRoot(name.to_owned()).into());
            }
            _ => Privileges::Inherited,
        };
        Ok((user, privileges))
    }

    fn exec_user(
        &self,
        name: Option<&str>,
        config: &ExecConfig<String>,
    ) -> Result<(User, Privileges), StartError> {
        if let Some(reason) = self.exec_obstacle() {
            return Err(StartError::Unavailable(reason));
        }
        let user = User::find(name.unwrap_or("nobody"))?;
        user.check(&self.settings.exec)?;
        let allowed = self.settings.isolation.allow_caps.as_deref();
        let granted = capabilities::granted(allowed, &config.cap_add, &config.cap_drop)?;
        let privileges = Privileges::Bounded(user.identity.clone(), granted);
        Ok((user, privileges))
    }

    fn container(
        &self,
        launch: &Launch,
        config: &ExecConfig<String>,
    ) -> Result<Container, StartError> {
        let isolation = &self.settings.isolation;
        Ok(Container {
            task_dir: launch.alloc_dir.task_dir(&launch.task),
            shared_dir: launch.alloc_dir.shared_dir(),
            view: view::of(isolation.chroot_env.as_ref())?,
            volumes: launch.volumes.clone(),
            private_pid: config.pid_mode.unwrap_or(isolation.default_pid_mode)
                == NamespaceMode::Private,
            private_ipc: config.ipc_mode.unwrap_or(isolation.default_ipc_mode)
                == NamespaceMode::Private,
            pivot_root: !isolation.no_pivot_root,
        })
    }
}

pub(crate) fn cgroup_name(alloc: AllocId, task: &str) -> String {
    format!("{alloc}.{task}.scope")
}

pub(crate) fn in_bytes(limits: LogLimits) -> protocol::LogLimits {
    let max_file_bytes = u64::from(limits.max_file_size_mb) * MIB;
    protocol::LogLimits { max_files: limits.max_files.into(), max_file_bytes }
}

fn environment(mut env: BTreeMap<String, String>, user: &User) -> BTreeMap<String, String> {
    let defaults = [
        ("PATH", DEFAULT_PATH),
        ("HOME", &user.home),
        ("USER", &user.name),
        ("LOGNAME", &user.name),
    ];
    for (key, value) in defaults {
        env.entry(key.to_owned()).or_insert_with(|| value.to_owned());
    }
    env
}

/// `task_dir` is as the task sees it.
fn program(
    driver: Driver<String>,
    env: BTreeMap<String, String>,
    task_dir: &Path,
) -> Result<Program, StartError> {
    let (command, args, work_dir) = match driver {
        Driver::RawExec(config) => (config.command, config.args, config.work_dir),
        Driver::Exec(config) => (config.command, config.args, config.work_dir),
        // Never looked for in the task's folders, which other tasks can write to.
        Driver::Proxy(_) => {
            return Ok(Program {
                command: OWN_PROGRAM.to_owned(),
                args: vec![mesh::PROXY_ARGUMENT.to_owned()],
                env: env.into_iter().collect(),
                work_dir: "/".into(),
                candidates: vec![OWN_PROGRAM.into()],
            });
        }
        Driver::Docker(_) => return Err(StartError::NotAProcess),
    };
    let work_dir = match work_dir {
        Some(dir) if !dir.starts_with('/') => return Err(StartError::RelativeWorkDir(dir)),
        dir => dir.map_or_else(|| task_dir.to_owned(), PathBuf::from),
    };
    // A job that sets PATH for its own use still finds its command where Nomad would.
    let path = match env.get("PATH") {
        Some(own) if own != DEFAULT_PATH => format!("{own}:{DEFAULT_PATH}"),
        _ => DEFAULT_PATH.to_owned(),
    };
    let candidates = command::candidates(&command, task_dir, &work_dir, &path);
    Ok(Program { command, args, env: env.into_iter().collect(), work_dir, candidates })
}
