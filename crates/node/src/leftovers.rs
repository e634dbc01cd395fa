//! Removes the cgroups and folders of allocations that are gone.
//!
//! Other agents, and Nomad, may share `alloc_dir` and the cgroup parent. So neither is ever
//! searched: only what has a folder in this node's state directory is touched.

use std::collections::BTreeSet;
use std::sync::Arc;

use drivers::{AllocDir, DirError};
use model::AllocId;

use crate::{Shared, blocking};

impl Shared {
    pub(crate) fn alloc_dir(&self, id: AllocId) -> AllocDir {
        AllocDir::new(self.settings.alloc_dir.join(id.to_string()))
    }

    /// Blocks. Call it only for an allocation none of whose tasks is running.
    pub(crate) fn remove_runs(&self, id: AllocId) {
        for (task, run_dir) in self.state_dir.runs(id) {
            self.drivers.remove_run(&run_dir, id, &task);
        }
    }

    pub(crate) async fn remove_files(self: Arc<Self>, id: AllocId) -> Result<(), DirError> {
        blocking(move || {
            self.remove_runs(id);
            self.alloc_dir(id).remove()?;
            let path = self.state_dir.allocation(id);
            linux::tree::remove(&path).map_err(|cause| DirError::Remove { path, cause })
        })
        .await
    }

    /// From now on, removes stray containers and unused images. Every allocation must be known.
    pub(crate) fn collect_from_docker(self: &Arc<Self>) {
        let (node, docker) = (self.clone(), self.drivers.docker());
        tokio::spawn(docker.clone().collect_images());
        tokio::spawn(docker.clone().collect_strays(move || {
            let all = node.allocations.borrow();
            all.iter().filter(|(_, allocation)| !allocation.is_over()).map(|(id, _)| *id).collect()
        }));
    }

    /// An orphan that the server names as `open` is taken up again with its files, and one that is
    /// `finished` keeps them for as long as it is named.
    pub(crate) fn collect(
        self: &Arc<Self>,
        orphans: &mut BTreeSet<AllocId>,
        open: &BTreeSet<AllocId>,
        finished: &BTreeSet<AllocId>,
    ) {
        orphans.retain(|id| !open.contains(id));
        for id in orphans.extract_if(.., |id| !finished.contains(id)) {
            let removal = self.clone().remove_files(id);
            tokio::spawn(async move {
                match removal.await {
                    Ok(()) => tracing::info!(alloc = %id.short(), "removed an orphan's files"),
                    Err(error) => tracing::warn!("{error}"),
                }
            });
        }
    }
}
