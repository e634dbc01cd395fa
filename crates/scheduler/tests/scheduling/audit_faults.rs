//! The simulation's audit catches each fault that it is there for.

use model::{Allocation, DeploymentId};
use scheduler::rollout;

use crate::audit::*;
use crate::build::*;
use crate::world::World;

/// Audits the second of two sound allocations, once it is spoilt.
fn audit_grant(spoil: impl FnOnce(&Allocation, &mut Allocation)) {
    let mut world = World::of([node(1)]);
    world.run(serving("web", 2, dynamic("default")));
    let live = world.live("web");
    world.change(live[1].id, |second| spoil(&live[0], second));
    let nodes = [(node_id(1), node(1))].into();
    assert_nothing_given_twice(&world, &nodes, &world.allocations[&live[1].id]);
}

#[test]
#[should_panic(expected = "port")]
fn a_port_that_is_given_twice() {
    audit_grant(|first, second| second.grant = first.grant.clone());
}

#[test]
#[should_panic(expected = "memory")]
fn memory_that_is_given_twice() {
    audit_grant(|_, second| second.grant.memory_mb = 901);
}

/// Three allocations, and an edit to them that is yet to be scheduled.
fn edited() -> World {
    let mut world = World::of([node(1)]);
    let mut job = web(3);
    job.groups[0].update.max_parallel = 2;
    world.run(job.clone());
    change_env(&mut job);
    world.register(job);
    world
}

#[test]
#[should_panic(expected = "3 went at once")]
fn a_scheduler_that_overlooks_the_deployment() {
    let (mut before, mut after) = (edited(), edited());
    let opened = before.with_input("web", |input| rollout::open(input, DeploymentId::from_bits(1)));
    before.deployments.extend(opened.map(|deployment| (deployment.job_index, deployment)));
    after.evaluate("web");
    assert_pace_kept(&before, &after, "web");
}

#[test]
#[should_panic(expected = "has not converged")]
fn allocations_that_stay_on_an_old_version() {
    assert_converged(&edited(), "web");
}
