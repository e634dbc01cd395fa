//! The catalog: where each service can be reached, and how well it is.
//!
//! It is never written to. Nodes report registrations as part of an allocation's status, and the
//! catalog is those of the live allocations, so none can be left behind.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    AllocId, Allocation, DEFAULT, Index, JobId, NodeId, OnUpdate, Provider, TaskName, Timestamp,
    Weights,
};

/// One service of one allocation, with every reference resolved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registration {
    pub id: String,
    pub name: String,
    pub provider: Provider,
    /// The task in whose block it stands.
    pub task: Option<TaskName>,
    pub datacenter: String,
    /// An IP address without brackets, or a host's name.
    pub address: String,
    /// Zero if it has none.
    pub port: u16,
    pub tags: Vec<String>,
    pub meta: BTreeMap<String, String>,
    /// These two are empty in the catalog, where they have taken the others' place if they should.
    pub canary_tags: Vec<String>,
    pub canary_meta: BTreeMap<String, String>,
    pub tagged_addresses: BTreeMap<String, String>,
    pub weights: Weights,
    pub checks: Vec<CheckState>,
    /// Whether a group's service is out of the catalog only while a task restarts.
    #[serde(default)]
    pub is_draining: bool,
    /// Set if the mesh can reach it.
    #[serde(default)]
    pub proxy: Option<crate::ProxyAddress>,
}

impl Registration {
    /// Each with its own port, if it is written with one, or else the service's.
    pub fn tagged_endpoints(&self) -> BTreeMap<String, (String, u16)> {
        let with_port = |text: &str| {
            let (host, port) = text.rsplit_once(':')?;
            let bracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            let host = bracketed.or(Some(host).filter(|host| !host.contains(':')))?;
            Some((host.to_owned(), port.parse().ok()?))
        };
        let split = |(tag, text): (&String, &String)| {
            (tag.clone(), with_port(text).unwrap_or_else(|| (text.clone(), self.port)))
        };
        self.tagged_addresses.iter().map(split).collect()
    }

    /// That of its worst check; never `Pending`.
    pub fn health(&self) -> CheckStatus {
        let any = |status| self.checks.iter().any(|check| check.health() == status);
        let mut worst_first = [CheckStatus::Critical, CheckStatus::Warning].into_iter();
        worst_first.find(|status| any(*status)).unwrap_or(CheckStatus::Passing)
    }
}

crate::words! {
    CheckStatus {
        Pending = "pending",
        Passing = "passing",
        Warning = "warning",
        Critical = "critical",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckState {
    pub id: String,
    pub name: String,
    /// Such as `http`.
    pub kind: String,
    pub notes: String,
    pub on_update: OnUpdate,
    pub status: CheckStatus,
    /// When it took that status.
    pub since: Timestamp,
    /// Whether an edit gave it to a registered service, which must not be down until it has run.
    pub is_added: bool,
    /// Of its last run. Only a change of `status` is sure to be saved and reported.
    pub checked: Timestamp,
    pub output: String,
    pub http_status: Option<u16>,
}

impl CheckState {
    /// What it says of its service; never `Pending`.
    pub fn health(&self) -> CheckStatus {
        match self.status {
            CheckStatus::Pending if self.is_added => CheckStatus::Passing,
            CheckStatus::Pending => CheckStatus::Critical,
            known => known,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    pub service: Registration,
    pub alloc: AllocId,
    pub job: JobId,
    pub node: NodeId,
    /// The allocation's.
    pub create_index: Index,
    pub modify_index: Index,
}

impl Instance {
    /// Whether it is seen by those who know nothing of namespaces, as Consul's clients do.
    pub fn is_global(&self) -> bool {
        self.service.provider == Provider::Consul || self.job.namespace.as_str() == DEFAULT
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Catalog(BTreeMap<AllocId, Arc<[Instance]>>);

/// How one catalog differs from another. An allocation with no instances has left.
pub type CatalogChanges = BTreeMap<AllocId, Arc<[Instance]>>;

impl Catalog {
    pub fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.all().filter(|instance| !instance.service.is_draining)
    }

    /// For a job's own templates. If a restart changed what they see, it would cause another.
    pub fn instances_seen_by(&self, job: &JobId) -> impl Iterator<Item = &Instance> {
        self.all().filter(move |instance| !instance.service.is_draining || instance.job == *job)
    }

    fn all(&self) -> impl Iterator<Item = &Instance> {
        self.0.values().flat_map(|instances| instances.iter())
    }

    /// Those that are draining too.
    pub fn of(&self, allocation: AllocId) -> Option<&Arc<[Instance]>> {
        self.0.get(&allocation)
    }

    /// What follows from an allocation as it is now.
    pub fn change_by(&self, allocation: &Allocation) -> Option<CatalogChanges> {
        let old = self.0.get(&allocation.id).map_or(&[][..], |instances| instances);
        let instance = |service: &Registration| {
            let service = as_published(service.clone(), allocation.is_canary());
            let same = old.iter().find(|old| old.service == service);
            Instance {
                alloc: allocation.id,
                job: allocation.job_id.clone(),
                node: allocation.node_id,
                create_index: allocation.stamps.create_index,
                modify_index: same.map_or(allocation.stamps.modify_index, |same| same.modify_index),
                service,
            }
        };
        let offered = allocation.status.services.iter().filter(|_| allocation.is_live());
        let new: Vec<_> = offered.map(instance).collect();
        (new != old).then(|| [(allocation.id, new.into())].into())
    }

    pub fn changes_since(&self, earlier: &Self) -> CatalogChanges {
        let is_same = |id, now| earlier.0.get(id).is_some_and(|then| Arc::ptr_eq(then, now));
        let changed = self.0.iter().filter(|(id, now)| !is_same(id, now));
        let gone = earlier.0.keys().filter(|id| !self.0.contains_key(id));
        let changed = changed.map(|(id, now)| (*id, now.clone()));
        changed.chain(gone.map(|id| (*id, Arc::default()))).collect()
    }

    pub fn apply(&mut self, changes: CatalogChanges) {
        for (id, instances) in changes {
            if instances.is_empty() {
                self.0.remove(&id)
            } else {
                self.0.insert(id, instances)
            };
        }
    }
}

/// The server chooses, so that a promotion changes the tags in the commit that stops the old ones.
fn as_published(mut service: Registration, is_canary: bool) -> Registration {
    let tags = std::mem::take(&mut service.canary_tags);
    let meta = std::mem::take(&mut service.canary_meta);
    if is_canary && !tags.is_empty() {
        service.tags = tags;
    }
    if is_canary && !meta.is_empty() {
        service.meta = meta;
    }
    service
}

/// Each service, with the tags of all its instances.
pub fn tags_by_name<'a>(
    instances: impl Iterator<Item = &'a Instance>,
) -> BTreeMap<String, BTreeSet<String>> {
    let mut found: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for Instance { service, .. } in instances {
        found.entry(service.name.clone()).or_default().extend(service.tags.iter().cloned());
    }
    found
}

/// Picks `count` instances for `key`, so that few picks change when one comes or goes.
pub fn choose<T>(mut instances: Vec<T>, id: fn(&T) -> &String, count: usize, key: &str) -> Vec<T> {
    // FNV-1a and a final mix, spelt out because a pick must outlast an upgrade.
    let score = |instance: &T| {
        let bytes = key.bytes().chain([0]).chain(id(instance).bytes());
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        let hash = bytes.fold(0xcbf2_9ce4_8422_2325, step);
        (hash ^ (hash >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    instances.sort_by_cached_key(score);
    instances.truncate(count);
    instances
}

/// `host:port`, with brackets round an IPv6 address.
pub fn host_and_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
