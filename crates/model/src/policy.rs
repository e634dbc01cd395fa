//! What happens after a failure: a task restarts in place, then its allocation is replaced.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::JobKind;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestartPolicy {
    pub attempts: u32,
    pub interval: Duration,
    pub delay: Duration,
    pub mode: RestartMode,
    /// Templates are written afresh before each restart.
    #[serde(default)]
    pub render_templates: bool,
}

crate::words! {
    /// What follows the last attempt in an interval.
    RestartMode { Fail = "fail", Delay = "delay" }
}

impl RestartPolicy {
    pub fn default_for(kind: JobKind) -> Self {
        let (attempts, interval) = match kind {
            JobKind::Service | JobKind::System => (2, 30 * MINUTE),
            JobKind::Batch | JobKind::SysBatch => (3, 24 * HOUR),
        };
        Self {
            attempts,
            interval: Duration::from_secs(interval),
            delay: Duration::from_secs(15),
            mode: RestartMode::Fail,
            render_templates: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReschedulePolicy {
    /// With `unlimited`, this and `interval` have no effect.
    pub attempts: u32,
    pub interval: Duration,
    pub unlimited: bool,
    pub delay: Duration,
    pub delay_function: DelayFunction,
    /// Zero sets no ceiling.
    pub max_delay: Duration,
}

crate::words! {
    DelayFunction { Constant = "constant", Exponential = "exponential", Fibonacci = "fibonacci" }
}

impl ReschedulePolicy {
    pub fn default_for(kind: JobKind) -> Self {
        match kind {
            JobKind::Service | JobKind::System => Self {
                attempts: 0,
                interval: Duration::ZERO,
                unlimited: true,
                delay: Duration::from_secs(30),
                delay_function: DelayFunction::Exponential,
                max_delay: Duration::from_secs(HOUR),
            },
            JobKind::SysBatch => Self { attempts: 0, ..Self::default_for(JobKind::Batch) },
            JobKind::Batch => Self {
                attempts: 1,
                interval: Duration::from_secs(24 * HOUR),
                unlimited: false,
                delay: Duration::from_secs(5),
                delay_function: DelayFunction::Constant,
                max_delay: Duration::ZERO,
            },
        }
    }
}
