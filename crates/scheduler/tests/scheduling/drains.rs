//! Services leave a draining node at their own pace, and nothing else does.

use model::{ClientStatus, Desired, Job, JobKind};
use scheduler::Plan;

use crate::build::*;
use crate::world::{World, steps};

/// The job runs on node 1, which drains, and node 2 has room.
fn draining(job: Job) -> World {
    let mut world = World::of([node(1)]);
    world.run(job);
    world.settle("web");
    world.set_node(node(2), true);
    world.set_draining(node_id(1), true);
    world
}

fn left(world: &World) -> usize {
    world.live("web").iter().filter(|it| it.node_id == node_id(1)).count()
}

#[test]
fn the_next_go_only_once_the_last_have_been_judged() {
    let mut job = web(5);
    job.groups[0].migrate.max_parallel = 2;
    let mut world = draining(job);
    for expected in [3, 1, 0] {
        world.evaluate("web");
        assert_eq!(left(&world), expected);
        for it in world.live("web") {
            world.change(it.id, |it| it.status.client = ClientStatus::Running);
        }
        assert_eq!(world.evaluate("web"), Plan::default());
        world.settle("web");
    }
    assert_eq!(world.live("web").len(), 5);
}

#[test]
fn with_nowhere_to_go_only_the_first_are_stopped() {
    let mut world = draining(web(3));
    world.set_node(node(2), false);
    let plan = world.evaluate("web");
    assert_eq!((steps(&plan), plan.failures.len()), (vec!["stop"], 1));
}

#[test]
fn one_that_is_not_running_goes_at_once_and_holds_the_others() {
    let mut world = draining(web(3));
    let pending = world.live("web")[2].id;
    world.change(pending, |it| it.status.client = ClientStatus::Pending);
    world.evaluate("web");
    assert_eq!((left(&world), world.allocations[&pending].is_live()), (2, false));
}

#[test]
fn other_kinds_are_left_to_the_deadline_and_batch_work_is_not_repeated() {
    for kind in [JobKind::Batch, JobKind::SysBatch, JobKind::System] {
        let mut world = draining(Job { kind, ..web(1) });
        world.set_node(node(2), false);
        assert!(world.evaluate("web").steps.is_empty());
        let id = world.live("web")[0].id;
        world.change(id, |it| it.stop(Desired::DRAINED));
        world.end(id, ClientStatus::Failed);
        world.set_draining(node_id(1), false);
        world.wait(3600);
        world.evaluate("web");
        assert_eq!(left(&world), usize::from(kind == JobKind::System), "{kind}");
    }
}
