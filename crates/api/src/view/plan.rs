//! What `job plan` asks and is told, and the difference between two versions of a job.

use std::collections::BTreeMap;

use model::Index;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Metrics;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DiffType {
    #[default]
    None,
    Added,
    Deleted,
    Edited,
}

super::views! {
    /// `PUT /v1/job/:id/plan`.
    struct PlanRequest {
        job: Value,
        diff: bool,
    }

    struct PlanResponse {
        annotations: PlanAnnotations,
        diff: Option<JobDiff>,
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        failed_groups as "FailedTGAllocs": BTreeMap<String, Metrics>,
        job_modify_index: Index,
        #[serde(skip_serializing_if = "Option::is_none")]
        next_periodic_launch: Option<model::Timestamp>,
        index: Index,
        /// One a line.
        warnings: String,
        /// Bowline's own: for each group, the fields that force new allocations.
        replacing_fields: BTreeMap<String, Vec<String>>,
        /// Bowline's own: what answers once the whole edit is done, and what no longer does.
        opening: Vec<PlannedAddress>,
        closing: Vec<PlannedAddress>,
    }

    struct PlanAnnotations {
        by_group as "DesiredTGUpdates": BTreeMap<String, GroupUpdates>,
    }

    /// Numbers of allocations.
    struct GroupUpdates {
        ignore: u32,
        place: u32,
        stop: u32,
        in_place_update: u32,
        destructive_update: u32,
        canary: u32,
    }

    struct PlannedAddress {
        task_group: String,
        label: String,
        host_ip as "HostIP": String,
        /// 0 for a dynamic port that has no number yet.
        port: u16,
    }

    struct JobDiff {
        r#type: DiffType,
        id as "ID": String,
        fields: Vec<FieldDiff>,
        objects: Vec<ObjectDiff>,
        task_groups: Vec<GroupDiff>,
    }

    struct GroupDiff {
        r#type: DiffType,
        name: String,
        fields: Vec<FieldDiff>,
        objects: Vec<ObjectDiff>,
        tasks: Vec<TaskDiff>,
        /// Such as `create/destroy update`, with a number of allocations.
        updates: BTreeMap<String, u32>,
    }

    struct TaskDiff {
        r#type: DiffType,
        name: String,
        fields: Vec<FieldDiff>,
        objects: Vec<ObjectDiff>,
        annotations: Vec<String>,
    }

    struct ObjectDiff {
        r#type: DiffType,
        name: String,
        fields: Vec<FieldDiff>,
        objects: Vec<ObjectDiff>,
    }

    struct FieldDiff {
        r#type: DiffType,
        name: String,
        old: String,
        new: String,
        annotations: Vec<String>,
    }
}

impl GroupUpdates {
    /// In Nomad's words, without those that are zero.
    pub fn by_name(&self) -> BTreeMap<String, u32> {
        let counts = [
            ("ignore", self.ignore),
            ("create", self.place),
            ("destroy", self.stop),
            ("in-place update", self.in_place_update),
            ("create/destroy update", self.destructive_update),
            ("canary", self.canary),
        ];
        counts.into_iter().filter(|(_, n)| *n > 0).map(|(name, n)| (name.to_owned(), n)).collect()
    }

    pub fn creates_or_destroys(&self) -> bool {
        self.place + self.stop + self.destructive_update + self.canary > 0
    }
}
