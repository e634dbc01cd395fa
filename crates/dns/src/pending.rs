//! Lets identical queries share one reply while it is being waited for.
//!
//! This is what ends a loop. When a resolver sends our query back here, the copy waits for the
//! original, and is not sent round again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::wire::{Query, Transport};

type Replies = HashMap<(Transport, Vec<u8>), Arc<OnceLock<Vec<u8>>>>;

#[derive(Default)]
pub(crate) struct Pending(Mutex<Replies>);

impl Pending {
    /// Calls `obtain`, unless another thread is doing so for the same query.
    pub(crate) fn share(
        &self,
        query: &Query,
        transport: Transport,
        obtain: impl FnOnce() -> Vec<u8>,
    ) -> Vec<u8> {
        let key = (transport, query.without_id().to_vec());
        let shared = self.replies().entry(key.clone()).or_default().clone();
        query.with_own_id(shared.get_or_init(|| {
            let reply = obtain();
            self.replies().remove(&key);
            reply
        }))
    }

    fn replies(&self) -> MutexGuard<'_, Replies> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
