//! The catalog and the key-value store, as templates and Consul's clients see them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{AllocId, CheckStatus, Instance, JobId, Node, NodeId, PartitionName, Stamps, Weights};

pub const MAX_KEY_BYTES: usize = 1024;
pub const MAX_VALUE_BYTES: usize = 512 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyValue {
    pub key: String,
    /// In base64.
    pub value: String,
    /// The writer's own, with no meaning here.
    pub flags: u64,
    pub stamps: Stamps,
}

/// Which instances a reader sees.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outlook {
    /// That of Consul's clients.
    Global,
    Namespace(PartitionName),
}

impl Outlook {
    pub fn sees(&self, instance: &Instance) -> bool {
        match self {
            Self::Global => instance.is_global(),
            Self::Namespace(name) => instance.job.namespace == *name,
        }
    }
}

/// An instance, without what changes at every check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub id: String,
    pub name: String,
    pub address: String,
    pub port: u16,
    pub tags: Vec<String>,
    pub meta: BTreeMap<String, String>,
    #[serde(default)]
    pub tagged_endpoints: BTreeMap<String, (String, u16)>,
    pub weights: Weights,
    pub health: CheckStatus,
    pub alloc: AllocId,
    pub job: JobId,
    pub node: NodeListing,
}

impl Listing {
    pub fn new(Instance { service, alloc, job, .. }: &Instance, node: &Node) -> Self {
        Self {
            id: service.id.clone(),
            name: service.name.clone(),
            address: service.address.clone(),
            port: service.port,
            tags: service.tags.clone(),
            meta: service.meta.clone(),
            tagged_endpoints: service.tagged_endpoints(),
            weights: service.weights,
            health: service.health(),
            alloc: *alloc,
            job: job.clone(),
            node: node.into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeListing {
    pub id: NodeId,
    pub name: String,
    pub address: String,
    pub datacenter: String,
    pub meta: BTreeMap<String, String>,
}

impl From<&Node> for NodeListing {
    fn from(node: &Node) -> Self {
        Self {
            id: node.id,
            name: node.name.clone(),
            address: node.property("attr.unique.network.ip-address").unwrap_or_default(),
            datacenter: node.datacenter.clone(),
            meta: node.meta.clone(),
        }
    }
}
