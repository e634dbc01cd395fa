//! An agent's figures, as Nomad's JSON and as Prometheus's text. Internal to Bowline.
//!
//! What happens is counted in statics, which outlast a term of leadership and whose number is fixed.
//! What merely is, such as the number of allocations, is worked out when a [`Report`] is asked for.

mod json;
mod prometheus;
mod report;
mod timer;

use std::sync::atomic::{AtomicU64, Ordering};

pub use report::{Labels, Report};
pub use timer::Timer;

/// The `telemetry` block.
#[derive(Clone, Debug)]
pub struct Settings {
    pub prometheus: bool,
    pub host_label: HostLabel,
    /// The machine's processors, memory and disks.
    pub host_usage: bool,
    /// Series for each task.
    pub task_usage: bool,
    pub dispatched_jobs: bool,
    pub allocation_hooks: bool,
    /// Starts of names, and whether those are shown. The longest that fits decides.
    pub prefixes: Vec<(String, bool)>,
    /// Whether a name that no prefix fits is shown.
    pub shows_others: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostLabel {
    Hostname,
    NodeName,
    None,
}

impl Settings {
    fn shows(&self, name: &str) -> bool {
        let fitting = self.prefixes.iter().filter(|(prefix, _)| name.starts_with(prefix));
        let longest = fitting.max_by_key(|(prefix, is_shown)| (prefix.len(), !is_shown));
        longest.map_or(self.shows_others, |(_, is_shown)| *is_shown)
    }
}

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Ordering::Relaxed);
    }

    pub fn total(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests;
