//! Namespaces, which divide jobs, and node pools, which divide nodes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{DEFAULT, PartitionName, Stamps};

/// The node pool that holds every node.
pub const ALL_POOLS: &str = "all";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    pub kind: PartitionKind,
    pub name: PartitionName,
    pub description: String,
    pub meta: BTreeMap<String, String>,
    pub stamps: Stamps,
}

crate::words! {
    #[derive(PartialOrd, Ord)]
    PartitionKind { Namespace = "namespace", NodePool = "node pool" }
}

impl PartitionKind {
    /// The names that always exist, each with its description.
    pub fn built_in(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Namespace => &[(DEFAULT, "For jobs that name no namespace")],
            Self::NodePool => &[(ALL_POOLS, "Every node"), (DEFAULT, "Nodes that name no pool")],
        }
    }
}
