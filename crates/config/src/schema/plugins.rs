//! The keys of `plugin` blocks.

use super::{Rule, Shape, block, keys, known};

/// A plugin's keys and, unless Bowline has the driver, why its block has no effect.
pub(crate) fn plugin(name: &str) -> (&'static [Rule], Option<&'static str>) {
    match name {
        "raw_exec" => (RAW_EXEC, None),
        "exec" => (EXEC, None),
        "docker" => (DOCKER, Some("Bowline has no docker driver yet")),
        _ => (OTHER, Some("Bowline's task drivers are exec and raw_exec")),
    }
}

const ARGS: Rule = known("args").unused("the driver is built in, and takes no arguments");
const DENIED_IDS: Rule = keys("denied_host_uids denied_host_gids", Shape::Text);

const RAW_EXEC: &[Rule] = &[
    known("name"),
    ARGS,
    block(
        "config",
        &[
            keys("enabled", Shape::Bool),
            DENIED_IDS,
            known("denied_envvars").unused("tasks do not inherit the agent's environment"),
            known("no_cgroups").unused("a cgroup is how Bowline finds all of a task's processes"),
        ],
    ),
];

const EXEC: &[Rule] = &[
    known("name"),
    ARGS,
    block(
        "config",
        &[
            keys("allow_caps", Shape::List),
            keys("default_pid_mode default_ipc_mode", Shape::Text),
            keys("no_pivot_root", Shape::Bool),
            DENIED_IDS,
        ],
    ),
];

const OTHER: &[Rule] = &[known("name args config")];

const DOCKER: &[Rule] = &[known("name args"), block("config", DOCKER_CONFIG)];

const DOCKER_CONFIG: &[Rule] = &[
    known(
        "endpoint allow_privileged allow_caps allow_runtimes nvidia_runtime pids_limit extra_labels
         pull_activity_timeout image_pull_timeout infra_image infra_image_pull_timeout
         disable_log_collection windows_allow_insecure_container_admin oom_score_adj
         container_exists_attempts",
    ),
    block("allowed_modes", &[known("pid ipc userns uts")]),
    block("auth", &[known("config helper")]),
    block("tls", &[known("cert key ca")]),
    block("logging", &[known("type config")]),
    block("volumes", &[known("enabled selinuxlabel")]),
    block(
        "gc",
        &[
            known("image image_delay container"),
            block("dangling_containers", &[known("enabled dry_run period creation_grace")]),
        ],
    ),
];
