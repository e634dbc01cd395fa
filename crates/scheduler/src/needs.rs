//! What a group asks of a node, whatever else runs there.

use std::collections::BTreeSet;

use model::{
    ALL_POOLS, AllocSpec, Capacity, Group, Job, NetworkMode, Node, ServerOnly, Support, classify,
};

use crate::constraint::{Condition, glob_matches};
use crate::failure::Rejection;
use crate::ports;
use crate::spread::Distinct;
use crate::usage::Usage;

pub(crate) struct Needs<'a> {
    /// Among the job's groups.
    pub(crate) position: usize,
    pub(crate) group: &'a Group,
    pub(crate) spec: AllocSpec,
    pub(crate) rules: ServerOnly<'a>,
    pub(crate) size: Capacity,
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
        let drivers = group.tasks.iter().map(|task| task.driver.name()).collect();
        Self { position, group, spec, rules, size, distinct, conditions, drivers }
    }

    pub(crate) fn uses_bridge(&self) -> bool {
        self.group.network.mode == NetworkMode::Bridge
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

    /// Whether the node has the drivers and the networks.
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
        let left = |name: &str, of: fn(&Capacity) -> u64| {
            let usable = of(&node.total).saturating_sub(of(&node.reserved));
            match usable.checked_sub(of(&usage.taken) + of(&self.size)) {
                Some(left) => Ok(left as f64 / usable.max(1) as f64),
                None => Err(Rejection::Exhausted(name.to_owned())),
            }
        };
        let room = [left("cpu", |c| c.cpu_mhz)?, left("memory", |c| c.memory_mb)?];
        left("disk", |c| c.disk_mb)?;
        if self.uses_bridge() && usage.bridge_addresses >= node.bridge_capacity {
            return Err(Rejection::Exhausted(format!(
                "network: bridge addresses exhausted ({} of {} in use); widen bridge_network_subnet",
                usage.bridge_addresses, node.bridge_capacity
            )));
        }
        Ok(room)
    }
}
