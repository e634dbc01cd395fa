//! Sorts every field of a job by what editing it does.
//!
//! [`classify`] names each field, with no `..`, so a new one does not compile until it is sorted.
//! A node is sent only an [`AllocSpec`], and builds sandboxes and processes from its `replace`
//! half, so nothing that shapes a running task can escape the comparison.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::artifact::Artifact;
use crate::{
    Action, Affinity, Constraint, DiskHandover, Driver, Group, GroupName, Job, JobId, JobKind,
    Lifecycle, LogLimits, Network, ReschedulePolicy, Resources, RestartPolicy, Signal, SpreadRule,
    Task, TaskName, Text, Volume, VolumeMount,
};

/// All that a node knows of a group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllocSpec {
    pub replace: Shape,
    pub in_place: BTreeMap<TaskName, TaskTuning>,
    /// These too are edited in place.
    #[serde(default)]
    pub services: crate::Services,
    #[serde(default)]
    pub stop_on_client_after: Option<Duration>,
}

/// Any difference here needs a new allocation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub job_id: JobId,
    pub job_name: String,
    pub region: String,
    pub kind: JobKind,
    #[serde(default)]
    pub origin: Option<crate::Origin>,
    pub group: GroupName,
    pub network: Network,
    pub disk_mb: u32,
    #[serde(default)]
    pub disk_handover: DiskHandover,
    #[serde(default)]
    pub volumes: BTreeMap<String, Volume>,
    pub tasks: BTreeMap<TaskName, TaskShape>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskShape {
    pub driver: Driver,
    pub user: Option<String>,
    #[serde(default)]
    pub lifecycle: Option<Lifecycle>,
    pub env: BTreeMap<String, Text>,
    /// The task's over the group's over the job's.
    pub meta: BTreeMap<String, Text>,
    pub resources: Resources,
    #[serde(default)]
    pub payload_file: Option<String>,
    #[serde(default)]
    pub volume_mounts: Vec<VolumeMount>,
    #[serde(default)]
    pub artifacts: Vec<Artifact>,
    pub logs_disabled: bool,
    #[serde(default)]
    pub templates: Vec<crate::Template>,
}

/// Takes effect on a task that keeps running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskTuning {
    #[serde(default)]
    pub leader: bool,
    /// The task's own is waited after the group's.
    #[serde(default)]
    pub group_shutdown_delay: Duration,
    #[serde(default)]
    pub shutdown_delay: Duration,
    #[serde(default)]
    pub actions: Vec<Action>,
    pub restart: RestartPolicy,
    pub log_limits: LogLimits,
    pub kill_signal: Option<Signal>,
    pub kill_timeout: Duration,
}

/// Decides how many allocations run, and where. Nodes never see it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerOnly<'a> {
    pub stop: bool,
    pub priority: u8,
    pub periodic: Option<&'a crate::Periodic>,
    pub parameterized: Option<&'a crate::Parameterized>,
    pub count: u32,
    pub datacenters: &'a [String],
    pub node_pool: &'a str,
    /// Kept apart because `distinct_*` here spans the job's groups.
    pub job_constraints: &'a [Constraint],
    /// The group's and its tasks'.
    pub group_constraints: Vec<&'a Constraint>,
    /// The job's, the group's and its tasks'. Like `spreads`, they steer only new allocations.
    pub affinities: Vec<&'a Affinity>,
    pub spreads: Vec<&'a SpreadRule>,
    pub reschedule: ReschedulePolicy,
    pub update: crate::UpdatePolicy,
    pub migrate: crate::MigratePolicy,
    pub disconnect: crate::DisconnectPolicy,
}

#[deny(unused_variables)]
pub fn classify<'a>(job: &'a Job, group: &'a Group) -> (AllocSpec, ServerOnly<'a>) {
    let Job {
        id,
        name: job_name,
        region,
        kind,
        stop,
        priority,
        datacenters,
        node_pool,
        constraints: job_constraints,
        preferences: of_job,
        meta: job_meta,
        groups: _each_is_classified_alone,
        periodic,
        parameterized,
        origin,
    } = job;
    let Group {
        name: group_name,
        count,
        constraints: group_constraints,
        preferences: of_group,
        meta: group_meta,
        network,
        disk_mb,
        disk_handover,
        volumes,
        restart: _merged_into_each_task,
        reschedule,
        shutdown_delay: group_shutdown_delay,
        update,
        migrate,
        disconnect,
        services: group_services,
        tasks,
    } = group;

    let mut server_only = ServerOnly {
        stop: *stop,
        priority: *priority,
        periodic: periodic.as_ref(),
        parameterized: parameterized.as_ref(),
        count: *count,
        datacenters,
        node_pool,
        job_constraints,
        group_constraints: group_constraints.iter().collect(),
        affinities: of_job.affinities.iter().chain(&of_group.affinities).collect(),
        spreads: of_job.spreads.iter().chain(&of_group.spreads).collect(),
        reschedule: *reschedule,
        update: *update,
        migrate: *migrate,
        disconnect: *disconnect,
    };
    let mut replace = Shape {
        job_id: id.clone(),
        job_name: job_name.clone(),
        region: region.clone(),
        kind: *kind,
        origin: origin.clone(),
        group: group_name.clone(),
        network: network.clone(),
        disk_mb: *disk_mb,
        disk_handover: *disk_handover,
        volumes: volumes.clone(),
        tasks: BTreeMap::new(),
    };
    let mut in_place = BTreeMap::new();
    let mut services = crate::Services {
        all: group_services.iter().map(|service| (None, service.clone())).collect(),
        meta: job_meta.clone().into_iter().chain(group_meta.clone()).collect(),
    };

    for task in tasks {
        let Task {
            name,
            driver,
            user,
            lifecycle,
            leader,
            shutdown_delay,
            actions,
            env,
            meta,
            constraints,
            affinities,
            services: task_services,
            resources,
            volume_mounts,
            restart,
            payload_file,
            artifacts,
            logs_disabled,
            templates,
            log_limits,
            kill_signal,
            kill_timeout,
        } = task;
        let meta = [job_meta, group_meta, meta].into_iter().flatten();
        let shape = TaskShape {
            driver: driver.clone(),
            user: user.clone(),
            lifecycle: *lifecycle,
            env: env.clone(),
            meta: meta.map(|(key, value)| (key.clone(), value.clone())).collect(),
            resources: *resources,
            payload_file: payload_file.clone(),
            volume_mounts: volume_mounts.clone(),
            artifacts: artifacts.clone(),
            logs_disabled: *logs_disabled,
            templates: templates.clone(),
        };
        let tuning = TaskTuning {
            leader: *leader,
            group_shutdown_delay: *group_shutdown_delay,
            shutdown_delay: *shutdown_delay,
            actions: actions.clone(),
            restart: *restart,
            log_limits: *log_limits,
            kill_signal: *kill_signal,
            kill_timeout: *kill_timeout,
        };
        replace.tasks.insert(name.clone(), shape);
        in_place.insert(name.clone(), tuning);
        services.all.extend(task_services.iter().map(|it| (Some(name.clone()), it.clone())));
        server_only.group_constraints.extend(constraints);
        server_only.affinities.extend(affinities);
    }
    let stop_on_client_after = disconnect.stop_on_client_after;
    (AllocSpec { replace, in_place, services, stop_on_client_after }, server_only)
}
