//! The checker refuses plans that were spoilt on purpose.

use model::{Allocation, NetworkMode};
use scheduler::{Plan, Step, Violation, check, schedule};

use crate::build::*;
use crate::world::World;

/// Spoils the second of two sound placements, on a node where another job has port 80.
fn verdict(spoil: impl FnOnce(&Allocation, &mut Allocation)) -> Result<(), Violation> {
    let mut world = World::of([node_with(1, |node| {
        reserve(node, "default", "22");
        node.bridge_capacity = 1;
    })]);
    world.set_node(node(2), false);
    let mut other = serving("other", 1, fixed(80, "default"));
    other.groups[0].network.mode = NetworkMode::Bridge;
    world.run(other);
    world.register(serving("web", 2, dynamic("default")));
    world.with_input("web", |input| {
        let mut plan = schedule(input);
        match &mut plan.steps[..] {
            [Step::Place { allocation: first, .. }, Step::Place { allocation: second, .. }] => {
                spoil(first, second);
            }
            steps => panic!("expected two placements, not {steps:?}"),
        }
        check(input, &plan)
    })
}

fn www(allocation: &mut Allocation) -> &mut model::AllocatedPort {
    allocation.grant.ports.get_mut("www").unwrap()
}

#[test]
fn resources_cannot_be_given_twice() {
    let over = |resource| Err(Violation::Overcommitted { node: node_id(1), resource });
    assert_eq!(verdict(|_, it| it.grant.cpu_mhz = 800), Ok(()));
    assert_eq!(verdict(|_, it| it.grant.cpu_mhz = 801), over("cpu"));
    assert_eq!(verdict(|_, it| it.grant.memory_mb = 801), over("memory"));
    assert_eq!(verdict(|_, it| it.grant.disk_mb = 801), over("disk"));
    assert_eq!(verdict(|_, it| it.grant.bridge_address = true), over("bridge addresses"));
}

#[test]
fn ports_cannot_be_taken_or_reserved() {
    let node = node_id(1);
    assert_eq!(
        verdict(|_, it| www(it).host_port = 80),
        Err(Violation::PortTaken { node, port: 80 })
    );
    let reserved = Violation::PortReserved { node, port: 22 };
    assert_eq!(verdict(|_, it| www(it).host_port = 22), Err(reserved));
    let twice = verdict(|first, second| second.grant = first.grant.clone());
    assert!(matches!(twice, Err(Violation::PortTaken { .. })));
}

#[test]
fn nodes_must_be_ready_and_allocations_wanted() {
    for node in [node_id(2), node_id(3)] {
        assert_eq!(verdict(|_, it| it.node_id = node), Err(Violation::NodeNotReady(node)));
    }
    for ordinal in [0, 2] {
        let unwanted = Violation::Unwanted(format!("web.app[{ordinal}]"));
        assert_eq!(verdict(|_, it| it.ordinal = ordinal), Err(unwanted));
    }
    assert!(matches!(verdict(|first, it| it.id = first.id), Err(Violation::DuplicateId(_))));
}

#[test]
fn the_right_steps_in_the_wrong_order_are_refused() {
    let mut world = World::of([node(1)]);
    world.run(serving("web", 1, fixed(80, "default")));
    world.register(job("web", [with_ports(group("renamed", 1), &[("www", fixed(80, "default"))])]));
    world.with_input("web", |input| {
        let mut plan = schedule(input);
        let stop = plan.steps[0].clone();
        let twice = Plan { steps: vec![stop.clone(), stop], ..Plan::default() };
        assert!(matches!(check(input, &twice), Err(Violation::WrongAllocation(_))));
        plan.steps.reverse();
        assert_eq!(check(input, &plan), Err(Violation::PortTaken { node: node_id(1), port: 80 }));
    });
}
