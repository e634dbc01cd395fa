//! What a task's files were rendered from, so that the next agent knows whether they are stale.
//! It holds no secret. If it is lost, the files themselves are compared.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use model::{Answer, Query};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// A file's inode, length, and the seconds and nanoseconds of its last change.
pub(super) type Stamp = (u64, u64, i64, i64);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Basis {
    /// Each without its secrets.
    pub answers: Vec<(Query, Answer)>,
    pub files: BTreeMap<String, Option<Stamp>>,
}

/// Templates are known by their positions, which no edit changes without replacing the allocation.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    #[serde(skip)]
    path: PathBuf,
    version: u32,
    /// Rendered files are not synced, so they count for nothing after a reboot.
    boot_id: String,
    pub written: BTreeMap<usize, Basis>,
    /// Those that have changed, and whose `change_mode` has yet to be carried out.
    pub owed: BTreeSet<usize>,
}

impl Ledger {
    pub(super) fn load(path: PathBuf, boot_id: &str) -> Self {
        let found = std::fs::read(&path).ok().and_then(|text| serde_json::from_slice(&text).ok());
        let found = found.filter(|it: &Self| it.version == VERSION && it.boot_id == boot_id);
        Self { path, version: VERSION, boot_id: boot_id.to_owned(), ..found.unwrap_or_default() }
    }

    pub(super) fn save(&self) -> Result<(), String> {
        let write = |text: Vec<u8>| linux::fs::write_atomic_unsynced(&self.path, &text, 0o600);
        let written = serde_json::to_vec(self).map_err(Into::into).and_then(write);
        written.map_err(|cause| format!("cannot write {}: {cause}", self.path.display()))
    }
}
