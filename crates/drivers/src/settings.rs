//! What the operator allows the drivers to do.

use std::path::PathBuf;

use model::{DriverPolicy, Isolation};

use crate::DockerSettings;

#[derive(Clone, Debug)]
pub struct Settings {
    pub raw_exec: DriverPolicy,
    pub exec: DriverPolicy,
    pub docker: DockerSettings,
    pub isolation: Isolation,
    /// A path from the cgroup root. `None` is `nomad.slice`.
    pub cgroup_parent: Option<String>,
    /// [Folders](linux::crowded) of whose mounts a task sees only its allocation's.
    pub crowded: Vec<PathBuf>,
}

impl Settings {
    pub(crate) fn cgroup_parent(&self) -> &str {
        self.cgroup_parent.as_deref().unwrap_or("nomad.slice")
    }
}
