//! What follows from a node's description and its reports.

use std::collections::{BTreeMap, BTreeSet};

use model::{
    AllocId, AllocStatus, Allocation, ClientStatus, EvalId, JobId, JobKind, Node, NodeId,
    NodeStatus, Stamps, Standing, Timestamp, Trigger,
};

use super::{Chance, Refusal};
use crate::record::{Change, NodeRecord, Record, Unit};
use crate::state::{JobRef, State};

pub(super) fn find(state: &State, id: NodeId) -> Result<&NodeRecord, Refusal> {
    state.nodes.get(&id).ok_or(Refusal::Unknown("node".into()))
}

/// What was lost and not replaced takes its grant again, and is unknown until the node reports.
pub(crate) fn describe(state: &State, node: &Node, now: Timestamp) -> Vec<Unit> {
    let known = state.nodes.get(&node.id);
    // A node forgets its events when it restarts.
    let mut node = node.clone();
    node.overlay.lease = super::overlay::lease(state, &node);
    for (time, message) in known.iter().flat_map(|known| known.node.network_events.iter()) {
        node.network_events.record(time, message);
    }
    let mut standing = known.map_or_else(Standing::default, |known| known.standing.clone());
    if standing.status != NodeStatus::Ready {
        (standing.status, standing.since, standing.next_loss) =
            (NodeStatus::Ready, Some(now), None);
        standing.events.record(now, "Node reregistered by heartbeat");
    }
    let returning = state.allocations_on(node.id).filter(|each| each.may_return()).map(|lost| {
        let status = AllocStatus { client: ClientStatus::Unknown, ..lost.status.clone() };
        vec![Allocation { status, ..lost.clone() }.into()]
    });
    let stamps = known.map_or(Stamps::default(), |known| known.stamps);
    let record = NodeRecord { node, standing, stamps };
    (known != Some(&record)).then(|| vec![record.into()]).into_iter().chain(returning).collect()
}

/// The evaluations for nodes that have connected or changed. After a crash they connect again.
pub(crate) fn welcome(state: &State, nodes: &BTreeSet<NodeId>, chance: &mut Chance) -> Vec<Unit> {
    let records = nodes.iter().filter_map(|id| state.nodes.get(id));
    let leaving = records.flat_map(|NodeRecord { node, standing, .. }| {
        state.allocations_on(node.id).filter(move |allocation| {
            let mut ports = allocation.grant.ports.values();
            let lost_its_address = ports.any(|port| !node.addresses.contains(&port.host_ip));
            allocation.is_live() && (lost_its_address || standing.drain().is_some())
        })
    });
    let mut units = evaluate_jobs(state, leaving, Trigger::NodeUpdate, chance);
    units.extend(evaluate_per_node_jobs(state, chance));
    units
}

pub(super) fn evaluate_per_node_jobs(state: &State, chance: &mut Chance) -> Vec<Unit> {
    let jobs = state.jobs.keys().filter_map(|id| state.visible_job(id));
    let per_node = jobs.filter(|job| wants_new_nodes(state, *job));
    per_node
        .map(|job| vec![chance.pending_evaluation(job.current, Trigger::NodeUpdate).into()])
        .collect()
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
    // It hung up before it was seen to be back, and will say all this again.
    if state.nodes.get(&node).is_none_or(|record| record.standing.status != NodeStatus::Ready) {
        return Vec::new();
    }
    let news = statuses.iter().filter_map(|(id, status)| {
        let known = state.allocation(*id)?;
        // Of one that was lost, only its end is of interest.
        let is_awaited = !known.status.client.is_terminal()
            || (known.absent_since.is_some() && status.client.is_terminal());
        let is_news = known.node_id == node
            && is_awaited
            && status.client != ClientStatus::Unknown
            && known.status != *status;
        is_news.then_some((known, status))
    });
    let needs_replacing = |(known, status): &(&Allocation, &AllocStatus)| {
        let is_service = state.version_of(known).is_some_and(|v| !v.job.kind.is_batch());
        let has_failed = status.client != ClientStatus::Complete;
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
    let returned = news.clone().map(|(known, _)| known).filter(|known| known.is_unknown());
    units.extend(evaluate_jobs(state, returned, Trigger::Reconnect, chance));
    if !state.presence.draining.is_empty() {
        let has_progressed = |(known, status): &(&Allocation, &AllocStatus)| {
            known.is_live()
                && (known.status.client != status.client || known.status.health != status.health)
        };
        let jobs = news.clone().filter(has_progressed).map(|(known, _)| &known.job_id);
        let is_leaving =
            |it: &&Allocation| it.is_live() && state.presence.draining.contains(&it.node_id);
        let jobs = BTreeSet::from_iter(jobs).into_iter();
        let leaving = jobs.filter_map(|job| state.allocations_of(job).find(is_leaving));
        units.extend(evaluate_jobs(state, leaving, Trigger::NodeDrain, chance));
    }
    units.extend(news.map(|(known, status)| {
        vec![Allocation { status: status.clone(), absent_since: None, ..known.clone() }.into()]
    }));
    units
}

pub(crate) fn jobs_of<'a>(
    state: &State,
    ids: impl Iterator<Item = &'a AllocId>,
) -> BTreeSet<JobId> {
    ids.filter_map(|id| state.allocation(*id)).map(|found| found.job_id.clone()).collect()
}

pub(super) fn evaluation_ids(units: &[Unit]) -> Vec<EvalId> {
    let id = |change: &Change| match change {
        Change::Put(Record::Evaluation(evaluation)) => Some(evaluation.id),
        _ => None,
    };
    units.iter().flatten().filter_map(id).collect()
}

/// One evaluation for each job that has one of these allocations.
pub(super) fn evaluate_jobs<'a>(
    state: &State,
    allocations: impl Iterator<Item = &'a Allocation>,
    trigger: Trigger,
    chance: &mut Chance,
) -> Vec<Unit> {
    let ids: BTreeSet<_> = allocations.map(|allocation| &allocation.job_id).collect();
    let jobs = ids.into_iter().filter_map(|id| state.visible_job(id));
    jobs.map(|job| vec![chance.pending_evaluation(job.current, trigger).into()]).collect()
}
