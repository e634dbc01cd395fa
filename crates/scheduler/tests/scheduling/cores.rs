use model::{Allocation, Job, MemoryMax, Node};
use scheduler::{Step, Violation, check, schedule};

use crate::build::*;
use crate::world::{World, reasons, steps};

fn pinned(id: &str, count: u32, cores: u16) -> Job {
    job(id, [with_cores(group("app", count), cores)])
}

fn given(world: &World, id: &str) -> Vec<String> {
    world.live(id).iter().map(|it| it.grant.cores["main"].ids.to_string()).collect()
}

#[test]
fn each_core_is_given_once_and_again_when_it_is_free() {
    let mut world = World::of([node(1)]);
    world.run(pinned("first", 1, 1));
    assert_eq!(reasons(&world.run(pinned("web", 2, 2))), ["cores"]);
    assert_eq!(given(&world, "web"), ["1-2"]);
    world.edit("first", |job| job.stop = true);
    world.evaluate("web");
    assert_eq!(given(&world, "web"), ["1-2", "0,3"]);
    assert_eq!(steps(&world.edit("web", change_env)), ["replace", "replace"]);
}

#[test]
fn cores_count_against_the_nodes_cpu() {
    let mut world = World::of([node(1)]);
    world.run(pinned("first", 1, 4));
    assert_eq!(reasons(&world.run(web(3))), ["cpu"]);
    assert_eq!(world.live("web").len(), 2);
}

#[test]
fn a_node_with_no_cores_to_give_says_what_it_needs() {
    let mut world = World::of([Node { cores: Default::default(), ..node(1) }]);
    assert!(reasons(&world.run(pinned("web", 1, 1)))[0].contains("cpuset cgroup controller"));
}

#[test]
fn memory_max_takes_no_room() {
    let mut job = web(10);
    job.groups[0].tasks[0].resources.memory_max = Some(MemoryMax::Mb(5000));
    assert_eq!(World::of([node(1)]).run(job).steps.len(), 10);
}

#[test]
fn the_checker_refuses_a_core_that_is_held_planned_or_absent() {
    let mut world = World::of([node(1)]);
    world.run(pinned("first", 1, 1));
    world.register(pinned("web", 2, 1));
    let verdict = |ids: &str| {
        world.with_input("web", |input| {
            let mut plan = schedule(input);
            let Step::Place { allocation, .. } = &mut plan.steps[1] else { panic!("{plan:?}") };
            let Allocation { grant, .. } = &mut **allocation;
            grant.cores.get_mut("main").unwrap().ids = ids.parse().unwrap();
            check(input, &plan)
        })
    };
    assert_eq!(verdict("3"), Ok(()));
    for core in [0, 1, 4] {
        assert_eq!(
            verdict(&core.to_string()),
            Err(Violation::CoreTaken { node: node_id(1), core })
        );
    }
    assert_eq!(verdict("2-3"), Err(Violation::WrongCores("web.app[1]".into())));
}
