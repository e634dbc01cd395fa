//! Waits for a change in what is wanted of an allocation, or in how far it has got.

use std::time::Duration;

use tokio::sync::watch;

use super::{Allocation, Order};
use crate::record::{Progress, Wanted};

pub(super) struct News(watch::Receiver<Wanted>, watch::Receiver<Progress>);

impl News {
    pub(super) async fn next(&mut self, patience: Option<Duration>) {
        tokio::select! {
            _ = self.0.changed() => {}
            _ = self.1.changed() => {}
            () = tokio::time::sleep(patience.unwrap_or_default()), if patience.is_some() => {}
        }
    }
}

impl Allocation {
    /// Ask for it before looking, so that no change is missed.
    pub(super) fn news(&self) -> News {
        News(self.wanted.subscribe(), self.progress.subscribe())
    }

    pub(super) fn order<T>(&self, ask: impl FnOnce(&Order) -> T) -> T {
        let spec = self.wanted.borrow().spec.clone();
        let is_stopped = self.is_stopped();
        ask(&Order { spec: &spec, is_stopped, progress: &self.progress.borrow() })
    }

    pub(super) async fn await_order<T>(&self, ask: impl Fn(&Order) -> Option<T>) -> T {
        let mut news = self.news();
        loop {
            if let Some(answer) = self.order(&ask) {
                return answer;
            }
            news.next(None).await;
        }
    }
}
