//! The difference between two versions of a job, laid out as Nomad does.

use api::view::{DiffType, FieldDiff, GroupDiff, JobDiff, ObjectDiff, TaskDiff};

use super::padded;
use crate::terminal::harmless;

/// With `verbose`, what is added or deleted whole is shown in full too.
pub(crate) fn job_diff(diff: &JobDiff, verbose: bool) -> String {
    let mut page = Page { lines: Vec::new(), verbose };
    page.line(0, diff.r#type, 0, format!("Job: {:?}", diff.id));
    if page.shows_inside(diff.r#type) {
        page.members(0, &diff.fields, &diff.objects);
    }
    let width = widest(
        diff.task_groups.iter().map(|group| group.r#type).chain(types(&diff.fields, &diff.objects)),
    );
    for (position, group) in diff.task_groups.iter().enumerate() {
        if position > 0 {
            page.lines.push(String::new());
        }
        page.group(group, width);
    }
    page.lines.join("\n")
}

struct Page {
    lines: Vec<String>,
    verbose: bool,
}

impl Page {
    fn shows_inside(&self, kind: DiffType) -> bool {
        self.verbose || kind == DiffType::Edited
    }

    fn group(&mut self, group: &GroupDiff, width: usize) {
        let updates = group.updates.iter().map(|(what, count)| format!("{count} {what}"));
        let heading =
            format!("Task Group: {:?}{}", group.name, brackets(&updates.collect::<Vec<_>>()));
        self.line(0, group.r#type, width, heading);
        let indent = width.saturating_sub(marker(group.r#type).len()) + 2;
        let mut kinds: Vec<_> = group.tasks.iter().map(|task| task.r#type).collect();
        if self.shows_inside(group.r#type) {
            self.members(indent, &group.fields, &group.objects);
            kinds.extend(types(&group.fields, &group.objects));
        }
        for task in &group.tasks {
            self.task(indent, task, widest(kinds.iter().copied()));
        }
    }

    fn task(&mut self, indent: usize, task: &TaskDiff, width: usize) {
        self.line(
            indent,
            task.r#type,
            width,
            format!("Task: {:?}{}", task.name, brackets(&task.annotations)),
        );
        if self.shows_inside(task.r#type) {
            self.members(indent + 2, &task.fields, &task.objects);
        }
    }

    fn members(&mut self, indent: usize, fields: &[FieldDiff], objects: &[ObjectDiff]) {
        let width = widest(types(fields, objects));
        let names = fields.iter().map(|field| field.name.chars().count() + 1).max().unwrap_or(0);
        for FieldDiff { r#type, name, old, new, annotations } in fields {
            let is_page = *r#type == DiffType::Edited
                && [old, new].iter().any(|it| it.lines().nth(1).is_some());
            let (first, changes) = if is_page { changed_lines(old, new) } else { (0, Vec::new()) };
            let value = match r#type {
                DiffType::Edited if is_page => format!("from line {first}"),
                DiffType::Edited => format!("{old:?} => {new:?}"),
                DiffType::Deleted => format!("{old:?}"),
                DiffType::Added | DiffType::None => format!("{new:?}"),
            };
            let name = padded(&format!("{name}:"), names);
            self.line(indent, *r#type, width, format!("{name} {value}{}", brackets(annotations)));
            for (kind, text) in changes {
                self.line(indent + width + 2, kind, 0, format!("{text:?}"));
            }
        }
        for object in objects {
            self.line(indent, object.r#type, width, format!("{} {{", object.name));
            let inner = indent + width - marker(object.r#type).len() + 2;
            self.members(inner, &object.fields, &object.objects);
            self.line(indent, DiffType::None, width, "}".to_owned());
        }
    }

    fn line(&mut self, indent: usize, kind: DiffType, width: usize, text: String) {
        self.lines.push(format!("{:indent$}{:width$}{}", "", marker(kind), harmless(&text)));
    }
}

/// What lies between the lines that both texts start and end with, and the number of its first line.
fn changed_lines<'a>(old: &'a str, new: &'a str) -> (usize, Vec<(DiffType, &'a str)>) {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split('\n')));
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[head..], &new[head..]);
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let deleted = old[..old.len() - tail].iter().map(|line| (DiffType::Deleted, *line));
    let added = new[..new.len() - tail].iter().map(|line| (DiffType::Added, *line));
    (head + 1, deleted.chain(added).collect())
}

fn marker(kind: DiffType) -> &'static str {
    match kind {
        DiffType::None => "",
        DiffType::Added => "+ ",
        DiffType::Deleted => "- ",
        DiffType::Edited => "+/- ",
    }
}

fn types(fields: &[FieldDiff], objects: &[ObjectDiff]) -> impl Iterator<Item = DiffType> {
    fields.iter().map(|field| field.r#type).chain(objects.iter().map(|object| object.r#type))
}

fn widest(kinds: impl Iterator<Item = DiffType>) -> usize {
    kinds.map(|kind| marker(kind).len()).max().unwrap_or(0)
}

fn brackets(notes: &[String]) -> String {
    if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) }
}
