//! What an event is about, as it was at its commit.

use std::sync::Arc;

use api::view;
use model::{Allocation, Instance, JobId, JobVersion, Partition};
use serde_json::{Value, json};

use crate::state::{Standing, State};

pub(crate) const TOPICS: [&str; 7] =
    ["Allocation", "Deployment", "Evaluation", "Job", "Node", "NodePool", "Service"];

pub(crate) enum Subject {
    Allocation(Arc<Allocation>, Arc<JobVersion>),
    Deployment(JobId, Box<view::Deployment>),
    Evaluation(JobId, Box<view::Evaluation>),
    Job { version: Arc<JobVersion>, standing: Standing, is_deleted: bool },
    Node(Box<view::Node>),
    Pool(Box<Partition>),
    Service(Box<Instance>),
}

impl Subject {
    pub(crate) fn topic(&self) -> &'static str {
        match self {
            Self::Allocation(..) => "Allocation",
            Self::Deployment(..) => "Deployment",
            Self::Evaluation(..) => "Evaluation",
            Self::Job { .. } => "Job",
            Self::Node(_) => "Node",
            Self::Pool(_) => "NodePool",
            Self::Service(_) => "Service",
        }
    }

    pub(crate) fn job(&self) -> Option<&JobId> {
        match self {
            Self::Allocation(_, version) | Self::Job { version, .. } => Some(&version.job.id),
            Self::Deployment(job, _) | Self::Evaluation(job, _) => Some(job),
            Self::Service(instance) => Some(&instance.job),
            Self::Node(_) | Self::Pool(_) => None,
        }
    }

    /// Its own id, and then the others that a listener may ask for it by.
    pub(crate) fn keys(&self) -> Vec<String> {
        match self {
            Self::Allocation(it, _) => {
                let deployment = it.trial.as_ref().map(|trial| trial.deployment.to_string());
                vec![it.id.to_string(), it.job_id.to_string(), deployment.unwrap_or_default()]
            }
            Self::Deployment(job, it) => vec![it.id.clone(), job.to_string()],
            Self::Evaluation(job, it) => {
                vec![it.id.clone(), job.to_string(), it.deployment_id.clone()]
            }
            Self::Job { version, .. } => vec![version.job.id.to_string()],
            Self::Node(node) => vec![node.stub.id.clone()],
            Self::Pool(pool) => vec![pool.name.to_string()],
            Self::Service(it) => {
                vec![it.service.id.clone(), it.job.to_string(), it.service.name.clone()]
            }
        }
    }

    /// As in Nomad, an allocation comes without its job.
    pub(crate) fn payload(&self, state: &State) -> Value {
        let own = match self {
            Self::Allocation(it, version) => {
                json!(view::AllocationStub::new(it, version, state.node_name(it)))
            }
            Self::Deployment(_, it) => json!(it),
            Self::Evaluation(_, it) => json!(it),
            Self::Job { version, standing, is_deleted: true } => {
                return json!({"Job": standing.show(version), "Deleted": true});
            }
            Self::Job { version, standing, .. } => json!(standing.show(version)),
            Self::Node(node) => json!(node),
            Self::Pool(pool) => json!(view::Partition::from(&**pool)),
            Self::Service(it) => json!(view::ServiceRegistration::from(&**it)),
        };
        Value::from_iter([(self.topic(), own)])
    }
}
