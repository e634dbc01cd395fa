//! The `migrate` and `disconnect` blocks. A group's `migrate` merges over the job's.

use model::{DisconnectPolicy, JobKind, MigratePolicy, Reconcile};

use super::field::{Field, given};
use super::job::MAX_COUNT;
use super::outward::nanoseconds;
use super::update::check_healthy_times;
use crate::job as wire;

pub(super) fn merge_migrate(
    outer: MigratePolicy,
    block: &Option<wire::MigrateStrategy>,
    kind: JobKind,
    at: &Field,
) -> MigratePolicy {
    let Some(wire::MigrateStrategy {
        max_parallel,
        health_check,
        min_healthy_time,
        healthy_deadline,
    }) = given(block)
    else {
        return outer;
    };
    if kind != JobKind::Service {
        let help = "Remove it: a drain moves only services.".to_owned();
        at.warn(format!("`migrate` has no effect in a {kind} job"), help);
        return outer;
    }
    let time = |key, what, value: &Option<i64>| value.map(|n| at.key(key).duration(what, n));
    MigratePolicy {
        max_parallel: max_parallel.map_or(outer.max_parallel, |n| {
            at.key("MaxParallel").number("max_parallel", n, 0..=MAX_COUNT)
        }),
        health_check: given(health_check)
            .map_or(outer.health_check, |word| at.key("HealthCheck").word("health check", word)),
        min_healthy_time: time("MinHealthyTime", "min_healthy_time", min_healthy_time)
            .unwrap_or(outer.min_healthy_time),
        healthy_deadline: time("HealthyDeadline", "healthy_deadline", healthy_deadline)
            .unwrap_or(outer.healthy_deadline),
    }
}

/// Checks a group's merged policy. `at` is the innermost block that it has.
pub(super) fn check_migrate(policy: &MigratePolicy, at: &Field) {
    if policy.max_parallel > 0 {
        check_healthy_times(policy.min_healthy_time, policy.healthy_deadline, at);
    }
}

/// The group's own fields that came before the `disconnect` block.
pub(super) struct OlderSpellings {
    pub max_client_disconnect: Option<wire::Nanoseconds>,
    pub stop_after_client_disconnect: Option<wire::Nanoseconds>,
    pub prevent_reschedule_on_lost: Option<bool>,
}

impl OlderSpellings {
    /// The block that they stand for, and the key and name of one that is used.
    fn as_block(&self) -> Option<(wire::Disconnect, &'static str, &'static str)> {
        let stays = self.prevent_reschedule_on_lost == Some(true);
        let (key, name) = if given(&self.stop_after_client_disconnect).is_some() {
            ("StopAfterClientDisconnect", "stop_after_client_disconnect")
        } else if given(&self.max_client_disconnect).is_some() {
            ("MaxClientDisconnect", "max_client_disconnect")
        } else {
            stays.then_some(("PreventRescheduleOnLost", "prevent_reschedule_on_lost"))?
        };
        let block = wire::Disconnect {
            // What is never to be replaced is never lost.
            lost_after: self.max_client_disconnect.filter(|_| !stays),
            stop_on_client_after: self.stop_after_client_disconnect,
            replace: Some(!stays),
            reconcile: None,
        };
        Some((block, key, name))
    }
}

pub(super) fn read_disconnect(
    block: &Option<wire::Disconnect>,
    older: &OlderSpellings,
    kind: JobKind,
    group: &Field,
) -> DisconnectPolicy {
    match (given(block), older.as_block()) {
        (None, None) => DisconnectPolicy::default(),
        (None, Some((block, key, _))) => read(&block, kind, |_| group.key(key)),
        (Some(block), older) => {
            if let Some((_, key, name)) = older {
                let cure = "Remove it: the block says the same things.".to_owned();
                group.key(key).error(format!("the group has both `disconnect` and `{name}`"), cure);
            }
            read(block, kind, |key| group.key("Disconnect").key(key))
        }
    }
}

fn read<'a>(
    block: &wire::Disconnect,
    kind: JobKind,
    at: impl Fn(&str) -> Field<'a>,
) -> DisconnectPolicy {
    let wire::Disconnect { lost_after, stop_on_client_after, replace, reconcile } = block;
    let time = |key, what, value| given(value).map(|n: &i64| at(key).duration(what, *n));
    let policy = DisconnectPolicy {
        lost_after: time("LostAfter", "lost_after", lost_after),
        stop_on_client_after: time(
            "StopOnClientAfter",
            "stop_on_client_after",
            stop_on_client_after,
        ),
        replace: replace.unwrap_or(true),
        reconcile: given(reconcile)
            .map_or(Reconcile::BestScore, |word| at("Reconcile").word("way to reconcile", word)),
    };
    if policy.stop_on_client_after.is_some() && policy.lost_after.is_some() {
        at("StopOnClientAfter").error(
            "a group cannot have both `lost_after` and `stop_on_client_after`",
            "Keep the first to have it run through a partition, or the second to have it stop."
                .to_owned(),
        );
    } else if policy.stop_on_client_after.is_some() && kind.is_per_node() {
        let message = format!("a {kind} job cannot have `stop_on_client_after`");
        at("StopOnClientAfter").error(message, "Remove it.".to_owned());
    }
    let has_rivals = policy.replace && policy.lost_after.is_some() && !kind.is_per_node();
    if policy.reconcile != Reconcile::BestScore && policy.replace && !has_rivals {
        at("Reconcile").warn(
            "`reconcile` has no effect here: no allocation can come back to find itself replaced",
            "It needs `lost_after`, in a service or batch job.".to_owned(),
        );
    }
    policy
}

pub(super) fn write_migrate(
    policy: &MigratePolicy,
    kind: JobKind,
) -> Option<wire::MigrateStrategy> {
    (kind == JobKind::Service).then(|| wire::MigrateStrategy {
        max_parallel: Some(policy.max_parallel.into()),
        health_check: Some(policy.health_check.to_string()),
        min_healthy_time: nanoseconds(policy.min_healthy_time),
        healthy_deadline: nanoseconds(policy.healthy_deadline),
    })
}

pub(super) fn write_disconnect(policy: &DisconnectPolicy) -> Option<wire::Disconnect> {
    (*policy != DisconnectPolicy::default()).then(|| wire::Disconnect {
        lost_after: nanoseconds(policy.lost_after.unwrap_or_default()),
        stop_on_client_after: policy.stop_on_client_after.and_then(nanoseconds),
        replace: Some(policy.replace),
        reconcile: Some(policy.reconcile.to_string()),
    })
}
