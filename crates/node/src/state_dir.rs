//! The layout of the node's state directory, which no task can reach.

use std::fs;
use std::path::{Path, PathBuf};

use model::AllocId;

#[derive(Clone)]
pub(crate) struct StateDir(pub PathBuf);

impl StateDir {
    pub(crate) fn database(&self) -> PathBuf {
        self.0.join("bowline.db")
    }

    pub(crate) fn networks(&self) -> PathBuf {
        self.0.join("networks")
    }

    pub(crate) fn dns(&self) -> PathBuf {
        self.0.join("dns")
    }

    pub(crate) fn id_file(&self) -> PathBuf {
        self.0.join("bowline.id")
    }

    /// Holds runs, `hosts` and `resolv.conf`. It is made before the allocation's other folders and
    /// cgroups and removed after them, and so proves that they are this agent's.
    pub(crate) fn allocation(&self, id: AllocId) -> PathBuf {
        self.0.join("allocations").join(id.to_string())
    }

    pub(crate) fn run(&self, id: AllocId, task: &str, number: u32) -> PathBuf {
        self.allocation(id).join(format!("{task}.run{number}"))
    }

    pub(crate) fn allocations(&self) -> impl Iterator<Item = AllocId> {
        names_in(&self.0.join("allocations")).filter_map(|name| name.parse().ok())
    }

    /// Each run's task and directory.
    pub(crate) fn runs(&self, id: AllocId) -> impl Iterator<Item = (String, PathBuf)> {
        let dir = self.allocation(id);
        names_in(&dir).filter_map(move |name| {
            let (task, number) = name.rsplit_once(".run")?;
            number.parse::<u32>().is_ok().then(|| (task.to_owned(), dir.join(&name)))
        })
    }
}

fn names_in(dir: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}
