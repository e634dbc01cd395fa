//! The names of the variables that a task is given, which are known before it is placed.

use std::collections::BTreeSet;

use crate::Network;

const OF_ALLOCATION: [&str; 10] = [
    "ALLOC_ID",
    "SHORT_ALLOC_ID",
    "ALLOC_NAME",
    "ALLOC_INDEX",
    "GROUP_NAME",
    "JOB_ID",
    "JOB_NAME",
    "NAMESPACE",
    "REGION",
    "DC",
];
const OF_TASK: [&str; 8] = [
    "TASK_NAME",
    "ALLOC_DIR",
    "TASK_DIR",
    "SECRETS_DIR",
    "CPU_LIMIT",
    "CPU_CORES",
    "MEMORY_LIMIT",
    "PARENT_CGROUP",
];
const OF_PORT: [&str; 7] =
    ["IP", "ADDR", "HOST_IP", "HOST_ADDR", "HOST_PORT", "PORT", "ALLOC_PORT"];
/// Only where the allocation has an address of its own.
const OF_INNER_PORT: [&str; 3] = ["ALLOC_INTERFACE", "ALLOC_IP", "ALLOC_ADDR"];

/// What a group's tasks have in common.
pub fn of_allocation(network: &Network) -> BTreeSet<String> {
    let has_address = network.mode.has_address();
    let kinds = OF_PORT.iter().chain(OF_INNER_PORT.iter().filter(|_| has_address));
    let labelled =
        kinds.flat_map(|kind| network.ports.keys().map(move |label| format!("{kind}_{label}")));
    let spelt = labelled.flat_map(|name| respellings(&name).into_iter().chain([name]));
    spelt.chain(OF_ALLOCATION.map(String::from)).map(prefixed).collect()
}

/// What they also have for the upstreams of the group's proxies.
pub fn of_upstreams(group: &crate::Group) -> impl Iterator<Item = String> {
    let proxies = group.tasks.iter().filter_map(|task| task.driver.proxy());
    let pairs = proxies.flat_map(|proxy| &proxy.upstreams).flat_map(crate::Upstream::variables);
    pairs.flat_map(|(name, _)| respellings(&name).into_iter().chain([name])).map(prefixed)
}

/// What each task has beside those, before its `meta` and `env`.
pub fn of_task() -> impl Iterator<Item = String> {
    OF_TASK.into_iter().map(prefixed)
}

/// Only a task with `memory_max` has it.
pub const MEMORY_MAX_LIMIT: &str = "NOMAD_MEMORY_MAX_LIMIT";

/// What a job has because it is launched by another, or launches others.
pub fn of_family(job: &crate::Job) -> impl Iterator<Item = String> {
    let keys = job.parameterized.iter().flat_map(crate::Parameterized::meta_keys);
    let parent = (job.is_parent() || job.origin.is_some()).then(|| prefixed("JOB_PARENT_ID"));
    keys.flat_map(|key| of_meta(key)).chain(parent)
}

pub fn of_meta(key: &str) -> impl Iterator<Item = String> {
    let name = format!("META_{key}");
    let spelt = respellings(&name).into_iter().flat_map(|clean| [clean.to_uppercase(), clean]);
    spelt.chain([name]).map(prefixed)
}

/// Nomad turns `my-web` into `my_web` in some variables and not in others, so all get both.
pub fn respellings(name: &str) -> [String; 2] {
    ['.', '_'].map(|keep| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != keep, "_"))
}

/// Whether a reference is plainly meant for us. Others, such as `${HOME}` or `${NOMAD_X:-1}`, are
/// left for a shell.
pub fn is_ours(name: &str) -> bool {
    ["NOMAD_", "attr.", "meta.", "node."].iter().any(|ours| name.starts_with(ours))
        && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}

fn prefixed(name: impl AsRef<str>) -> String {
    format!("NOMAD_{}", name.as_ref())
}
