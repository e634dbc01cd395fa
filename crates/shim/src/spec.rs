//! What a shim is to run. Only the binary that wrote a [`Spec`] reads it, so it may change freely.

use std::path::PathBuf;

use engine::Engine;
use linux::cgroup::{Cgroups, Limits};
use linux::isolation::Identity;
use serde::{Deserialize, Serialize};

use crate::protocol::LogLimits;

#[derive(Debug, Serialize, Deserialize)]
pub enum Work {
    Process(Box<Spec>),
    Docker(Box<DockerSpec>),
}

/// A container that is made, and not yet started.
#[derive(Debug, Serialize, Deserialize)]
pub struct DockerSpec {
    pub engine: Engine,
    pub id: String,
    pub tty: bool,
    /// Whether it stays once it has ended.
    pub keep: bool,
    /// For the shim itself.
    pub cgroups: Cgroups,
    /// `None` leaves the output to Docker.
    pub logs: Option<Logs>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Spec {
    pub program: Program,
    pub privileges: Privileges,
    pub network: Network,
    /// `None` leaves the task in the host's file system.
    pub container: Option<Container>,
    /// If given, the shim's standard error is a [template](linux::crowded::Template), and these
    /// are the mounts to take along to it.
    pub own_mounts: Option<PathBuf>,
    pub cgroups: Cgroups,
    pub cgroup_name: String,
    pub limits: Limits,
    /// As a list such as `0-3,7`. `None` leaves the task free to use any.
    pub cores: Option<String>,
    pub oom_score_adj: u16,
    /// `None` discards the output.
    pub logs: Option<Logs>,
}

impl Spec {
    /// Whether the task gets a mount namespace.
    pub fn has_mounts(&self) -> bool {
        self.container.is_some() || crate::task::name_files(&self.network).next().is_some()
    }
}

/// Paths are as the task sees them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    /// The whole environment.
    pub env: Vec<(String, String)>,
    pub work_dir: PathBuf,
    /// Where the command may be, best first.
    pub candidates: Vec<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Privileges {
    Inherited,
    User(Identity),
    /// With exactly the capabilities of this bit mask.
    Bounded(Identity, u64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Network {
    pub netns: Option<PathBuf>,
    pub hostname: Option<String>,
    pub hosts_file: Option<PathBuf>,
    pub resolv_conf: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Container {
    /// Becomes `/`.
    pub task_dir: PathBuf,
    /// Becomes `/alloc`.
    pub shared_dir: PathBuf,
    /// Parents come before their children.
    pub view: Vec<ViewEntry>,
    /// Likewise.
    pub volumes: Vec<VolumeBind>,
    pub private_pid: bool,
    pub private_ipc: bool,
    pub pivot_root: bool,
}

/// A host volume, as one task mounts it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VolumeBind {
    /// The node's name for it.
    pub name: String,
    pub host: PathBuf,
    /// Absolute, below the task's root, and with no `..`.
    pub destination: PathBuf,
    pub read_only: bool,
}

/// A part of the host that a container sees. `inside` is relative to its root.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ViewEntry {
    ReadOnly { inside: PathBuf, host: PathBuf },
    Link { inside: PathBuf, target: PathBuf },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Logs {
    pub dir: PathBuf,
    pub task: String,
    pub limits: LogLimits,
}
