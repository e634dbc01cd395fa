//! The `group` block.

use std::collections::BTreeSet;

use model::{DiskHandover, JobKind, ReschedulePolicy, RestartPolicy};

use super::driver::docker;
use super::field::Field;
use super::job::MAX_COUNT;
use super::task::{NO_AUTOSCALER, NO_CONSUL};
use super::{constraint, moving, network, policy, preference, task, volume};
use crate::job as wire;

pub(super) const MAX_TASKS: usize = 100;
const DEFAULT_DISK_MB: u32 = 300;

pub(super) fn read(
    group: &wire::TaskGroup,
    kind: JobKind,
    job_reschedule: ReschedulePolicy,
    (job_update, at_job_update): (model::UpdatePolicy, &Field),
    (job_migrate, at_job_migrate): (model::MigratePolicy, &Field),
    at: &Field,
) -> Option<model::Group> {
    let wire::TaskGroup {
        name,
        count,
        constraints,
        affinities,
        tasks,
        spreads,
        volumes,
        restart_policy,
        disconnect,
        reschedule_policy,
        ephemeral_disk,
        update,
        migrate,
        networks,
        meta,
        services,
        shutdown_delay,
        stop_after_client_disconnect: stop_after,
        max_client_disconnect: max_disconnect,
        scaling,
        consul,
        prevent_reschedule_on_lost: stay_lost,
    } = &*super::task_ports::move_to_group(group, at);

    at.refuse_used(&[(task::asks_for_consul(consul), "Consul", "consul", NO_CONSUL)]);
    super::connect::refuse_other_kinds(services, at);
    if scaling.is_some() {
        at.key("Scaling").warn(NO_AUTOSCALER, None);
    }

    let name = at.key("Name").name("group name", name.as_deref().unwrap_or(""));
    let count = count.or(scaling.as_ref().and_then(|policy| policy.min));
    let count = count.map_or(1, |n| at.key("Count").number("count", n, 0..=MAX_COUNT));
    let constraints = constraint::read_all(constraints, at);
    let preferences = preference::read(affinities, spreads, at);
    let meta = at.key("Meta").variables(meta);
    let network = network::read(networks, &docker::forwarded_ports(tasks), &at.key("Networks"));
    let (disk_mb, disk_handover) = read_disk(ephemeral_disk.as_ref(), &at.key("EphemeralDisk"));
    let restart = policy::merge_restart(
        RestartPolicy::default_for(kind),
        restart_policy.as_ref(),
        &at.key("RestartPolicy"),
    );
    let at_reschedule = at.key("ReschedulePolicy");
    let reschedule = policy::merge_reschedule(
        job_reschedule,
        reschedule_policy.as_ref().filter(|_| !kind.is_per_node()),
        &at_reschedule,
    );
    let shutdown_delay =
        at.key("ShutdownDelay").duration("shutdown_delay", shutdown_delay.unwrap_or(0));
    let own_update = at.key("Update");
    let at_update = if update.is_some() { &own_update } else { at_job_update };
    let update = super::update::merge(job_update, update.as_ref(), kind, at_update);
    super::update::check(&update, at_update);
    // A gateway's group has none, and is refused for the gateway.
    if tasks.is_empty() && !services.iter().any(super::connect::is_gateway) {
        at.error("the group has no `task`", None);
    }
    let own_migrate = at.key("Migrate");
    let at_migrate = if migrate.is_some() { &own_migrate } else { at_job_migrate };
    let migrate = moving::merge_migrate(job_migrate, migrate, kind, at_migrate);
    moving::check_migrate(&migrate, at_migrate);
    let older = moving::OlderSpellings {
        max_client_disconnect: *max_disconnect,
        stop_after_client_disconnect: *stop_after,
        prevent_reschedule_on_lost: *stay_lost,
    };
    let disconnect = moving::read_disconnect(disconnect, &older, kind, at);
    let tasks = read_tasks(tasks, &network, restart, disk_mb, at);
    let volumes = volume::read_all(volumes, at);
    // Positions are those of the JSON only if every task could be read.
    if tasks.len() == group.tasks.len() {
        for (position, task) in tasks.iter().enumerate() {
            volume::check_mounts(task, &volumes, &at.key("Tasks").item(position));
        }
    }
    Some(model::Group {
        name: name?,
        count,
        constraints,
        preferences,
        meta,
        network,
        disk_mb,
        disk_handover,
        volumes,
        restart,
        reschedule,
        shutdown_delay,
        update,
        migrate,
        disconnect,
        services: super::service::read_all(services, at),
        tasks,
    })
}

fn read_disk(disk: Option<&wire::EphemeralDisk>, at: &Field) -> (u32, DiskHandover) {
    let wire::EphemeralDisk { sticky, migrate, size_mb } = disk.cloned().unwrap_or_default();
    let size = |size| at.key("SizeMB").number("size", size, 10..=u32::MAX);
    let handover = DiskHandover { sticky: sticky == Some(true), migrate: migrate == Some(true) };
    (size_mb.map_or(DEFAULT_DISK_MB, size), handover)
}

fn read_tasks(
    tasks: &[wire::Task],
    network: &model::Network,
    restart: RestartPolicy,
    disk_mb: u32,
    group: &Field,
) -> Vec<model::Task> {
    let mut names = BTreeSet::new();
    let mut read = Vec::new();
    for (task, at) in group.key("Tasks").items("tasks", tasks, MAX_TASKS) {
        let Some(task) = task::read(task, restart, &at) else { continue };
        at.key("Name").unique("task name", task.name.as_str(), &mut names);
        docker::check_network(&task.driver, network, &at.key("Config"));
        let logs_mb =
            u64::from(task.log_limits.max_files) * u64::from(task.log_limits.max_file_size_mb);
        if !task.logs_disabled && logs_mb >= u64::from(disk_mb) {
            at.key("LogConfig").error(
                format!("log storage ({logs_mb} MB) must be less than the group's disk ({disk_mb} MB)"),
                "Lower `max_files` or `max_file_size` in `logs`, or raise `size` in `ephemeral_disk`."
                    .to_owned(),
            );
        }
        read.push(task);
    }
    if read.len() == tasks.len() {
        super::lifecycle::check_roles(&read, &group.key("Tasks"));
    }
    read
}
