//! The snapshot of the catalog that the server answers from.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

const FILE: &str = "zone.json";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    /// An IP address, or a host's name.
    pub address: String,
    pub port: u16,
    pub weight: u16,
    pub tags: Vec<String>,
    pub datacenter: String,
    /// One that is not is never given out, but keeps its names known.
    pub is_healthy: bool,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Zone {
    version: u32,
    /// By name, in lower case.
    services: BTreeMap<String, Vec<Instance>>,
}

impl Zone {
    /// Each instance comes with its service's name.
    pub fn new<'a>(instances: impl IntoIterator<Item = (&'a str, Instance)>) -> Self {
        let mut services = BTreeMap::<_, Vec<_>>::new();
        for (name, instance) in instances {
            services.entry(name.to_ascii_lowercase()).or_default().push(instance);
        }
        Self { version: VERSION, services }
    }

    pub(crate) fn instances(&self, name: &str) -> &[Instance] {
        self.services.get(name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn has_datacenter(&self, name: &str) -> bool {
        self.services.values().flatten().any(|it| it.datacenter.eq_ignore_ascii_case(name))
    }

    /// The server notices by itself. The next agent writes it afresh, so it need not reach the disk.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        linux::fs::write_atomic_unsynced(&folder.join(FILE), &serde_json::to_vec(self)?, 0o644)
    }

    /// `None` if it is missing, damaged or newer.
    pub(crate) fn read(folder: &Path) -> Option<Self> {
        let zone: Self = serde_json::from_slice(&fs::read(folder.join(FILE)).ok()?).ok()?;
        (zone.version <= VERSION).then_some(zone)
    }
}
