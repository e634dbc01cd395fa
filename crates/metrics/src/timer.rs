//! How long something has taken, each time.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How many of the latest times the quantiles are taken from.
const RECENT: usize = 128;

#[derive(Default)]
pub struct Timer(Mutex<Times>);

/// In milliseconds, as in Nomad.
#[derive(Clone, Default)]
pub(crate) struct Times {
    pub count: u64,
    pub sum: f64,
    pub min: f64,
    pub max: f64,
    squares: f64,
    recent: VecDeque<f64>,
}

impl Timer {
    pub const fn new() -> Self {
        let recent = VecDeque::new();
        Self(Mutex::new(Times { count: 0, sum: 0.0, min: 0.0, max: 0.0, squares: 0.0, recent }))
    }

    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        self.record(start.elapsed());
        outcome
    }

    pub(crate) fn record(&self, took: Duration) {
        let time = took.as_secs_f64() * 1000.0;
        let mut times = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        times.min = if times.count == 0 { time } else { times.min.min(time) };
        times.max = times.max.max(time);
        times.count += 1;
        times.sum += time;
        times.squares += time * time;
        times.recent.truncate(RECENT - 1);
        times.recent.push_front(time);
    }

    pub(crate) fn times(&self) -> Times {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Times {
    pub(crate) fn mean(&self) -> f64 {
        self.sum / self.count.max(1) as f64
    }

    pub(crate) fn deviation(&self) -> f64 {
        let spread = (self.squares - self.sum * self.mean()).max(0.0);
        (spread / (self.count.max(2) - 1) as f64).sqrt()
    }

    /// Not a number before the first time, as Prometheus expects.
    pub(crate) fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = Vec::from(self.recent.clone());
        sorted.sort_by(f64::total_cmp);
        let rank = (sorted.len() * percent).div_ceil(100);
        sorted.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
    }
}
