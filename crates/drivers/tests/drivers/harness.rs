//! A node with one allocation, and short ways to run shell scripts as its tasks.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use drivers::{AllocDir, Drivers, Exit, Launch, Recovered, Run, Settings, StartError};
use model::driver::{ExecConfig, RawExecConfig};
use model::{
    AllocId, Driver, DriverPolicy, Isolation, LogLimits, NamespaceMode, Resources, TaskExit,
};
use testkit::{Host, wait_until};
use tokio::runtime::{Builder, Runtime};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    RawExec,
    Exec,
}

pub(crate) const BOTH: [Kind; 2] = [Kind::RawExec, Kind::Exec];

pub(crate) struct Node<'a> {
    pub(crate) host: &'a Host,
    pub(crate) settings: Settings,
    pub(crate) alloc_dir: AllocDir,
    pub(crate) runtime: Runtime,
    /// Where the run directories are.
    pub(crate) runs: PathBuf,
    tasks: Cell<u32>,
}

impl<'a> Node<'a> {
    pub(crate) fn new(host: &'a Host) -> Self {
        let isolation = Isolation {
            chroot_env: None,
            allow_caps: None,
            default_pid_mode: NamespaceMode::Private,
            default_ipc_mode: NamespaceMode::Private,
            no_pivot_root: false,
        };
        let (raw_exec, exec) = (DriverPolicy::default(), DriverPolicy::default());
        let docker = drivers::DockerSettings {
            policy: Default::default(),
            node_id: model::NodeId::from_bits(1),
            node_name: "node1".into(),
            state_dir: host.dir().into(),
        };
        Self {
            host,
            settings: Settings {
                raw_exec,
                exec,
                docker,
                isolation,
                cgroup_parent: None,
                crowded: vec![host.dir().join("data/alloc")],
            },
            alloc_dir: AllocDir::new(host.dir().join("data/alloc/one")),
            runtime: Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap(),
            // Too long for a socket's address.
            runs: host.dir().join("runs".repeat(40)),
            tasks: Cell::new(0),
        }
    }

    pub(crate) fn drivers(&self) -> Drivers {
        Drivers::new(self.settings.clone()).unwrap()
    }

    /// A new task that runs `script` in the shell.
    pub(crate) fn task(&self, kind: Kind, script: &str) -> Launch {
        self.program(kind, "/bin/sh", &["-ec", script])
    }

    pub(crate) fn program(&self, kind: Kind, command: &str, args: &[&str]) -> Launch {
        let (command, args) =
            (command.to_owned(), args.iter().map(|&arg| arg.to_owned()).collect());
        Launch {
            alloc_id: AllocId::from_bits(1),
            alloc_dir: self.alloc_dir.clone(),
            task: format!("t{}", self.tasks.replace(self.tasks.get() + 1)).parse().unwrap(),
            driver: match kind {
                Kind::RawExec => {
                    Driver::RawExec(RawExecConfig { command, args, ..Default::default() })
                }
                Kind::Exec => Driver::Exec(ExecConfig { command, args, ..Default::default() }),
            },
            user: None,
            env: BTreeMap::new(),
            resources: Resources { cpu_mhz: 100, memory_mb: 64, ..Resources::default() },
            cores: None,
            volumes: Vec::new(),
            node_cpu_mhz: 1000,
            ports: BTreeMap::new(),
            logs: Some(LogLimits { max_files: 10, max_file_size_mb: 10 }),
            netns: None,
            hostname: None,
            hosts_file: None,
            resolv_conf: None,
            dns: model::Dns::default(),
        }
    }

    pub(crate) fn run_dir(&self, task: &Launch) -> PathBuf {
        self.runs.join(task.task.as_str())
    }

    pub(crate) fn task_dir(&self, task: &Launch) -> PathBuf {
        self.alloc_dir.path().join(task.task.as_str())
    }

    pub(crate) fn try_start(&self, task: &Launch) -> Result<Run, StartError> {
        self.runtime.block_on(self.drivers().start(&self.run_dir(task), task.clone()))
    }

    /// Starts a task, and waits for it to print "ready".
    #[track_caller]
    pub(crate) fn start_until_ready(&self, task: &Launch) -> Run {
        let run = self.try_start(task).unwrap();
        wait_until("the task to be ready", || self.log(task, "stdout.0").contains("ready"));
        run
    }

    pub(crate) fn wait(&self, run: &Run) -> Exit {
        self.runtime.block_on(run.wait())
    }

    pub(crate) fn recover(&self, task: &Launch) -> Recovered {
        self.runtime.block_on(self.drivers().recover(&self.run_dir(task))).unwrap()
    }

    /// Runs a task to its end, after which it may be run again.
    #[track_caller]
    pub(crate) fn finish(&self, task: &Launch) -> Exit {
        let exit = self.wait(&self.try_start(task).unwrap());
        fs::remove_dir_all(self.run_dir(task)).unwrap();
        exit
    }

    /// What a task that must succeed has printed, in all its runs.
    #[track_caller]
    pub(crate) fn output(&self, task: &Launch) -> String {
        assert_eq!(self.finish(task).status, code(0), "{}", self.log(task, "stderr.0"));
        self.log(task, "stdout.0")
    }

    pub(crate) fn log(&self, task: &Launch, suffix: &str) -> String {
        let file = self.alloc_dir.open_log(&format!("{}.{suffix}", task.task));
        file.and_then(std::io::read_to_string).unwrap_or_default()
    }

    pub(crate) fn log_names(&self) -> String {
        self.host
            .sh(&format!("cd {}; echo *", self.alloc_dir.log_dir().display()))
            .trim()
            .to_owned()
    }

    /// Waits until no `sleep`, no shim (not even as a zombie) and no task's cgroup remains.
    #[track_caller]
    pub(crate) fn assert_nothing_left(&self) {
        wait_until("the processes to go", || count("sleep") + count("bowline-shim") == 0);
        assert_eq!(self.host.sh("find /sys/fs/cgroup/ -name '*.scope'"), "");
    }
}

pub(crate) fn exec_config(task: &mut Launch) -> &mut ExecConfig<String> {
    let Driver::Exec(config) = &mut task.driver else { panic!("not an exec task") };
    config
}

pub(crate) fn set_work_dir(task: &mut Launch, dir: &str) {
    let (Driver::Exec(ExecConfig { work_dir, .. })
    | Driver::RawExec(RawExecConfig { work_dir, .. })) = &mut task.driver
    else {
        panic!("a container")
    };
    *work_dir = Some(dir.to_owned());
}

pub(crate) fn code(code: i32) -> Option<TaskExit> {
    Some(TaskExit { code, signal: None, oom_killed: false })
}

pub(crate) fn killed_by(signal: i32) -> Option<TaskExit> {
    Some(TaskExit { code: 128 + signal, signal: Some(signal), oom_killed: false })
}

pub(crate) fn proc_file(pid: i32, name: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap()
}

pub(crate) fn status_field(pid: i32, name: &str) -> String {
    let status = proc_file(pid, "status");
    status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
        .unwrap()
        .trim()
        .to_owned()
}

pub(crate) fn shim_of(run: &Run) -> i32 {
    status_field(run.pid(), "PPid").parse().unwrap()
}

/// How many processes have this name.
pub(crate) fn count(name: &str) -> usize {
    let named = |dir: &Path| fs::read_to_string(dir.join("comm")).is_ok_and(|it| it.trim() == name);
    fs::read_dir("/proc").unwrap().flatten().filter(|entry| named(&entry.path())).count()
}
