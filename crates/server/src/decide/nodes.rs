//! What follows from a node's description and its reports.

use std::collections::{BTreeMap, BTreeSet};

use model::{
    AllocId, AllocStatus, Allocation, ClientStatus, JobId, JobKind, Node, NodeId, Stamps, Trigger,
};

use super::Chance;
use crate::record::{Change, NodeRecord, Record, Unit};
use crate::state::{JobRef, State};

/// `node` is `None` when it has hung up.
pub(crate) fn describe(
    state: &State,
    id: NodeId,
    node: Option<&Node>,
    chance: &mut Chance,
) -> Vec<Unit> {
    let known = state.nodes.get(&id);
    let ready = node.is_some();
    let Some(node) = node.or(known.map(|known| &known.node)) else { return Vec::new() };
    // A node forgets its events when it restarts.
    let mut node = node.clone();
    node.overlay.lease = super::overlay::lease(state, &node);
    for (time, message) in known.iter().flat_map(|known| known.node.network_events.iter()) {
        node.network_events.record(time, message);
    }
    if known.is_some_and(|known| known.node == node && known.ready == ready) {
        return Vec::new();
    }
    let lost_its_address = |allocation: &&Allocation| {
        let mut ports = allocation.grant.ports.values();
        ready && allocation.is_live() && ports.any(|port| !node.addresses.contains(&port.host_ip))
    };
    let stranded = state.allocations_on(id).filter(lost_its_address);
    let mut units = evaluate_jobs(state, stranded, Trigger::NodeUpdate, chance);
    let jobs = state.jobs.keys().filter(|_| ready).filter_map(|id| state.visible_job(id));
    let per_node = jobs.filter(|job| wants_new_nodes(state, *job));
    units.extend(
        per_node
            .map(|job| vec![chance.pending_evaluation(job.current, Trigger::NodeUpdate).into()]),
    );
    let stamps = known.map_or(Stamps::default(), |known| known.stamps);
    let record = NodeRecord { node, ready, stamps };
    units.push(vec![Change::Put(Record::Node(Box::new(record)))]);
    units
}

/// A sysbatch job that has ended stays so.
fn wants_new_nodes(state: &State, job: JobRef) -> bool {
    let asked = &job.current.job;
    let is_placed = asked.kind.is_per_node() && !asked.stop && !asked.is_parent();
    is_placed && !(asked.kind.is_batch() && state.is_over(job))
}

/// Evaluations come first: after a crash in between, the node says the same again.
pub(crate) fn report(
    state: &State,
    node: NodeId,
    statuses: &BTreeMap<AllocId, AllocStatus>,
    chance: &mut Chance,
) -> Vec<Unit> {
    let news = statuses.iter().filter_map(|(id, status)| {
        let known = state.allocations.get(id)?;
        let is_news =
            known.node_id == node && !known.status.client.is_terminal() && known.status != *status;
        is_news.then_some((known, status))
    });
    let needs_replacing = |(known, status): &(&Allocation, &AllocStatus)| {
        let is_service = state.version_of(known).is_some_and(|v| !v.job.kind.is_batch());
        let has_failed = status.client == ClientStatus::Failed;
        known.is_live() && status.client.is_terminal() && (is_service || has_failed)
    };
    let ended = news.clone().filter(needs_replacing).map(|(known, _)| known);
    let mut units = evaluate_jobs(state, ended, Trigger::AllocFailure, chance);
    // The `stagger` of a system job runs from the start of each replacement.
    let starts_stagger = |(known, status): &(&Allocation, &AllocStatus)| {
        known.previous.is_some()
            && known.status.client != status.client
            && status.client == ClientStatus::Running
            && state.version_of(known).is_some_and(|v| v.job.kind == JobKind::System)
    };
    let started = news.clone().filter(starts_stagger).map(|(known, _)| known);
    units.extend(evaluate_jobs(state, started, Trigger::RollingUpdate, chance));
    units.extend(news.map(|(known, status)| {
        vec![Allocation { status: status.clone(), ..known.clone() }.into()]
    }));
    units
}

pub(crate) fn jobs_of<'a>(
    state: &State,
    ids: impl Iterator<Item = &'a AllocId>,
) -> BTreeSet<JobId> {
    ids.filter_map(|id| state.allocations.get(id)).map(|found| found.job_id.clone()).collect()
}

/// One evaluation for each job that has one of these allocations.
fn evaluate_jobs<'a>(
    state: &State,
    allocations: impl Iterator<Item = &'a Allocation>,
    trigger: Trigger,
    chance: &mut Chance,
) -> Vec<Unit> {
    let ids: BTreeSet<_> = allocations.map(|allocation| &allocation.job_id).collect();
    let jobs = ids.into_iter().filter_map(|id| state.visible_job(id));
    jobs.map(|job| vec![chance.pending_evaluation(job.current, trigger).into()]).collect()
}
