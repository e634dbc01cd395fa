//! Which namespaces and node pools exist, and making and deleting them.

use std::collections::BTreeMap;

use model::PartitionKind::{Namespace, NodePool};
use model::{Job, Partition, PartitionKind, PartitionName, Stamps};

use crate::record::{Change, Key, Record, Unit};
use crate::state::State;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0} \"{1}\" not found; create it with {cure}", cure = match .0 {
        Namespace => format!("`bowline namespace apply {}`", .1),
        NodePool => "`bowline node pool apply`, or set `node_pool` in a node's configuration".into(),
    })]
    Unknown(PartitionKind, String),
    #[error("the {0} \"{1}\" is built in")]
    BuiltIn(PartitionKind, PartitionName),
    #[error("cannot delete the {0} \"{1}\": it still has the {2}")]
    InUse(PartitionKind, PartitionName, String),
}

/// By name: those that were made, the built-in ones, and the pools that nodes say they are in.
pub(crate) fn all(state: &State, kind: PartitionKind) -> BTreeMap<PartitionName, Partition> {
    let nodes = state.nodes.values().filter(|_| kind == NodePool);
    let of_nodes = nodes.map(|record| (record.node.pool.as_str(), ""));
    let implied = of_nodes.chain(kind.built_in().iter().copied()).filter_map(|(name, about)| {
        let (name, description) = (name.parse().ok()?, about.to_owned());
        let stamps = Stamps { create_index: 1, modify_index: 1, ..Stamps::default() };
        Some(Partition { kind, name, description, meta: BTreeMap::new(), stamps })
    });
    let made = state.partitions.values().filter(|partition| partition.kind == kind);
    implied.chain(made.cloned()).map(|partition| (partition.name.clone(), partition)).collect()
}

pub(crate) fn require(state: &State, kind: PartitionKind, name: &str) -> Result<(), Error> {
    let exists = is_built_in(kind, name)
        || name.parse().is_ok_and(|name| state.partitions.contains_key(&(kind, name)))
        || (kind == NodePool && state.nodes.values().any(|record| record.node.pool == name));
    if exists { Ok(()) } else { Err(Error::Unknown(kind, name.to_owned())) }
}

pub(super) fn admit(state: &State, job: &Job) -> Result<(), Error> {
    require(state, Namespace, job.id.namespace.as_str())?;
    require(state, NodePool, &job.node_pool)
}

pub(crate) fn apply(state: &State, mut partition: Partition) -> Result<Unit, Error> {
    let (kind, name) = (partition.kind, partition.name.clone());
    if kind == NodePool && is_built_in(kind, name.as_str()) {
        return Err(Error::BuiltIn(kind, name));
    }
    if let Some(old) = state.partitions.get(&(kind, name)) {
        partition.stamps = old.stamps;
    }
    Ok(vec![Change::Put(Record::Partition(partition))])
}

pub(crate) fn delete(
    state: &State,
    kind: PartitionKind,
    name: PartitionName,
) -> Result<Unit, Error> {
    require(state, kind, name.as_str())?;
    if is_built_in(kind, name.as_str()) {
        return Err(Error::BuiltIn(kind, name));
    }
    let mut jobs = state.jobs.keys().filter_map(|id| state.job(id));
    let job = jobs.find(|job| {
        let is_inside = match kind {
            Namespace => job.record.id.namespace == name,
            NodePool => job.current.job.node_pool == name.as_str(),
        };
        is_inside && !state.is_over(*job)
    });
    let mut nodes = state.nodes.values().map(|record| &record.node);
    let node = nodes.find(|node| kind == NodePool && node.pool == name.as_str());
    let user = job.map(|job| format!("job \"{}\"", job.record.id));
    let variable = state.variables.keys().find(|id| kind == Namespace && id.namespace == name);
    let user = user.or(variable.map(|id| format!("variable {:?}", id.path)));
    match user.or(node.map(|node| format!("node {:?}", node.name))) {
        Some(user) => Err(Error::InUse(kind, name, user)),
        None => Ok(vec![Change::Delete(Key::Partition(kind, name))]),
    }
}

fn is_built_in(kind: PartitionKind, name: &str) -> bool {
    kind.built_in().iter().any(|(known, _)| *known == name)
}
