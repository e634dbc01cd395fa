//! What a node's operator allows the drivers to do.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::{Capability, NamespaceMode};

/// Whether a driver may be used, and by which users.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DriverPolicy {
    /// Why the driver is off and how to turn it on; `None` when it is on.
    pub disabled: Option<String>,
    /// Names that a task's `user` may not give.
    pub denied_users: Vec<String>,
    pub denied_uids: Vec<RangeInclusive<u32>>,
    pub denied_gids: Vec<RangeInclusive<u32>>,
}

/// How the `exec` driver confines a task.
#[derive(Clone, Debug)]
pub struct Isolation {
    /// Host path to the path in the task, both absolute. `None` leaves the default view.
    pub chroot_env: Option<BTreeMap<PathBuf, PathBuf>>,
    /// `None` leaves the default set.
    pub allow_caps: Option<Vec<Capability>>,
    pub default_pid_mode: NamespaceMode,
    pub default_ipc_mode: NamespaceMode,
    pub no_pivot_root: bool,
}
