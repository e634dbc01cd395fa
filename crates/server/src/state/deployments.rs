//! Deployments in memory, and a job's history.

use model::{Deployment, DeploymentId, DeploymentStatus, Index, JobId, JobVersion};

use super::{JobRef, State};
use crate::decide::Refusal;

impl<'a> JobRef<'a> {
    /// Newest first.
    pub(crate) fn history(self) -> impl Iterator<Item = &'a JobVersion> {
        let versions = self.all.versions.values().rev().map(|version| &**version);
        versions.filter(move |version| !self.record.has_purged(version.index))
    }

    pub(crate) fn version(self, number: u64) -> Result<&'a JobVersion, Refusal> {
        self.history().find(|version| version.number == number).ok_or_else(|| {
            let kept: Vec<_> = self.history().map(|version| version.number.to_string()).collect();
            Refusal::UnknownVersion { number, kept: kept.join(", ") }
        })
    }
}

impl State {
    /// Oldest first.
    pub(crate) fn deployments_of(
        &self,
        job: &JobId,
    ) -> impl DoubleEndedIterator<Item = &Deployment> {
        let ids = self.jobs.get(job).into_iter().flat_map(|job| job.deployments.values());
        ids.filter_map(|id| self.deployments.get(id))
    }

    pub(crate) fn deployment_at(&self, job: &JobId, version: Index) -> Option<&Deployment> {
        self.deployments.get(self.jobs.get(job)?.deployments.get(&version)?)
    }

    pub(crate) fn deployment_of(&self, version: &JobVersion) -> Option<&Deployment> {
        self.deployment_at(&version.job.id, version.index)
    }

    pub(crate) fn active_deployments(&self) -> impl Iterator<Item = &Deployment> {
        self.deploying.iter().filter_map(|id| self.deployments.get(id))
    }

    pub(crate) fn is_stable(&self, version: &JobVersion) -> bool {
        let marks = self.job(&version.job.id).map(|job| &job.record.marked_stable);
        let mark = marks.and_then(|marks| marks.get(&version.index).copied());
        mark.unwrap_or_else(|| self.is_deployed(version))
    }

    pub(crate) fn is_deployed(&self, version: &JobVersion) -> bool {
        self.deployment_of(version).is_some_and(|it| it.status == DeploymentStatus::Successful)
    }

    /// What `auto_revert` goes back to.
    pub(crate) fn last_stable<'a>(&self, job: JobRef<'a>) -> Option<&'a JobVersion> {
        job.history().find(|version| self.is_stable(version))
    }

    pub(super) fn put_deployment(&mut self, deployment: Deployment) {
        let id = deployment.id;
        if deployment.is_active() {
            self.deploying.insert(id);
        } else {
            self.deploying.remove(&id);
        }
        self.touch_job(&deployment.job_id).deployments.insert(deployment.job_index, id);
        self.changed.deployments = self.index;
        self.deployments.insert(id, deployment);
    }

    pub(super) fn delete_deployment(&mut self, job: &JobId, version: Index) {
        let id: Option<DeploymentId> =
            self.jobs.get_mut(job).and_then(|job| job.deployments.remove(&version));
        if let Some(id) = id {
            self.deploying.remove(&id);
            self.deployments.remove(&id);
            self.changed.deployments = self.index;
        }
    }
}
