//! What follows when an allocation ends by itself.

use std::time::Duration;

use model::ClientStatus::{Complete, Failed};
use model::{DelayFunction, Job, JobKind, ReschedulePolicy};

use crate::build::*;
use crate::world::{World, reasons, steps};

fn batch(count: u32) -> Job {
    Job { kind: JobKind::Batch, ..web(count) }
}

/// Five seconds at first, at most forty, for ever.
fn policy(delay_function: DelayFunction) -> ReschedulePolicy {
    ReschedulePolicy {
        delay: Duration::from_secs(5),
        max_delay: Duration::from_secs(40),
        delay_function,
        ..ReschedulePolicy::default_for(JobKind::Service)
    }
}

fn limited(attempts: u32, seconds: u64) -> ReschedulePolicy {
    let interval = Duration::from_secs(seconds);
    ReschedulePolicy { attempts, interval, unlimited: false, ..policy(DelayFunction::Constant) }
}

fn running_under(policy: ReschedulePolicy) -> World {
    let mut world = World::of([node(1)]);
    let mut job = web(1);
    job.groups[0].reschedule = policy;
    world.run(job);
    world
}

/// Fails the allocation and waits for its replacement. Gives the seconds that took.
fn fail(world: &mut World) -> Option<i64> {
    world.end_all("web", Failed);
    let (failed_at, plan) = (world.now, world.evaluate("web"));
    assert!(plan.steps.is_empty() && plan.failures.is_empty());
    world.now = plan.wake_at?;
    assert_eq!(steps(&world.evaluate("web")), ["replace"]);
    Some(world.now.duration_since(failed_at).as_secs())
}

#[test]
fn delays_grow_by_their_function_up_to_the_ceiling() {
    for (function, expected) in [
        (DelayFunction::Constant, [5; 8]),
        (DelayFunction::Exponential, [5, 10, 20, 40, 40, 40, 40, 40]),
        (DelayFunction::Fibonacci, [5, 5, 10, 15, 25, 40, 40, 40]),
    ] {
        let mut world = running_under(policy(function));
        assert_eq!(expected.map(|_| fail(&mut world).unwrap()), expected);
        assert_eq!(world.live("web")[0].reschedulings.len(), 5);
        // A long healthy run starts the series again.
        world.wait(41);
        assert_eq!(expected.map(|_| fail(&mut world).unwrap()), expected);
    }
}

#[test]
fn out_of_attempts_it_stays_failed_until_a_new_version() {
    let mut world = running_under(limited(7, 3600));
    assert_eq!(std::iter::from_fn(|| fail(&mut world)).take(20).count(), 7);
    world.wait(100_000);
    assert_eq!(world.evaluate("web"), Default::default());
    assert_eq!(steps(&world.edit("web", change_kill_timeout)), ["replace"]);
    assert_eq!(fail(&mut world), Some(5));
}

#[test]
fn attempts_older_than_the_interval_do_not_count() {
    let mut world = running_under(limited(1, 60));
    fail(&mut world).unwrap();
    world.wait(60);
    assert_eq!([fail(&mut world), fail(&mut world)], [Some(5), None]);
}

#[test]
fn no_attempts_turns_rescheduling_off() {
    assert_eq!(fail(&mut running_under(limited(0, 0))), None);
}

#[test]
fn a_failure_before_any_task_ran_is_timed_from_its_report() {
    let mut world = running_under(policy(DelayFunction::Constant));
    world.wait(100);
    let now = world.now;
    world.change(world.live("web")[0].id, |it| {
        (it.status.client, it.stamps.modify_time) = (Failed, now);
    });
    assert_eq!(world.evaluate("web").wake_at, Some(now + Duration::from_secs(5)));
}

#[test]
fn rescheduling_prefers_another_node_to_a_better_fit() {
    let mut world = running_under(policy(DelayFunction::Constant));
    world.run(job("hog", [group("app", 8)]));
    world.set_node(node(2), true);
    fail(&mut world).unwrap();
    assert_eq!(world.live("web")[0].node_id, node_id(2));
}

#[test]
fn a_due_replacement_without_room_is_blocked() {
    let mut world = running_under(policy(DelayFunction::Constant));
    world.end_all("web", Failed);
    world.run(job("hog", [group("app", 10)]));
    world.wait(5);
    let plan = world.evaluate("web");
    assert_eq!((reasons(&plan), plan.wake_at), (vec!["cpu"], None));
}

#[test]
fn a_service_that_completes_is_replaced() {
    let mut world = World::of([node(1)]);
    world.run(web(1));
    world.end_all("web", Complete);
    assert_eq!(steps(&world.evaluate("web")), ["place"]);
}

#[test]
fn finished_batch_work_runs_again_only_for_a_new_version() {
    let mut world = World::of([node(1)]);
    world.run(batch(2));
    type Edit = fn(&mut Job);
    let edits: [(Edit, usize); 6] = [
        (change_kill_timeout, 2),
        (change_env, 2),
        (|job| job.groups[0].count = 3, 3),
        (|job| job.groups[0].count = 1, 1),
        (|job| job.stop = true, 0),
        (|job| job.stop = false, 1),
    ];
    for (edit, runs) in edits {
        world.end_all("web", Complete);
        assert_eq!(world.evaluate("web"), Default::default());
        assert_eq!(steps(&world.edit("web", edit)), vec!["place"; runs]);
    }
}

#[test]
fn batch_work_that_was_stopped_is_not_a_result() {
    let mut world = World::of([node(1)]);
    world.run(batch(1));
    let stopped = world.live("web")[0].id;
    world.edit("web", |job| job.stop = true);
    world.end(stopped, Complete);
    assert_eq!(steps(&world.run(batch(1))), ["place"]);
}

#[test]
fn batch_work_larger_than_the_cluster_runs_in_turns() {
    let mut world = World::of([node(1)]);
    assert_eq!(world.run(batch(15)).failures["app"].unplaced, 5);
    world.end_all("web", Complete);
    assert_eq!(steps(&world.evaluate("web")), ["place"; 5]);
    assert_eq!(world.live("web")[0].ordinal, 10);
}
