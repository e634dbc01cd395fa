//! What the operator allows the drivers to do.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use model::{Capability, NamespaceMode};

#[derive(Clone, Debug)]
pub struct Settings {
    pub raw_exec: Policy,
    pub exec: Policy,
    pub isolation: Isolation,
    /// A path from the cgroup root. `None` is `nomad.slice`.
    pub cgroup_parent: Option<String>,
}

/// Whether a driver may be used, and by which users.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Why the driver is off and how to turn it on; `None` when it is on.
    pub disabled: Option<String>,
    pub denied_users: Vec<String>,
    pub denied_uids: Vec<RangeInclusive<u32>>,
    pub denied_gids: Vec<RangeInclusive<u32>>,
}

/// How `exec` confines a task.
#[derive(Clone, Debug)]
pub struct Isolation {
    /// Host path to the path in the task, both absolute. `None` is the default view.
    pub chroot_env: Option<BTreeMap<PathBuf, PathBuf>>,
    /// `None` allows the default set.
    pub allow_caps: Option<Vec<Capability>>,
    pub default_pid_mode: NamespaceMode,
    pub default_ipc_mode: NamespaceMode,
    pub no_pivot_root: bool,
}
