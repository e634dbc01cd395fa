//! The `update` block. A group's merges over the job's, and only the result has to make sense.

use std::time::Duration;

use model::{JobKind, UpdatePolicy, format_duration};

use super::field::{Field, given};
use super::job::MAX_COUNT;
use super::outward::nanoseconds;
use crate::job as wire;

const MAX_CANARIES: u32 = 1000;

pub(super) fn merge(
    outer: UpdatePolicy,
    block: Option<&wire::UpdateStrategy>,
    kind: JobKind,
    at: &Field,
) -> UpdatePolicy {
    let Some(wire::UpdateStrategy {
        stagger,
        max_parallel,
        health_check,
        min_healthy_time,
        healthy_deadline,
        progress_deadline,
        canary,
        auto_revert,
        auto_promote,
    }) = block
    else {
        return outer;
    };
    if !is_updated(kind) {
        let numbers =
            [stagger, max_parallel, min_healthy_time, healthy_deadline, progress_deadline, canary];
        if numbers.into_iter().any(|number| given(number).is_some())
            || given(health_check).is_some()
            || given(auto_revert).or(given(auto_promote)).is_some()
        {
            let cure = "Remove it: an edit replaces its allocations all at once.".to_owned();
            at.error(format!("a {kind} job cannot have an `update` block"), cure);
        }
        return outer;
    }
    let time = |key, what, value: &Option<i64>| value.map(|n| at.key(key).duration(what, n));
    let policy = UpdatePolicy {
        max_parallel: max_parallel.map_or(outer.max_parallel, |n| {
            at.key("MaxParallel").number("max_parallel", n, 0..=MAX_COUNT)
        }),
        health_check: given(health_check)
            .map_or(outer.health_check, |word| at.key("HealthCheck").word("health check", word)),
        min_healthy_time: time("MinHealthyTime", "min_healthy_time", min_healthy_time)
            .unwrap_or(outer.min_healthy_time),
        healthy_deadline: time("HealthyDeadline", "healthy_deadline", healthy_deadline)
            .unwrap_or(outer.healthy_deadline),
        progress_deadline: time("ProgressDeadline", "progress_deadline", progress_deadline)
            .unwrap_or(outer.progress_deadline),
        auto_revert: auto_revert.unwrap_or(outer.auto_revert),
        auto_promote: auto_promote.unwrap_or(outer.auto_promote),
        canary: canary
            .map_or(outer.canary, |n| at.key("Canary").number("canary", n, 0..=MAX_CANARIES)),
        stagger: time("Stagger", "stagger", stagger).unwrap_or(outer.stagger),
    };
    if kind == JobKind::Service && given(stagger).is_some() && policy.stagger != outer.stagger {
        let help = "`min_healthy_time` sets the pace of a deployment.".to_owned();
        at.key("Stagger").warn("`stagger` has no effect on a service", help);
    }
    policy
}

fn is_updated(kind: JobKind) -> bool {
    !kind.is_batch()
}

/// Checks a group's merged policy. `at` is the innermost block that it has.
pub(super) fn check(policy: &UpdatePolicy, at: &Field) {
    if policy.max_parallel == 0 {
        let cure = || "Raise `max_parallel`: 0 means that there is no deployment.".to_owned();
        if policy.canary > 0 {
            at.key("Canary").error("`canary` cannot work with `max_parallel = 0`", cure());
        }
        if policy.auto_revert {
            at.key("AutoRevert")
                .warn("`auto_revert` has no effect with `max_parallel = 0`", cure());
        }
        return;
    }
    check_healthy_times(policy.min_healthy_time, policy.healthy_deadline, at);
    if !policy.progress_deadline.is_zero() && policy.healthy_deadline >= policy.progress_deadline {
        let [healthy, progress] =
            [policy.healthy_deadline, policy.progress_deadline].map(format_duration);
        at.error(
            format!(
                "`healthy_deadline` ({healthy}) must be less than `progress_deadline` ({progress})"
            ),
            "Lower the first or raise the second.".to_owned(),
        );
    }
    if policy.auto_promote && policy.canary == 0 {
        at.key("AutoPromote").error("`auto_promote` needs a `canary` of 1 or more", None);
    }
}

pub(super) fn check_healthy_times(least: Duration, deadline: Duration, at: &Field) {
    if least >= deadline {
        let [least, most] = [least, deadline].map(format_duration);
        at.error(
            format!("`min_healthy_time` ({least}) must be less than `healthy_deadline` ({most})"),
            "Lower the first or raise the second: no allocation could be healthy in time."
                .to_owned(),
        );
    }
}

pub(super) fn write(policy: &UpdatePolicy, kind: JobKind) -> Option<wire::UpdateStrategy> {
    is_updated(kind).then(|| wire::UpdateStrategy {
        stagger: nanoseconds(policy.stagger),
        max_parallel: Some(policy.max_parallel.into()),
        health_check: Some(policy.health_check.to_string()),
        min_healthy_time: nanoseconds(policy.min_healthy_time),
        healthy_deadline: nanoseconds(policy.healthy_deadline),
        progress_deadline: nanoseconds(policy.progress_deadline),
        canary: Some(policy.canary.into()),
        auto_revert: Some(policy.auto_revert),
        auto_promote: Some(policy.auto_promote),
    })
}
