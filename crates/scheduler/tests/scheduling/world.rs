//! A stand-in for the server: it keeps the state, and applies plans to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use model::{
    AllocId, Allocation, ClientStatus, EvalId, Index, Job, JobVersion, Node, TaskState, Timestamp,
};
use scheduler::{Availability, Cluster, Input, Plan, Step, check, schedule};

#[derive(Clone, Default)]
pub(crate) struct World {
    pub(crate) cluster: Cluster,
    pub(crate) availabilities: BTreeMap<model::NodeId, Availability>,
    pub(crate) versions: BTreeMap<Index, Arc<JobVersion>>,
    pub(crate) allocations: BTreeMap<AllocId, Allocation>,
    /// By version.
    pub(crate) deployments: BTreeMap<Index, model::Deployment>,
    pub(crate) now: Timestamp,
    pub(crate) seed: u64,
}

impl World {
    pub(crate) fn of(nodes: impl IntoIterator<Item = Node>) -> Self {
        let mut world = Self::default();
        nodes.into_iter().for_each(|node| world.set_node(node, true));
        world
    }

    pub(crate) fn set_node(&mut self, node: Node, is_eligible: bool) {
        let availability = Availability { is_eligible, ..Availability::OPEN };
        self.availabilities.insert(node.id, availability);
        self.cluster.set_node(node, availability);
    }

    pub(crate) fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
    }

    /// Stores a new version without scheduling it.
    pub(crate) fn register(&mut self, job: Job) {
        let index = self.versions.len() as u64 + 1;
        let version = JobVersion { job, number: 0, index, submitted: self.now };
        self.versions.insert(index, Arc::new(version));
    }

    pub(crate) fn run(&mut self, job: Job) -> Plan {
        let id = job.id.clone();
        self.register(job);
        self.evaluate(id.as_str())
    }

    pub(crate) fn edit(&mut self, id: &str, edit: impl FnOnce(&mut Job)) -> Plan {
        let mut job = self.newest(id).job.clone();
        edit(&mut job);
        self.run(job)
    }

    /// Schedules and applies, and holds every plan to the rules that all must keep.
    pub(crate) fn evaluate(&mut self, id: &str) -> Plan {
        self.seed += 1;
        let plan = self.with_input(id, |input| {
            let plan = schedule(input);
            assert_eq!(check(input, &plan), Ok(()));
            let reversed: Vec<_> = input.allocations.iter().rev().copied().collect();
            assert_eq!(schedule(&Input { allocations: &reversed, ..*input }), plan);
            plan
        });
        plan.steps.iter().for_each(|step| self.apply(id, step));
        self.seed += 1;
        let again = self.with_input(id, schedule);
        assert_eq!(again, Plan { steps: Vec::new(), ..plan.clone() }, "a second run differs");
        plan
    }

    pub(crate) fn with_input<T>(&self, id: &str, act: impl FnOnce(&Input) -> T) -> T {
        let allocations: Vec<_> = self.of_job(id).collect();
        act(&Input {
            job: self.newest(id),
            versions: &self.versions,
            deployment: self.deployment(id),
            allocations: &allocations,
            cluster: &self.cluster,
            eval_id: EvalId::from_bits(1),
            now: self.now,
            seed: self.seed,
        })
    }

    pub(crate) fn apply(&mut self, job: &str, step: &Step) {
        let index = self.newest(job).index;
        let deployment = self.deployment(job).cloned();
        match step {
            Step::Stop { id, reason } => self.change(*id, |it| it.stop(reason)),
            Step::Reinstate { id } => self.change(*id, |it| it.next = None),
            Step::Update { id } => {
                self.change(*id, |it| it.update_in_place(index, deployment.as_ref()))
            }
            Step::Place { allocation, stop_previous } => {
                if let Some(previous) = allocation.previous {
                    self.change(previous, |it| {
                        it.next = Some(allocation.id);
                        stop_previous.iter().for_each(|reason| it.stop(reason));
                    });
                }
                self.cluster.add(allocation);
                self.allocations.insert(allocation.id, (**allocation).clone());
            }
        }
    }

    /// The allocation ends by itself, now.
    pub(crate) fn end(&mut self, id: AllocId, status: ClientStatus) {
        let task = TaskState { finished: Some(self.now), ..TaskState::default() };
        self.change(id, |it| {
            it.status.client = status;
            it.status.tasks.insert("main".parse().unwrap(), task);
        });
    }

    pub(crate) fn end_all(&mut self, job: &str, status: ClientStatus) {
        self.live(job).iter().for_each(|allocation| self.end(allocation.id, status));
    }

    /// By group and ordinal.
    pub(crate) fn live(&self, job: &str) -> Vec<Allocation> {
        let mut live: Vec<_> = self.of_job(job).filter(|it| it.is_live()).cloned().collect();
        live.sort_by_key(|it| (it.group.clone(), it.ordinal));
        live
    }

    /// Such as `192.0.2.1:80`, for every port of the job.
    pub(crate) fn endpoints(&self, job: &str) -> Vec<String> {
        let ports = self.live(job).into_iter().flat_map(|it| it.grant.ports.into_values());
        ports.map(|port| format!("{}:{}", port.host_ip, port.host_port)).collect()
    }

    pub(crate) fn newest(&self, id: &str) -> &JobVersion {
        self.versions.values().rfind(|version| version.job.id.as_str() == id).unwrap()
    }

    pub(crate) fn deployment(&self, id: &str) -> Option<&model::Deployment> {
        self.deployments.get(&self.newest(id).index)
    }

    fn of_job(&self, id: &str) -> impl Iterator<Item = &Allocation> {
        self.allocations.values().filter(move |it| it.job_id.as_str() == id)
    }

    pub(crate) fn change(&mut self, id: AllocId, change: impl FnOnce(&mut Allocation)) {
        let allocation = self.allocations.get_mut(&id).unwrap();
        self.cluster.remove(allocation);
        change(allocation);
        self.cluster.add(allocation);
    }
}

/// A word for each step.
pub(crate) fn steps(plan: &Plan) -> Vec<&'static str> {
    let word = |step: &Step| match step {
        Step::Stop { .. } => "stop",
        Step::Update { .. } => "update",
        Step::Reinstate { .. } => "reinstate",
        Step::Place { stop_previous: Some(_), .. } => "replace",
        Step::Place { stop_previous: None, .. } => "place",
    };
    plan.steps.iter().map(word).collect()
}

/// Why nodes were turned down, for all groups.
pub(crate) fn reasons(plan: &Plan) -> Vec<&str> {
    let reasons =
        plan.failures.values().flat_map(|it| it.filtered.keys().chain(it.exhausted.keys()));
    reasons.map(String::as_str).collect()
}
