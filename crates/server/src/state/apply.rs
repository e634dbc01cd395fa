//! How each change moves the records in memory, and the look-ups with them.

use std::sync::Arc;

use model::{Allocation, EvalStatus, Evaluation, JobId};

use super::{JobRef, JobState, State};
use crate::record::{Change, Key, Record};

impl State {
    /// Applies a change that the commit `self.index` made. Records may come in any order.
    pub(crate) fn apply(&mut self, change: Change) {
        match change {
            Change::Put(Record::Cluster(cluster)) => self.cluster = Some(cluster),
            Change::Put(Record::Job(record)) => {
                let id = record.id.clone();
                self.touch_job(&id).record = Some(record);
                self.find_next_launch(&id);
            }
            Change::Put(Record::Version(version)) => {
                let job = self.touch_job(&version.job.id);
                job.versions.insert(version.index, version.clone());
                self.find_next_launch(&version.job.id);
            }
            Change::Put(Record::NodeKey(node, key)) => drop(self.node_keys.insert(node, key)),
            Change::Put(Record::Authority(key)) => self.authority = Some(key),
            Change::Put(Record::Intention(intention)) => {
                self.changed.intentions = self.index;
                Arc::make_mut(&mut self.intentions).insert(intention);
            }
            Change::Put(Record::Source(source)) => {
                self.sources.insert(source.version, source);
            }
            Change::Put(Record::Allocation(allocation)) => self.put_allocation(allocation),
            Change::Put(Record::Evaluation(evaluation)) => self.put_evaluation(*evaluation),
            Change::Put(Record::Deployment(deployment)) => self.put_deployment(*deployment),
            Change::Put(Record::Node(record)) => self.put_node(*record),
            Change::Put(Record::Variable(record)) => {
                self.changed.variables = self.index;
                self.variables.insert(record.header.id.clone(), record);
            }
            Change::Put(Record::Access(record)) => {
                self.changed.access = self.index;
                Arc::make_mut(&mut self.access).put(record);
            }
            Change::Put(Record::KeyValue(entry)) => {
                self.changed.keys = self.index;
                self.keys.insert(entry.key.clone(), entry);
            }
            Change::Put(Record::Partition(partition)) => {
                self.changed.partitions = self.index;
                self.partitions.insert((partition.kind, partition.name.clone()), partition);
            }
            Change::Delete(key) => self.delete(key),
        }
    }

    pub(super) fn touch_job(&mut self, id: &JobId) -> &mut JobState {
        self.changed.jobs = self.index;
        let job = self.jobs.entry(id.clone()).or_default();
        job.changed = self.index;
        job
    }

    fn find_next_launch(&mut self, id: &JobId) {
        let next = self.visible_job(id).and_then(|JobRef { record, current, .. }| {
            current.job.schedule()?.next(record.launched.unwrap_or(current.submitted))
        });
        match next {
            Some(time) => self.launches.insert(id.clone(), time),
            None => self.launches.remove(id),
        };
    }

    /// Takes something from a job, and forgets the id once nothing is left of it.
    fn take_from(&mut self, id: &JobId, take: impl FnOnce(&mut JobState)) {
        let job = self.touch_job(id);
        take(job);
        let JobState { record, versions, deployments: _, allocations, evaluations, changed: _ } =
            job;
        if record.is_none() && versions.len() + allocations.len() + evaluations.len() == 0 {
            self.jobs.remove(id);
        }
    }

    fn put_allocation(&mut self, new: Arc<Allocation>) {
        let old = self.allocations.remove(&new.id);
        if let Some(old) = &old {
            self.usage.remove(old);
            if old.is_live() && !new.is_live() {
                self.changed.room = self.index;
            }
            if old.is_unknown() {
                self.review_node(old.node_id);
            }
        }
        self.usage.add(&new);
        // A node collects only what it is told is finished. Many that stop are told of together.
        let is_stopping = |each: &Allocation| !each.is_live() && !each.status.client.is_terminal();
        let has_finished = new.status.client.is_terminal()
            && old.as_ref().is_some_and(|old| !old.status.client.is_terminal())
            && !self.allocations_on(new.node_id).any(is_stopping);
        if let Some(change) = self.catalog.change_by(&new) {
            Arc::make_mut(&mut self.catalog).apply(change);
            self.changed.catalog = self.index;
        }
        let work = self.on_node.entry(new.node_id).or_default();
        let has_new_orders = old.as_ref().is_none_or(|old| {
            (&old.desired, old.job_index, old.no_shutdown_delay)
                != (&new.desired, new.job_index, new.no_shutdown_delay)
        });
        if has_new_orders || old.is_some_and(|old| old.is_assigned() != new.is_assigned()) {
            work.allocations.insert(new.id, self.index);
        }
        if has_new_orders || has_finished {
            work.assigned = self.index;
        }
        self.touch_job(&new.job_id).allocations.insert(new.id);
        self.changed.allocations = self.index;
        self.allocations.insert(new.id, new);
    }

    fn put_evaluation(&mut self, evaluation: Evaluation) {
        if matches!(evaluation.status, EvalStatus::Pending | EvalStatus::Blocked) {
            self.open.insert(evaluation.id);
        } else {
            self.open.remove(&evaluation.id);
        }
        self.touch_job(&evaluation.job_id).evaluations.insert(evaluation.id);
        self.changed.evaluations = self.index;
        self.evaluations.insert(evaluation.id, evaluation);
    }

    fn delete(&mut self, key: Key) {
        match key {
            Key::Job(id) => self.take_from(&id, |job| job.record = None),
            Key::Version(id, index) => {
                self.take_from(&id, |job| _ = job.versions.remove(&index));
            }
            Key::Variable(id) => {
                self.changed.variables = self.index;
                self.variables.remove(&id);
            }
            Key::Access(key) => {
                self.changed.access = self.index;
                Arc::make_mut(&mut self.access).delete(&key);
            }
            Key::Entry(key) => {
                self.changed.keys = self.index;
                self.keys.remove(&key);
            }
            Key::Partition(kind, name) => {
                self.changed.partitions = self.index;
                self.partitions.remove(&(kind, name));
            }
            Key::Deployment(id, index) => self.delete_deployment(&id, index),
            Key::Intention(source, destination) => {
                self.changed.intentions = self.index;
                Arc::make_mut(&mut self.intentions).remove(&source, &destination);
            }
            Key::Claim(id) => drop(self.node_keys.remove(&id)),
            Key::Node(id) => self.delete_node(id),
            Key::Source(index) => {
                self.sources.remove(&index);
            }
            Key::Allocation(id) => {
                let Some(allocation) = self.allocations.remove(&id) else { return };
                self.usage.remove(&allocation);
                let work = self.on_node.entry(allocation.node_id).or_default();
                work.allocations.remove(&id);
                (work.assigned, work.thinned) = (self.index, self.index);
                self.forget_work(allocation.node_id);
                self.take_from(&allocation.job_id, |job| _ = job.allocations.remove(&id));
                self.changed.allocations = self.index;
            }
            Key::Evaluation(id) => {
                let Some(evaluation) = self.evaluations.remove(&id) else { return };
                self.open.remove(&id);
                self.take_from(&evaluation.job_id, |job| _ = job.evaluations.remove(&id));
                self.changed.evaluations = self.index;
            }
        }
    }
}
