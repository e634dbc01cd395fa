//! An allocation, in a list and in full.

use std::collections::BTreeMap;

use model::{ClientStatus, Desired, Index, JobVersion};
use serde::{Deserialize, Serialize};

use super::{
    AllocatedResources, Metrics, Resources, TaskState, UnixNanos, text_or_empty, unix_nanos,
};
use crate::job::{Job, Nanoseconds};

super::views! {
    struct AllocationStub {
        id as "ID": String,
        eval_id as "EvalID": String,
        name: String,
        namespace: String,
        node_id as "NodeID": String,
        node_name: String,
        job_id as "JobID": String,
        job_type: String,
        job_version: u64,
        task_group: String,
        /// Nomad leaves this out of a list unless it is asked for with `resources=true`.
        allocated_resources: AllocatedResources,
        /// `run` or `stop`.
        desired_status: String,
        desired_description: String,
        desired_transition: DesiredTransition,
        client_status: String,
        client_description: String,
        task_states: BTreeMap<String, TaskState>,
        network_status: Option<NetworkStatus>,
        deployment_id as "DeploymentID": String,
        deployment_status: Option<super::AllocDeploymentStatus>,
        previous_allocation: String,
        next_allocation: String,
        reschedule_tracker: Option<RescheduleTracker>,
        create_index: Index,
        modify_index: Index,
        create_time: UnixNanos,
        modify_time: UnixNanos,
    }

    struct DesiredTransition {
        /// Set if a drain or `alloc stop` stopped it.
        migrate: Option<bool>,
    }

    /// An allocation's own address.
    struct NetworkStatus {
        interface_name: String,
        address: String,
        address_ipv6 as "AddressIPv6": String,
    }

    struct RescheduleTracker {
        events: Vec<RescheduleEvent>,
    }

    struct RescheduleEvent {
        reschedule_time: UnixNanos,
        prev_alloc_id as "PrevAllocID": String,
        prev_node_id as "PrevNodeID": String,
        delay: Nanoseconds,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Allocation {
    #[serde(flatten)]
    pub stub: AllocationStub,
    #[serde(deserialize_with = "super::null_as_default")]
    pub job: Job,
    #[serde(deserialize_with = "super::null_as_default")]
    pub resources: Resources,
    #[serde(deserialize_with = "super::null_as_default")]
    pub task_resources: BTreeMap<String, Resources>,
    #[serde(deserialize_with = "super::null_as_default")]
    pub metrics: Metrics,
}

impl Allocation {
    /// `version` is the one that it runs, and `job` is that version in Nomad's form.
    pub fn new(alloc: &model::Allocation, version: &JobVersion, node_name: &str, job: Job) -> Self {
        let stub = AllocationStub::new(alloc, version, node_name);
        Self {
            job,
            resources: stub.allocated_resources.total(),
            task_resources: stub.allocated_resources.by_task(),
            // Only a failure's figures are kept. With none at all, Nomad says that no node was eligible.
            metrics: Metrics { nodes_evaluated: 1, ..Metrics::default() },
            stub,
        }
    }
}

impl AllocationStub {
    /// `version` is the one that it runs.
    pub fn new(alloc: &model::Allocation, version: &JobVersion, node_name: &str) -> Self {
        let (desired_status, desired_description) = match &alloc.desired {
            Desired::Run => ("run", String::new()),
            Desired::Stop { reason } => ("stop", reason.clone()),
        };
        let group = version.job.group(&alloc.group);
        let tasks = alloc.status.tasks.iter();
        let reschedulings: Vec<_> = alloc.reschedulings.iter().map(RescheduleEvent::from).collect();
        Self {
            id: alloc.id.to_string(),
            eval_id: alloc.eval_id.to_string(),
            name: alloc.name(),
            namespace: alloc.job_id.namespace.to_string(),
            node_id: alloc.node_id.to_string(),
            node_name: node_name.into(),
            job_id: alloc.job_id.to_string(),
            job_type: version.job.kind.to_string(),
            job_version: version.number,
            task_group: alloc.group.to_string(),
            allocated_resources: group
                .map(|group| AllocatedResources::new(&alloc.grant, group))
                .unwrap_or_default(),
            desired_status: desired_status.into(),
            desired_description,
            desired_transition: DesiredTransition {
                migrate: (alloc.is_migrating() || alloc.was_drained()).then_some(true),
            },
            client_status: alloc.status.client.to_string(),
            client_description: describe(alloc.status.client).into(),
            task_states: tasks.map(|(name, task)| (name.to_string(), task.into())).collect(),
            network_status: alloc.status.address.as_ref().map(NetworkStatus::from),
            deployment_id: text_or_empty(alloc.trial.as_ref().map(|trial| trial.deployment)),
            deployment_status: super::AllocDeploymentStatus::of(alloc),
            previous_allocation: text_or_empty(alloc.previous),
            next_allocation: text_or_empty(alloc.next),
            reschedule_tracker: (!reschedulings.is_empty())
                .then_some(RescheduleTracker { events: reschedulings }),
            create_index: alloc.stamps.create_index,
            modify_index: alloc.stamps.modify_index,
            create_time: unix_nanos(alloc.stamps.create_time),
            modify_time: unix_nanos(alloc.stamps.modify_time),
        }
    }

    pub fn network_mode(&self) -> &str {
        let modes = self.allocated_resources.shared.networks.iter().map(|network| &network.mode);
        modes.map(String::as_str).find(|mode| !mode.is_empty()).unwrap_or("host")
    }

    /// Whether its tasks have ended, or are given up.
    pub fn is_over(&self) -> bool {
        matches!(self.client_status.as_str(), "complete" | "failed" | "lost")
    }
}

fn describe(status: ClientStatus) -> &'static str {
    match status {
        ClientStatus::Pending => "No tasks have started",
        ClientStatus::Running => "Tasks are running",
        ClientStatus::Complete => "All tasks have completed",
        ClientStatus::Failed => "Failed tasks",
        ClientStatus::Lost => "alloc is lost since its node was out of touch",
        ClientStatus::Unknown => "alloc is unknown since its node is disconnected",
    }
}

impl From<&model::AllocAddress> for NetworkStatus {
    fn from(address: &model::AllocAddress) -> Self {
        Self {
            interface_name: address.interface.clone(),
            // As in Nomad, IPv6 is the main address where it is the only one.
            address: text_or_empty(address.main()),
            address_ipv6: text_or_empty(address.ipv6),
        }
    }
}

impl From<&model::Rescheduling> for RescheduleEvent {
    fn from(event: &model::Rescheduling) -> Self {
        Self {
            reschedule_time: unix_nanos(event.time),
            prev_alloc_id: event.failed.to_string(),
            prev_node_id: event.failed_on.to_string(),
            delay: event.delay.as_nanos().try_into().unwrap_or(Nanoseconds::MAX),
        }
    }
}
