//! The keys of `plugin` blocks.

use super::{Rule, Shape, block, keys, known};

/// A plugin's keys and, unless Bowline has the driver, why its block has no effect.
pub(crate) fn plugin(name: &str) -> (&'static [Rule], Option<&'static str>) {
    match name {
        "raw_exec" => (RAW_EXEC, None),
        "exec" => (EXEC, None),
        "docker" => (DOCKER, None),
        _ => (OTHER, Some("Bowline's task drivers are docker, exec and raw_exec")),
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

const DOCKER: &[Rule] = &[known("name"), ARGS, block("config", DOCKER_CONFIG)];

const DOCKER_CONFIG: &[Rule] = &[
    keys(
        "endpoint infra_image infra_image_pull_timeout image_pull_timeout pull_activity_timeout",
        Shape::Text,
    ),
    keys("allow_privileged disable_log_collection", Shape::Bool),
    keys("allow_caps allow_runtimes extra_labels", Shape::List),
    keys("pids_limit oom_score_adj", Shape::Number),
    known("nvidia_runtime").unused("Bowline has no devices; a task can set runtime itself"),
    known("windows_allow_insecure_container_admin").unused("it is for Windows"),
    known("container_exists_attempts").unused("a container in the way is removed"),
    block("allowed_modes", &[keys("pid ipc userns uts", Shape::List)]),
    block("auth", &[keys("config helper", Shape::Text)]),
    block("tls", &[known("cert key ca")]).unused("Bowline reaches Docker only by its Unix socket"),
    block("logging", &[keys("type", Shape::Text), keys("config", Shape::Map)]),
    block("volumes", &[keys("enabled", Shape::Bool), keys("selinuxlabel", Shape::Text)]),
    block("gc", DOCKER_GC),
];

const DOCKER_GC: &[Rule] = &[
    keys("image container", Shape::Toggle),
    keys("image_delay", Shape::Text),
    block(
        "dangling_containers",
        &[
            keys("enabled", Shape::Toggle),
            keys("dry_run", Shape::Bool),
            keys("period creation_grace", Shape::Text),
        ],
    ),
];
