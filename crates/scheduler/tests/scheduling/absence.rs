//! Nodes that fall silent, go away and come back.

use std::time::Duration;

use model::{
    Allocation, ClientStatus, Desired, DisconnectPolicy, Job, JobKind, Reconcile, TaskPhase,
    TaskState,
};
use scheduler::{Contact, Plan, Step, Violation, check, schedule};

use crate::build::*;
use crate::world::{World, reasons, steps};

const HOUR: Duration = Duration::from_secs(3600);

fn patient(reconcile: Reconcile) -> DisconnectPolicy {
    DisconnectPolicy { lost_after: Some(HOUR), reconcile, ..DisconnectPolicy::default() }
}

fn web_with(disconnect: DisconnectPolicy) -> Job {
    let mut job = web(1);
    job.groups[0].disconnect = disconnect;
    job
}

/// The job runs on node 1, and node 2 has room.
fn running(job: Job) -> (World, Allocation) {
    let mut world = World::of([in_rack(1, "a")]);
    world.run(job);
    world.set_node(in_rack(2, "b"), true);
    let original = start(&mut world);
    (world, original)
}

fn start(world: &mut World) -> Allocation {
    world.wait(1);
    let new = world.live("web").into_iter().find(|it| it.status.client == ClientStatus::Pending);
    let (id, started) = (new.unwrap().id, Some(world.now));
    let task = TaskState { phase: TaskPhase::Running, started, ..TaskState::default() };
    world.change(id, |it| {
        it.status.client = ClientStatus::Running;
        it.status.tasks.insert("main".parse().unwrap(), task);
    });
    world.allocations[&id].clone()
}

/// The original is unknown, and its replacement runs.
fn replaced(job: Job) -> (World, Allocation, Allocation) {
    let (mut world, original) = running(job);
    world.give_up(node_id(1));
    assert_eq!(steps(&world.evaluate("web")), ["place"]);
    let replacement = start(&mut world);
    (world, original, replacement)
}

#[test]
fn what_is_lost_is_replaced_at_once_whatever_its_reschedule_policy() {
    for kind in [JobKind::Service, JobKind::Batch] {
        let mut job = Job { kind, ..web(1) };
        job.groups[0].reschedule.unlimited = false;
        let (mut world, original) = running(job);
        world.give_up(node_id(1));
        assert_eq!(steps(&world.evaluate("web")), ["replace"]);
        let new = &world.live("web")[0];
        assert_eq!((new.node_id, new.reschedulings.len()), (node_id(2), 0));
        assert_eq!(
            world.allocations[&original.id].desired,
            Desired::Stop { reason: Desired::LOST.into() }
        );
    }
}

#[test]
fn what_is_lost_and_has_nowhere_to_go_carries_on_when_its_node_returns() {
    let (mut world, original) = running(web(1));
    world.set_node(node(2), false);
    world.give_up(node_id(1));
    assert_eq!(world.evaluate("web").failures.len(), 1);
    world.welcome(node_id(1));
    assert_eq!(world.evaluate("web"), Plan::default());
    world.report(node_id(1));
    assert_eq!(world.evaluate("web"), Plan::default());
    assert_eq!(world.live("web"), [original]);
}

#[test]
fn a_stop_reaches_what_is_lost_or_unknown() {
    for kind in [JobKind::Service, JobKind::System] {
        for policy in [DisconnectPolicy::default(), patient(Reconcile::KeepOriginal)] {
            let (mut world, _) = running(Job { kind, ..web_with(policy) });
            world.set_node(node(2), false);
            world.give_up(node_id(1));
            assert_eq!(steps(&world.edit("web", |job| job.stop = true)), ["stop"]);
            world.welcome(node_id(1));
            assert_eq!(world.live("web"), []);
        }
    }
}

#[test]
fn an_edit_waits_for_a_node_in_its_grace_unless_it_is_made_in_place() {
    for kind in [JobKind::Service, JobKind::System] {
        let (mut world, _) = running(Job { kind, ..web(1) });
        world.evaluate("web");
        world.set_contact(node_id(1), Contact::InGrace);
        assert!(steps(&world.edit("web", change_kill_timeout)).iter().all(|it| *it == "update"));
        let plan = world.edit("web", change_env);
        assert!(world.live("web").iter().any(|it| it.node_id == node_id(1) && it.job_index == 2));
        assert_eq!(reasons(&plan).concat().contains("out of touch"), kind == JobKind::Service);
        world.set_contact(node_id(1), Contact::Connected);
        world.live("web").iter().for_each(|it| world.change(it.id, |it| it.previous = None));
        assert_eq!(steps(&world.evaluate("web")), ["replace"]);
    }
}

#[test]
fn a_sticky_disk_is_waited_for_through_its_nodes_grace() {
    let mut job = web(1);
    job.groups[0].disk_handover.sticky = true;
    let (mut world, original) = running(job);
    world.change(original.id, |it| it.stop(Desired::MIGRATING));
    world.set_contact(node_id(1), Contact::InGrace);
    assert!(world.evaluate("web").steps.is_empty());
    world.set_contact(node_id(1), Contact::Connected);
    world.evaluate("web");
    assert_eq!(world.live("web")[0].node_id, node_id(1));
}

#[test]
fn with_replace_off_not_even_an_edit_makes_a_double_until_it_is_lost() {
    let (mut world, _) =
        running(web_with(DisconnectPolicy { replace: false, ..patient(Reconcile::BestScore) }));
    world.give_up(node_id(1));
    assert_eq!(world.evaluate("web"), Plan::default());
    assert!(world.edit("web", change_env).steps.is_empty());
    world.wait(3600);
    world.give_up(node_id(1));
    assert_eq!(steps(&world.evaluate("web")), ["replace"]);
}

#[test]
fn a_replacement_waits_until_the_node_has_stopped_the_original() {
    let policy = DisconnectPolicy { stop_on_client_after: Some(HOUR), ..Default::default() };
    let (mut world, _) = running(web_with(policy));
    world.give_up(node_id(1));
    let due = Some(world.now + HOUR);
    assert_eq!(world.evaluate("web"), Plan { wake_at: due, ..Plan::default() });
    world.wait(3600);
    assert_eq!(steps(&world.evaluate("web")), ["replace"]);
}

#[test]
fn one_of_two_rivals_stays_as_the_policy_says() {
    let as_is: fn(&mut Job) = |_| {};
    let prefer_a: fn(&mut Job) =
        |it| it.preferences.affinities = vec![affinity("${meta.rack}", "a", 9)];
    for (reconcile, edit, has_restarted, original_stays) in [
        (Reconcile::KeepOriginal, as_is, true, true),
        (Reconcile::KeepOriginal, change_kill_timeout, false, true),
        (Reconcile::KeepOriginal, change_env, false, false),
        (Reconcile::KeepReplacement, prefer_a, false, false),
        (Reconcile::BestScore, as_is, false, false),
        (Reconcile::BestScore, prefer_a, false, true),
        (Reconcile::LongestRunning, as_is, false, true),
        (Reconcile::LongestRunning, as_is, true, false),
    ] {
        let (mut world, original, _) = replaced(web_with(patient(reconcile)));
        world.edit("web", edit);
        world.welcome(node_id(1));
        assert_eq!(world.evaluate("web"), Plan::default(), "nothing is known until it reports");
        world.report(node_id(1));
        if has_restarted {
            world.change(original.id, |it| it.status.client = ClientStatus::Pending);
            start(&mut world);
        }
        world.evaluate("web");
        let live: Vec<_> =
            world.live("web").iter().map(|it| (it.id == original.id, it.next)).collect();
        assert_eq!(live, [(original_stays, None)], "{reconcile}");
    }
}

#[test]
fn batch_work_that_a_replacement_has_done_is_not_done_again() {
    let job = Job { kind: JobKind::Batch, ..web_with(patient(Reconcile::KeepOriginal)) };
    for (end, left) in [(ClientStatus::Complete, 0), (ClientStatus::Failed, 1)] {
        let (mut world, _, replacement) = replaced(job.clone());
        world.end(replacement.id, end);
        world.welcome(node_id(1));
        world.report(node_id(1));
        world.evaluate("web");
        assert_eq!(world.live("web").len(), left);
        world.end_all("web", ClientStatus::Complete);
        world.wait(3600);
        assert_eq!(world.evaluate("web"), Plan::default());
    }
}

#[test]
fn the_checker_refuses_a_double() {
    let (mut world, original, _) = replaced(web_with(patient(Reconcile::KeepOriginal)));
    world.welcome(node_id(1));
    world.report(node_id(1));
    for steps in [vec![], vec![Step::Reinstate { id: original.id }]] {
        let verdict = world.with_input("web", |it| check(it, &Plan { steps, ..Plan::default() }));
        assert_eq!(verdict, Err(Violation::Double(original.name())));
    }

    let (mut world, original) = running(web_with(patient(Reconcile::BestScore)));
    world.give_up(node_id(1));
    let plan = world.with_input("web", schedule);
    world.register(web_with(DisconnectPolicy { replace: false, ..patient(Reconcile::BestScore) }));
    assert_eq!(
        world.with_input("web", |it| check(it, &plan)),
        Err(Violation::Unwanted(original.name()))
    );

    let (mut world, original) = running(web(1));
    let mut job = web(1);
    change_env(&mut job);
    world.register(job);
    let plan = world.with_input("web", schedule);
    world.set_contact(node_id(1), Contact::InGrace);
    assert_eq!(
        world.with_input("web", |it| check(it, &plan)),
        Err(Violation::OutOfReach(original.id))
    );
}
