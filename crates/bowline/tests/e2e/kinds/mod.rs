//! Namespaces, node pools, and the kinds of job beyond service and batch.

mod dispatch;
mod garbage;
mod partitions;
mod periodic;
mod system;

use crate::harness::Agent;

/// The ids of the jobs that `parent` has launched, as they are written in a route.
fn children(agent: &Agent, parent: &str) -> Vec<String> {
    let jobs = agent.get("/v1/jobs");
    let jobs = jobs.as_array().expect("a list").iter().filter(|job| job["ParentID"] == parent);
    jobs.map(|job| job["ID"].as_str().expect("an id").replace('/', "%2F")).collect()
}

/// Adds `text` to the `job` block.
fn with(job: &str, text: &str) -> String {
    job.replacen('{', &format!("{{\n  {text}"), 1)
}
