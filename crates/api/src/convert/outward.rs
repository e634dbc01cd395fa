//! From the model back to Nomad's JSON. Reading the result gives the same job again.

use std::collections::BTreeMap;
use std::time::Duration;

use model::{MemoryMax, Text};

use super::{driver, preference, volume};
use crate::job as wire;

/// The job as the API shows it, but for its status, which the caller knows.
pub fn from_model(version: &model::JobVersion) -> wire::Job {
    let job = &version.job;
    let empty = || Some(String::new());
    let plain = wire::Job {
        region: Some(job.region.clone()),
        namespace: Some(job.id.namespace.to_string()),
        id: Some(job.id.to_string()),
        name: Some(job.name.clone()),
        r#type: Some(job.kind.to_string()),
        priority: Some(job.priority.into()),
        all_at_once: Some(false),
        datacenters: job.datacenters.clone(),
        node_pool: Some(job.node_pool.clone()),
        constraints: constraints(&job.constraints),
        affinities: preference::write_affinities(&job.preferences.affinities),
        spreads: preference::write_spreads(&job.preferences.spreads),
        task_groups: job
            .groups
            .iter()
            .map(|each| super::connect::write(each, group(each, job.kind)))
            .collect(),
        update: Some(empty_update()),
        meta: texts(&job.meta),
        stop: Some(job.stop),
        consul_namespace: empty(),
        vault_namespace: empty(),
        nomad_token_id: empty(),
        status_description: empty(),
        stable: Some(false),
        version: Some(version.number),
        submit_time: version.submitted.as_nanosecond().try_into().ok(),
        create_index: Some(version.index),
        modify_index: Some(version.index),
        job_modify_index: Some(version.index),
        ..Default::default()
    };
    super::family::write(job, plain)
}

/// Each group has the policy that counts.
fn empty_update() -> wire::UpdateStrategy {
    wire::UpdateStrategy {
        stagger: Some(0),
        max_parallel: Some(0),
        health_check: Some(String::new()),
        min_healthy_time: Some(0),
        healthy_deadline: Some(0),
        progress_deadline: Some(0),
        canary: Some(0),
        auto_revert: Some(false),
        auto_promote: Some(false),
    }
}

fn group(group: &model::Group, kind: model::JobKind) -> wire::TaskGroup {
    let reschedule = &group.reschedule;
    let has_network = group.network != model::Network::default();
    wire::TaskGroup {
        name: Some(group.name.to_string()),
        count: Some(group.count.into()),
        constraints: constraints(&group.constraints),
        volumes: volume::write_all(&group.volumes),
        affinities: preference::write_affinities(&group.preferences.affinities),
        spreads: preference::write_spreads(&group.preferences.spreads),
        tasks: group.tasks.iter().filter(|it| it.driver.proxy().is_none()).map(task).collect(),
        services: group.services.iter().map(super::service::write).collect(),
        restart_policy: Some(restart(&group.restart)),
        update: super::update::write(&group.update, kind),
        migrate: super::moving::write_migrate(&group.migrate, kind),
        disconnect: super::moving::write_disconnect(&group.disconnect),
        reschedule_policy: (!kind.is_per_node()).then(|| wire::ReschedulePolicy {
            attempts: Some(reschedule.attempts.into()),
            interval: nanoseconds(reschedule.interval),
            delay: nanoseconds(reschedule.delay),
            delay_function: Some(reschedule.delay_function.to_string()),
            max_delay: nanoseconds(reschedule.max_delay),
            unlimited: Some(reschedule.unlimited),
        }),
        ephemeral_disk: Some(wire::EphemeralDisk {
            sticky: Some(group.disk_handover.sticky),
            migrate: Some(group.disk_handover.migrate),
            size_mb: Some(group.disk_mb.into()),
        }),
        networks: has_network.then(|| network(&group.network)).into_iter().collect(),
        meta: texts(&group.meta),
        shutdown_delay: nanoseconds(group.shutdown_delay).filter(|delay| *delay > 0),
        prevent_reschedule_on_lost: Some(false),
        ..Default::default()
    }
}

fn network(network: &model::Network) -> wire::Network {
    let port = |(label, port): (&String, &model::Port)| wire::Port {
        label: label.clone(),
        value: port.fixed.unwrap_or(0).into(),
        to: port.to.unwrap_or(0).into(),
        host_network: port.host_network.to_string(),
        ignore_collision: port.ignore_collision,
    };
    let (reserved_ports, dynamic_ports) =
        network.ports.iter().map(port).partition(|port| port.value != 0);
    wire::Network {
        mode: network.mode.to_string(),
        dns: network.dns.as_ref().map(|dns| wire::Dns {
            servers: strings(&dns.servers),
            searches: strings(&dns.searches),
            options: strings(&dns.options),
        }),
        reserved_ports,
        dynamic_ports,
        hostname: or_empty(&network.hostname),
        cni: (!network.cni_args.is_empty()).then(|| wire::Cni { args: texts(&network.cni_args) }),
        ..Default::default()
    }
}

pub(super) fn task(task: &model::Task) -> wire::Task {
    wire::Task {
        name: task.name.to_string(),
        driver: task.driver.name().to_owned(),
        user: task.user.clone().unwrap_or_default(),
        lifecycle: task.lifecycle.map(super::lifecycle::write),
        leader: task.leader,
        shutdown_delay: nanoseconds(task.shutdown_delay).unwrap_or(0),
        actions: task.actions.iter().map(super::lifecycle::write_action).collect(),
        config: driver::write(&task.driver),
        constraints: constraints(&task.constraints),
        volume_mounts: volume::write_mounts(&task.volume_mounts),
        affinities: preference::write_affinities(&task.affinities),
        env: texts(&task.env),
        services: task.services.iter().map(super::service::write).collect(),
        dispatch_payload: task.payload_file.clone().map(|file| wire::DispatchPayload { file }),
        templates: task.templates.iter().map(super::template::write).collect(),
        resources: Some(wire::Resources {
            cpu: Some(task.resources.cpu_mhz.into()),
            cores: Some(task.resources.cores.into()),
            memory_mb: Some(task.resources.memory_mb.into()),
            memory_max_mb: Some(task.resources.memory_max.map_or(0, MemoryMax::number)),
            disk_mb: Some(0),
            secrets_mb: Some(0),
            iops: Some(0),
            ..Default::default()
        }),
        restart_policy: Some(restart(&task.restart)),
        meta: texts(&task.meta),
        kill_timeout: nanoseconds(task.kill_timeout),
        artifacts: task.artifacts.iter().map(super::artifact::write).collect(),
        log_config: Some(wire::LogConfig {
            max_files: Some(task.log_limits.max_files.into()),
            max_file_size_mb: Some(task.log_limits.max_file_size_mb.into()),
            enabled: None,
            disabled: Some(task.logs_disabled),
        }),
        kill_signal: or_empty(&task.kill_signal),
        ..Default::default()
    }
}

fn restart(policy: &model::RestartPolicy) -> wire::RestartPolicy {
    wire::RestartPolicy {
        interval: nanoseconds(policy.interval),
        attempts: Some(policy.attempts.into()),
        delay: nanoseconds(policy.delay),
        mode: Some(policy.mode.to_string()),
        render_templates: Some(policy.render_templates),
    }
}

fn constraints(constraints: &[model::Constraint]) -> Vec<wire::Constraint> {
    let write = |constraint: &model::Constraint| wire::Constraint {
        l_target: constraint.attribute.to_string(),
        r_target: constraint.value.to_string(),
        operand: constraint.operator.to_string(),
    };
    constraints.iter().map(write).collect()
}

pub(super) fn or_empty(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

pub(super) fn strings(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

pub(super) fn texts(map: &BTreeMap<String, Text>) -> BTreeMap<String, String> {
    map.iter().map(|(key, value)| (key.clone(), value.to_string())).collect()
}

pub(super) fn nanoseconds(duration: Duration) -> Option<wire::Nanoseconds> {
    duration.as_nanos().try_into().ok()
}
