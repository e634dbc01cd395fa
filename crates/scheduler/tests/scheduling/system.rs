//! Jobs that run on every node.

use std::collections::BTreeSet;

use model::{ClientStatus, Job, JobKind, ReschedulePolicy, TaskState};

use crate::build::{
    change_env, change_kill_timeout, constraint, fixed, group, in_rack, job, node, node_with,
    serving, set_network, web, with_ports,
};
use crate::world::{World, reasons, steps};

fn of_kind(kind: JobKind, mut job: Job) -> Job {
    job.kind = kind;
    for group in &mut job.groups {
        group.reschedule = ReschedulePolicy::default_for(kind);
    }
    job
}

fn system() -> Job {
    of_kind(JobKind::System, web(1))
}

fn start_pending(world: &mut World) {
    let task = TaskState { started: Some(world.now), ..TaskState::default() };
    for new in world.live("web").iter().filter(|it| it.status.client == ClientStatus::Pending) {
        world.change(new.id, |it| {
            it.status.client = ClientStatus::Running;
            it.status.tasks.insert("main".parse().unwrap(), task.clone());
        });
    }
}

#[test]
fn each_node_that_qualifies_gets_one_and_so_does_a_new_node() {
    let mut world = World::of([in_rack(1, "a"), in_rack(2, "a"), in_rack(3, "b")]);
    let plan =
        world.run(Job { constraints: vec![constraint("${meta.rack}", "=", "a")], ..system() });
    assert_eq!((steps(&plan), plan.failures.len()), (vec!["place"; 2], 0));

    world.set_node(in_rack(4, "a"), true);
    assert_eq!(steps(&world.evaluate("web")), ["place"]);
    assert_eq!(BTreeSet::from_iter(world.live("web").iter().map(|it| it.node_id)).len(), 3);

    let plan = world.edit("web", |job| job.constraints[0].value = "b".into());
    assert_eq!(steps(&plan), ["stop", "stop", "place", "stop"]);
    assert_eq!(steps(&world.edit("web", |job| job.stop = true)), ["stop"]);
}

#[test]
fn a_full_node_is_waited_for_and_one_without_the_network_is_passed_over() {
    let public = |number, memory_mb| {
        node_with(number, |node| {
            set_network(node, "public", &["198.51.100.1"]);
            node.total.memory_mb = memory_mb;
        })
    };
    let mut world = World::of([public(1, 1000), public(2, 10), node(3)]);
    let plan = world.run(of_kind(JobKind::System, serving("web", 1, fixed(80, "public"))));
    assert_eq!((steps(&plan), plan.failures["app"].unplaced), (vec!["place"], 1));
    assert!(reasons(&plan).contains(&"memory"));

    world.set_node(public(2, 1000), true);
    let plan = world.evaluate("web");
    assert_eq!((steps(&plan), plan.failures.len()), (vec!["place"], 0));
}

#[test]
fn an_unchanged_job_fails_nothing_where_one_node_lacks_its_ports_network() {
    let public = node_with(1, |node| set_network(node, "public", &["198.51.100.1"]));
    let mut world = World::of([public, node(2)]);
    let first = world.run(of_kind(JobKind::System, serving("web", 1, fixed(80, "public"))));
    assert_eq!((steps(&first), first.failures.len()), (vec!["place"], 0));
    let again = world.evaluate("web");
    assert_eq!((again.steps.len(), again.failures.len()), (0, 0));
}

#[test]
fn an_edit_replaces_max_parallel_at_a_time_with_stagger_between() {
    let mut world = World::of((1..=5).map(node));
    world.run(system());
    start_pending(&mut world);
    assert_eq!(steps(&world.edit("web", change_kill_timeout)), ["update"; 5]);
    let plan = world.edit("web", |job| {
        change_env(job);
        job.groups[0].update.max_parallel = 2;
    });
    assert_eq!(steps(&plan), ["replace"; 2]);
    for next in [2, 1] {
        world.wait(100);
        assert!(world.evaluate("web").steps.is_empty(), "the last ones have not started");
        start_pending(&mut world);
        world.wait(29);
        let plan = world.evaluate("web");
        world.wait(1);
        assert_eq!((plan.steps.len(), plan.wake_at), (0, Some(world.now)));
        assert_eq!(steps(&world.evaluate("web")), vec!["replace"; next]);
    }
}

#[test]
fn a_replacement_that_fails_halts_the_edit_and_is_tried_again_on_its_node() {
    let mut world = World::of((1..=3).map(node));
    world.run(system());
    world.edit("web", change_env);
    let new = world.live("web").into_iter().find(|it| it.previous.is_some()).unwrap();
    world.end(new.id, ClientStatus::Failed);
    assert!(world.evaluate("web").steps.is_empty());

    world.wait(30);
    assert_eq!(steps(&world.evaluate("web")), ["replace"]);
    let again = world.live("web").into_iter().find(|it| it.previous == Some(new.id)).unwrap();
    assert_eq!(again.node_id, new.node_id);
}

#[test]
fn two_groups_swap_ports_and_what_cannot_be_replaced_keeps_running() {
    let ported = |ports: [u16; 2]| {
        let one = |name, port| with_ports(group(name, 1), &[("www", fixed(port, "default"))]);
        of_kind(JobKind::System, job("web", [one("a", ports[0]), one("b", ports[1])]))
    };
    let mut world = World::of([node(1)]);
    world.run(ported([80, 81]));
    assert_eq!(steps(&world.run(ported([81, 80]))), ["stop", "stop", "place", "place"]);

    let plan = world.edit("web", |job| job.groups[0].tasks[0].resources.memory_mb = 5000);
    assert_eq!(reasons(&plan), ["memory"]);
    assert_eq!(world.endpoints("web"), ["192.0.2.1:81", "192.0.2.1:80"]);
}

#[test]
fn sysbatch_work_runs_once_on_each_node_for_each_version() {
    let mut world = World::of([node(1), node(2)]);
    world.run(of_kind(JobKind::SysBatch, web(1)));
    let [done, failed] = world.live("web").try_into().unwrap();
    world.end(done.id, ClientStatus::Complete);
    world.end(failed.id, ClientStatus::Failed);
    world.wait(3600);
    assert_eq!(world.evaluate("web"), scheduler::Plan::default());
    assert_eq!(world.edit("web", change_env).steps.len(), 2);
    assert_eq!(steps(&world.edit("web", change_env)), ["replace"; 2]);
}
