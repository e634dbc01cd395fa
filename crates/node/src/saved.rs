//! What an earlier agent left in the state directory. Reading it changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use drivers::Drivers;
use model::{AllocId, NodeId};
use store::{Sqlite, Store};

use crate::record::{FORMAT, Header, Progress, Record, Wanted};
use crate::{Error, StateDir};

/// A node's state, found fit to run on.
pub struct Saved {
    /// Neither is there on a new node.
    pub(crate) store: Option<Sqlite>,
    pub(crate) header: Option<Header>,
    pub(crate) allocations: Vec<(Wanted, Progress)>,
    /// Allocations that have a folder and no record. None of their tasks is running.
    pub(crate) orphans: BTreeSet<AllocId>,
}

impl Saved {
    /// Fails on state that is damaged or newer, or that has lost track of a running task.
    pub fn read(state_dir: &Path) -> Result<Self, Error> {
        let dir = StateDir(state_dir.to_owned());
        network::repair::refuse_newer(&dir.networks())?;
        let path = dir.database();
        let mut store = Sqlite::open_existing(&path, FORMAT)?;
        let (mut header, mut wanted, mut progress) = (None, Vec::new(), BTreeMap::new());
        for (key, value) in store.as_mut().map(Store::load).transpose()?.unwrap_or_default() {
            let unreadable = |cause| Error::Record { path: path.clone(), key, cause };
            match serde_json::from_str(&value).map_err(unreadable)? {
                Record::Header(found) => header = Some(found),
                Record::Wanted(found) => wanted.push(found),
                Record::Progress(id, found) => drop(progress.insert(id, *found)),
            }
        }
        let known: BTreeSet<_> = wanted.iter().map(|wanted| wanted.assigned.id).collect();
        let (mut orphans, mut pids) = (BTreeSet::new(), Vec::new());
        for id in dir.allocations() {
            let recorded = |task: &str| {
                let runs =
                    progress.get(&id).and_then(|progress: &Progress| progress.runs.get(task));
                known.contains(&id).then(|| dir.run(id, task, runs.map_or(0, |runs| runs.number)))
            };
            for (task, run_dir) in dir.runs(id) {
                let pid = Drivers::running_pid(&run_dir)?;
                let is_unrecorded = recorded(&task) != Some(run_dir);
                pids.extend(pid.filter(|_| is_unrecorded).map(|pid| pid.to_string()));
            }
            orphans.extend((!known.contains(&id)).then_some(id));
        }
        if !pids.is_empty() {
            return Err(Error::Unrecorded { path, pids: pids.join(" ") });
        }
        let with_progress = |wanted: Wanted| {
            let progress = progress.remove(&wanted.assigned.id).unwrap_or_default();
            (wanted, progress)
        };
        let allocations = wanted.into_iter().map(with_progress).collect();
        Ok(Self { store, header, allocations, orphans })
    }
}

/// The header to go on with. The id is also kept apart from the database, so that a node which
/// loses that is still given its allocations.
pub(crate) fn identify(found: Option<Header>, id_file: PathBuf) -> Header {
    let spare = fs::read_to_string(&id_file).ok().and_then(|text| text.trim().parse().ok());
    let fresh = || Header { node: spare.unwrap_or_else(NodeId::random), generation: None };
    let header = found.unwrap_or_else(fresh);
    let line = format!("{}\n", header.node);
    if spare != Some(header.node)
        && let Err(error) = linux::fs::write_atomic_unsynced(&id_file, line.as_bytes(), 0o600)
    {
        tracing::warn!("cannot write {}: {error}", id_file.display());
    }
    header
}
