//! A job's state: its line in a list, its summary, its source and its history.

use std::collections::BTreeMap;

use model::{ClientStatus, GroupName, Index, JobVersion, Stamps};

use super::{UnixNanos, unix_nanos};
use crate::job::Job;

super::views! {
    struct JobStub {
        id as "ID": String,
        parent_id as "ParentID": String,
        name: String,
        namespace: String,
        datacenters: Vec<String>,
        node_pool: String,
        r#type: String,
        priority: u8,
        periodic: bool,
        parameterized_job: bool,
        stop: bool,
        status: String,
        status_description: String,
        job_summary: JobSummary,
        /// On request.
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        meta: BTreeMap<String, String>,
        create_index: Index,
        modify_index: Index,
        job_modify_index: Index,
        submit_time: UnixNanos,
    }

    struct JobSummary {
        job_id as "JobID": String,
        namespace: String,
        /// By group.
        summary: BTreeMap<String, GroupSummary>,
        children: ChildrenSummary,
        create_index: Index,
        modify_index: Index,
    }

    struct GroupSummary {
        queued: u32,
        starting: u32,
        running: u32,
        failed: u32,
        complete: u32,
        lost: u32,
        unknown: u32,
    }

    struct ChildrenSummary {
        pending: u32,
        running: u32,
        dead: u32,
    }

    /// The text that a job version was made from.
    struct JobSubmission {
        source: String,
        /// `hcl2` or `json`.
        format: String,
        /// `-var`.
        variable_flags: BTreeMap<String, String>,
        /// The text of each `-var-file`.
        variables: String,
    }

    /// `GET /v1/job/:id/versions`.
    struct JobVersions {
        /// Newest first.
        versions: Vec<Job>,
        /// On request: how each differs from the one before it.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        diffs: Vec<super::JobDiff>,
    }
}

/// `pending`, `running` or `dead`. `evaluating` is whether the job has an evaluation that is
/// pending or blocked.
pub fn job_status<'a>(
    job: &model::Job,
    allocs: impl IntoIterator<Item = &'a model::Allocation>,
    evaluating: bool,
) -> &'static str {
    let is_standing = job.is_parent() || job.kind == model::JobKind::System;
    if (is_standing && !job.stop) || allocs.into_iter().any(model::Allocation::is_live) {
        "running"
    } else if evaluating && !job.stop {
        "pending"
    } else {
        "dead"
    }
}

impl JobSummary {
    /// `stamps` are the job's own; `queued` counts what waits for a node.
    pub fn new<'a>(
        version: &JobVersion,
        stamps: &Stamps,
        allocs: impl IntoIterator<Item = &'a model::Allocation>,
        queued: &BTreeMap<GroupName, u32>,
    ) -> Self {
        let groups = version.job.groups.iter().map(|group| {
            let queued = queued.get(&group.name).copied().unwrap_or(0);
            (group.name.to_string(), GroupSummary { queued, ..GroupSummary::default() })
        });
        let mut summary: BTreeMap<_, _> = groups.collect();
        let mut modify_index = stamps.modify_index;
        for alloc in allocs {
            let group = summary.entry(alloc.group.to_string()).or_default();
            *match alloc.status.client {
                ClientStatus::Pending => &mut group.starting,
                ClientStatus::Running => &mut group.running,
                ClientStatus::Complete => &mut group.complete,
                ClientStatus::Failed => &mut group.failed,
                ClientStatus::Lost => &mut group.lost,
                ClientStatus::Unknown => &mut group.unknown,
            } += 1;
            modify_index = modify_index.max(alloc.stamps.modify_index);
        }
        Self {
            job_id: version.job.id.to_string(),
            namespace: version.job.id.namespace.to_string(),
            summary,
            children: ChildrenSummary::default(),
            create_index: stamps.create_index,
            modify_index,
        }
    }
}

impl JobStub {
    /// `status` comes from [`job_status`].
    pub fn new(version: &JobVersion, status: &str, summary: JobSummary) -> Self {
        let job = &version.job;
        Self {
            id: job.id.to_string(),
            name: job.name.clone(),
            namespace: version.job.id.namespace.to_string(),
            datacenters: job.datacenters.clone(),
            node_pool: job.node_pool.clone(),
            r#type: job.kind.to_string(),
            priority: job.priority,
            parent_id: super::text_or_empty(job.origin.as_ref().map(|origin| &origin.parent)),
            periodic: job.periodic.is_some(),
            parameterized_job: job.parameterized.is_some(),
            stop: job.stop,
            status: status.into(),
            create_index: summary.create_index,
            modify_index: summary.modify_index,
            job_modify_index: version.index,
            submit_time: unix_nanos(version.submitted),
            job_summary: summary,
            ..Self::default()
        }
    }
}
