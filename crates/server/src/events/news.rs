//! Which events a commit's changes make.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::PartitionKind::NodePool;
use model::{
    AllocId, Allocation, Deployment, DeploymentId, EvalId, Instance, JobId, NodeId, Trigger,
};

use super::Subject;
use crate::record::{Change, Key, NodeRecord, Record};
use crate::state::State;

type Event = (&'static str, Subject);

/// A change is noted before it is applied, and what depends on others is shown after them all.
pub(super) struct News {
    notes: Vec<(&'static str, Note)>,
    /// What each allocation had in the catalog.
    services: BTreeMap<AllocId, Option<Arc<[Instance]>>>,
    /// The status that each job had, and what touched it. No record holds a status, and working it
    /// out may take all of a job's allocations, so this is `None` while nobody listens.
    statuses: Option<BTreeMap<JobId, (&'static str, &'static str)>>,
}

enum Note {
    Deployment(DeploymentId),
    Evaluation(EvalId),
    Job(JobId),
    Node(NodeId),
    Whole(Subject),
}

impl News {
    pub(super) fn new(is_heard: bool) -> Self {
        Self {
            notes: Vec::new(),
            services: BTreeMap::new(),
            statuses: is_heard.then(BTreeMap::new),
        }
    }

    pub(super) fn note(&mut self, state: &State, change: &Change) {
        let note = match change {
            Change::Put(Record::Allocation(new)) => return self.note_allocation(state, new),
            Change::Put(Record::Evaluation(new)) => {
                let kind = match (state.evaluations.contains_key(&new.id), new.trigger) {
                    (false, Trigger::JobRegister) => "JobRegistered",
                    (false, Trigger::JobDeregister) => "JobDeregistered",
                    _ => "EvaluationUpdated",
                };
                self.watch_status(state, &new.job_id, "EvaluationUpdated");
                (kind, Note::Evaluation(new.id))
            }
            Change::Put(Record::Deployment(new)) => {
                (deployment_type(state.deployments.get(&new.id), new), Note::Deployment(new.id))
            }
            Change::Put(Record::Version(new)) => {
                let kind = if new.job.stop { "JobDeregistered" } else { "JobRegistered" };
                (kind, Note::Job(new.job.id.clone()))
            }
            // Garbage collection, which unlike `job stop -purge` adds no version.
            Change::Put(Record::Job(new)) if new.purged && new.current < state.index => {
                let Some(old) = job_subject(state, &new.id, true) else { return };
                ("JobBatchDeregistered", Note::Whole(old))
            }
            Change::Put(Record::Node(new)) => {
                (node_type(state.nodes.get(&new.node.id), new), Note::Node(new.node.id))
            }
            Change::Delete(Key::Node(id)) => {
                let Some(old) = Note::Node(*id).into_subject(state) else { return };
                ("NodeDeregistration", Note::Whole(old))
            }
            Change::Put(Record::Partition(new)) if new.kind == NodePool => {
                ("NodePoolUpserted", Note::Whole(Subject::Pool(new.clone().into())))
            }
            Change::Delete(Key::Partition(NodePool, name)) => {
                let Some(old) = state.partitions.get(&(NodePool, name.clone())) else { return };
                ("NodePoolDeleted", Note::Whole(Subject::Pool(old.clone().into())))
            }
            _ => return,
        };
        self.notes.push(note);
    }

    /// Nearly every change is one of these, so it looks up as little as it can.
    fn note_allocation(&mut self, state: &State, new: &Arc<Allocation>) {
        let is_new = new.stamps.create_index == state.index;
        let old = if is_new { None } else { state.allocation(new.id) };
        if old.into_iter().chain([&**new]).any(|it| !it.status.services.is_empty()) {
            self.services.entry(new.id).or_insert_with(|| state.catalog.of(new.id).cloned());
        }
        let kind = allocation_type(old, new);
        self.watch_status(state, &new.job_id, kind);
        let version = match self.notes.last() {
            Some((_, Note::Whole(Subject::Allocation(_, it)))) if it.index == new.job_index => {
                Some(it)
            }
            _ => state.jobs.get(&new.job_id).and_then(|job| job.versions.get(&new.job_index)),
        };
        let subject = version.map(|it| Subject::Allocation(new.clone(), it.clone()));
        self.notes.extend(subject.map(|subject| (kind, Note::Whole(subject))));
    }

    fn watch_status(&mut self, state: &State, id: &JobId, cause: &'static str) {
        if let Some(statuses) = self.statuses.as_mut().filter(|all| !all.contains_key(id))
            && let Some(job) = state.visible_job(id).filter(|it| it.record.current < state.index)
        {
            statuses.insert(id.clone(), (state.status_of(job), cause));
        }
    }

    pub(super) fn into_events(mut self, state: &State) -> Vec<Event> {
        for (id, (before, cause)) in self.statuses.into_iter().flatten() {
            if state.visible_job(&id).is_some_and(|job| state.status_of(job) != before) {
                self.notes.push((cause, Note::Job(id)));
            }
        }
        let shown = |(kind, note): (_, Note)| Some((kind, note.into_subject(state)?));
        let mut events: Vec<_> = self.notes.into_iter().filter_map(shown).collect();
        for (id, before) in &self.services {
            events.extend(service_events(before.as_ref(), state.catalog.of(*id)));
        }
        events
    }
}

impl Note {
    fn into_subject(self, state: &State) -> Option<Subject> {
        Some(match self {
            Self::Deployment(id) => {
                let found = state.deployments.get(&id)?;
                Subject::Deployment(found.job_id.clone(), state.show_deployment(found)?.into())
            }
            Self::Evaluation(id) => {
                let found = state.evaluations.get(&id)?;
                Subject::Evaluation(found.job_id.clone(), state.show_evaluation(found).into())
            }
            Self::Job(id) => job_subject(state, &id, false)?,
            Self::Node(id) => Subject::Node(state.show_node(state.nodes.get(&id)?).into()),
            Self::Whole(subject) => subject,
        })
    }
}

fn job_subject(state: &State, id: &JobId, is_going: bool) -> Option<Subject> {
    let job = state.job(id)?;
    Some(Subject::Job {
        version: job.all.versions.get(&job.record.current)?.clone(),
        standing: state.standing_of(job, job.current),
        is_deleted: is_going || job.record.purged,
    })
}

fn allocation_type(old: Option<&Allocation>, new: &Allocation) -> &'static str {
    match old.filter(|old| old.job_index == new.job_index && old.next == new.next) {
        Some(old) if old.desired == new.desired => "AllocationUpdated",
        Some(_) if new.is_migrating() => "AllocationUpdateDesiredStatus",
        _ => "PlanResult",
    }
}

fn node_type(old: Option<&NodeRecord>, new: &NodeRecord) -> &'static str {
    match (old.map(|old| &old.standing), &new.standing) {
        (Some(old), new) if old.drain() != new.drain() => "NodeDrain",
        (Some(old), new) if old.is_eligible != new.is_eligible => "NodeEligibility",
        (Some(old), new) if old.status != new.status => "NodeStreamEvent",
        _ => "NodeRegistration",
    }
}

fn deployment_type(old: Option<&Deployment>, new: &Deployment) -> &'static str {
    let promoted = |it: &Deployment| it.groups.values().filter(|group| group.promoted).count();
    match old {
        None => "PlanResult",
        Some(old) if promoted(old) != promoted(new) => "DeploymentPromotion",
        Some(old) if old.status != new.status => "DeploymentStatusUpdate",
        Some(_) => "AllocationUpdated",
    }
}

fn service_events(before: Option<&Arc<[Instance]>>, after: Option<&Arc<[Instance]>>) -> Vec<Event> {
    let [before, after]: [Vec<&Instance>; 2] = [before, after].map(|all| {
        all.into_iter().flat_map(|all| all.iter()).filter(|it| !it.service.is_draining).collect()
    });
    let gone = before.iter().filter(|old| after.iter().all(|it| it.service.id != old.service.id));
    let new = after.iter().filter(|new| !before.contains(new));
    let event = |kind| move |it: &&Instance| (kind, Subject::Service((*it).clone().into()));
    gone.map(event("ServiceDeregistration")).chain(new.map(event("ServiceRegistration"))).collect()
}
