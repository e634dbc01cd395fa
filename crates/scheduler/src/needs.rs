//! What a group asks of a node, whatever else runs there.

use std::collections::{BTreeMap, BTreeSet};

use model::{
    ALL_POOLS, AllocSpec, Capacity, CoreSet, Group, Job, NetworkMode, Node, ServerOnly, Support,
    TaskCores, TaskName, Volume, classify,
};

use crate::cluster::Member;
use crate::constraint::{Condition, glob_matches};
use crate::failure::Rejection;
use crate::ports;
use crate::spread::Distinct;
use crate::usage::Usage;

/// A Linux bridge has no more, and the room that a node reports allows for that.
const BRIDGE_PORTS: usize = 1023;

pub(crate) struct Needs<'a> {
    /// Among the job's groups.
    pub(crate) position: usize,
    pub(crate) group: &'a Group,
    pub(crate) spec: AllocSpec,
    pub(crate) rules: ServerOnly<'a>,
    /// Without the worth of its cores, which depends on the node.
    size: Capacity,
    cores: usize,
    /// Each with its weight.
    pub(crate) affinities: Vec<(Condition<'a>, i8)>,
    pub(crate) distinct: Vec<Distinct<'a>>,
    conditions: Vec<Condition<'a>>,
    drivers: BTreeSet<&'static str>,
}

impl<'a> Needs<'a> {
    pub(crate) fn of_each_group(job: &'a Job) -> Vec<Self> {
        (0..job.groups.len()).map(|position| Self::new(job, position)).collect()
    }

    fn new(job: &'a Job, position: usize) -> Self {
        let group = &job.groups[position];
        let (spec, rules) = classify(job, group);
        let resources = group.tasks.iter().map(|task| task.resources);
        let cores = resources.clone().map(|each| usize::from(each.cores)).sum();
        let size = Capacity {
            cpu_mhz: resources.clone().map(|each| u64::from(each.cpu_mhz)).sum(),
            memory_mb: resources.map(|each| u64::from(each.memory_mb)).sum(),
            disk_mb: group.disk_mb.into(),
        };
        let of_job = rules.job_constraints.iter().map(|constraint| (constraint, None));
        let of_group = rules.group_constraints.iter().map(|each| (*each, Some(position)));
        let constraints = of_job.chain(of_group);
        let conditions = constraints.clone().map(|(each, _)| Condition::new(each)).collect();
        let distinct = constraints.filter_map(|(each, scope)| Distinct::new(each, scope)).collect();
        // Any node that can give the group a network can run a proxy.
        let tasks = group.tasks.iter().filter(|task| task.driver.proxy().is_none());
        let drivers = tasks.map(|task| task.driver.name()).collect();
        let affinities = rules
            .affinities
            .iter()
            .map(|each| (Condition::new(&each.condition), each.weight))
            .collect();
        Self {
            position,
            group,
            spec,
            rules,
            size,
            cores,
            affinities,
            distinct,
            conditions,
            drivers,
        }
    }

    pub(crate) fn uses_bridge(&self) -> bool {
        self.group.network.mode == NetworkMode::Bridge
    }

    pub(crate) fn has_preferences(&self) -> bool {
        !self.affinities.is_empty() || !self.rules.spreads.is_empty()
    }

    pub(crate) fn size_on(&self, node: &Node) -> Capacity {
        let of_cores = node.cores.mhz_each.saturating_mul(self.cores as u64);
        Capacity { cpu_mhz: self.size.cpu_mhz.saturating_add(of_cores), ..self.size }
    }

    /// Whether the node could run the group, if it had room.
    pub(crate) fn suits(&self, member: &Member) -> Result<(), Rejection> {
        if !member.ready {
            return Err(Rejection::OutOfScope);
        } else if member.node.refuses_store {
            return Err(Rejection::Filtered("node refuses this store; its log says why".into()));
        }
        self.allows(&member.node).and_then(|()| self.runs_on(&member.node))
    }

    pub(crate) fn pool_holds(&self, node: &Node) -> bool {
        self.rules.node_pool == ALL_POOLS || self.rules.node_pool == node.pool
    }

    /// Whether the job's own words allow the node: its pool, datacenters and constraints.
    pub(crate) fn allows(&self, node: &Node) -> Result<(), Rejection> {
        let in_datacenter = |pattern: &String| glob_matches(pattern, &node.datacenter);
        if !self.pool_holds(node) || !self.rules.datacenters.iter().any(in_datacenter) {
            return Err(Rejection::OutOfScope);
        }
        match self.conditions.iter().find(|condition| !condition.holds(node)) {
            Some(unmet) => Err(Rejection::Filtered(unmet.constraint.to_string())),
            None => Ok(()),
        }
    }

    /// Whether the node has the drivers, the volumes and the networks.
    pub(crate) fn runs_on(&self, node: &Node) -> Result<(), Rejection> {
        let require = |what: &str, name: &str, support: Option<&Support>| {
            let cause = match support {
                Some(Support::Available) => return Ok(()),
                Some(Support::Missing(cause)) => cause,
                None => "the node does not have it",
            };
            Err(Rejection::Filtered(format!("missing {what} ({name}: {cause})")))
        };
        for driver in &self.drivers {
            require("drivers", driver, node.drivers.get(*driver))?;
        }
        self.group.volumes.values().try_for_each(|volume| offers(node, volume))?;
        match &self.group.network.mode {
            NetworkMode::Host => {}
            NetworkMode::None => require("network", "none", Some(&node.isolation))?,
            NetworkMode::Bridge => require("network", "bridge", Some(&node.bridge))?,
            NetworkMode::Cni(name) => {
                let (mode, absent) =
                    (format!("cni/{name}"), Support::Missing(node.cni.absence.clone()));
                require("network", &mode, Some(&node.isolation))?;
                require("network", &mode, node.cni.by_name.get(name).or(Some(&absent)))?;
            }
        }
        let mut ports = self.group.network.ports.iter();
        ports.try_for_each(|(label, port)| ports::host_network(node, label, port).map(drop))
    }

    /// How much of the node's CPU and of its memory would stay free, each from 0 to 1.
    pub(crate) fn room_left(&self, node: &Node, usage: &Usage) -> Result<[f64; 2], Rejection> {
        if self.cores > 0 && free_cores(node, usage).nth(self.cores - 1).is_none() {
            return Err(Rejection::Exhausted(if node.cores.reservable.0.is_empty() {
                "cores (the node has none to give: it needs the cpuset cgroup controller, and \
                 reservable_cores that are not in reserved.cores)"
                    .to_owned()
            } else {
                "cores".to_owned()
            }));
        }
        let size = self.size_on(node);
        let left = |name: &str, of: fn(&Capacity) -> u64| {
            let usable = of(&node.total).saturating_sub(of(&node.reserved));
            match usable.checked_sub(of(&usage.taken).saturating_add(of(&size))) {
                Some(left) => Ok(left as f64 / usable.max(1) as f64),
                None => Err(Rejection::Exhausted(name.to_owned())),
            }
        };
        let room = [left("cpu", |c| c.cpu_mhz)?, left("memory", |c| c.memory_mb)?];
        left("disk", |c| c.disk_mb)?;
        if self.uses_bridge() {
            has_bridge_address(node, usage).map_err(Rejection::Exhausted)?;
        }
        Ok(room)
    }

    /// The lowest free ones. [`Self::room_left`] has found that there are enough.
    pub(crate) fn choose_cores(&self, node: &Node, usage: &Usage) -> BTreeMap<TaskName, TaskCores> {
        let mut free = free_cores(node, usage);
        let asking = self.group.tasks.iter().filter(|task| task.resources.cores > 0);
        let chosen = asking.map(|task| {
            let count = task.resources.cores;
            let ids = CoreSet(free.by_ref().take(count.into()).collect());
            let cpu_mhz = node.cores.mhz_each.saturating_mul(count.into());
            (task.name.clone(), TaskCores { ids, cpu_mhz })
        });
        chosen.collect()
    }
}

/// A lack of room, and never a lack of fitness, so that what runs there stays.
fn has_bridge_address(node: &Node, usage: &Usage) -> Result<(), String> {
    if let Some(why) = node.overlay.obstacle() {
        return Err(format!("network: no overlay subnet ({why})"));
    }
    let (used, room) = (usage.bridge_addresses(node), node.bridge_room());
    if used < room {
        return Ok(());
    }
    let ports = usage.bridge_ports();
    if ports >= BRIDGE_PORTS {
        // No wider subnet would help.
        return Err(format!(
            "network: bridge ports exhausted ({ports} in use, the most that Linux allows); add a node"
        ));
    }
    let cure = match node.overlay.subnet() {
        Some(_) => "lower server.overlay.node_prefix",
        None => "widen bridge_network_subnet",
    };
    Err(format!("network: bridge addresses exhausted ({used} of {room} in use); {cure}"))
}

fn offers(node: &Node, Volume { source, read_only }: &Volume) -> Result<(), Rejection> {
    let reason = match node.host_volumes.get(source) {
        Some(found) if *read_only || !found.read_only => return Ok(()),
        Some(_) => {
            format!("host volume {source:?} is read-only: set read_only in the group's volume")
        }
        None => {
            let known = node.host_volumes.keys().map(String::as_str);
            let cure = diagnostic::did_you_mean(source, known);
            let cure = cure
                .as_deref()
                .unwrap_or("add a host_volume block to the node's client configuration");
            format!("missing host volume {source:?}: {cure}")
        }
    };
    Err(Rejection::Filtered(reason))
}

fn free_cores(node: &Node, usage: &Usage) -> impl Iterator<Item = u16> {
    node.cores.reservable.0.iter().copied().filter(|core| !usage.cores.contains_key(core))
}
