use model::{NetworkMode, Port};

use crate::build::*;
use crate::world::{World, reasons, steps};

fn with_networks(networks: &[(&str, &[&str])]) -> World {
    World::of([node_with(1, |node| {
        networks.iter().for_each(|(name, addresses)| set_network(node, name, addresses));
    })])
}

fn red_and_blue_on_port_80() -> model::Job {
    let ports = [("a", fixed(80, "red")), ("b", fixed(80, "blue"))];
    job("web", [with_ports(group("app", 1), &ports)])
}

#[test]
fn a_taken_static_port_is_named_with_its_holder() {
    let mut world = World::of([node(1)]);
    world.run(serving("first", 1, fixed(80, "default")));
    assert_eq!(
        reasons(&world.run(serving("second", 1, fixed(80, "default")))),
        ["network: reserved port collision www=80 (held by job first)"]
    );
    world.edit("first", |job| job.stop = true);
    assert_eq!(steps(&world.evaluate("second")), ["place"]);
}

#[test]
fn one_number_on_two_addresses_is_no_collision() {
    let start = with_networks(&[("red", &["10.9.9.1"]), ("blue", &["10.9.9.2"])]);
    let mut world = start.clone();
    world.run(red_and_blue_on_port_80());
    assert_eq!(world.endpoints("web"), ["10.9.9.1:80", "10.9.9.2:80"]);

    let mut world = start;
    world.run(serving("red", 1, fixed(80, "red")));
    world.run(serving("blue", 1, fixed(80, "blue")));
    assert_eq!(world.endpoints("blue"), ["10.9.9.2:80"]);
}

#[test]
fn host_networks_that_share_an_address_share_its_ports() {
    let mut world = with_networks(&[("red", &["10.9.9.1"]), ("blue", &["10.9.9.1"])]);
    assert_eq!(
        reasons(&world.run(red_and_blue_on_port_80())),
        ["network: reserved port collision a=80 (port b has it on the same address)"]
    );
    world.run(serving("red", 1, fixed(80, "red")));
    assert_eq!(world.run(serving("blue", 1, fixed(80, "blue"))).failures["app"].unplaced, 1);
}

#[test]
fn the_default_network_never_spills_onto_another() {
    let mut world = with_networks(&[("balancer", &["10.9.9.1"])]);
    world.run(serving("web", 2, fixed(80, "default")));
    assert_eq!(world.endpoints("web"), ["192.0.2.1:80"]);
}

#[test]
fn a_port_moves_to_the_next_address_of_the_same_family() {
    let mut world = with_networks(&[("default", &["10.0.0.1", "2001:db8::1", "10.0.0.2"])]);
    let plan = world.run(serving("web", 3, fixed(80, "default")));
    assert_eq!(world.endpoints("web"), ["10.0.0.1:80", "10.0.0.2:80"]);
    assert_eq!(plan.failures["app"].unplaced, 1);
}

#[test]
fn an_allocations_ports_share_an_address_when_they_can() {
    let mut world = with_networks(&[("default", &["10.0.0.1", "10.0.0.2"])]);
    let pair = |id, a, b| {
        let ports = [("a", fixed(a, "default")), ("b", fixed(b, "default"))];
        job(id, [with_ports(group("app", 1), &ports)])
    };
    world.run(pair("first", 80, 81));
    world.run(pair("together", 79, 80));
    assert_eq!(world.endpoints("together"), ["10.0.0.2:79", "10.0.0.2:80"]);
    world.run(pair("apart", 79, 81));
    assert_eq!(world.endpoints("apart"), ["10.0.0.1:79", "10.0.0.2:81"]);
}

#[test]
fn a_host_network_can_be_named_by_the_node() {
    let mut node = in_rack(1, "red");
    set_network(&mut node, "net-red", &["10.9.9.1"]);
    let mut world = World::of([node]);
    world.run(serving("web", 1, fixed(80, "net-${meta.rack}")));
    assert_eq!(world.endpoints("web"), ["10.9.9.1:80"]);
}

#[test]
fn a_missing_host_network_comes_with_its_cause() {
    let mut world = World::of([node_with(1, |node| {
        set_network(node, "public", &[]);
        node.host_networks.get_mut("public").unwrap().problem = Some("eth1 is down".into());
    })]);
    for (name, cause) in [
        ("public", "eth1 is down"),
        ("pubilc", "Did you mean \"public\"?"),
        ("storage", "add a host_network block to the node's client configuration"),
        ("${meta.net}", "the node lacks that property"),
    ] {
        let expected = format!("missing host network \"{name}\" for port \"www\": {cause}");
        assert_eq!(reasons(&world.run(serving("web", 1, dynamic(name)))), [expected]);
    }
}

#[test]
fn a_port_published_everywhere_takes_its_number_on_every_address() {
    let mut world = World::of([node_with(1, |node| {
        set_network(node, "default", &["10.0.0.1", "10.0.0.2"]);
        node.publish_everywhere = true;
    })]);
    let mut bridged = serving("bridged", 2, Port { to: Some(8080), ..fixed(80, "default") });
    bridged.groups[0].network.mode = NetworkMode::Bridge;
    assert_eq!(steps(&world.run(bridged)), ["place"]);
    let port = world.live("bridged")[0].grant.ports["www"];
    assert_eq!((port.everywhere, port.inner()), (true, 8080));
    assert!(world.run(serving("host", 2, fixed(80, "default"))).steps.is_empty());
    assert_eq!(steps(&world.run(serving("host", 2, fixed(81, "default")))), ["place", "place"]);
}

#[test]
fn a_reserved_port_is_refused_under_any_name_and_even_for_sharing() {
    let mut world = World::of([node_with(1, |node| {
        set_network(node, "alias", &["192.0.2.1"]);
        set_network(node, "other", &["10.9.9.1"]);
        reserve(node, "default", "22");
    })]);
    let sharing = Port { ignore_collision: true, ..fixed(22, "default") };
    for port in [fixed(22, "default"), fixed(22, "alias"), sharing] {
        assert_eq!(
            reasons(&world.run(serving("web", 1, port))),
            ["network: reserved port collision www=22 (in the node's reserved_ports)"]
        );
    }
    assert_eq!(steps(&world.run(serving("web", 1, fixed(22, "other")))), ["place"]);
}

#[test]
fn a_shared_port_stays_taken_until_its_last_holder_goes() {
    let mut world = World::of([node(1)]);
    world.run(serving("shared", 2, Port { ignore_collision: true, ..fixed(80, "default") }));
    assert_eq!(world.endpoints("shared"), ["192.0.2.1:80", "192.0.2.1:80"]);
    world.edit("shared", |job| job.groups[0].count = 1);
    assert!(world.run(serving("web", 1, fixed(80, "default"))).steps.is_empty());
}

#[test]
fn the_last_dynamic_port_is_found_and_then_the_range_is_named() {
    let mut world = World::of([node_with(1, |node| reserve(node, "default", "20000-31999"))]);
    let plan = world.run(serving("web", 2, dynamic("default")));
    assert_eq!(world.endpoints("web"), ["192.0.2.1:32000"]);
    assert_eq!(
        reasons(&plan),
        ["network: dynamic port selection failed for www (none free from 20000 to 32000); \
          widen min_dynamic_port and max_dynamic_port"]
    );
}

#[test]
fn dynamic_ports_leave_the_jobs_static_numbers_alone() {
    let mut world = World::of([node_with(1, |node| node.dynamic_ports = (20000, 20001))]);
    let early = with_ports(group("a", 2), &[("www", dynamic("default"))]);
    let late = with_ports(group("b", 1), &[("www", fixed(20000, "default"))]);
    world.run(job("web", [early, late]));
    assert_eq!(world.endpoints("web"), ["192.0.2.1:20001", "192.0.2.1:20000"]);
}

#[test]
fn dynamic_ports_follow_the_seed() {
    let drawn = |seed| {
        let mut world = World::of([node(1)]);
        world.seed = seed;
        world.run(serving("web", 3, dynamic("default")));
        world.endpoints("web")
    };
    assert_ne!(drawn(1), drawn(100));
}
