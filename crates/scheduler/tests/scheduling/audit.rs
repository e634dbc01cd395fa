//! What the simulation is held to. It reads only the states before and after, and shares nothing
//! with the scheduler or with its own checker.

use std::collections::BTreeMap;

use model::{Allocation, DeploymentStatus, Grant, Node, NodeId};

use crate::world::World;

/// Nothing that `new` was given is held by another, or is more than its node has.
pub(crate) fn assert_nothing_given_twice(
    world: &World,
    nodes: &BTreeMap<NodeId, Node>,
    new: &Allocation,
) {
    let node = &nodes[&new.node_id];
    let neighbours = world.allocations.values().filter(|it| it.is_live() && it.node_id == node.id);
    let sum = |of: fn(&Grant) -> u64| neighbours.clone().map(|it| of(&it.grant)).sum::<u64>();
    assert!(sum(|it| it.cpu_mhz) <= node.total.cpu_mhz, "cpu");
    assert!(sum(|it| it.memory_mb) <= node.total.memory_mb, "memory");
    assert!(sum(|it| it.disk_mb) <= node.total.disk_mb, "disk");
    let addresses = sum(|it| it.bridge_address.into());
    assert!(!new.grant.bridge_address || addresses <= node.bridge_capacity.into(), "addresses");

    let held = neighbours.flat_map(|it| it.grant.ports.values());
    for ours in new.grant.ports.values() {
        let holders = held.clone().filter(|theirs| {
            let meet = ours.everywhere || theirs.everywhere || ours.host_ip == theirs.host_ip;
            meet && ours.host_port == theirs.host_port
        });
        assert_eq!(holders.count(), 1, "port {}", ours.host_port);
    }
}

/// One evaluation took down no more than each group's deployment allowed. Gives how many groups
/// it took to their limit while they still had more to replace.
pub(crate) fn assert_pace_kept(before: &World, after: &World, job: &str) -> usize {
    let version = before.newest(job);
    let Some(deployment) = before.deployment(job) else { return 0 };
    if deployment.status == DeploymentStatus::Successful {
        return 0;
    }
    let mut at_limit = 0;
    for (name, rollout) in &deployment.groups {
        let group = version.job.group(name).unwrap();
        let mut members = before.live(job);
        members.retain(|it| it.group == *name && it.ordinal < group.count);
        let (new, old): (Vec<_>, Vec<_>) =
            members.iter().partition(|it| it.job_index == version.index);
        let is_relieved =
            |old: &Allocation| rollout.promoted && new.iter().any(|it| it.ordinal == old.ordinal);
        let old = old.into_iter().filter(|it| !it.is_canary() && !is_relieved(it));
        let taken_down = old.clone().filter(|it| !after.allocations[&it.id].is_live()).count();
        let unproven = new.iter().filter(|it| it.is_healthy() != Some(true)).count();
        let may_roll =
            deployment.status == DeploymentStatus::Running && !rollout.awaits_promotion();
        let most = if may_roll { group.update.max_parallel as usize } else { 0 };
        assert!(taken_down <= most.saturating_sub(unproven), "{name}: {taken_down} went at once");
        at_limit += usize::from(taken_down > 0 && taken_down == most && old.count() > most);
    }
    at_limit
}

/// Each group has its count, on the newest version, and no more.
pub(crate) fn assert_converged(world: &World, job: &str) {
    let version = world.newest(job);
    let groups = version.job.groups.iter();
    let mut wanted: Vec<_> = groups
        .flat_map(|group| (0..group.count).map(|n| (group.name.clone(), n, version.index, false)))
        .collect();
    wanted.sort();
    let live = world.live(job).into_iter();
    let live = live.map(|it| (it.group.clone(), it.ordinal, it.job_index, it.is_canary()));
    assert_eq!(live.collect::<Vec<_>>(), wanted, "{job} has not converged");
    let status = world.deployment(job).map(|deployment| deployment.status);
    assert!(matches!(status, None | Some(DeploymentStatus::Successful)), "{status:?}");
}
