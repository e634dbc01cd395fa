//! `stop_on_client_after`: an allocation that must not run for long with no server.

use std::sync::PoisonError;
use std::time::Duration;

use model::{EventKind, format_duration};
use tokio::sync::watch;
use tokio::time::Instant;

use super::Allocation;

/// Since when the node has had no server. An agent that starts counts from then.
pub(crate) struct CutOff(watch::Sender<Option<Instant>>);

/// A connection to a server. Its end begins the count.
pub(crate) struct Call<'a>(&'a CutOff);

impl Default for CutOff {
    fn default() -> Self {
        Self(watch::Sender::new(Some(Instant::now())))
    }
}

impl CutOff {
    pub(crate) fn call(&self) -> Call<'_> {
        Call(self)
    }

    /// A server has said what is to run.
    pub(crate) fn end(&self) {
        self.0.send_if_modified(|since| since.take().is_some());
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.0
            .0
            .send_if_modified(|since| since.is_none() && since.replace(Instant::now()).is_none());
    }
}

impl Allocation {
    /// Comes before a start, as after a reboot: it may have been replaced by now.
    pub(super) async fn await_server(&self) {
        if self.wanted.borrow().spec.stop_on_client_after.is_some() {
            super::until(&self.node.cut_off.0, Option::is_none).await;
        }
    }

    /// Never returns.
    pub(super) async fn stop_when_cut_off(&self) {
        let (mut wanted, mut since) = (self.wanted.subscribe(), self.node.cut_off.0.subscribe());
        loop {
            let patience = wanted.borrow_and_update().spec.stop_on_client_after;
            let count = patience.zip(*since.borrow_and_update()).filter(|_| !self.is_stopped());
            let left = count.map(|(patience, since)| patience.saturating_sub(since.elapsed()));
            tokio::select! {
                biased;
                _ = wanted.changed() => {}
                _ = since.changed(), if patience.is_some() => {}
                () = tokio::time::sleep(left.unwrap_or_default()), if left.is_some() => {
                    self.give_up(patience.unwrap_or_default());
                }
            }
        }
    }

    fn give_up(&self, patience: Duration) {
        // An assignment that is being taken up must see this stop, or else prevent it.
        let _ledger = self.node.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        if self.node.cut_off.0.borrow().is_none() {
            return;
        }
        let message = format!(
            "Stopping: the node has had no server for the stop_on_client_after of {}",
            format_duration(patience)
        );
        tracing::warn!(alloc = %self.id.short(), "{message}");
        self.announce(EventKind::CutOff, &message);
        let mut wanted = self.wanted.borrow().clone();
        (wanted.assigned.stop, wanted.is_given_up) = (true, true);
        self.want(wanted);
    }
}
