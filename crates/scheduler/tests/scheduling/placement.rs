use std::collections::BTreeSet;

use model::{Capacity, Desired, Job, NetworkMode, Node, PlacementFailure, Support};
use scheduler::{Availability, Contact};

use crate::build::*;
use crate::world::{World, reasons, steps};

fn ordinals(world: &World) -> Vec<u32> {
    world.live("web").iter().map(|it| it.ordinal).collect()
}

fn nodes_used(world: &World) -> usize {
    world.allocations.values().map(|it| it.node_id).collect::<BTreeSet<_>>().len()
}

#[test]
fn scaling_removes_the_highest_ordinals_and_fills_the_lowest() {
    let mut world = World::of([node(1)]);
    world.run(web(4));
    let first = world.live("web")[0].id;
    assert_eq!(steps(&world.run(web(2))), ["stop", "stop", "update", "update"]);
    assert_eq!(ordinals(&world), [0, 1]);
    world.run(web(3));
    assert_eq!(ordinals(&world), [0, 1, 2]);
    assert_eq!(world.live("web")[0].id, first);
}

#[test]
fn a_removed_group_and_a_stopped_job_lose_their_allocations() {
    let mut world = World::of([node(1)]);
    world.run(job("web", [group("app", 1), group("cache", 1)]));
    assert_eq!(steps(&world.run(web(1))), ["stop", "update"]);
    assert_eq!(steps(&world.edit("web", |job| job.stop = true)), ["stop"]);
    let stopped = Desired::Stop { reason: "alloc not needed due to job update".into() };
    assert!(world.allocations.values().all(|it| it.desired == stopped));
}

#[test]
fn what_is_reserved_is_not_given_out() {
    let none = Capacity::default();
    for (reserved, dimension) in [
        (Capacity { cpu_mhz: 701, ..none }, "cpu"),
        (Capacity { memory_mb: 701, ..none }, "memory"),
        (Capacity { disk_mb: 701, ..none }, "disk"),
    ] {
        let mut world = World::of([node_with(1, |node| node.reserved = reserved)]);
        let expected = PlacementFailure {
            unplaced: 3,
            nodes_in_pool: 1,
            nodes_available: [("dc1".into(), 1)].into(),
            filtered: [].into(),
            exhausted: [(dimension.into(), 1)].into(),
        };
        assert_eq!(world.run(web(5)).failures["app"], expected);
        assert_eq!(ordinals(&world), [0, 1]);
    }
}

#[test]
fn a_blocked_job_is_placed_once_there_is_room() {
    let mut world = World::of([node(1)]);
    world.run(job("hog", [group("app", 10)]));
    assert_eq!(reasons(&world.run(web(1))), ["cpu"]);
    world.edit("hog", |job| job.groups[0].count = 9);
    assert_eq!(steps(&world.evaluate("web")), ["place"]);
}

#[test]
fn allocations_known_before_their_node_still_count() {
    let mut before = World::of([node(1)]);
    let plan = before.run(job("hog", [group("app", 10)]));
    let mut world = World::default();
    world.register(before.newest("hog").job.clone());
    plan.steps.iter().for_each(|step| world.apply("hog", step));
    assert!(world.evaluate("hog").steps.is_empty());
    world.set_node(node(1), true);
    assert_eq!(reasons(&world.run(web(1))), ["cpu"]);
}

#[test]
fn different_jobs_are_packed_together() {
    let mut world = World::of((1..=4).map(node));
    for number in 0..10 {
        world.run(job(&format!("job{number}"), [group("app", 1)]));
    }
    assert_eq!(nodes_used(&world), 1);
}

#[test]
fn copies_of_a_group_are_spread_out() {
    let mut world = World::of((1..=4).map(node));
    world.run(web(4));
    assert_eq!(nodes_used(&world), 4);
}

#[test]
fn the_one_fitting_node_of_many_is_found_and_the_rest_are_counted() {
    let mut world = World::of((1..=200).map(|n| in_rack(n, if n == 77 { "a" } else { "b" })));
    let plan =
        world.run(Job { constraints: vec![constraint("${meta.rack}", "=", "a")], ..web(11) });
    assert_eq!(plan.steps.len(), 10);
    assert_eq!(plan.failures["app"].filtered, [("${meta.rack} = a".into(), 199)].into());
    assert_eq!(plan.failures["app"].exhausted, [("cpu".into(), 1)].into());
}

#[test]
fn a_failure_stays_small_when_every_node_has_its_own_reason() {
    let broken = |n| node_with(n, |node| node.bridge = Support::Missing(format!("cause {n}")));
    let mut job = web(1);
    job.groups[0].network.mode = NetworkMode::Bridge;
    let filtered = &World::of((1..=100).map(broken)).run(job).failures["app"].filtered;
    assert_eq!((filtered.len(), filtered["other reasons"]), (21, 80));
}

#[test]
fn datacenters_match_by_glob() {
    for (pattern, matches) in [
        ("eu-west-1", true),
        ("*", true),
        ("eu-*", true),
        ("*-1", true),
        ("e*w*t*1", true),
        ("eu", false),
        ("us-*", false),
        ("*west", false),
        ("eu-west-1*1", false),
        ("*t*w*", false),
    ] {
        let mut world = World::of([node_with(1, |node| node.datacenter = "eu-west-1".into())]);
        let plan = world.run(Job { datacenters: vec![pattern.into()], ..web(1) });
        let available = plan.failures.get("app").map(|it| it.nodes_available.clone());
        assert_eq!(available, (!matches).then(|| [(pattern.into(), 0)].into()), "{pattern}");
    }
}

#[test]
fn a_job_keeps_to_its_node_pool_unless_that_is_all() {
    let mut world = World::of([node_with(1, |node| node.pool = "gpu".into())]);
    assert_eq!(reasons(&world.run(web(1))), ["${node.pool} = default"]);
    assert_eq!(steps(&world.edit("web", |job| job.node_pool = "all".into())), ["place"]);
}

#[test]
fn a_node_that_is_not_ready_is_given_nothing() {
    let mut world = World::default();
    world.set_node(node(1), false);
    assert_eq!(world.run(web(1)).failures["app"].nodes_available, [("*".into(), 0)].into());
    world.set_node(node(1), true);
    assert_eq!(steps(&world.evaluate("web")), ["place"]);
}

#[test]
fn missing_support_is_reported_in_the_nodes_own_words() {
    let refusal = |mode, bend: fn(&mut Node, Support)| {
        let mut job = web(1);
        job.groups[0].network.mode = mode;
        let node = node_with(1, |node| bend(node, Support::Missing("run as root".into())));
        reasons(&World::of([node]).run(job)).concat()
    };
    assert_eq!(
        refusal(NetworkMode::Host, |node, no| node.drivers = [("raw_exec".into(), no)].into()),
        "missing drivers (raw_exec: run as root)"
    );
    assert_eq!(
        refusal(NetworkMode::Bridge, |node, no| node.bridge = no),
        "missing network (bridge: run as root)"
    );
    assert_eq!(
        refusal(NetworkMode::None, |node, no| node.isolation = no),
        "missing network (none: run as root)"
    );
    assert_eq!(refusal(NetworkMode::Host, |node, no| node.bridge = no), "");
}

#[test]
fn bridge_addresses_run_out_for_bridge_mode_only() {
    let mut world = World::of([node_with(1, |node| node.bridge_capacity = 5)]);
    let mut bridged = web(6);
    bridged.groups[0].network.mode = NetworkMode::Bridge;
    assert_eq!(
        reasons(&world.run(bridged)),
        ["network: bridge addresses exhausted (5 of 5 in use); widen bridge_network_subnet"]
    );
    assert_eq!(steps(&world.run(job("plain", [group("app", 1)]))), ["place"]);
}

#[test]
fn a_full_bridge_blocks_until_one_of_its_ports_is_free() {
    let mut world = World::of([node_with(1, |node| {
        node.total = Capacity { cpu_mhz: 200_000, memory_mb: 200_000, disk_mb: 200_000 };
        node.bridge_capacity = 1023;
    })]);
    let bridged = |name, count| {
        let mut group = group("app", count);
        group.network.mode = NetworkMode::Bridge;
        job(name, [group])
    };
    world.run(bridged("first", 1));
    assert_eq!(
        reasons(&world.run(bridged("web", 1023))),
        ["network: bridge ports exhausted (1023 in use, the most that Linux allows); add a node"]
    );
    assert_eq!(world.live("web").len(), 1022);

    let first = world.live("first")[0].id;
    world.edit("first", |job| job.stop = true);
    world.end(first, model::ClientStatus::Complete);
    let plan = world.evaluate("web");
    assert_eq!((steps(&plan), reasons(&plan)), (vec!["place"], vec![]));
}

#[test]
fn a_group_goes_only_where_its_volume_is_and_can_be_written() {
    let offering = |number, name: &str, read_only| {
        let volume = model::HostVolume { path: "/srv".into(), read_only };
        node_with(number, |node| node.host_volumes = [(name.into(), volume)].into())
    };
    let nodes = [
        node(1),
        offering(2, "data", false),
        offering(3, "data", true),
        offering(4, "date", false),
    ];
    let (mut world, mut job) = (World::of(nodes), web(11));
    let volume = model::Volume { source: "data".into(), read_only: false };
    job.groups[0].volumes = [("v".into(), volume)].into();
    assert_eq!(
        reasons(&world.run(job)),
        [
            "host volume \"data\" is read-only: set read_only in the group's volume",
            "missing host volume \"data\": Did you mean \"date\"?",
            "missing host volume \"data\": add a host_volume block to the node's client configuration",
            "cpu"
        ]
    );
    assert!(world.live("web").iter().all(|it| it.node_id == node_id(2)));
}

#[test]
fn with_no_node_open_the_failure_says_what_keeps_each_closed() {
    let mut world = World::default();
    let open = Availability::OPEN;
    world.cluster.set_node(node(1), Availability { is_eligible: false, ..open });
    world.cluster.set_node(node(2), Availability { contact: Contact::Gone, ..open });
    let plan = world.run(web(1));
    assert_eq!(reasons(&plan), ["node is ineligible or draining", "node is not connected"]);
}

#[test]
fn a_closed_node_is_named_if_only_it_has_the_volume() {
    let (mut world, mut job) = (World::of([node(1)]), web(1));
    let offer = model::HostVolume { path: "/srv".into(), read_only: false };
    let holder = node_with(2, |node| node.host_volumes = [("data".into(), offer)].into());
    world.cluster.set_node(holder, Availability { is_eligible: false, ..Availability::OPEN });
    world.cluster.set_node(node(3), Availability { contact: Contact::Gone, ..Availability::OPEN });
    let volume = model::Volume { source: "data".into(), read_only: false };
    job.groups[0].volumes = [("v".into(), volume)].into();
    assert_eq!(reasons(&world.run(job))[1..], ["node is ineligible or draining"]);
}
