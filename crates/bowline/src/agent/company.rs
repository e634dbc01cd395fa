//! Whether any other machine can reach this leader.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// When a member last called. Each clone but the first stands for a node that is connected.
#[derive(Clone)]
pub(super) struct Company(Arc<Mutex<Instant>>);

impl Company {
    pub(super) fn new() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub(super) fn renew(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    pub(super) fn has_lacked_for(&self, span: Duration) -> bool {
        let last = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::strong_count(&self.0) == 1 && last.elapsed() > span
    }
}
