//! Whether and when a failed allocation is replaced.

use std::time::Duration;

use model::{Allocation, DelayFunction, ReschedulePolicy, Rescheduling, Timestamp};

/// The history kept beyond what counts against `attempts`.
const RECENT: usize = 5;

pub(crate) enum Verdict {
    GiveUp,
    WaitUntil(Timestamp),
    /// With the new allocation's history.
    Now(Vec<Rescheduling>),
}

pub(crate) fn judge(failed: &Allocation, policy: &ReschedulePolicy, now: Timestamp) -> Verdict {
    let failed_at = failed.status.finished().unwrap_or(failed.stamps.modify_time);
    let past = &failed.reschedulings;
    // Counted back from the failure and not from now, so that giving up is final.
    let counts = |earlier: &&Rescheduling| between(earlier.time, failed_at) < policy.interval;
    let attempts = if policy.unlimited { 0 } else { past.iter().filter(counts).count() };
    let is_forced = failed.force_reschedule;
    if !is_forced && !policy.unlimited && attempts as u64 >= u64::from(policy.attempts) {
        return Verdict::GiveUp;
    }
    let delay = next_delay(past, policy, failed_at);
    let due = failed_at.checked_add(delay).unwrap_or(Timestamp::MAX);
    if due > now && !is_forced {
        return Verdict::WaitUntil(due);
    }
    let mut history = past[past.len().saturating_sub(attempts.max(RECENT - 1))..].to_vec();
    history.push(Rescheduling { time: now, failed: failed.id, failed_on: failed.node_id, delay });
    Verdict::Now(history)
}

fn next_delay(past: &[Rescheduling], policy: &ReschedulePolicy, failed_at: Timestamp) -> Duration {
    let ceiling = if policy.max_delay.is_zero() { Duration::MAX } else { policy.max_delay };
    // One that outlasted the longest delay was healthy, so its failure starts a new series.
    let Some((last, earlier)) =
        past.split_last().filter(|(last, _)| between(last.time, failed_at) <= ceiling)
    else {
        return policy.delay;
    };
    match policy.delay_function {
        DelayFunction::Constant => policy.delay,
        DelayFunction::Exponential => last.delay.saturating_mul(2).min(ceiling),
        DelayFunction::Fibonacci => {
            // A delay that fell marks the start of a series.
            let before = earlier.last().map(|one| one.delay).filter(|delay| *delay <= last.delay);
            last.delay.saturating_add(before.unwrap_or_default()).min(ceiling)
        }
    }
}

/// Zero if the clocks of the node and the server put them in the wrong order.
fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}
