//! What a server does as nodes come and go, and random histories of that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use model::{
    Allocation, ClientStatus, DisconnectPolicy, Health, Job, JobKind, NodeId, Reconcile, Word,
};
use scheduler::{Availability, Contact, Step, schedule};

use crate::build::*;
use crate::world::World;

impl World {
    fn availability(&self, node: NodeId) -> Availability {
        self.availabilities[&node]
    }

    fn set_availability(&mut self, node: NodeId, availability: Availability) {
        self.availabilities.insert(node, availability);
        self.cluster.set_availability(node, availability);
    }

    pub(crate) fn set_contact(&mut self, node: NodeId, contact: Contact) {
        self.set_availability(node, Availability { contact, ..self.availability(node) });
    }

    pub(crate) fn set_draining(&mut self, node: NodeId, is_draining: bool) {
        self.set_availability(node, Availability { is_draining, ..self.availability(node) });
    }

    fn on(&self, node: NodeId, holds: fn(&Allocation) -> bool) -> Vec<Allocation> {
        self.allocations.values().filter(|it| it.node_id == node && holds(it)).cloned().collect()
    }

    /// Its grace is over. Called again, it finds what has been lost since.
    pub(crate) fn give_up(&mut self, node: NodeId) {
        self.set_contact(node, Contact::Gone);
        for old in self.on(node, |it| !it.status.client.is_terminal()) {
            let policy = self.versions[&old.job_index].job.group(&old.group).unwrap().disconnect;
            let since = old.absent_since.unwrap_or(self.now);
            let is_lost = policy.lost_at(since).is_some_and(|time| time <= self.now);
            self.change(old.id, |it| it.go_missing(since, is_lost));
        }
    }

    pub(crate) fn welcome(&mut self, node: NodeId) {
        for lost in self.on(node, Allocation::may_return) {
            self.change(lost.id, |it| it.status.client = ClientStatus::Unknown);
        }
        self.set_contact(node, Contact::Connected);
    }

    /// All that was unknown is running.
    pub(crate) fn report(&mut self, node: NodeId) {
        for unknown in self.on(node, Allocation::is_unknown) {
            self.change(unknown.id, |it| {
                (it.status.client, it.absent_since) = (ClientStatus::Running, None)
            });
        }
    }

    pub(crate) fn restore_nodes(&mut self) {
        for node in Vec::from_iter(self.availabilities.keys().copied()) {
            self.set_draining(node, false);
            self.welcome(node);
            self.report(node);
        }
    }

    /// Whether its node can say anything of it.
    pub(crate) fn is_in_reach(&self, allocation: &Allocation) -> bool {
        !allocation.is_unknown()
            && self.availability(allocation.node_id).contact == Contact::Connected
    }

    /// All that is within reach runs, and is found healthy if it is asked.
    pub(crate) fn settle(&mut self, job: &str) {
        let health = Health { deployment: None, time: self.now, fault: None };
        for live in self.live(job) {
            if self.is_in_reach(&live) {
                self.change(live.id, |it| {
                    it.status.client = ClientStatus::Running;
                    it.status.health = it.is_migrant.then(|| health.clone());
                });
            }
        }
    }
}

const NODES: u16 = 4;
const MINUTE: Duration = Duration::from_secs(60);

pub(crate) fn any_disconnect(rng: &mut Rng) -> DisconnectPolicy {
    let patience = rng.u8(..4);
    DisconnectPolicy {
        lost_after: (patience < 2).then_some(5 * MINUTE),
        stop_on_client_after: (patience == 2).then_some(MINUTE),
        replace: rng.u8(..4) > 0,
        reconcile: *rng.choice(Reconcile::ALL).unwrap(),
    }
}

/// The node falls silent, is given up, comes back, or begins or ends a drain.
pub(crate) fn befall(rng: &mut Rng, world: &mut World, node: NodeId) {
    match (rng.u8(..9), world.availability(node).contact) {
        (0..=5, Contact::Connected) if rng.bool() => world.set_contact(node, Contact::InGrace),
        (0..=2, _) => world.give_up(node),
        (3..=7, _) => {
            world.welcome(node);
            if rng.u8(..4) > 0 {
                world.report(node);
            }
        }
        _ => world.set_draining(node, rng.bool()),
    }
}

fn any_job(rng: &mut Rng, kind: JobKind) -> Job {
    let count = if kind.is_per_node() { 1 } else { rng.u32(1..5) };
    let port = if rng.bool() { fixed(80, "default") } else { dynamic("default") };
    let mut job = Job { kind, ..serving("web", count, port) };
    let group = &mut job.groups[0];
    group.disconnect = any_disconnect(rng);
    group.disconnect.stop_on_client_after.take_if(|_| kind.is_per_node());
    group.migrate.max_parallel = rng.u32(1..3);
    group.update.max_parallel = 0;
    group.disk_handover.sticky = rng.u8(..4) == 0;
    job
}

fn any_event(rng: &mut Rng, world: &mut World) {
    let (node, mut job) = (node_id(rng.u16(..NODES)), world.newest("web").job.clone());
    match (rng.u8(..16), world.availability(node).contact) {
        (0..=8, _) => befall(rng, world, node),
        (9, _) => world.wait(rng.u64(..400)),
        (10, _) => world.register(Job { stop: rng.u8(..6) == 0, ..any_job(rng, job.kind) }),
        (11, _) => {
            change_env(&mut job);
            world.register(job);
        }
        (12, Contact::Connected) => {
            if let Some(victim) = rng.choice(world.on(node, |it| it.is_live() && !it.is_unknown()))
            {
                world.end(victim.id, ClientStatus::Failed);
            }
        }
        _ => world.settle("web"),
    }
}

/// Reads only the states before and after one evaluation.
fn audit(before: &World, after: &World) {
    let job = &after.newest("web").job;
    let group = &job.groups[0];
    let mut copies = BTreeMap::<_, u32>::new();
    let mut ports = BTreeSet::new();
    for live in after.live("web") {
        assert!(!job.stop && live.ordinal < group.count, "{} is not asked for", live.name());
        assert!(ports.insert((live.node_id, live.grant.ports["www"].host_port)), "a port twice");
        let seat = (live.ordinal, job.kind.is_per_node().then_some(live.node_id));
        *copies.entry(seat).or_default() += u32::from(!live.is_unknown());
        if !before.allocations.contains_key(&live.id) {
            assert_eq!(after.availability(live.node_id), Availability::OPEN);
            let previous = live.previous.map(|id| &after.allocations[&id]);
            assert!(group.disconnect.replace || previous.is_none_or(|it| !it.is_live()));
        }
    }
    assert!(copies.values().all(|copies| *copies <= 1), "a double: {copies:?}");

    let is_proven = |it: &&Allocation| match it.is_migrant {
        true => it.status.health.is_some() && !it.is_unknown(),
        false => it.status.client == ClientStatus::Running,
    };
    let live = before.live("web");
    let proven = live.iter().filter(is_proven).filter(|it| it.ordinal < group.count);
    let moved = proven.clone().filter(|it| after.allocations[&it.id].is_migrating()).count();
    let proven = BTreeSet::from_iter(proven.map(|it| it.ordinal)).len();
    assert!(
        moved == 0 || group.count as usize - proven + moved <= group.migrate.max_parallel as usize
    );
}

#[test]
fn as_nodes_come_and_go_no_double_is_left_and_the_job_converges() {
    let mut seen = BTreeSet::new();
    for seed in 0..300 {
        println!("seed {seed}");
        let (rng, mut world) = (&mut Rng::with_seed(seed), World::of((0..NODES).map(node)));
        let kind = *rng
            .choice(&[JobKind::Service, JobKind::Service, JobKind::Batch, JobKind::System])
            .unwrap();
        world.run(any_job(rng, kind));
        for _ in 0..60 {
            any_event(rng, &mut world);
            if rng.u8(..4) == 0 {
                // The server dies part of the way through a plan.
                world.seed += 1;
                let steps = world.with_input("web", schedule).steps;
                steps[..rng.usize(..=steps.len())].iter().for_each(|it| world.apply("web", it));
            }
            let before = world.clone();
            let plan = world.evaluate("web");
            audit(&before, &world);
            seen.extend(plan.steps.into_iter().filter_map(|step| match step {
                Step::Stop { reason, .. } => Some(reason),
                Step::Place { stop_previous, .. } => stop_previous,
                Step::Reinstate { .. } => Some("reinstated".to_owned()),
                Step::Update { .. } => None,
            }));
        }
        world.restore_nodes();
        world.wait(3600);
        world.edit("web", |job| job.stop = false);
        let version = world.newest("web");
        let count = if kind.is_per_node() { NODES.into() } else { version.job.groups[0].count };
        let live = world.live("web").into_iter().map(|it| (it.job_index, it.next));
        assert_eq!(Vec::from_iter(live), vec![(version.index, None); count as usize]);
    }
    for word in ["is lost", "migrated", "reconnect", "reinstated"] {
        assert!(seen.iter().any(|reason| reason.contains(word)), "no {word:?} in {seen:?}");
    }
}
