//! Removes this node's containers once their allocation has no use for them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use engine::Listed;
use model::{AllocId, Support, Timestamp};

use super::{ALLOC_LABEL, Docker, NODE_LABEL, holder, lock};

impl Docker {
    /// Removes an allocation's holder, and what a killed shim left. Its tasks must have ended.
    /// What Docker does not remove now is a stray later.
    pub async fn release(self: &Arc<Self>, alloc: AllocId) {
        lock(&self.holders).remove(&alloc);
        if self.presence.borrow().support != Support::Available {
            return;
        }
        let remove = move |docker: &Self| {
            let all = docker.engine.list(&format!("{ALLOC_LABEL}={alloc}"))?;
            let mut unwanted = all.iter().filter(|container| docker.may_remove(container));
            unwanted.try_for_each(|container| docker.engine.remove(&container.id))
        };
        if let Err(error) = self.call(remove).await {
            tracing::warn!(alloc = %alloc.short(), "cannot remove a container yet: {error}");
        }
    }

    /// Looks for strays whenever Docker appears, and at intervals. `open` gives the allocations
    /// that are not over. It never returns.
    pub async fn collect_strays(self: Arc<Self>, open: impl Fn() -> BTreeSet<AllocId>) {
        let mut presence = self.presence();
        loop {
            let _ = presence.wait_for(|now| now.support == Support::Available).await;
            if self.policy.strays.enabled
                && let Err(error) = self.sweep(&open).await
            {
                tracing::warn!("cannot collect stray containers: {error}");
            }
            let _ = tokio::time::timeout(self.policy.strays.period, presence.changed()).await;
        }
    }

    async fn sweep(
        self: &Arc<Self>,
        open: &impl Fn() -> BTreeSet<AllocId>,
    ) -> Result<(), engine::Error> {
        let label = format!("{NODE_LABEL}={}", self.node_id);
        let all = self.call(move |docker| docker.engine.list(&label)).await?;
        // Asked second, so that it has the allocation of every container that was listed.
        let open = open();
        for container in all.into_iter().filter(|it| self.may_remove(it)) {
            let alloc = container.labels.get(ALLOC_LABEL).and_then(|id| id.parse().ok());
            let age = Timestamp::now().as_second().saturating_sub(container.created);
            let age = Duration::from_secs(age.try_into().unwrap_or(0));
            if alloc.is_none_or(|id| open.contains(&id)) || age < self.policy.strays.creation_grace
            {
                continue;
            }
            let id = container.id.clone();
            if self.policy.strays.dry_run {
                tracing::info!(%id, "found a stray container, and left it since dry_run is set");
                continue;
            }
            match self.call(move |docker| docker.engine.remove(&container.id)).await {
                Ok(()) => tracing::info!(%id, "removed a stray container"),
                Err(error) => tracing::warn!(%id, "cannot remove a stray container: {error}"),
            }
        }
        Ok(())
    }

    fn may_remove(&self, container: &Listed) -> bool {
        let is_kept = !self.policy.removes_containers
            && container.state == "exited"
            && !container.labels.contains_key(holder::LABEL);
        container.labels.get(NODE_LABEL) == Some(&self.node_id.to_string()) && !is_kept
    }
}
