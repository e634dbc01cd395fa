//! What templates ask of the cluster, and what they are told.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    GroupName, Items, Job, JobId, KeyValue, Listing, NodeId, NodeListing, Outlook, TaskName,
    VariableHeader, VariableId,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    Variable(VariableId),
    /// Those whose paths start with this one.
    Variables(VariableId),
    /// Of the service with this name, whatever their health.
    Instances(Outlook, String),
    InstancesOn(NodeId),
    Services(Outlook),
    Nodes,
    Key(String),
    /// Those that start with this.
    Keys(String),
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(id) => write!(f, "the variable {id}"),
            Self::Variables(prefix) => write!(f, "the list of variables {prefix}"),
            Self::Instances(_, name) => write!(f, "the service {name:?}"),
            Self::InstancesOn(node) => write!(f, "the services on node {node}"),
            Self::Services(_) => f.write_str("the list of services"),
            Self::Nodes => f.write_str("the list of nodes"),
            Self::Key(key) => write!(f, "the key {key:?}"),
            Self::Keys(prefix) => write!(f, "the keys below {prefix:?}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Absent,
    /// With the reason and the cure.
    Refused(String),
    Variable(VariableHeader, Items),
    Variables(Vec<VariableHeader>),
    Instances(Vec<Listing>),
    /// Each with its tags.
    Services(BTreeMap<String, BTreeSet<String>>),
    Nodes(Vec<NodeListing>),
    Keys(Vec<KeyValue>),
}

impl Answer {
    /// Changes whenever the answer does, and gives no secret away.
    pub fn without_secrets(&self) -> Self {
        match self {
            Self::Variable(header, _) => Self::Variable(header.clone(), Items::default()),
            Self::Keys(entries) => {
                let outline = |it: &KeyValue| KeyValue { value: String::new(), ..it.clone() };
                Self::Keys(entries.iter().map(outline).collect())
            }
            Self::Absent
            | Self::Refused(_)
            | Self::Variables(_)
            | Self::Instances(_)
            | Self::Services(_)
            | Self::Nodes(_) => self.clone(),
        }
    }
}

/// The task on whose behalf a node asks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Asker {
    pub job: JobId,
    pub group: GroupName,
    pub task: TaskName,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Question {
    pub asker: Asker,
    pub query: Query,
}

/// The variables that a task may read, as in Nomad. A launched job has those of its parent.
pub fn readable_paths(job: &Job, group: &GroupName, task: &TaskName) -> [String; 4] {
    // A submitted job can name any parent, but only a real child is named after it.
    let (id, parent) = (job.id.as_str(), job.origin.as_ref().map(|origin| origin.parent.as_str()));
    let job = parent.filter(|parent| id.starts_with(&format!("{parent}/"))).unwrap_or(id);
    ["".to_owned(), format!("/{job}"), format!("/{job}/{group}"), format!("/{job}/{group}/{task}")]
        .map(|rest| format!("nomad/jobs{rest}"))
}
