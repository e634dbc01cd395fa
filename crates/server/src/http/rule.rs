//! What a route asks of its caller's token, when access control is on.

use std::collections::BTreeMap;

use acl::Capability::{AllocExec, AllocNodeExec, ReadJob};
use acl::{Capability, Level, PoolCapability, Rules, VariableCapability};
use model::{DEFAULT, Driver, JobId, PartitionName, Task};

use super::Failure;
use crate::state::State;

/// A management token passes every rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Nothing: the answer tells nothing of the cluster's work.
    Open,
    /// Any valid token, or the anonymous policy. The handler leaves out what the caller may not see.
    Filtered,
    Management,
    Agent(Level),
    Node(Level),
    Operator(Level),
    /// In the namespace that the `namespace` parameter names. For `*`, in any, and then
    /// `Query::covers` passes only those where the caller has it.
    Namespace(Capability),
    /// In the namespace of the job `{id}`.
    Job(Capability),
    /// In the namespace of the allocation `{id}`.
    Allocation(Capability),
    /// In the namespace of the evaluation `{id}`.
    Evaluation(Capability),
    /// In the namespace of the deployment `{id}`.
    Deployment(Capability),
    /// In some namespace. The handler then asks for it in that of the job in the request.
    Submission(Capability),
    /// In some namespace. The handler shows only what belongs to those.
    Anywhere(Capability),
    /// To run a command in the allocation `{id}`.
    Exec,
    /// To run a job's action in the allocation that the parameter `allocID` names.
    Action,
    /// On the node pool `{name}`, or else on the one in the request.
    NodePool(PoolCapability),
    /// On the variable `{path}`.
    Variable(VariableCapability),
    /// On the key `{key}`. To read those under it, on any of them; to delete them, on all.
    Key(Level),
    /// To save a snapshot.
    Snapshot,
}

/// What a request is about.
pub(super) struct Target {
    pub path: BTreeMap<String, String>,
    pub query: BTreeMap<String, String>,
}

impl Target {
    fn part(&self, name: &str) -> &str {
        self.path.get(name).map_or("", String::as_str)
    }

    fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    fn namespace(&self) -> &str {
        Some(self.parameter("namespace")).filter(|name| !name.is_empty()).unwrap_or(DEFAULT)
    }
}

impl Rule {
    /// What the caller needs in a namespace for a list to hold its jobs' things.
    pub(super) fn to_see(self) -> Capability {
        match self {
            Self::Namespace(wanted) | Self::Job(wanted) | Self::Anywhere(wanted) => wanted,
            _ => ReadJob,
        }
    }

    /// For any caller but a management token.
    pub(super) fn check(
        self,
        rules: &Rules,
        target: &Target,
        state: &State,
    ) -> Result<(), Failure> {
        let id = target.part("id");
        match self {
            Self::Open | Self::Filtered => Ok(()),
            Self::Management => need(false, "a management token"),
            Self::Agent(level) => need(rules.agent(level), format_args!("agent:{level}")),
            Self::Node(level) => need(rules.node(level), format_args!("node:{level}")),
            Self::Operator(level) => need(rules.operator(level), format_args!("operator:{level}")),
            Self::Snapshot => need(rules.snapshot(), "operator:snapshot-save"),
            Self::Namespace(wanted) | Self::Job(wanted) if target.namespace() != "*" => {
                // Handlers take a malformed name for the default.
                let name: PartitionName = target.namespace().parse().unwrap_or_default();
                in_namespace(rules, name.as_str(), wanted)
            }
            Self::Namespace(wanted)
            | Self::Job(wanted)
            | Self::Submission(wanted)
            | Self::Anywhere(wanted) => anywhere(rules, wanted),
            Self::Allocation(wanted) => {
                let found = id.parse().ok().and_then(|id| state.allocation(id));
                owned(rules, wanted, "alloc", found.map(|it| &it.job_id))
            }
            Self::Evaluation(wanted) => {
                let found = id.parse().ok().and_then(|id| state.evaluations.get(&id));
                owned(rules, wanted, "eval", found.map(|it| &it.job_id))
            }
            Self::Deployment(wanted) => {
                let found = id.parse().ok().and_then(|id| state.deployments.get(&id));
                owned(rules, wanted, "deployment", found.map(|it| &it.job_id))
            }
            Self::Exec => exec(rules, state, id, target.parameter("task")),
            Self::Action => {
                exec(rules, state, target.parameter("allocID"), target.parameter("task"))
            }
            Self::NodePool(wanted) => match target.path.get("name") {
                Some(name) => on_pool(rules, name, wanted),
                None => need(rules.some_node_pool(wanted), format_args!("{wanted} on a node pool")),
            },
            Self::Variable(wanted) => {
                let (namespace, path) = (target.namespace(), target.part("path"));
                let what = format_args!(
                    "{wanted} on the variable {path:?} in the namespace {namespace:?}"
                );
                need(rules.variable(namespace, path, wanted), what)
            }
            Self::Key(level) => on_key(rules, target, level),
        }
    }
}

pub(super) fn need(holds: bool, what: impl std::fmt::Display) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::denied(format_args!("this needs {what}"))) }
}

pub(super) fn in_namespace(rules: &Rules, name: &str, wanted: Capability) -> Result<(), Failure> {
    need(rules.namespace(name, wanted), format_args!("{wanted} in the namespace {name:?}"))
}

pub(super) fn on_pool(rules: &Rules, name: &str, wanted: PoolCapability) -> Result<(), Failure> {
    need(rules.node_pool(name, wanted), format_args!("{wanted} on the node pool {name:?}"))
}

/// To store or plan this job.
pub(super) fn on_job(rules: &Rules, job: &model::Job, wanted: Capability) -> Result<(), Failure> {
    in_namespace(rules, job.id.namespace.as_str(), wanted)?;
    for volume in job.groups.iter().flat_map(|group| group.volumes.values()) {
        let (level, word) = match volume.read_only {
            true => (Level::Read, "mount-readonly"),
            false => (Level::Write, "mount-readwrite"),
        };
        let name = &volume.source;
        need(rules.host_volume(name, level), format_args!("{word} on the host volume {name:?}"))?;
    }
    Ok(())
}

fn anywhere(rules: &Rules, wanted: Capability) -> Result<(), Failure> {
    need(rules.some_namespace(wanted), format_args!("{wanted} in a namespace"))
}

/// What the server does not know goes to no handler: a node may have it still, or it may be about to be made.
fn owned(
    rules: &Rules,
    wanted: Capability,
    noun: &str,
    job: Option<&JobId>,
) -> Result<(), Failure> {
    let Some(job) = job else {
        anywhere(rules, wanted)?;
        return Err(Failure::not_found(format!("{noun} not found")));
    };
    let holds = rules.namespace(job.namespace.as_str(), wanted);
    need(holds, format_args!("{wanted} in the {noun}'s namespace"))
}

fn exec(rules: &Rules, state: &State, id: &str, task: &str) -> Result<(), Failure> {
    let found = id.parse().ok().and_then(|id| state.allocation(id));
    let job = found.map(|it| &it.job_id);
    owned(rules, AllocExec, "alloc", job)?;
    let group = found.and_then(|it| state.version_of(it)?.job.group(&it.group));
    let is_confined = |task: &Task| matches!(task.driver, Driver::Exec(_) | Driver::Docker(_));
    let stays_inside = group.is_some_and(|group| {
        let named = group.tasks.iter().find(|each| each.name.as_str() == task);
        named.map_or_else(|| group.tasks.iter().all(is_confined), is_confined)
    });
    if stays_inside { Ok(()) } else { owned(rules, AllocNodeExec, "alloc", job) }
}

fn on_key(rules: &Rules, target: &Target, level: Level) -> Result<(), Failure> {
    let (key, has) = (target.part("key"), |name| target.query.contains_key(name));
    match level {
        Level::Read if has("recurse") || has("keys") => {
            need(rules.some_key(key, level), format_args!("read on a key under {key:?}"))
        }
        Level::Write if has("recurse") => {
            need(rules.every_key(key, level), format_args!("write on every key under {key:?}"))
        }
        _ => need(rules.key(key, level), format_args!("{level} on the key {key:?}")),
    }
}
