//! The `restart` and `reschedule` blocks. An inner block merges over the outer one.

use std::time::Duration;

use model::{DelayFunction, ReschedulePolicy, RestartMode, RestartPolicy, format_duration};

use super::field::{Field, given};
use crate::job as wire;

/// Keeps a failing task from spinning.
const LEAST_PAUSE: Duration = Duration::from_secs(5);

/// Each attempt in an interval is kept in the allocation's record. For more, there is `unlimited`.
const MAX_RESCHEDULES: u32 = 1000;

pub(super) fn merge_restart(
    outer: RestartPolicy,
    block: Option<&wire::RestartPolicy>,
    at: &Field,
) -> RestartPolicy {
    let Some(wire::RestartPolicy { interval, attempts, delay, mode, render_templates }) = block
    else {
        return outer;
    };
    let policy = RestartPolicy {
        attempts: attempts
            .map_or(outer.attempts, |n| at.key("Attempts").number("attempts", n, 0..=u32::MAX)),
        interval: interval.map_or(outer.interval, |n| at.key("Interval").duration("interval", n)),
        delay: delay.map_or(outer.delay, |n| at.key("Delay").duration("delay", n)),
        mode: given(mode).map_or(outer.mode, |word| at.key("Mode").word("restart mode", word)),
        render_templates: render_templates.unwrap_or(outer.render_templates),
    };
    if policy.interval < LEAST_PAUSE {
        at.key("Interval").error("the restart `interval` must be at least 5s", None);
    } else if policy.delay.saturating_mul(policy.attempts) > policy.interval {
        let (delay, interval) = (format_duration(policy.delay), format_duration(policy.interval));
        at.error(
            format!(
                "{} attempts {delay} apart do not fit in an interval of {interval}",
                policy.attempts
            ),
            "Lower `attempts` or `delay`, or raise `interval`.".to_owned(),
        );
    }
    if policy.mode == RestartMode::Delay && policy.attempts == 0 {
        at.error(
            "restart mode \"delay\" with 0 attempts is ambiguous",
            "To never restart, set `mode = \"fail\"`.".to_owned(),
        );
    }
    policy
}

pub(super) fn merge_reschedule(
    outer: ReschedulePolicy,
    block: Option<&wire::ReschedulePolicy>,
    at: &Field,
) -> ReschedulePolicy {
    let Some(block) = block else { return outer };
    let wire::ReschedulePolicy { attempts, interval, delay, delay_function, max_delay, unlimited } =
        block;
    let policy = ReschedulePolicy {
        attempts: attempts.map_or(outer.attempts, |n| {
            at.key("Attempts").number("attempts", n, 0..=MAX_RESCHEDULES)
        }),
        interval: interval.map_or(outer.interval, |n| at.key("Interval").duration("interval", n)),
        unlimited: unlimited.unwrap_or(outer.unlimited),
        delay: delay.map_or(outer.delay, |n| at.key("Delay").duration("delay", n)),
        delay_function: given(delay_function).map_or(outer.delay_function, |word| {
            at.key("DelayFunction").word("delay function", word)
        }),
        max_delay: max_delay
            .map_or(outer.max_delay, |n| at.key("MaxDelay").duration("max_delay", n)),
    };

    let limit_it = "To limit the attempts, add `unlimited = false`.".to_owned();
    if policy.unlimited && policy.attempts > 0 {
        let help = format!("{limit_it} For no limit, set `attempts = 0`.");
        at.error("`reschedule` has both `attempts` and `unlimited = true`", help);
    } else if policy.unlimited && attempts.is_some() && unlimited.is_none() {
        at.key("Attempts")
            .warn("`attempts = 0` has no effect while rescheduling is unlimited", limit_it);
    }
    if policy.unlimited || policy.attempts > 0 {
        if policy.delay < LEAST_PAUSE {
            at.key("Delay").error("the reschedule `delay` must be at least 5s", None);
        }
        if !policy.unlimited && policy.interval < 3 * LEAST_PAUSE {
            at.key("Interval").error("the reschedule `interval` must be at least 15s", None);
        }
        if policy.delay_function != DelayFunction::Constant && policy.max_delay < policy.delay {
            at.key("MaxDelay").error("`max_delay` must be at least `delay`", None);
        }
    }
    policy
}
