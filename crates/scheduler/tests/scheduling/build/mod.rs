//! Nodes and jobs, and the ways in which tests bend them.

mod plain;

use std::time::Duration;

use model::{Group, Job, Node, Port};

pub(crate) use plain::*;

pub(crate) fn reserve(node: &mut Node, network: &str, ports: &str) {
    node.host_networks.get_mut(network).unwrap().reserved_ports = ports.parse().unwrap();
}

/// The job `web`, with one group, `app`.
pub(crate) fn web(count: u32) -> Job {
    job("web", [group("app", count)])
}

/// A job whose one group, `app`, has one port, `www`.
pub(crate) fn serving(id: &str, count: u32, port: Port) -> Job {
    job(id, [with_ports(group("app", count), &[("www", port)])])
}

pub(crate) fn fixed(number: u16, network: &str) -> Port {
    Port { fixed: Some(number), ..dynamic(network) }
}

pub(crate) fn with_cores(mut group: Group, cores: u16) -> Group {
    let resources = &mut group.tasks[0].resources;
    (resources.cpu_mhz, resources.cores) = (0, cores);
    group
}

/// An edit that needs new allocations.
pub(crate) fn change_env(job: &mut Job) {
    let env = &mut job.groups[0].tasks[0].env;
    env.insert(format!("EDIT{}", env.len()), "1".into());
}

/// An edit that running tasks can take.
pub(crate) fn change_kill_timeout(job: &mut Job) {
    job.groups[0].tasks[0].kill_timeout += Duration::from_secs(1);
}
