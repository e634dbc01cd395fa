//! How long the server keeps what is over.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// Between collections.
    pub interval: Duration,
    pub expired_tokens: Duration,
    pub jobs: Keep,
    /// Also of allocations.
    pub evaluations: Keep,
    pub batch_evaluations: Keep,
    /// Of those that are down.
    pub nodes: Duration,
    /// How many commits' events a new listener can be sent. `None` turns the event stream off.
    pub events: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Keep {
    pub age: Duration,
    /// Beyond this many, the oldest go whatever their age.
    pub most: usize,
}

impl Keep {
    const NOTHING: Self = Self { age: Duration::ZERO, most: 0 };
}

impl Retention {
    pub const NOTHING: Self = Self {
        interval: Duration::ZERO,
        expired_tokens: Duration::ZERO,
        jobs: Keep::NOTHING,
        evaluations: Keep::NOTHING,
        batch_evaluations: Keep::NOTHING,
        nodes: Duration::ZERO,
        events: None,
    };
}
