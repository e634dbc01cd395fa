//! Replays a plan step by step, to catch the planner's mistakes before they are stored.
//!
//! It reads what the cluster holds now, and shares none of the planner's reasoning.

use std::collections::{HashMap, HashSet};

use model::{AllocId, AllocatedPort, Allocation, Desired, Grant, Group, Node, NodeId};

use crate::{Contact, Input, Plan, Step};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("allocation {0} is not one of the job's, or is not in a state for its step")]
    WrongAllocation(AllocId),
    #[error("allocation id {0} is already in use")]
    DuplicateId(AllocId),
    #[error("{0} is not asked for, or is already running")]
    Unwanted(String),
    #[error("allocation {0} is replaced while its node cannot be told to stop it")]
    OutOfReach(AllocId),
    #[error("{0} has come back, and is left running beside its replacement")]
    Double(String),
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
    let mut running = HashMap::new();
    for holder in input.allocations.iter().filter(|each| fills_slot(input, each)) {
        *running.entry(slot(input, holder)).or_default() += 1;
    }
    let mut replay = Replay {
        input,
        known: input.allocations.iter().map(|each| (each.id, *each)).collect(),
        running,
        stopped: HashSet::new(),
        reinstated: HashSet::new(),
        changes: HashMap::new(),
        new_ports: HashMap::new(),
        new_cores: HashSet::new(),
    };
    plan.steps.iter().try_for_each(|step| replay.step(step))?;
    let is_settled = |id| replay.stopped.contains(id) || replay.reinstated.contains(id);
    let mut returned =
        input.allocations.iter().filter(|it| it.next.is_some() && fills_slot(input, it));
    returned.find(|it| !is_settled(&it.id)).map_or(Ok(()), |it| Err(Violation::Double(it.name())))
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

/// One that is unknown may run beside its replacement, if its group allows one.
fn fills_slot(input: &Input, allocation: &Allocation) -> bool {
    let job = &input.job.job;
    let may_be_replaced = || {
        let group = job.group(&allocation.group).filter(|_| !job.kind.is_per_node());
        allocation.next.is_some() || group.is_some_and(|group| group.disconnect.replace)
    };
    allocation.is_live() && !(allocation.is_unknown() && may_be_replaced())
}

struct Replay<'a> {
    input: &'a Input<'a>,
    known: HashMap<AllocId, &'a Allocation>,
    /// How many fill each of the groups' ordinals.
    running: HashMap<Slot<'a>, u32>,
    stopped: HashSet<AllocId>,
    reinstated: HashSet<AllocId>,
    /// What the steps so far add to each node, in the order of `RESOURCES`.
    changes: HashMap<NodeId, [i128; 4]>,
    new_ports: HashMap<(NodeId, u16), Vec<(AllocId, AllocatedPort)>>,
    new_cores: HashSet<(NodeId, u16)>,
}

impl<'a> Replay<'a> {
    fn step(&mut self, step: &'a Step) -> Result<(), Violation> {
        match step {
            Step::Update { id } => self.live(*id).map(drop),
            Step::Stop { id, .. } => self.wanted(*id).map(|allocation| self.stop(allocation)),
            Step::Reinstate { id } => {
                let allocation = self.live(*id)?;
                self.reinstated.insert(*id);
                let is_alone = self.running.get(&slot(self.input, allocation)) == Some(&1);
                is_alone.then_some(()).ok_or_else(|| Violation::Double(allocation.name()))
            }
            Step::Place { allocation, stop_previous } => {
                if let Some(id) = allocation.previous {
                    self.known.get(&id).ok_or(Violation::WrongAllocation(id))?;
                    if let (Some(_), Ok(previous)) = (stop_previous, self.live(id)) {
                        if self.input.cluster.contact(previous.node_id) != Contact::Connected {
                            return Err(Violation::OutOfReach(id));
                        }
                        self.stop(previous);
                    }
                }
                self.place(allocation)
            }
        }
    }

    fn live(&self, id: AllocId) -> Result<&'a Allocation, Violation> {
        self.wanted(id).ok().filter(|found| found.is_live()).ok_or(Violation::WrongAllocation(id))
    }

    /// It may have ended.
    fn wanted(&self, id: AllocId) -> Result<&'a Allocation, Violation> {
        let found = self.known.get(&id).copied();
        let wanted = found.filter(|it| it.desired == Desired::Run && !self.stopped.contains(&id));
        wanted.ok_or(Violation::WrongAllocation(id))
    }

    fn stop(&mut self, allocation: &'a Allocation) {
        self.stopped.insert(allocation.id);
        if fills_slot(self.input, allocation) {
            self.running.entry(slot(self.input, allocation)).and_modify(|count| *count -= 1);
        }
        if !allocation.is_live() {
            return;
        }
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
        let vacant = self.running.insert(slot(self.input, new), 1).unwrap_or(0) == 0;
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
