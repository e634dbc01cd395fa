//! Services that are edited, deployed and broken at random, on nodes that change. The scheduler runs
//! only when a server would run it, so a deployment that nothing wakes is seen to stall.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use model::{
    Allocation, ClientStatus, DeploymentId, DeploymentStatus, Health, Job, JobKind, Node, NodeId,
    Timestamp, UpdatePolicy,
};
use scheduler::{Step, check, rollout, schedule};

use crate::audit::*;
use crate::build::*;
use crate::machines::{any_disconnect, befall};
use crate::properties::{any_job, any_node};
use crate::world::World;

const JOBS: [&str; 2] = ["web", "api"];

#[derive(Default)]
struct Simulation {
    world: World,
    nodes: BTreeMap<NodeId, Node>,
    pending: BTreeSet<&'static str>,
    /// With something unplaced or put off, which any event may free.
    waiting: BTreeSet<&'static str>,
    /// What happened at least once, to show that the histories are not trivial.
    seen: BTreeSet<&'static str>,
    /// Whether nodes drain, go and come back, which stops more than a deployment would.
    is_restless: bool,
}

fn any_service(rng: &mut Rng, id: &str) -> Job {
    let mut job = Job { kind: JobKind::Service, ..any_job(rng, id) };
    for group in &mut job.groups {
        group.network.ports.values_mut().for_each(|port| port.ignore_collision = false);
        let max_parallel = rng.u32(..4);
        let canary = if max_parallel > 0 && rng.u8(..3) == 0 { rng.u32(1..4) } else { 0 };
        let auto_promote = canary > 0 && rng.bool();
        group.update = UpdatePolicy { max_parallel, canary, auto_promote, ..Default::default() };
        group.disconnect = any_disconnect(rng);
    }
    job
}

impl Simulation {
    fn set_node(&mut self, node: Node, ready: bool) {
        self.nodes.insert(node.id, node.clone());
        self.world.set_node(node, ready);
        self.pending.extend(JOBS);
    }

    fn submit(&mut self, id: &'static str, job: Job) {
        self.world.register(job);
        let index = self.world.newest(id).index;
        let name = DeploymentId::from_bits(index.into());
        let opened = self.world.with_input(id, |input| rollout::open(input, name));
        self.world.deployments.extend(opened.map(|deployment| (index, deployment)));
        self.pending.insert(id);
    }

    /// Applies only the first `most` steps, as a server does that then dies.
    fn evaluate(&mut self, id: &'static str, most: usize) {
        self.world.seed += 1;
        let before = self.world.clone();
        let plan = before.with_input(id, schedule);
        assert_eq!(before.with_input(id, |input| check(input, &plan)), Ok(()));
        for step in plan.steps.iter().take(most) {
            self.world.apply(id, step);
            self.seen.extend(matches!(step, Step::Reinstate { .. }).then_some("reinstated"));
            if let Step::Place { allocation, .. } = step {
                assert_nothing_given_twice(&self.world, &self.nodes, allocation);
                self.seen.extend(allocation.is_canary().then_some("canary"));
                let is_old = allocation.job_index != before.newest(id).index;
                self.seen.extend(is_old.then_some("held back"));
            }
        }
        let is_paced = !self.is_restless && assert_pace_kept(&before, &self.world, id) > 0;
        self.seen.extend(is_paced.then_some("paced"));
        if !plan.failures.is_empty() || plan.wake_at.is_some() {
            self.waiting.insert(id);
        }
    }

    fn watch(&mut self, id: &'static str) {
        let Some(old) = self.world.deployment(id).filter(|it| it.is_active()) else { return };
        let advanced = self.world.with_input(id, |input| {
            rollout::advance(old, &input.job.job, input.allocations, Timestamp::MIN, input.now)
        });
        let deployment = advanced.deployment;
        self.seen.insert(model::Word::word(deployment.status));
        self.seen.extend(deployment.groups.values().any(|it| it.promoted).then_some("promoted"));
        self.pending.extend(advanced.needs_scheduling.then_some(id));
        self.world.deployments.insert(deployment.job_index, deployment);
    }

    fn catch_up(&mut self) {
        self.pending.append(&mut self.waiting);
        JOBS.into_iter().for_each(|id| self.watch(id));
        while let Some(id) = self.pending.pop_first() {
            self.evaluate(id, usize::MAX);
            self.watch(id);
        }
    }

    fn judge(&mut self, allocation: &Allocation, is_healthy: bool) {
        let Some(trial) = allocation.trial.as_ref().filter(|_| allocation.health().is_none())
        else {
            return;
        };
        let fault = (!is_healthy).then(String::new);
        let health = Health { deployment: Some(trial.deployment), time: self.world.now, fault };
        self.world.change(allocation.id, |it| {
            (it.status.client, it.status.health) = (ClientStatus::Running, Some(health));
        });
    }

    /// As an operator does.
    fn steer(&mut self, id: &'static str, status: DeploymentStatus, promote: bool) {
        let Some(mut new) = self.world.deployment(id).filter(|it| it.is_active()).cloned() else {
            return;
        };
        let before = new.clone();
        new.status = status;
        for (name, group) in new.groups.iter_mut().filter(|(_, it)| promote && it.canaries > 0) {
            let ready = |input: &scheduler::Input| {
                rollout::ready_canaries(&before, name, input.allocations)
            };
            group.promoted |= self.world.with_input(id, ready) >= group.canaries;
        }
        self.pending.extend((new != before).then_some(id));
        self.world.deployments.insert(new.job_index, new);
    }

    fn any_event(&mut self, rng: &mut Rng) {
        let id = JOBS[rng.usize(..JOBS.len())];
        let (mut job, mut live) = (self.world.newest(id).job.clone(), self.world.live(id));
        live.retain(|allocation| self.world.is_in_reach(allocation));
        match rng.u8(..20) {
            event if self.is_restless && (event == 6 || rng.bool()) => {
                let node = *rng.choice(self.nodes.keys()).unwrap();
                befall(rng, &mut self.world, node);
                self.pending.extend(JOBS);
            }
            0 => self.submit(id, any_service(rng, id)),
            edit @ 1..=5 => {
                match edit {
                    1 => job.groups[0].count = rng.u32(..7),
                    2 => job.stop = rng.u8(..3) == 0,
                    _ => change_env(&mut job),
                }
                self.submit(id, job);
            }
            6 => {
                let number = rng.u16(..6);
                self.set_node(any_node(rng, number), rng.u8(..4) > 0);
            }
            7 | 8 => self.world.wait(rng.u64(..400)),
            9 | 10 => {
                if let Some(allocation) = rng.choice(live) {
                    self.world.end(allocation.id, ClientStatus::Failed);
                    self.pending.insert(id);
                }
            }
            11 => self.steer(id, DeploymentStatus::Paused, rng.bool()),
            12 | 13 => self.steer(id, DeploymentStatus::Running, true),
            _ => live.iter().for_each(|allocation| self.judge(allocation, rng.u8(..12) > 0)),
        }
        if self.pending.contains(id) && rng.u8(..4) == 0 {
            self.evaluate(id, rng.usize(..4));
        }
        self.catch_up();
    }

    /// One more edit, with room for it and nothing going wrong.
    fn recover(&mut self, rng: &mut Rng) {
        self.world.restore_nodes();
        self.world.wait(3600);
        for number in 10..60 {
            let mut roomy = in_rack(number, "a");
            set_network(&mut roomy, "extra", &["10.0.0.9"]);
            self.set_node(roomy, true);
        }
        for id in JOBS {
            let mut job = Job { constraints: Vec::new(), ..any_service(rng, id) };
            for group in &mut job.groups {
                group.constraints.clear();
                group.network.ports.remove("b");
            }
            self.submit(id, job);
        }
        for _ in 0..12 {
            self.catch_up();
            for id in JOBS {
                self.steer(id, DeploymentStatus::Running, true);
                self.world.live(id).iter().for_each(|allocation| self.judge(allocation, true));
            }
        }
    }
}

#[test]
fn through_any_history_deployments_keep_their_pace_and_then_converge() {
    let mut seen = BTreeSet::new();
    for seed in 0..200 {
        println!("seed {seed}");
        let (rng, mut simulation) = (&mut Rng::with_seed(seed), Simulation::default());
        simulation.is_restless = seed % 2 == 1;
        (0..rng.u16(2..6)).for_each(|number| simulation.set_node(any_node(rng, number), true));
        JOBS.into_iter().for_each(|id| simulation.submit(id, any_service(rng, id)));
        (0..60).for_each(|_| simulation.any_event(rng));
        simulation.recover(rng);
        JOBS.into_iter().for_each(|id| assert_converged(&simulation.world, id));
        seen.append(&mut simulation.seen);
    }
    let all = "canary, failed, held back, paced, paused, promoted, reinstated, running, successful";
    assert_eq!(Vec::from_iter(seen).join(", "), all);
}
