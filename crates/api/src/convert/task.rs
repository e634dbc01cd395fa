//! The `task` block.

use std::time::Duration;

use model::{DEFAULT, LogLimits, MAX_CORES, MemoryMax, Resources, RestartPolicy, Signal};

use super::field::{Field, given};
use super::{artifact, constraint, driver, policy, preference, volume};
use crate::job as wire;

pub(super) const NO_CONSUL: &str =
    "Remove it: the built-in catalog has no namespaces or partitions.";

pub(super) const NO_AUTOSCALER: &str =
    "`scaling` is not kept: there is no autoscaler, and its bounds do not hold back `job scale`";

const NO_DEVICES: &str = "Pass it in with the docker driver's `devices` or `runtime`, and choose \
                          the node with a `constraint` on its `meta`.";

const DEFAULT_KILL_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) fn read(
    task: &wire::Task,
    group_restart: RestartPolicy,
    at: &Field,
) -> Option<model::Task> {
    let wire::Task {
        name,
        driver,
        user,
        lifecycle,
        config,
        constraints,
        affinities,
        env,
        services,
        resources,
        restart_policy,
        meta,
        kill_timeout,
        log_config,
        artifacts,
        vault,
        consul,
        templates,
        dispatch_payload,
        volume_mounts,
        csi_plugin_config,
        leader,
        shutdown_delay,
        kill_signal,
        kind,
        scaling_policies,
        secrets,
        identity,
        identities,
        actions,
        schedule,
    } = task;

    let use_variable =
        "Store the secret with `bowline var put`, and read it with `nomadVar` in a template.";
    let no_token = "Remove it: tasks are given no token. A template reads the job's variables \
                    without one, so keep a credential there.";
    at.refuse_used(&[
        (csi_plugin_config.is_some(), "CSIPluginConfig", "csi_plugin", volume::NO_CSI),
        (vault.is_some(), "Vault", "vault", use_variable),
        (!secrets.is_empty(), "Secrets[0]", "secret", use_variable),
        (asks_for_consul(consul), "Consul", "consul", NO_CONSUL),
        (!kind.is_empty(), "Kind", "kind", "Remove it."),
        (identity.as_ref().is_some_and(exposes_identity), "Identity", "identity", no_token),
        (!identities.is_empty(), "Identities[0]", "identity", no_token),
        (schedule.is_some(), "Schedule", "schedule", "Remove it."),
    ]);
    if !scaling_policies.is_empty() {
        at.key("ScalingPolicies").item(0).warn(NO_AUTOSCALER, None);
    }

    let name = at.key("Name").name("task name", name);
    let driver = driver::read(driver, config, at);
    let user = (!user.is_empty()).then(|| at.key("User").text(user).raw().to_owned());
    let lifecycle = super::lifecycle::read(lifecycle, &at.key("Lifecycle"));
    let shutdown_delay = at.key("ShutdownDelay").duration("shutdown_delay", *shutdown_delay);
    let actions = super::lifecycle::read_actions(actions, &at.key("Actions"));
    let env = at.key("Env").variables(env);
    let meta = at.key("Meta").variables(meta);
    let constraints = constraint::read_of_task(constraints, at);
    let volume_mounts = volume::read_mounts(volume_mounts, at);
    let affinities = preference::read_affinities(affinities, at);
    let resources = read_resources(&resources.clone().unwrap_or_default(), &at.key("Resources"));
    let restart =
        policy::merge_restart(group_restart, restart_policy.as_ref(), &at.key("RestartPolicy"));
    let artifacts = artifact::read_all(artifacts, at);
    let (logs_disabled, log_limits) =
        read_logs(&log_config.clone().unwrap_or_default(), &at.key("LogConfig"));
    let templates = super::template::read_all(templates, at);
    let kill_signal = read_signal(kill_signal, &at.key("KillSignal"));
    let kill_timeout = given(kill_timeout)
        .map_or(DEFAULT_KILL_TIMEOUT, |n| at.key("KillTimeout").duration("kill_timeout", *n));
    let payload_file = given(dispatch_payload)
        .map(|block| super::family::read_payload_file(block, &at.key("DispatchPayload")));
    Some(model::Task {
        name: name?,
        driver: driver?,
        user,
        lifecycle,
        leader: *leader,
        shutdown_delay,
        actions,
        env,
        meta,
        constraints,
        affinities,
        resources,
        volume_mounts,
        restart,
        payload_file,
        artifacts,
        services: super::service::read_all(services, at),
        logs_disabled,
        templates,
        log_limits,
        kill_signal,
        kill_timeout,
    })
}

/// Go clients fill in a block that names only the default cluster.
pub(super) fn asks_for_consul(consul: &Option<wire::Consul>) -> bool {
    consul.as_ref().is_some_and(|wire::Consul { namespace, cluster, partition }| {
        !namespace.is_empty() || !partition.is_empty() || !["", DEFAULT].contains(&cluster.as_str())
    })
}

/// Nomad gives every task a default identity, which the task cannot see unless it asks.
fn exposes_identity(identity: &wire::Identity) -> bool {
    let hidden = wire::Identity {
        name: identity.name.clone(),
        audience: identity.audience.clone(),
        ..Default::default()
    };
    *identity != hidden
        || !["", DEFAULT].contains(&identity.name.as_str())
        || identity.audience.iter().any(|audience| audience != "nomadproject.io")
}

fn read_resources(resources: &wire::Resources, at: &Field) -> Resources {
    let wire::Resources {
        cpu,
        cores,
        memory_mb,
        memory_max_mb,
        disk_mb,
        networks: _moved_to_the_group,
        devices,
        numa,
        secrets_mb,
        iops,
    } = resources;
    at.refuse_used(&[
        (given(disk_mb).is_some(), "DiskMB", "disk", "Use the group's `ephemeral_disk`."),
        (!devices.is_empty(), "Devices[0]", "device", NO_DEVICES),
        (given(numa).is_some(), "NUMA", "numa", "Remove it."),
        (given(secrets_mb).is_some(), "SecretsMB", "resources.secrets", "Remove it."),
    ]);
    if given(iops).is_some() {
        at.key("IOPS").warn("`iops` has no effect, as in Nomad", "Remove it.".to_owned());
    }
    let cores = cores.map_or(0, |n| at.key("Cores").number("cores", n, 0..=MAX_CORES));
    if cores > 0 && given(cpu).is_some() {
        at.key("Cores").error("a task can ask for `cpu` or `cores`, not both", None);
    }
    let cpu_mhz = match cores {
        0 => cpu.map_or(100, |n| at.key("CPU").number("cpu", n, 1..=u32::MAX)),
        _ => 0,
    };
    let memory_mb =
        memory_mb.map_or(300, |n| at.key("MemoryMB").number("memory", n, 10..=u32::MAX));
    let memory_max = given(memory_max_mb).map(|most| match most {
        -1 => MemoryMax::Unlimited,
        _ => MemoryMax::Mb(at.key("MemoryMaxMB").number("memory_max", *most, memory_mb..=u32::MAX)),
    });
    Resources { cpu_mhz, cores, memory_mb, memory_max }
}

fn read_logs(logs: &wire::LogConfig, at: &Field) -> (bool, LogLimits) {
    let wire::LogConfig { max_files, max_file_size_mb, enabled, disabled } = logs;
    if *enabled == Some(false) {
        at.key("Enabled").refuse("`logs.enabled`", "Write `disabled = true`.");
    }
    let limit = |key, what, value: Option<i64>| {
        value.map_or(10, |n| at.key(key).number(what, n, 1..=u32::MAX))
    };
    let limits = LogLimits {
        max_files: limit("MaxFiles", "max_files", *max_files),
        max_file_size_mb: limit("MaxFileSizeMB", "max_file_size", *max_file_size_mb),
    };
    (disabled.unwrap_or(false), limits)
}

pub(super) fn read_signal(name: &str, at: &Field) -> Option<Signal> {
    let signal = Signal::from_name(name);
    if signal.is_none() && !name.is_empty() {
        let prefixed = Signal::from_name(&format!("SIG{name}"));
        match prefixed {
            Some(meant) => {
                at.error(format!("unknown signal {name:?}"), format!("Did you mean \"{meant}\"?"))
            }
            None => at.unknown("signal", name, Signal::names()),
        }
    }
    signal
}
