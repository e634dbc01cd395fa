use model::{Desired, Job, NetworkMode, Support};

use crate::build::*;
use crate::world::{World, reasons, steps};

fn on_ports(a: u16, b: u16) -> Job {
    let on = |name, number| with_ports(group(name, 1), &[("www", fixed(number, "default"))]);
    job("web", [on("a", a), on("b", b)])
}

fn with_memory(mut job: Job, sizes: &[u32]) -> Job {
    for (group, size) in job.groups.iter_mut().zip(sizes) {
        group.tasks[0].resources.memory_mb = *size;
    }
    job
}

#[test]
fn a_change_to_what_runs_replaces_the_allocation() {
    let mut world = World::of([node(1)]);
    world.run(web(1));
    let old = world.live("web")[0].id;
    assert_eq!(steps(&world.edit("web", change_env)), ["replace"]);
    assert_eq!(world.live("web")[0].previous, Some(old));
    let reason = "alloc is being updated due to job update".into();
    assert_eq!(world.allocations[&old].desired, Desired::Stop { reason });
}

#[test]
fn other_changes_leave_it_running() {
    let mut world = World::of([node(1)]);
    world.run(serving("web", 1, dynamic("default")));
    assert_eq!(steps(&world.edit("web", change_kill_timeout)), ["update"]);
    assert_eq!(steps(&world.edit("web", |job| job.priority = 70)), ["update"]);
}

#[test]
fn every_network_edit_replaces_both_ways() {
    let edits: [fn(&mut model::Network); 7] = [
        |network| network.mode = NetworkMode::Bridge,
        |network| network.hostname = Some("web".into()),
        |network| network.dns = Some(model::Dns::default()),
        |network| network.ports.clear(),
        |network| network.ports.get_mut("www").unwrap().to = Some(8080),
        |network| network.ports.get_mut("www").unwrap().fixed = None,
        |network| network.ports.get_mut("www").unwrap().ignore_collision = true,
    ];
    let mut world = World::of([node_with(1, |node| set_network(node, "public", &["10.9.9.1"]))]);
    let plain = serving("web", 1, fixed(80, "default"));
    world.run(plain.clone());
    for edit in edits {
        assert_eq!(steps(&world.edit("web", |job| edit(&mut job.groups[0].network))), ["replace"]);
        assert_eq!(steps(&world.run(plain.clone())), ["replace"]);
    }
    world.run(serving("web", 1, fixed(80, "public")));
    assert_eq!(world.endpoints("web"), ["10.9.9.1:80"]);
}

#[test]
fn new_placement_rules_move_only_what_breaks_them() {
    let edits: [fn(&mut Job); 3] = [
        |job| job.constraints.push(constraint("${node.unique.name}", "=", "node2")),
        |job| job.datacenters = vec!["dc2".into()],
        |job| job.node_pool = "gpu".into(),
    ];
    for edit in edits {
        let other = node_with(2, |it| (it.datacenter, it.pool) = ("dc2".into(), "gpu".into()));
        let mut world = World::of([node(1), other]);
        world.run(Job { node_pool: "all".into(), ..web(2) });
        assert_eq!(steps(&world.edit("web", edit)), ["update", "replace"]);
        assert!(world.live("web").iter().all(|it| it.node_id == node_id(2)));
    }
}

#[test]
fn a_new_distinct_hosts_keeps_one_on_each_node() {
    let mut world = World::of([node(1)]);
    world.run(web(3));
    world.set_node(node(2), true);
    let plan = world.edit("web", |job| job.constraints.push(constraint("", "distinct_hosts", "")));
    assert_eq!(steps(&plan), ["update", "replace"]);
    assert_eq!((reasons(&plan), world.live("web").len()), (vec!["distinct_hosts"], 3));
}

#[test]
fn a_replacement_takes_over_on_a_full_node() {
    let mut world = World::of([node(1)]);
    world.run(job("hog", [group("app", 9)]));
    let constraints = vec![constraint("", "distinct_hosts", "true")];
    world.run(Job { constraints, ..serving("web", 1, fixed(80, "default")) });
    assert_eq!(steps(&world.edit("web", change_env)), ["replace"]);
}

#[test]
fn groups_swap_static_ports() {
    let mut world = World::of([node(1)]);
    world.run(on_ports(80, 81));
    assert_eq!(steps(&world.run(on_ports(81, 80))), ["stop", "stop", "place", "place"]);
    assert_eq!(world.endpoints("web"), ["192.0.2.1:81", "192.0.2.1:80"]);
    assert!(world.live("web").iter().all(|it| it.previous.is_some()));
}

#[test]
fn a_group_that_cannot_be_replaced_does_not_hold_up_a_swap() {
    let and_third = |mut job: Job| {
        job.groups.push(group("c", 2));
        job
    };
    let mut world = World::of([node(1)]);
    world.run(and_third(on_ports(80, 81)));
    let plan = world.run(with_memory(and_third(on_ports(81, 80)), &[100, 100, 5000]));
    assert_eq!(steps(&plan), ["stop", "stop", "place", "place"]);
    assert_eq!((plan.failures.len(), plan.failures["c"].unplaced), (1, 2));
}

#[test]
fn half_a_swap_stops_nothing() {
    let mut world = World::of([node(1)]);
    world.run(on_ports(80, 81));
    let plan = world.run(with_memory(on_ports(81, 80), &[100, 5000]));
    assert_eq!((plan.steps.len(), plan.failures.len()), (0, 2));
}

#[test]
fn groups_swap_full_nodes() {
    let pinned = |racks: [&str; 2]| {
        let mut job = with_memory(on_ports(80, 81), &[1000, 1000]);
        for (group, rack) in job.groups.iter_mut().zip(racks) {
            group.constraints.push(constraint("${meta.rack}", "=", rack));
        }
        job
    };
    let mut world = World::of([in_rack(1, "x"), in_rack(2, "y")]);
    world.run(pinned(["x", "y"]));
    assert!(world.run(pinned(["y", "x"])).failures.is_empty());
    assert_eq!(world.live("web")[0].node_id, node_id(2));
}

#[test]
fn one_group_grows_into_what_another_gives_up() {
    let mut world = World::of([node(1)]);
    world.run(with_memory(on_ports(80, 81), &[200, 800]));
    assert_eq!(steps(&world.run(with_memory(on_ports(80, 81), &[800, 200]))), ["replace"; 2]);
}

#[test]
fn the_old_one_runs_on_until_its_replacement_fits() {
    let mut world = World::of([node(1)]);
    world.run(web(1));
    let plan = world.run(with_memory(web(1), &[2000]));
    assert_eq!((plan.steps.len(), reasons(&plan)), (0, vec!["memory"]));
    world.set_node(node_with(2, |node| node.total.memory_mb = 2000), true);
    assert_eq!(steps(&world.evaluate("web")), ["replace"]);
}

#[test]
fn undoing_a_blocked_edit_disturbs_nothing() {
    let mut world = World::of([node(1)]);
    world.run(web(1));
    world.run(with_memory(web(1), &[2000]));
    assert_eq!(steps(&world.run(web(1))), ["update"]);
}

#[test]
fn a_change_in_the_node_stops_nothing() {
    let mut world = World::of([in_rack(1, "a")]);
    world.run(Job { constraints: vec![constraint("${meta.rack}", "=", "a")], ..web(1) });
    world.set_node(in_rack(2, "a"), true);
    let changed = node_with(1, |node| {
        node.drivers.insert("raw_exec".into(), Support::Missing("disabled".into()));
        (node.datacenter, node.pool, node.total.memory_mb) = ("dc9".into(), "other".into(), 1);
    });
    world.set_node(changed, false);
    assert_eq!(world.evaluate("web"), Default::default());
    assert_eq!(steps(&world.edit("web", |job| job.groups[0].count = 2)), ["update", "place"]);
}

#[test]
fn a_port_follows_the_nodes_address_once_there_is_a_new_one() {
    let mut world = World::of([node(1)]);
    world.run(serving("web", 1, fixed(80, "default")));
    world.set_node(node_with(1, |node| set_network(node, "default", &[])), true);
    let plan = world.evaluate("web");
    assert_eq!((plan.steps.len(), plan.failures["app"].unplaced), (0, 1));

    world.set_node(node_with(1, |node| set_network(node, "default", &["192.0.2.7"])), true);
    assert_eq!(steps(&world.evaluate("web")), ["replace"]);
    assert_eq!(world.endpoints("web"), ["192.0.2.7:80"]);
}

#[test]
fn an_address_that_only_left_its_host_network_is_kept() {
    let mut world = World::of([node(1)]);
    world.run(serving("web", 1, fixed(80, "default")));
    let mut moved = node_with(1, |node| set_network(node, "default", &["192.0.2.7"]));
    moved.addresses.insert(ip("192.0.2.1"));
    world.set_node(moved, true);
    assert_eq!(world.evaluate("web"), Default::default());
}
