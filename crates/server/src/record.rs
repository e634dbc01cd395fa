//! What the store holds: one JSON record for each key.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::{
    AllocId, Allocation, ClusterId, EvalId, Evaluation, Index, JobId, JobVersion, Node, Partition,
    PartitionKind, PartitionName, Stamps, Timestamp,
};
use model::{VariableHeader, VariableId};
use serde::{Deserialize, Serialize};
use store::Operation;

/// The version of the records below, and of the model types inside them.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    Cluster(ClusterRecord),
    Job(JobRecord),
    Version(Arc<JobVersion>),
    Source(Arc<SourceRecord>),
    Allocation(Arc<Allocation>),
    Evaluation(Box<Evaluation>),
    Deployment(Box<model::Deployment>),
    Node(Box<NodeRecord>),
    Partition(Partition),
    Access(crate::access::AccessRecord),
    Variable(VariableRecord),
    KeyValue(model::KeyValue),
    /// The key of the mesh's certificate authority, sealed as a variable is.
    Authority(VariableRecord),
    Intention(model::Intention),
    /// The fingerprint of the one key that may speak for a node.
    NodeKey(model::NodeId, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClusterRecord {
    pub id: ClusterId,
    pub epoch: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobRecord {
    pub id: JobId,
    /// The `index` of its newest version.
    pub current: Index,
    /// Hidden from the API, and kept only until its allocations are over.
    pub purged: bool,
    /// When its newest version's schedule last came due.
    #[serde(default)]
    pub launched: Option<Timestamp>,
    /// The versions that were marked stable, or not, against the word of their deployments.
    #[serde(default)]
    pub marked_stable: BTreeMap<Index, bool>,
    /// Newest first.
    #[serde(default)]
    pub scalings: Vec<Scaling>,
    pub stamps: Stamps,
}

/// One request to scale a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scaling {
    pub group: String,
    pub from: u32,
    /// `None` if it only left its remark.
    pub to: Option<i64>,
    pub remark: Remark,
    pub evaluation: Option<EvalId>,
    pub time: Timestamp,
    pub index: Index,
}

/// What an autoscaler says of its decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Remark {
    pub message: String,
    pub is_error: bool,
    pub meta: serde_json::Value,
}

impl JobRecord {
    /// Whether the version with this index was purged, even if the name is in use again.
    pub(crate) fn has_purged(&self, version: Index) -> bool {
        self.purged || version < self.stamps.create_index
    }
}

/// The text that a job version was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceRecord {
    pub version: Index,
    pub text: String,
    pub format: String,
    pub variable_flags: BTreeMap<String, String>,
    pub variable_files: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NodeRecord {
    pub node: Node,
    #[serde(default)]
    pub standing: model::Standing,
    pub stamps: Stamps,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct VariableRecord {
    pub header: VariableHeader,
    /// Its items, encrypted.
    pub sealed: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Change {
    Put(Record),
    Delete(Key),
}

/// Changes that are committed together or not at all. The state after each unit is valid.
pub(crate) type Unit = Vec<Change>;

/// The records that can be deleted.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Key {
    Job(JobId),
    Version(JobId, Index),
    Source(Index),
    /// By its version.
    Deployment(JobId, Index),
    Partition(PartitionKind, PartitionName),
    Variable(VariableId),
    Access(crate::access::AccessKey),
    Entry(String),
    /// By source and destination.
    Intention(String, String),
    Allocation(AllocId),
    Evaluation(EvalId),
    /// A key's, to a node's id.
    Claim(model::NodeId),
    Node(model::NodeId),
}

impl Key {
    fn text(&self) -> String {
        match self {
            Self::Job(id) => format!("job/{}/{id}", id.namespace),
            Self::Partition(kind, name) => format!("{kind}/{name}"),
            Self::Variable(id) => format!("variable/{}/{}", id.namespace, id.path),
            Self::Access(key) => key.text(),
            Self::Entry(key) => format!("kv/{key}"),
            Self::Intention(source, destination) => format!("intention/{destination}/{source}"),
            Self::Version(_, index) => format!("version/{index}"),
            Self::Deployment(_, index) => format!("deployment/{index}"),
            Self::Source(index) => format!("source/{index}"),
            Self::Allocation(id) => format!("allocation/{id}"),
            Self::Claim(id) => format!("node-key/{id}"),
            Self::Evaluation(id) => format!("evaluation/{id}"),
            Self::Node(id) => format!("node/{id}"),
        }
    }
}

impl Record {
    fn key(&self) -> String {
        match self {
            Self::Cluster(_) => "cluster".to_owned(),
            Self::Authority(_) => "authority".to_owned(),
            Self::Intention(it) => Key::Intention(it.source.clone(), it.destination.clone()).text(),
            Self::NodeKey(node, _) => Key::Claim(*node).text(),
            Self::Node(record) => Key::Node(record.node.id).text(),
            Self::Variable(it) => Key::Variable(it.header.id.clone()).text(),
            Self::Access(it) => it.key(),
            Self::KeyValue(it) => Key::Entry(it.key.clone()).text(),
            Self::Partition(it) => Key::Partition(it.kind, it.name.clone()).text(),
            Self::Job(job) => Key::Job(job.id.clone()).text(),
            Self::Version(version) => Key::Version(version.job.id.clone(), version.index).text(),
            Self::Deployment(it) => Key::Deployment(it.job_id.clone(), it.job_index).text(),
            Self::Source(source) => Key::Source(source.version).text(),
            Self::Allocation(allocation) => Key::Allocation(allocation.id).text(),
            Self::Evaluation(evaluation) => Key::Evaluation(evaluation.id).text(),
        }
    }
}

impl Change {
    /// As it is written by the commit with this index.
    pub(crate) fn stamped(&self, index: Index, now: Timestamp) -> Self {
        let mut change = self.clone();
        match &mut change {
            Self::Put(Record::Job(job)) => job.stamps.touch(index, now),
            Self::Put(Record::Allocation(it)) => Arc::make_mut(it).stamps.touch(index, now),
            Self::Put(Record::Evaluation(evaluation)) => evaluation.stamps.touch(index, now),
            Self::Put(Record::Variable(it)) => it.header.stamps.touch(index, now),
            Self::Put(Record::Access(it)) => it.stamps().touch(index, now),
            Self::Put(Record::KeyValue(it)) => it.stamps.touch(index, now),
            Self::Put(Record::Partition(partition)) => partition.stamps.touch(index, now),
            Self::Put(Record::Deployment(it)) => it.stamps.touch(index, now),
            Self::Put(Record::Node(node)) => node.stamps.touch(index, now),
            Self::Put(Record::NodeKey(..)) => {}
            Self::Put(Record::Authority(_) | Record::Intention(_)) => {}
            Self::Put(Record::Cluster(_) | Record::Version(_) | Record::Source(_))
            | Self::Delete(_) => {}
        }
        change
    }

    pub(crate) fn operation(&self) -> Operation {
        match self {
            Self::Put(record) => Operation::put(record.key(), record),
            Self::Delete(key) => Operation::delete(key.text()),
        }
    }
}

impl From<Allocation> for Change {
    fn from(allocation: Allocation) -> Self {
        Self::Put(Record::Allocation(allocation.into()))
    }
}

impl From<model::Deployment> for Change {
    fn from(deployment: model::Deployment) -> Self {
        Self::Put(Record::Deployment(Box::new(deployment)))
    }
}

impl From<NodeRecord> for Change {
    fn from(record: NodeRecord) -> Self {
        Self::Put(Record::Node(Box::new(record)))
    }
}

impl From<Evaluation> for Change {
    fn from(evaluation: Evaluation) -> Self {
        Self::Put(Record::Evaluation(Box::new(evaluation)))
    }
}
