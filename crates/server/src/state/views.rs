//! The API's views that take more than one record to make.

use api::view::{self, JobSummary, job_status};
use model::{Allocation, Deployment, EvalStatus, Evaluation, Index, JobVersion};

use super::{JobRef, State};
use crate::record::NodeRecord;

/// What a version of a job does not say of itself.
pub(crate) struct Standing {
    status: &'static str,
    is_stable: bool,
    create_index: Index,
}

impl Standing {
    pub(crate) fn show(&self, version: &JobVersion) -> api::job::Job {
        api::job::Job {
            status: Some(self.status.to_owned()),
            stable: Some(self.is_stable),
            create_index: Some(self.create_index),
            ..api::convert::from_model(version)
        }
    }
}

impl State {
    pub(crate) fn standing_of(&self, job: JobRef, version: &JobVersion) -> Standing {
        let create_index = job.record.stamps.create_index;
        Standing { status: self.status_of(job), is_stable: self.is_stable(version), create_index }
    }

    pub(crate) fn show_job(&self, job: JobRef, version: &JobVersion) -> api::job::Job {
        self.standing_of(job, version).show(version)
    }

    pub(crate) fn status_of(&self, job: JobRef) -> &'static str {
        let id = &job.record.id;
        let evaluating = self.open_evaluations_of(id).next().is_some();
        job_status(&job.current.job, self.allocations_of(id), evaluating)
    }

    pub(crate) fn summary_of(&self, job: JobRef) -> JobSummary {
        let id = &job.record.id;
        let blocked = self.open_evaluations_of(id).filter(|it| it.status == EvalStatus::Blocked);
        let failures = blocked.flat_map(|evaluation| &evaluation.failures);
        let queued = failures.map(|(group, failure)| (group.clone(), failure.unplaced)).collect();
        let allocations =
            self.allocations_of(id).filter(|found| !job.record.has_purged(found.job_index));
        let mut summary = JobSummary::new(job.current, &job.record.stamps, allocations, &queued);
        let children = job.current.job.is_parent().then(|| self.children_of(id));
        for child in children.into_iter().flatten() {
            *match self.status_of(child) {
                "pending" => &mut summary.children.pending,
                "running" => &mut summary.children.running,
                _ => &mut summary.children.dead,
            } += 1;
        }
        summary
    }

    pub(crate) fn show_deployment(&self, deployment: &Deployment) -> Option<view::Deployment> {
        let job = self.job(&deployment.job_id)?;
        let version = job.all.versions.get(&deployment.job_index)?;
        // Its allocations are looked through only for canaries, and may be many.
        let has_canaries = deployment.groups.values().any(|group| group.canaries > 0);
        let allocations = self.allocations_of(&deployment.job_id).take_while(|_| has_canaries);
        let created = job.record.stamps.create_index;
        Some(view::Deployment::new(deployment, version, created, allocations))
    }

    pub(crate) fn show_evaluation(&self, evaluation: &Evaluation) -> view::Evaluation {
        let deployment = self.deployment_at(&evaluation.job_id, evaluation.job_index);
        view::Evaluation::new(evaluation, deployment)
    }

    pub(crate) fn node_name(&self, allocation: &Allocation) -> &str {
        self.nodes.get(&allocation.node_id).map_or("", |record| &record.node.name)
    }

    pub(crate) fn show_node(
        &self,
        NodeRecord { node, standing, stamps }: &NodeRecord,
    ) -> view::Node {
        view::Node::new(node, standing, self.presence.is_connected(node.id), stamps)
    }
}
