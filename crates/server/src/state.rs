//! The records in memory, and the look-ups derived from them.

mod apply;
mod deployments;
mod nodes;
mod overlay;
mod views;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::{
    AllocId, Allocation, Deployment, DeploymentId, EvalId, Evaluation, Index, JobId, JobVersion,
    NodeId, Partition, PartitionKind, PartitionName, Timestamp,
};

pub(crate) use overlay::Serial;

use crate::record::{ClusterRecord, JobRecord, NodeRecord, SourceRecord};
pub(crate) use views::Standing;

#[derive(Clone, Default)]
pub(crate) struct State {
    /// Of the last commit.
    pub index: Index,
    pub cluster: Option<ClusterRecord>,
    pub jobs: BTreeMap<JobId, JobState>,
    pub sources: BTreeMap<Index, Arc<SourceRecord>>,
    /// Behind pointers, so that a search touches little memory, and events can share them.
    pub allocations: BTreeMap<AllocId, Arc<Allocation>>,
    pub evaluations: BTreeMap<EvalId, Evaluation>,
    pub nodes: BTreeMap<NodeId, NodeRecord>,
    pub presence: nodes::Presence,
    pub node_keys: BTreeMap<NodeId, String>,
    pub partitions: BTreeMap<(PartitionKind, PartitionName), Partition>,
    pub variables: BTreeMap<model::VariableId, crate::record::VariableRecord>,
    pub access: Arc<crate::access::Access>,
    pub keys: BTreeMap<String, model::KeyValue>,
    pub authority: Option<crate::record::VariableRecord>,
    pub intentions: Arc<model::Intentions>,
    pub on_node: BTreeMap<NodeId, NodeWork>,
    /// The evaluations that are pending or blocked.
    pub open: BTreeSet<EvalId>,
    /// When each periodic job is next due.
    pub launches: BTreeMap<JobId, Timestamp>,
    pub deployments: BTreeMap<DeploymentId, Deployment>,
    /// Those that are running or paused.
    pub deploying: BTreeSet<DeploymentId>,
    /// When this server began to lead.
    pub started: Timestamp,
    pub catalog: Arc<model::Catalog>,
    pub overlay: overlay::Overlay,
    pub usage: scheduler::Cluster,
    pub changed: Changed,
    pub events: crate::events::Feed,
}

/// The last commit that touched each kind of thing, for blocking queries.
#[derive(Clone, Default)]
pub(crate) struct Changed {
    pub jobs: Index,
    pub allocations: Index,
    pub evaluations: Index,
    pub deployments: Index,
    pub intentions: Index,
    pub nodes: Index,
    pub access: Index,
    pub partitions: Index,
    pub variables: Index,
    pub catalog: Index,
    pub keys: Index,
    /// That may have made room for something blocked.
    pub room: Index,
}

/// All that belongs to one job id. Evaluations can outlast a purged job's record.
#[derive(Clone, Default)]
pub(crate) struct JobState {
    pub record: Option<JobRecord>,
    pub versions: BTreeMap<Index, Arc<JobVersion>>,
    /// By version.
    pub deployments: BTreeMap<Index, DeploymentId>,
    pub allocations: BTreeSet<AllocId>,
    pub evaluations: BTreeSet<EvalId>,
    pub changed: Index,
}

#[derive(Clone, Default)]
pub(crate) struct NodeWork {
    /// Each with the last commit that changed what the node is told of it.
    pub allocations: BTreeMap<AllocId, Index>,
    /// The last commit that changed what the node should do.
    pub assigned: Index,
    /// The last commit that deleted one of them.
    pub thinned: Index,
}

/// A job that has a record, with its newest version.
#[derive(Clone, Copy)]
pub(crate) struct JobRef<'a> {
    pub record: &'a JobRecord,
    pub current: &'a JobVersion,
    pub all: &'a JobState,
}

impl State {
    /// Purged or not.
    pub(crate) fn job(&self, id: &JobId) -> Option<JobRef<'_>> {
        let all = self.jobs.get(id)?;
        let record = all.record.as_ref()?;
        Some(JobRef { record, current: all.versions.get(&record.current)?, all })
    }

    pub(crate) fn visible_job(&self, id: &JobId) -> Option<JobRef<'_>> {
        self.job(id).filter(|job| !job.record.purged)
    }

    /// Whether nothing of the job runs, or is going to.
    pub(crate) fn is_over(&self, job: JobRef) -> bool {
        let (id, asked) = (&job.record.id, &job.current.job);
        (asked.stop || !asked.is_parent())
            && self.open_evaluations_of(id).next().is_none()
            && self.allocations_of(id).all(|each| each.status.client.is_terminal())
    }

    pub(crate) fn children_of<'a>(&'a self, id: &'a JobId) -> impl Iterator<Item = JobRef<'a>> {
        let from_it = self.jobs.range(id.clone()..).map(|(each, _)| each);
        let alike = from_it.take_while(move |each| {
            each.namespace == id.namespace && each.as_str().starts_with(id.as_str())
        });
        alike.filter_map(|each| self.visible_job(each)).filter(move |job| {
            job.current.job.origin.as_ref().is_some_and(|it| it.parent == id.as_str())
        })
    }

    pub(crate) fn keys_under(&self, prefix: &str) -> impl Iterator<Item = &model::KeyValue> {
        let from_it = self.keys.range(prefix.to_owned()..).map(|(_, entry)| entry);
        from_it.take_while(move |entry| entry.key.starts_with(prefix))
    }

    pub(crate) fn allocation(&self, id: AllocId) -> Option<&Allocation> {
        self.allocations.get(&id).map(Arc::as_ref)
    }

    pub(crate) fn all_allocations(&self) -> impl Iterator<Item = &Allocation> + Clone {
        self.allocations.values().map(Arc::as_ref)
    }

    pub(crate) fn version_of(&self, allocation: &Allocation) -> Option<&JobVersion> {
        Some(self.jobs.get(&allocation.job_id)?.versions.get(&allocation.job_index)?)
    }

    pub(crate) fn allocations_of(&self, job: &JobId) -> impl Iterator<Item = &Allocation> {
        let ids = self.jobs.get(job).into_iter().flat_map(|job| &job.allocations);
        ids.filter_map(|id| self.allocation(*id))
    }

    pub(crate) fn allocations_on(&self, node: NodeId) -> impl Iterator<Item = &Allocation> {
        let ids = self.on_node.get(&node).into_iter().flat_map(|work| work.allocations.keys());
        ids.filter_map(|id| self.allocation(*id))
    }

    pub(crate) fn evaluations_of(&self, job: &JobId) -> impl Iterator<Item = &Evaluation> {
        let ids = self.jobs.get(job).into_iter().flat_map(|job| &job.evaluations);
        ids.filter_map(|id| self.evaluations.get(id))
    }

    pub(crate) fn open_evaluations_of(&self, job: &JobId) -> impl Iterator<Item = &Evaluation> {
        self.evaluations_of(job).filter(|evaluation| self.open.contains(&evaluation.id))
    }

    pub(crate) fn open_evaluations(&self) -> impl Iterator<Item = &Evaluation> {
        self.open.iter().filter_map(|id| self.evaluations.get(id))
    }
}
