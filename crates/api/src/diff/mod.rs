//! The difference between two versions of a job, in Nomad's form.

mod block;
mod replacing;
#[cfg(test)]
mod tests;

use model::{Group, Job, JobVersion, Timestamp, classify};
use serde_json::{Value, json};

use crate::convert::from_model;
use crate::view::{DiffType, GroupDiff, JobDiff, ObjectDiff, TaskDiff};
use block::{Block, compare, pair_up};
pub use replacing::{moving_fields, replacing_fields};

/// What the server writes, what names the thing, and what is compared apart.
const NOT_IN_JOB: [&str; 11] = [
    "ID",
    "TaskGroups",
    "Update",
    "Status",
    "StatusDescription",
    "Stable",
    "Version",
    "SubmitTime",
    "CreateIndex",
    "ModifyIndex",
    "JobModifyIndex",
];

/// `old` is `None` for a new job. Each group's `updates` is left for a plan to fill in.
pub fn diff(old: Option<&Job>, new: &Job) -> JobDiff {
    let as_json = |job: &Job| {
        let version =
            JobVersion { job: job.clone(), number: 0, index: 0, submitted: Timestamp::UNIX_EPOCH };
        json!(from_model(&version))
    };
    let (before, after) = (old.map(as_json), as_json(new));
    let ObjectDiff { r#type, fields, objects, .. } =
        own_changes(before.as_ref(), Some(&after), &NOT_IN_JOB);
    let groups = children(before.as_ref(), Some(&after), "TaskGroups").into_iter();
    let task_groups: Vec<_> = groups
        .map(|(name, before, after)| {
            let [old, new] = [old, Some(new)].map(|job| job.and_then(|job| group_of(job, name)));
            group_diff(name, [before, after], old.zip(new))
        })
        .collect();
    let r#type = or_edited(r#type, task_groups.iter().map(|group| group.r#type));
    JobDiff { r#type, id: new.id.to_string(), fields, objects, task_groups }
}

type Member<'a> = (&'a Job, &'a Group);

fn group_of<'a>(job: &'a Job, name: &str) -> Option<Member<'a>> {
    Some((job, job.groups.iter().find(|group| group.name.as_str() == name)?))
}

fn group_diff(
    name: &str,
    [before, after]: [Option<&Value>; 2],
    both: Option<(Member, Member)>,
) -> GroupDiff {
    let ObjectDiff { r#type, mut fields, objects, .. } =
        own_changes(before, after, &["Name", "Tasks"]);
    if let Some(count) = fields.iter_mut().find(|field| field.name == "Count") {
        let [old, new] = [&count.old, &count.new].map(|text| text.parse::<u32>().unwrap_or(0));
        count
            .annotations
            .push(if new >= old { "forces create" } else { "forces destroy" }.to_owned());
    }
    let shapes =
        both.map(|(old, new)| [old, new].map(|(job, group)| classify(job, group).0.replace));
    let task = |(name, before, after): (&str, _, _)| {
        let ObjectDiff { r#type: own, fields, objects, .. } = own_changes(before, after, &["Name"]);
        let annotation = match &shapes {
            _ if own == DiffType::None => None,
            None if own == DiffType::Added => Some("forces create"),
            None => Some("forces destroy"),
            Some([old, new]) if old.tasks.get(name) == new.tasks.get(name) => {
                Some("forces in-place update")
            }
            Some(_) => Some("forces create/destroy update"),
        };
        let annotations = annotation.into_iter().map(str::to_owned).collect();
        TaskDiff { r#type: own, name: name.to_owned(), fields, objects, annotations }
    };
    let tasks: Vec<_> = children(before, after, "Tasks").into_iter().map(task).collect();
    let r#type = or_edited(r#type, tasks.iter().map(|task| task.r#type));
    GroupDiff { r#type, name: name.to_owned(), fields, objects, tasks, updates: Default::default() }
}

/// A job, group or task shows only the fields that changed.
fn own_changes(before: Option<&Value>, after: Option<&Value>, except: &[&str]) -> ObjectDiff {
    let [before, after] =
        [before, after].map(|json| Some(Block::of("", json?.as_object()?, except)));
    let mut diff = compare(before.as_ref(), after.as_ref());
    diff.fields.retain(|field| field.r#type != DiffType::None);
    diff
}

/// The groups or tasks of both sides, matched by name.
fn children<'a>(
    before: Option<&'a Value>,
    after: Option<&'a Value>,
    key: &str,
) -> Vec<(&'a str, Option<&'a Value>, Option<&'a Value>)> {
    let list = |json: Option<&'a Value>| {
        json.and_then(|json| json[key].as_array()).map_or(&[][..], Vec::as_slice)
    };
    pair_up(list(before), list(after), |child| child["Name"].as_str().unwrap_or(""))
}

fn or_edited(own: DiffType, mut children: impl Iterator<Item = DiffType>) -> DiffType {
    let is_edited = own == DiffType::None && children.any(|child| child != DiffType::None);
    if is_edited { DiffType::Edited } else { own }
}
