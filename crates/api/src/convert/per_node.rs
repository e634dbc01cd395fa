//! What has no meaning in a system or sysbatch job, which runs on every node that qualifies.

use model::{JobKind, UpdatePolicy};

use super::field::{Field, given};
use super::update;
use crate::job as wire;

pub(super) fn check(job: &wire::Job, kind: JobKind, at: &Field) {
    if !kind.is_per_node() {
        return;
    }
    check_preferences(&job.affinities, &job.spreads, kind, at);
    check_reschedule(&job.reschedule, kind, &at.key("Reschedule"));
    check_update(&job.update, kind, &at.key("Update"));
    for (position, group) in job.task_groups.iter().enumerate() {
        let at = at.key("TaskGroups").item(position);
        check_preferences(&group.affinities, &group.spreads, kind, &at);
        check_reschedule(&group.reschedule_policy, kind, &at.key("ReschedulePolicy"));
        check_update(&group.update, kind, &at.key("Update"));
        if kind == JobKind::System && group.count.is_some_and(|count| count > 1) {
            let help = "Remove it: the group runs once on each node.".to_owned();
            at.key("Count").error("a system job's `count` cannot be more than 1", help);
        }
        for (position, task) in group.tasks.iter().enumerate() {
            check_preferences(&task.affinities, &[], kind, &at.key("Tasks").item(position));
        }
    }
}

/// Nomad refuses them in a system job, and takes them in a sysbatch one.
fn check_preferences(
    affinities: &[wire::Affinity],
    spreads: &[wire::Spread],
    kind: JobKind,
    owner: &Field,
) {
    let blocks =
        [(affinities.len(), "Affinities", "affinity"), (spreads.len(), "Spreads", "spread")];
    for (_, key, name) in blocks.into_iter().filter(|(number, ..)| *number > 0) {
        let at = owner.key(key).item(0);
        let message = format!("`{name}` has no effect in a {kind} job, which runs on every node");
        let help = "Remove it, or use a `constraint`.".to_owned();
        if kind == JobKind::System { at.error(message, help) } else { at.warn(message, help) }
    }
}

fn check_reschedule(block: &Option<wire::ReschedulePolicy>, kind: JobKind, at: &Field) {
    if block.is_some() {
        let help = "Remove it, and use `restart`.".to_owned();
        at.error(format!("a {kind} job cannot have a `reschedule` block"), help);
    }
}

fn check_update(block: &Option<wire::UpdateStrategy>, kind: JobKind, at: &Field) {
    let usual = update::write(&UpdatePolicy::default(), kind);
    let Some((block, usual)) = block.as_ref().zip(usual) else { return };
    let help = "Remove it: `max_parallel` and `stagger` set the pace of a system job's edits.";
    if given(&block.canary).is_some() {
        at.key("Canary").refuse("`canary` in a system job", help);
    }
    let differs = |asked: &Option<i64>, usual| given(asked).is_some() && *asked != usual;
    let unused = [
        (given(&block.auto_revert).is_some(), "AutoRevert", "auto_revert"),
        (
            given(&block.health_check).is_some_and(|it| it != "checks"),
            "HealthCheck",
            "health_check",
        ),
        (
            differs(&block.min_healthy_time, usual.min_healthy_time),
            "MinHealthyTime",
            "min_healthy_time",
        ),
        (
            differs(&block.healthy_deadline, usual.healthy_deadline),
            "HealthyDeadline",
            "healthy_deadline",
        ),
        (
            differs(&block.progress_deadline, usual.progress_deadline),
            "ProgressDeadline",
            "progress_deadline",
        ),
    ];
    for (_, key, name) in unused.into_iter().filter(|(is_used, ..)| *is_used) {
        at.key(key).warn(format!("`{name}` has no effect in a system job"), help.to_owned());
    }
}
