//! `stop_on_client_after`: an allocation that must not run for long with no server.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use model::{EventKind, format_duration};

use super::{Allocation, until};

impl Allocation {
    /// Comes before a start, as after a reboot: it may have been replaced by now.
    pub(super) async fn await_server(&self) {
        if self.wanted.borrow().spec.stop_on_client_after.is_some() {
            until(&self.node.is_linked, |is_linked| *is_linked).await;
        }
    }

    /// Never returns. An agent that starts counts from then.
    pub(super) async fn stop_when_cut_off(&self) {
        let (mut wanted, mut link) = (self.wanted.subscribe(), self.node.is_linked.subscribe());
        let mut since = None;
        loop {
            let patience = wanted.borrow_and_update().spec.stop_on_client_after;
            let is_counting =
                patience.is_some() && !*link.borrow_and_update() && !self.is_stopped();
            since = is_counting.then(|| since.unwrap_or_else(Instant::now));
            let left =
                patience.zip(since).map(|(most, since)| most.saturating_sub(since.elapsed()));
            tokio::select! {
                biased;
                _ = wanted.changed() => {}
                _ = link.changed(), if patience.is_some() => {}
                () = tokio::time::sleep(left.unwrap_or_default()), if left.is_some() => {
                    self.give_up(patience.unwrap_or_default());
                }
            }
        }
    }

    fn give_up(&self, patience: Duration) {
        let message = format!(
            "Stopping: the node has had no server for the stop_on_client_after of {}",
            format_duration(patience)
        );
        tracing::warn!(alloc = %self.id.short(), "{message}");
        self.announce(EventKind::CutOff, &message);
        // An assignment that is being taken up must not write over this.
        let _ledger = self.node.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        let mut wanted = self.wanted.borrow().clone();
        (wanted.assigned.stop, wanted.is_given_up) = (true, true);
        self.want(wanted);
    }
}
