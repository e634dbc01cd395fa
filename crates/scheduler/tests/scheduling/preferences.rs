//! `affinity`, `spread` and the sticky disk.

use model::{ClientStatus, Job};

use crate::build::*;
use crate::world::{World, reasons, steps};

const RACK: &str = "${meta.rack}";

/// Node 1 is in the first rack, and so on. An empty name is a node with no rack.
fn racks(names: &[&str]) -> World {
    let node = |(number, rack): (u16, &&str)| match *rack {
        "" => node(number),
        rack => in_rack(number, rack),
    };
    World::of((1..).zip(names).map(node))
}

/// How many of `web`'s allocations each of the first nodes has.
fn on_nodes<const N: usize>(world: &World) -> [usize; N] {
    let mut numbers = 1..;
    [(); N].map(|()| {
        let node = node_id(numbers.next().unwrap());
        world.live("web").iter().filter(|it| it.node_id == node).count()
    })
}

fn drawn_to(rack: &str, weight: i8, count: u32) -> Job {
    let mut job = web(count);
    job.preferences.affinities = vec![affinity(RACK, rack, weight)];
    job
}

fn spread_over(targets: &[(&str, u8)], count: u32) -> Job {
    let mut job = web(count);
    job.preferences.spreads = vec![spread(RACK, targets)];
    job
}

#[test]
fn an_affinity_finds_the_one_node_of_many_and_overflows_to_the_rest() {
    let mut world = World::of((1..=300).map(|n| in_rack(n, if n == 1 { "a" } else { "b" })));
    assert_eq!(world.run(drawn_to("a", 1, 12)).steps.len(), 12);
    assert_eq!(on_nodes(&world), [10]);
}

#[test]
fn a_negative_weight_makes_a_node_the_last_resort() {
    let mut world = racks(&["a", "b"]);
    world.run(drawn_to("a", -50, 11));
    assert_eq!(on_nodes(&world), [1, 10]);
}

#[test]
fn the_weights_of_the_job_the_group_and_its_tasks_add_up() {
    let mut job = drawn_to("a", 50, 1);
    job.groups[0].preferences.affinities = vec![affinity(RACK, "b", 30)];
    let mut world = racks(&["a", "b"]);
    world.run(job.clone());
    assert_eq!(on_nodes(&world), [1, 0]);
    job.groups[0].tasks[0].affinities = vec![affinity(RACK, "b", 30)];
    let mut world = racks(&["a", "b"]);
    world.run(job);
    assert_eq!(on_nodes(&world), [0, 1]);
}

#[test]
fn a_spread_is_even_over_values_not_nodes_and_a_node_without_one_comes_last() {
    let mut world = racks(&["a", "b", "b", "b", ""]);
    world.run(spread_over(&[], 4));
    world.edit("web", |job| job.groups[0].count = 12);
    let [in_a, in_b @ .., in_none] = on_nodes::<5>(&world);
    assert_eq!((in_a, in_b.iter().sum::<usize>(), in_none), (6, 6, 0));
    world.edit("web", |job| job.groups[0].count = 41);
    assert_eq!(on_nodes(&world), [10, 10, 10, 10, 1]);
}

#[test]
fn targets_get_their_percent_and_the_other_values_share_the_rest() {
    for (targets, expected) in [
        (&[("a", 70), ("b", 30)][..], [7, 3, 0]),
        (&[("a", 60)], [6, 2, 2]),
        (&[("a", 20), ("*", 80)], [2, 4, 4]),
        (&[("a", 0)], [0, 5, 5]),
    ] {
        let mut world = racks(&["a", "b", "c"]);
        world.run(spread_over(targets, 10));
        assert_eq!(on_nodes(&world), expected, "{targets:?}");
    }
}

#[test]
fn two_spreads_hold_together() {
    let mut job = spread_over(&[], 8);
    job.groups[0].preferences.spreads = vec![spread("${node.unique.id}", &[])];
    let mut world = racks(&["a", "a", "b", "b"]);
    world.run(job);
    assert_eq!(on_nodes(&world), [2, 2, 2, 2]);
}

#[test]
fn a_group_with_preferences_that_does_not_fit_counts_every_node_once() {
    let mut job = spread_over(&[], 21);
    job.constraints = vec![constraint(RACK, "!=", "c")];
    let plan = racks(&["a", "b", "c"]).run(job);
    assert_eq!(reasons(&plan), ["${meta.rack} != c", "cpu"]);
    assert_eq!(plan.failures["app"].exhausted["cpu"], 2);
}

#[test]
fn new_preferences_move_nothing_until_allocations_are_replaced() {
    let mut world = racks(&["a", "b"]);
    world.run(drawn_to("a", 50, 4));
    assert_eq!(steps(&world.run(spread_over(&[], 4))), ["update"; 4]);
    world.edit("web", change_env);
    assert_eq!(on_nodes(&world), [2, 2]);
    let nodes = |world: &World| world.live("web").iter().map(|it| it.node_id).collect::<Vec<_>>();
    let before = nodes(&world);
    world.edit("web", change_env);
    assert_eq!(nodes(&world), before);
}

fn fail_and_reschedule(world: &mut World) {
    world.end_all("web", ClientStatus::Failed);
    world.wait(3600);
    assert_eq!(steps(&world.evaluate("web")), ["replace"]);
}

#[test]
fn a_failure_on_a_node_outweighs_an_affinity_for_it() {
    let mut world = racks(&["a", "b"]);
    world.run(drawn_to("a", 100, 1));
    fail_and_reschedule(&mut world);
    assert_eq!(on_nodes(&world), [0, 1]);
    fail_and_reschedule(&mut world);
    assert_eq!(on_nodes(&world), [1, 0]);
}

#[test]
fn a_sticky_disk_keeps_to_its_node_for_as_long_as_that_can_take_it() {
    let mut world = racks(&["a", "b"]);
    let mut job = drawn_to("a", 50, 1);
    job.groups[0].disk_handover.sticky = true;
    world.run(job);
    world.edit("web", |job| {
        job.preferences.affinities[0].weight = -50;
        change_env(job);
    });
    fail_and_reschedule(&mut world);
    assert_eq!(on_nodes(&world), [1, 0]);
    world.set_node(in_rack(1, "a"), false);
    fail_and_reschedule(&mut world);
    assert_eq!(on_nodes(&world), [0, 1]);
}
