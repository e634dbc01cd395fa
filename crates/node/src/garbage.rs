//! Removes finished allocations that the server still lists, when there are too many of them or the
//! disk is short of room. Only those that the server knows to be over go, so none can run twice.

use std::sync::{Arc, PoisonError, Weak};
use std::time::Duration;

use model::{AllocId, Timestamp};

use crate::Shared;
use crate::allocation::Allocation;

/// Those who follow a task's logs get this long to read the last lines.
const LAST_LINES: Duration = Duration::from_secs(10);

/// How long one removal is waited for before the next is begun.
const REMOVAL: Duration = Duration::from_secs(10);

impl Shared {
    pub(crate) fn trim_finished(&self) {
        let finished = self.finished();
        let surplus = finished.len().saturating_sub(self.settings.client.garbage.max_allocs);
        let surplus = finished[..surplus].iter().filter(|(ended, ..)| self.is_read(*ended));
        surplus.for_each(|(.., allocation)| allocation.discard());
    }

    pub(crate) async fn collect_garbage(node: Weak<Self>, interval: Duration) {
        loop {
            tokio::time::sleep(interval).await;
            let Some(node) = node.upgrade() else { return };
            node.trim_finished();
            node.make_room().await;
        }
    }

    async fn make_room(&self) {
        for (ended, id, allocation) in self.finished() {
            if !self.is_read(ended) || !self.is_disk_short() {
                return;
            }
            tracing::info!(alloc = %id.short(), "the disk is short of room; removing its files");
            allocation.discard();
            let mut all = self.allocations.subscribe();
            let _ = tokio::time::timeout(REMOVAL, all.wait_for(|all| !all.contains_key(&id))).await;
        }
    }

    /// With the time at which each ended, oldest first.
    fn finished(&self) -> Vec<(Timestamp, AllocId, Arc<Allocation>)> {
        let ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        let all = self.allocations.borrow();
        let over = all.iter().filter(|(id, each)| ledger.finished.contains(id) && each.is_over());
        let over = over.filter(|(_, each)| !each.keeps_files_for_successor());
        let dated = over.map(|(id, each)| {
            (each.progress.borrow().status.finished().unwrap_or_default(), *id, each.clone())
        });
        let mut dated: Vec<_> = dated.collect();
        dated.sort_by_key(|(ended, ..)| *ended);
        dated
    }

    fn is_read(&self, ended: Timestamp) -> bool {
        let grace = LAST_LINES.min(self.settings.client.garbage.interval);
        Timestamp::now().duration_since(ended).unsigned_abs() >= grace
    }

    fn is_disk_short(&self) -> bool {
        let limits = &self.settings.client.garbage;
        let exceeds = |total: u64, free: u64, percent: u64| {
            u128::from(total.saturating_sub(free)) * 100 > u128::from(total) * u128::from(percent)
        };
        rustix::fs::statvfs(&self.settings.alloc_dir).is_ok_and(|disk| {
            exceeds(disk.f_blocks, disk.f_bfree, limits.disk_percent)
                || exceeds(disk.f_files, disk.f_ffree, limits.inode_percent)
        })
    }
}
