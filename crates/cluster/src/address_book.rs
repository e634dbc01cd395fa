//! The servers that a machine was last told of, kept so that it finds them after a restart too.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    servers: BTreeSet<String>,
}

pub(crate) struct AddressBook {
    path: PathBuf,
    servers: Mutex<BTreeSet<String>>,
}

impl AddressBook {
    /// One that cannot be read counts as empty, since it only adds to the configuration.
    pub(crate) fn open(path: PathBuf) -> Self {
        let file = std::fs::read(&path).ok().and_then(|text| serde_json::from_slice(&text).ok());
        let servers = file.filter(|file: &File| file.version == FORMAT).map(|file| file.servers);
        Self { path, servers: Mutex::new(servers.unwrap_or_default()) }
    }

    pub(crate) fn servers(&self) -> BTreeSet<String> {
        self.servers.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn note(&self, servers: BTreeSet<String>) {
        let mut known = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
        // Servers that are only restarting are missing from the list, and must not be forgotten.
        if servers.is_subset(&known) {
            return;
        }
        known.clone_from(&servers);
        let text = serde_json::to_vec(&File { version: FORMAT, servers }).map_err(Into::into);
        if let Err(cause) = text.and_then(|it| linux::fs::write_atomic(&self.path, &it, 0o600)) {
            tracing::warn!("cannot note the servers in {}: {cause}", self.path.display());
        }
    }
}
