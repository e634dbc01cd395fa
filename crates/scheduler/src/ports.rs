//! Chooses an address and a number for each of a group's ports.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use fastrand::Rng;
use model::{AllocId, AllocatedPort, HostNetwork, Job, JobId, Network, NetworkMode, Node, Port};

use crate::constraint::interpolate;
use crate::failure::Rejection;
use crate::usage::Usage;

/// Random draws before a dynamic port is looked for one number after another.
const DRAWS: usize = 16;

/// By label.
type Assigned = BTreeMap<String, AllocatedPort>;

/// The numbers that a job's static ports ask for.
pub(crate) fn static_numbers(job: &Job) -> BTreeSet<u16> {
    let ports = job.groups.iter().flat_map(|group| group.network.ports.values());
    ports.filter_map(|port| port.fixed).collect()
}

/// The port's host network on this node, with its name. It has at least one address.
pub(crate) fn host_network<'n>(
    node: &'n Node,
    label: &str,
    port: &Port,
) -> Result<(&'n String, &'n HostNetwork), Rejection> {
    let name = interpolate(&port.host_network, node);
    let cause = match node.host_networks.get_key_value(&*name) {
        Some(found) if !found.1.addresses.is_empty() => return Ok(found),
        Some((_, network)) => network.problem.clone().unwrap_or("it has no address".to_owned()),
        None if name.contains("${") => "the node lacks that property".to_owned(),
        None => diagnostic::did_you_mean(&name, node.host_networks.keys().map(String::as_str))
            .unwrap_or("add a host_network block to the node's client configuration".to_owned()),
    };
    Err(Rejection::Filtered(format!(
        "missing host network \"{name}\" for port \"{label}\": {cause}"
    )))
}

pub(crate) struct Allocator<'a> {
    pub(crate) node: &'a Node,
    pub(crate) usage: &'a Usage,
    pub(crate) network: &'a Network,
    pub(crate) job_of: &'a dyn Fn(AllocId) -> &'a JobId,
    /// Numbers that no dynamic port may take.
    pub(crate) static_numbers: &'a BTreeSet<u16>,
}

enum Obstacle<'a> {
    Reserved,
    Allocation(AllocId),
    OwnPort(&'a str),
}

impl Allocator<'_> {
    pub(crate) fn assign(&self, rng: &mut Rng) -> Result<Assigned, Rejection> {
        // Networks with fewer addresses have less choice, so they choose first.
        let mut by_network = BTreeMap::<_, (&HostNetwork, Vec<_>)>::new();
        for (label, port) in &self.network.ports {
            let (name, network) = host_network(self.node, label, port)?;
            let entry = by_network.entry((network.addresses.len(), name));
            entry.or_insert((network, Vec::new())).1.push((label, port));
        }
        let mut assigned = Assigned::new();
        for ((_, name), (network, ports)) in &by_network {
            let addresses = self.usable_addresses(name, network)?;
            let on_one_address =
                addresses.chunks(1).find_map(|one| self.extend(&assigned, ports, one, rng).ok());
            assigned = match on_one_address {
                Some(extended) => extended,
                None => self.extend(&assigned, ports, &addresses, rng)?,
            };
        }
        Ok(assigned)
    }

    fn everywhere(&self) -> bool {
        matches!(self.network.mode, NetworkMode::Bridge | NetworkMode::Cni(_))
            && self.node.publish_everywhere
    }

    /// Those of the first one's family: a task that expects IPv4 is never handed IPv6.
    fn usable_addresses(
        &self,
        name: &str,
        network: &HostNetwork,
    ) -> Result<Vec<IpAddr>, Rejection> {
        let takes_ipv6 = self.network.mode != NetworkMode::Bridge || self.node.bridge_has_ipv6;
        let addresses = network.addresses.iter().copied();
        let first = addresses.clone().find(|ip| ip.is_ipv4() || takes_ipv6).ok_or_else(|| {
            Rejection::Filtered(format!(
                "host network \"{name}\" has only IPv6 addresses, and the bridge only IPv4; set \
                 bridge_network_subnet_ipv6"
            ))
        })?;
        Ok(addresses.filter(|ip| ip.is_ipv4() == first.is_ipv4()).collect())
    }

    /// Gives each port the first of the addresses that has room for it.
    fn extend(
        &self,
        assigned: &Assigned,
        ports: &[(&String, &Port)],
        addresses: &[IpAddr],
        rng: &mut Rng,
    ) -> Result<Assigned, Rejection> {
        let mut assigned = assigned.clone();
        for (label, port) in ports {
            let mut attempts =
                addresses.iter().map(|ip| self.take(label, port, *ip, &assigned, rng));
            let first = attempts.next().unwrap_or(Err(Rejection::OutOfScope));
            let taken = first.or_else(|refusal| attempts.find_map(Result::ok).ok_or(refusal))?;
            assigned.insert((*label).clone(), taken);
        }
        Ok(assigned)
    }

    fn take(
        &self,
        label: &str,
        port: &Port,
        host_ip: IpAddr,
        assigned: &Assigned,
        rng: &mut Rng,
    ) -> Result<AllocatedPort, Rejection> {
        let everywhere = self.everywhere();
        let numbered = |host_port| AllocatedPort { host_ip, host_port, to: port.to, everywhere };
        let Some(number) = port.fixed else {
            let free = |number: &u16| {
                !self.static_numbers.contains(number)
                    && self.obstacle(&numbered(*number), assigned).is_none()
            };
            let (low, high) = self.node.dynamic_ports;
            return draw(low, high, free, rng).map(numbered).ok_or_else(|| {
                Rejection::Exhausted(format!(
                    "network: dynamic port selection failed for {label} (none free from {low} to \
                     {high}); widen min_dynamic_port and max_dynamic_port"
                ))
            });
        };
        let cause = match self.obstacle(&numbered(number), assigned) {
            Some(Obstacle::Reserved) => "in the node's reserved_ports".to_owned(),
            Some(_) if port.ignore_collision => return Ok(numbered(number)),
            Some(Obstacle::Allocation(id)) => format!("held by job {}", (self.job_of)(id)),
            Some(Obstacle::OwnPort(other)) => format!("port {other} has it on the same address"),
            None => return Ok(numbered(number)),
        };
        Err(Rejection::Exhausted(format!(
            "network: reserved port collision {label}={number} ({cause})"
        )))
    }

    fn obstacle<'s>(&'s self, port: &AllocatedPort, own: &'s Assigned) -> Option<Obstacle<'s>> {
        // A reservation guards addresses, under whichever network's name they are asked for.
        let reserves = |network: &HostNetwork| {
            network.reserved_ports.contains(port.host_port)
                && (port.everywhere || network.addresses.contains(&port.host_ip))
        };
        if self.node.host_networks.values().any(reserves) {
            return Some(Obstacle::Reserved);
        }
        let holder = self.usage.holders(port.host_port).find(|held| held.port.collides_with(port));
        holder.map(|holder| Obstacle::Allocation(holder.allocation)).or_else(|| {
            let (label, _) = own.iter().find(|(_, other)| other.collides_with(port))?;
            Some(Obstacle::OwnPort(label))
        })
    }
}

/// A free number from `low` to `high`, whenever there is one.
fn draw(low: u16, high: u16, free: impl Fn(&u16) -> bool, rng: &mut Rng) -> Option<u16> {
    if low > high {
        return None;
    }
    let start = rng.u16(low..=high);
    let draws = std::iter::repeat_with(|| rng.u16(low..=high)).take(DRAWS);
    draws.chain(start..=high).chain(low..start).find(free)
}
