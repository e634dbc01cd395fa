//! Replays a plan step by step, to catch the planner's mistakes before they are stored.
//!
//! It reads what the cluster holds now, and shares none of the planner's reasoning.

use std::collections::{HashMap, HashSet};

use model::{AllocId, AllocatedPort, Allocation, Grant, Group, Node, NodeId};

use crate::{Input, Plan, Step};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("allocation {0} is not one of the job's, or is not in a state for its step")]
    WrongAllocation(AllocId),
    #[error("allocation id {0} is already in use")]
    DuplicateId(AllocId),
    #[error("{0} is not asked for, or is already running")]
    Unwanted(String),
    #[error("node {0} is unknown or not ready")]
    NodeNotReady(NodeId),
    #[error("node {node} is given more {resource} than it has")]
    Overcommitted { node: NodeId, resource: &'static str },
    #[error("port {port} is given twice on node {node}")]
    PortTaken { node: NodeId, port: u16 },
    #[error("core {core} is given twice on node {node}, or is not one that it offers")]
    CoreTaken { node: NodeId, core: u16 },
    #[error("{0} is not given the number of cores that it asks for")]
    WrongCores(String),
    #[error("port {port} is reserved on node {node}")]
    PortReserved { node: NodeId, port: u16 },
}

/// Whether the state after each of the plan's steps is valid.
pub fn check(input: &Input, plan: &Plan) -> Result<(), Violation> {
    let live = input.allocations.iter().filter(|each| each.is_live());
    let mut replay = Replay {
        input,
        known: input.allocations.iter().map(|each| (each.id, *each)).collect(),
        running: live.map(|each| (slot(input, each), each.id)).collect(),
        stopped: HashSet::new(),
        changes: HashMap::new(),
        new_ports: HashMap::new(),
        new_cores: HashSet::new(),
    };
    plan.steps.iter().try_for_each(|step| replay.step(step))
}

const RESOURCES: [&str; 4] = ["cpu", "memory", "disk", "bridge addresses"];

fn amounts(grant: &Grant) -> [i128; 4] {
    [grant.cpu_mhz, grant.memory_mb, grant.disk_mb, grant.bridge_address.into()].map(i128::from)
}

type Slot<'a> = (&'a str, u32, bool, Option<NodeId>);

/// A canary runs beside the allocation that has its ordinal.
fn slot<'a>(input: &Input, allocation: &'a Allocation) -> Slot<'a> {
    let node = input.job.job.kind.is_per_node().then_some(allocation.node_id);
    (allocation.group.as_str(), allocation.ordinal, allocation.is_canary(), node)
}

struct Replay<'a> {
    input: &'a Input<'a>,
    known: HashMap<AllocId, &'a Allocation>,
    /// The latest holder of each group's ordinals.
    running: HashMap<Slot<'a>, AllocId>,
    stopped: HashSet<AllocId>,
    /// What the steps so far add to each node, in the order of `RESOURCES`.
    changes: HashMap<NodeId, [i128; 4]>,
    new_ports: HashMap<(NodeId, u16), Vec<(AllocId, AllocatedPort)>>,
    new_cores: HashSet<(NodeId, u16)>,
}

impl<'a> Replay<'a> {
    fn step(&mut self, step: &'a Step) -> Result<(), Violation> {
        match step {
            Step::Update { id } => self.live(*id).map(drop),
            Step::Stop { id, .. } => self.live(*id).map(|allocation| self.stop(allocation)),
            Step::Place { allocation, stop_previous } => {
                if let Some(id) = allocation.previous {
                    self.known.get(&id).ok_or(Violation::WrongAllocation(id))?;
                    if let (Some(_), Ok(previous)) = (stop_previous, self.live(id)) {
                        self.stop(previous);
                    }
                }
                self.place(allocation)
            }
        }
    }

    fn live(&self, id: AllocId) -> Result<&'a Allocation, Violation> {
        let found = self.known.get(&id).copied();
        let live = found.filter(|found| found.is_live() && !self.stopped.contains(&id));
        live.ok_or(Violation::WrongAllocation(id))
    }

    fn stop(&mut self, allocation: &Allocation) {
        self.stopped.insert(allocation.id);
        let changes = self.changes.entry(allocation.node_id).or_default();
        let mut freed = allocation.grant.clone();
        let member = self.input.cluster.member(allocation.node_id);
        freed.bridge_address &=
            member.is_none_or(|member| !member.node.in_old_subnet.contains(&allocation.id));
        for (change, amount) in changes.iter_mut().zip(amounts(&freed)) {
            *change -= amount;
        }
    }

    fn place(&mut self, new: &'a Allocation) -> Result<(), Violation> {
        if self.known.insert(new.id, new).is_some() {
            return Err(Violation::DuplicateId(new.id));
        }
        let job = &self.input.job.job;
        let holder = self.running.insert(slot(self.input, new), new.id);
        let vacant = holder.is_none_or(|holder| self.stopped.contains(&holder));
        let most = |group: &Group| if new.is_canary() { group.update.canary } else { group.count };
        let is_asked_for = job.group(&new.group).is_some_and(|group| new.ordinal < most(group));
        // A deployment may hold it on an older version.
        let own = self.input.versions.get(&new.job_index).map_or(job, |version| &version.job);
        let group = own.group(&new.group).filter(|_| is_asked_for);
        let Some(group) = group.filter(|_| vacant && !job.stop) else {
            return Err(Violation::Unwanted(new.name()));
        };
        let member = self.input.cluster.member(new.node_id).filter(|member| member.ready);
        let node = &member.ok_or(Violation::NodeNotReady(new.node_id))?.node;
        self.take_resources(node, &new.grant)?;
        self.take_cores(node, group, new)?;

        // Those that may share come last, so that the order of two labels decides nothing.
        let shares = |label| group.network.ports.get(label).is_some_and(|it| it.ignore_collision);
        let mut ports: Vec<_> = new.grant.ports.iter().map(|(l, port)| (shares(l), port)).collect();
        ports.sort_by_key(|(shares, _)| *shares);
        ports.into_iter().try_for_each(|(shares, port)| self.take_port(node, new.id, port, shares))
    }

    fn take_resources(&mut self, node: &Node, grant: &Grant) -> Result<(), Violation> {
        let usage = self.input.cluster.usage(node.id);
        let (total, reserved, taken) = (node.total, node.reserved, usage.taken);
        let free = |total: u64, reserved, taken: u64| {
            i128::from(total.saturating_sub(reserved)) - i128::from(taken)
        };
        let free = [
            free(total.cpu_mhz, reserved.cpu_mhz, taken.cpu_mhz),
            free(total.memory_mb, reserved.memory_mb, taken.memory_mb),
            free(total.disk_mb, reserved.disk_mb, taken.disk_mb),
            free(node.bridge_room().into(), 0, usage.bridge_addresses(node).into()),
        ];
        let changes = self.changes.entry(node.id).or_default();
        for (i, amount) in amounts(grant).into_iter().enumerate() {
            changes[i] += amount;
            if amount > 0 && changes[i] > free[i] {
                return Err(Violation::Overcommitted { node: node.id, resource: RESOURCES[i] });
            }
        }
        Ok(())
    }

    fn take_cores(
        &mut self,
        node: &Node,
        group: &Group,
        new: &Allocation,
    ) -> Result<(), Violation> {
        for task in &group.tasks {
            let given = new.grant.cores.get(&task.name).map_or(0, |cores| cores.ids.0.len());
            if given != usize::from(task.resources.cores) {
                return Err(Violation::WrongCores(new.name()));
            }
        }
        let holders = &self.input.cluster.usage(node.id).cores;
        for core in new.grant.core_ids() {
            if !node.cores.reservable.0.contains(&core)
                || holders.get(&core).is_some_and(|holder| !self.stopped.contains(holder))
                || !self.new_cores.insert((node.id, core))
            {
                return Err(Violation::CoreTaken { node: node.id, core });
            }
        }
        Ok(())
    }

    fn take_port(
        &mut self,
        node: &Node,
        taker: AllocId,
        port: &AllocatedPort,
        shares: bool,
    ) -> Result<(), Violation> {
        let number = port.host_port;
        for network in node.host_networks.values() {
            let touched = port.everywhere || network.addresses.contains(&port.host_ip);
            if touched && network.reserved_ports.contains(number) {
                return Err(Violation::PortReserved { node: node.id, port: number });
            }
        }
        let earlier = self.input.cluster.usage(node.id).holders(number);
        let planned = self.new_ports.entry((node.id, number)).or_default();
        let mut holders = earlier.map(|it| (it.allocation, it.port)).chain(planned.iter().copied());
        if !shares
            && holders.any(|(id, held)| !self.stopped.contains(&id) && held.collides_with(port))
        {
            return Err(Violation::PortTaken { node: node.id, port: number });
        }
        planned.push((taker, *port));
        Ok(())
    }
}
