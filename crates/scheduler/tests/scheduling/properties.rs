//! Random histories. `World::evaluate` checks each plan, repeats it, and runs a second time.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use model::{ClientStatus, Group, Job, JobKind, NetworkMode, Node, Port};
use scheduler::schedule;

use crate::build::*;
use crate::world::World;

const JOBS: [&str; 2] = ["one", "two"];

fn for_each_seed(property: impl Fn(&mut Rng)) {
    for seed in 0..150 {
        let outcome = catch_unwind(AssertUnwindSafe(|| property(&mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "with seed {seed}");
    }
}

fn one_of<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    *rng.choice(choices).unwrap()
}

/// Small, so that everything runs out.
pub(crate) fn any_node(rng: &mut Rng, number: u16) -> Node {
    let mut node = in_rack(number, one_of(rng, &["a", "b"]));
    let addresses: [&[&str]; 4] = [&["10.0.0.1"], &["10.0.0.2"], &["10.0.0.2", "10.0.0.1"], &[]];
    set_network(&mut node, "default", one_of(rng, &addresses[..3]));
    set_network(&mut node, "extra", one_of(rng, &addresses));
    reserve(&mut node, "extra", one_of(rng, &["", "81", "83-85"]));
    node.total.memory_mb = rng.u64(3..12) * 100;
    node.dynamic_ports = (82, rng.u16(84..92));
    node.bridge_capacity = rng.u32(1..6);
    node.publish_everywhere = rng.bool();
    node
}

fn any_port(rng: &mut Rng) -> Port {
    let fixed = rng.bool().then(|| rng.u16(80..83));
    let ignore_collision = fixed.is_some() && rng.u8(..8) == 0;
    Port { fixed, ignore_collision, ..dynamic(one_of(rng, &["default", "default", "extra"])) }
}

fn any_constraints(rng: &mut Rng) -> Vec<model::Constraint> {
    match rng.u8(..10) {
        0 => vec![constraint("", "distinct_hosts", "true")],
        1 => vec![constraint("${meta.rack}", "distinct_property", "2")],
        2 => vec![constraint("${meta.rack}", "=", one_of(rng, &["a", "b"]))],
        _ => Vec::new(),
    }
}

fn any_group(rng: &mut Rng, name: &str) -> Group {
    let ports = [("a", any_port(rng)), ("b", any_port(rng))];
    let mut group = with_ports(group(name, rng.u32(..5)), &ports[..rng.usize(..=2)]);
    group.network.mode =
        if one_of(rng, &[false, true]) { NetworkMode::Bridge } else { NetworkMode::Host };
    group.tasks[0].resources.memory_mb = rng.u32(1..4) * 100;
    group.constraints = any_constraints(rng);
    match rng.u8(..8) {
        0 => group.preferences.affinities = vec![affinity("${meta.rack}", "a", 50)],
        1 => group.preferences.spreads = vec![spread("${meta.rack}", &[("b", 70)])],
        2 => group.disk_handover.sticky = true,
        3 => group = with_cores(group, 1),
        _ => {}
    }
    group
}

pub(crate) fn any_job(rng: &mut Rng, id: &str) -> Job {
    let groups: Vec<_> =
        ["x", "y", "z"][..rng.usize(1..=3)].iter().map(|n| any_group(rng, n)).collect();
    let kind = if id == JOBS[0] { JobKind::Service } else { JobKind::Batch };
    Job { kind, constraints: any_constraints(rng), ..job(id, groups) }
}

fn any_event(rng: &mut Rng, world: &mut World, id: &str) {
    let mut job = world.newest(id).job.clone();
    match rng.u8(..10) {
        0 | 1 => job = any_job(rng, id),
        2 => change_env(&mut job),
        3 => job.groups[0].count = rng.u32(..6),
        4 => job.constraints = any_constraints(rng),
        5 => job.stop = rng.u8(..3) == 0,
        6 => {
            let number = rng.u16(..4);
            return world.set_node(any_node(rng, number), rng.u8(..4) > 0);
        }
        7 => return world.wait(rng.u64(..100)),
        _ => {
            if let Some(allocation) = rng.choice(world.live(id)) {
                let status = one_of(rng, &[ClientStatus::Failed, ClientStatus::Complete]);
                world.end(allocation.id, status);
            }
            return;
        }
    }
    world.register(job);
}

fn any_history(rng: &mut Rng) -> World {
    let mut world = World::of((0..rng.u16(1..4)).map(|number| any_node(rng, number)));
    for id in JOBS {
        world.run(any_job(rng, id));
    }
    for _ in 0..20 {
        let id = one_of(rng, &JOBS);
        any_event(rng, &mut world, id);
        if rng.u8(..4) == 0 {
            // The server dies part of the way through a plan.
            world.seed += 1;
            let steps = world.with_input(id, schedule).steps;
            steps[..rng.usize(..=steps.len())].iter().for_each(|step| world.apply(id, step));
        }
        let before = world.live(id);
        world.evaluate(id);
        assert_none_was_dropped(&before, &world, id);
    }
    world
}

fn assert_none_was_dropped(before: &[model::Allocation], world: &World, id: &str) {
    let job = &world.newest(id).job;
    let after: BTreeSet<_> = world.live(id).iter().map(model::Allocation::name).collect();
    for old in before {
        let wanted = !job.stop && job.group(&old.group).is_some_and(|it| old.ordinal < it.count);
        assert_eq!(after.contains(&old.name()), wanted, "{}", old.name());
    }
}

#[test]
fn after_any_history_a_service_converges_once_there_is_room() {
    for_each_seed(|rng| {
        let mut world = any_history(rng);
        for number in 10..30 {
            let mut roomy = in_rack(number, "a");
            set_network(&mut roomy, "extra", &["10.0.0.9"]);
            world.set_node(roomy, true);
        }
        let mut job = any_job(rng, JOBS[0]);
        job.constraints.clear();
        for group in &mut job.groups {
            group.constraints.clear();
            group.network.ports.remove("b");
        }
        let wanted: u32 = job.groups.iter().map(|group| group.count).sum();
        let plan = world.run(job);
        assert_eq!((plan.failures.len(), plan.wake_at), (0, None));
        let live = world.live(JOBS[0]);
        assert_eq!(live.len(), wanted as usize);
        assert!(live.iter().all(|it| it.job_index == world.newest(JOBS[0]).index));
    });
}

#[test]
fn every_free_dynamic_port_is_given_out_exactly_once() {
    for_each_seed(|rng| {
        let low = one_of(rng, &[1, 20000, u16::MAX - 40]);
        let high = low + rng.u16(..=40);
        let [reserved, held] = [(); 2].map(|()| rng.u16(low..=high));
        let addresses = &["10.0.0.1", "10.0.0.2"][..rng.usize(1..=2)];
        let mut world = World::of([node_with(1, |node| {
            node.total = model::Capacity { cpu_mhz: 10_000, memory_mb: 10_000, disk_mb: 10_000 };
            node.dynamic_ports = (low, high);
            set_network(node, "default", addresses);
            reserve(node, "default", &reserved.to_string());
        })]);
        world.seed = rng.u32(..).into();
        world.run(serving("other", 1, fixed(held, "default")));
        world.run(serving("web", 90, dynamic("default")));

        let mut given = [world.endpoints("other"), world.endpoints("web")].concat();
        let numbers = (low..=high).filter(|number| *number != reserved);
        let mut free: Vec<_> =
            numbers.flat_map(|n| addresses.iter().map(move |ip| format!("{ip}:{n}"))).collect();
        given.sort();
        free.sort();
        assert_eq!(given, free);
    });
}
