//! What a node's operator allows the drivers to do.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use crate::driver_docker::Logging;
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

/// The agent's `plugin "docker"` block.
#[derive(Clone, Debug)]
pub struct DockerPolicy {
    /// Why the driver is off and how to turn it on; `None` when it is on.
    pub disabled: Option<String>,
    pub denied_users: Vec<String>,
    /// `None` leaves it to `DOCKER_HOST`, and then to Docker's usual socket.
    pub endpoint: Option<String>,
    pub allow_privileged: bool,
    /// `None` leaves the default set.
    pub allow_caps: Option<Vec<Capability>>,
    pub allow_runtimes: Vec<String>,
    /// By namespace: `pid`, `ipc`, `userns` or `uts`. One that is missing may have any mode.
    pub allowed_modes: BTreeMap<&'static str, Vec<String>>,
    /// Whether a task may mount what lies outside its allocation.
    pub volumes_enabled: bool,
    pub selinux_label: Option<String>,
    pub auth_config: Option<PathBuf>,
    pub auth_helper: Option<String>,
    pub infra_image: Option<String>,
    pub infra_image_pull_timeout: Duration,
    pub image_pull_timeout: Duration,
    pub pull_activity_timeout: Duration,
    /// Patterns, such as `job*`.
    pub extra_labels: Vec<String>,
    pub logging: Logging<String>,
    pub collects_logs: bool,
    pub pids_limit: Option<u64>,
    pub oom_score_adj: u64,
    pub removes_containers: bool,
    /// How long an unused image is kept. `None` is for ever.
    pub image_delay: Option<Duration>,
    pub strays: StrayPolicy,
}

/// What is done about containers of this node that no allocation has.
#[derive(Clone, Copy, Debug)]
pub struct StrayPolicy {
    pub enabled: bool,
    pub dry_run: bool,
    pub period: Duration,
    pub creation_grace: Duration,
}

impl Default for DockerPolicy {
    fn default() -> Self {
        let minutes = Duration::from_mins;
        let rotation = [("max-file", "2"), ("max-size", "2m")];
        Self {
            disabled: None,
            denied_users: Vec::new(),
            endpoint: None,
            allow_privileged: false,
            allow_caps: None,
            allow_runtimes: vec!["runc".into(), "nvidia".into()],
            allowed_modes: BTreeMap::new(),
            volumes_enabled: false,
            selinux_label: None,
            auth_config: None,
            auth_helper: None,
            infra_image: None,
            infra_image_pull_timeout: minutes(5),
            image_pull_timeout: minutes(5),
            pull_activity_timeout: minutes(2),
            extra_labels: Vec::new(),
            logging: Logging {
                r#type: Some("json-file".into()),
                config: rotation.map(|(key, value)| (key.into(), value.into())).into(),
            },
            collects_logs: true,
            pids_limit: None,
            oom_score_adj: 0,
            removes_containers: true,
            image_delay: Some(minutes(3)),
            strays: StrayPolicy {
                enabled: true,
                dry_run: false,
                period: minutes(5),
                creation_grace: Duration::ZERO,
            },
        }
    }
}
