//! The record of what was changed on the host, so that exactly that can be undone.
//! It lives in `/run`, and so ends with the changes themselves at a reboot.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::lock::{Lock, make_private};
use crate::Error;

const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub(super) bridges: BTreeSet<String>,
    /// Addresses that were put on bridges, by the bridge's name.
    pub(super) addresses: BTreeSet<(String, IpNet)>,
    /// Old values.
    pub(super) sysctls: BTreeMap<String, String>,
    pub(super) ipv4_forwarding: Option<Forwarding>,
    pub(super) ipv6_forwarding: Option<Forwarding>,
    pub(super) folders: BTreeSet<PathBuf>,
    pub(super) mounts: BTreeSet<PathBuf>,
}

/// How things stood when forwarding had to be turned on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Forwarding {
    /// Interfaces that did not forward, and still must not to each other.
    pub(super) unrouted: BTreeSet<String>,
    pub(super) already_on: BTreeSet<String>,
    /// Interfaces whose `accept_ra` went from 1 to 2.
    pub(super) raised: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    changes: T,
}

/// The record, locked against other threads and processes.
pub(super) struct Changes {
    pub(super) record: Record,
    path: PathBuf,
    _lock: Lock,
}

impl Changes {
    pub(super) fn open(folder: &Path) -> Result<Self, Error> {
        make_private(folder).map_err(Error::file("make folder", folder))?;
        let lock = Lock::file(&folder.join("lock"))?;
        let path = folder.join("changes.json");
        let record = match fs::read(&path) {
            Ok(bytes) => decode(&bytes, &path)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Record::default(),
            Err(error) => return Err(Error::file("read", &path)(error)),
        };
        Ok(Self { record, path, _lock: lock })
    }

    /// Call it before the effect that it notes.
    pub(super) fn update<T>(&mut self, edit: impl FnOnce(&mut Record) -> T) -> Result<(), Error> {
        let before = self.record.clone();
        edit(&mut self.record);
        if self.record == before {
            return Ok(());
        }
        (serde_json::to_vec_pretty(&Stored { version: VERSION, changes: &self.record }))
            .map_err(io::Error::from)
            .and_then(|bytes| linux::fs::write_atomic_unsynced(&self.path, &bytes, 0o600))
            .map_err(Error::file("write", &self.path))
    }
}

fn decode(bytes: &[u8], path: &Path) -> Result<Record, Error> {
    let unreadable = |error: serde_json::Error| Error::file("read", path)(error.into());
    let stored: Stored<serde_json::Value> = serde_json::from_slice(bytes).map_err(unreadable)?;
    if stored.version > VERSION {
        return Err(Error::Newer(path.display().to_string()));
    }
    Record::deserialize(stored.changes).map_err(unreadable)
}
