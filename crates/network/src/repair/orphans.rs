//! Sandboxes that outlived the agent's records of them.
//!
//! The bridge, the table, the leases and the namespaces' folder may all be shared, so none is ever
//! searched. A copy of each intent in the agent's own folder is the proof of what it made.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use serde::Serialize;

use crate::record::VERSION;
use crate::{Error, Intent, Mode, Network};

const SUFFIX: &str = ".json";

pub(super) struct Notes {
    pub(super) folder: PathBuf,
    /// Held while an orphan is being deleted.
    collecting: Mutex<()>,
}

impl Notes {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, collecting: Mutex::default() }
    }

    /// Comes before an ADD. An allocation whose records were lost may meet its own orphan here.
    pub(super) fn begin(&self, network: &Network, intent: &Intent) -> Result<(), Error> {
        let id = &intent.arguments.container_id;
        if self.path(id).exists() {
            let _alone = self.collecting.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(orphan) = self.read(id) {
                if is_inhabited(orphan.namespace()) {
                    return Err(Error::Exists(orphan.namespace().to_owned()));
                }
                network.delete(&orphan)?;
            }
        }
        // The caller's record is the one that counts, so a full disk must not stop the ADD here.
        if let Err(error) = write(&self.path(id), intent) {
            tracing::warn!("cannot write {}: {error}", self.path(id).display());
        }
        Ok(())
    }

    /// Comes after a DEL. A note that stays costs only another DEL.
    pub(super) fn end(&self, id: &str) {
        let _ = fs::remove_file(self.path(id));
    }

    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}{SUFFIX}"))
    }

    fn read(&self, id: &str) -> Option<Intent> {
        let intent: Intent = serde_json::from_slice(&fs::read(self.path(id)).ok()?).ok()?;
        (intent.arguments.container_id == id).then_some(intent)
    }

    fn ids(&self) -> BTreeSet<String> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries
            .filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(SUFFIX)?.into()))
            .collect()
    }
}

impl Network {
    /// Deletes each sandbox that this agent made, that `is_known` to it no more, and that has no
    /// process inside. Then sends GC to the configured networks that it uses. Gives lines for the log.
    pub fn collect_orphans(&self, is_known: impl Fn(&str) -> bool) -> Vec<String> {
        let Some(notes) = self.keeper.get().map(|keeper| &keeper.notes) else { return Vec::new() };
        let (mut lines, mut networks) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for id in notes.ids() {
            let _alone = notes.collecting.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(intent) = notes.read(&id) else { continue };
            let is_orphan = !is_known(&id) && !is_inhabited(intent.namespace());
            if is_orphan {
                lines.push(match self.delete(&intent) {
                    Ok(()) => format!("removed the network of {id}, an allocation that is gone"),
                    Err(error) => {
                        format!("cannot remove the network of {id}, which is gone: {error}")
                    }
                });
            }
            if intent.configured && intent.list.cni_version >= cni::Command::Gc.since() {
                let live = networks.entry(intent.list.name.clone()).or_default();
                live.extend((!is_orphan).then_some(intent));
            }
        }
        for (name, live) in networks {
            match self.gc(&Mode::Cni(name.clone()), &live) {
                // The node's description says why a network cannot be used.
                Ok(_) | Err(Error::Unusable { .. }) => {}
                Err(error) => lines.push(format!("GC of CNI network {name:?} failed: {error}")),
            }
        }
        lines
    }
}

/// Fails if a newer Bowline wrote any file in the folder of [`super::Holdings`]. Changes nothing.
pub fn refuse_newer(folder: &Path) -> Result<(), Error> {
    let version = |path: &Path| {
        serde_json::from_slice::<serde_json::Value>(&fs::read(path).ok()?).ok()?["version"].as_u64()
    };
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if let Some(found) = version(&path).filter(|found| *found > VERSION.into()) {
            return Err(Error::NewerFile { path, found });
        }
    }
    Ok(())
}

/// Private, since a network's configuration can hold secrets.
pub(super) fn write(path: &Path, value: &impl Serialize) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    linux::fs::write_atomic_unsynced(path, &serde_json::to_vec(value)?, 0o600)
}

/// Whether any process is in the namespace. When in doubt, one is.
fn is_inhabited(namespace: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).map(|it| (it.dev(), it.ino()));
    let wanted = match identity(namespace) {
        Ok(wanted) => wanted,
        Err(error) => return error.kind() != io::ErrorKind::NotFound,
    };
    let is_inside = |it: fs::DirEntry| identity(&it.path().join("ns/net")).ok() == Some(wanted);
    fs::read_dir("/proc").map_or(true, |processes| processes.flatten().any(is_inside))
}
