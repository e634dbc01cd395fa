//! Names the fields that make an edit replace a group's allocations.

use std::collections::BTreeSet;

use model::{Group, Job, classify};
use serde_json::{Value, json};

/// From the model's names to those of a job file, where they differ.
const WORDS: &[(&str, &str)] = &[
    ("templates", "template"),
    ("job_name", "name"),
    ("kind", "type"),
    ("payload_file", "dispatch_payload.file"),
    ("disk_mb", "ephemeral_disk.size"),
    ("fixed", "static"),
    ("cpu_mhz", "cpu"),
    ("memory_mb", "memory"),
    ("disk_handover", "ephemeral_disk"),
    ("logs_disabled", "logs.disabled"),
];

/// Such as `network.port["http"].host_network`. They come from the very comparison that the
/// scheduler makes, so the list is empty exactly when it would keep the allocations.
pub fn replacing_fields(old: (&Job, &Group), new: (&Job, &Group)) -> Vec<String> {
    let [old, new] = [old, new].map(|(job, group)| json!(classify(job, group).0.replace));
    let mut paths = Vec::new();
    find_differences(&old, &new, &mut Vec::new(), &mut paths);
    paths.dedup();
    paths
}

/// The edited fields that replace an allocation only if its node does not meet them.
pub fn moving_fields(old: (&Job, &Group), new: (&Job, &Group)) -> Vec<String> {
    let (old, new) = (classify(old.0, old.1).1, classify(new.0, new.1).1);
    let constraints = old.job_constraints != new.job_constraints
        || old.group_constraints != new.group_constraints;
    let fields = [
        ("constraint", constraints),
        ("datacenters", old.datacenters != new.datacenters),
        ("node_pool", old.node_pool != new.node_pool),
    ];
    fields.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name.to_owned()).collect()
}

fn find_differences<'a>(
    old: &'a Value,
    new: &'a Value,
    path: &mut Vec<&'a str>,
    found: &mut Vec<String>,
) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(before), Value::Object(after))
            if path.last() != Some(&"driver") || before.keys().eq(after.keys()) =>
        {
            for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                path.push(key);
                find_differences(&old[key], &new[key], path, found);
                path.pop();
            }
        }
        _ => found.push(spell(path)),
    }
}

fn spell(path: &[&str]) -> String {
    let word = |name: &str| {
        WORDS.iter().find(|(ours, _)| *ours == name).map_or(name, |(_, word)| word).to_owned()
    };
    let (head, rest) = match path {
        [] => return String::new(),
        ["tasks", name, rest @ ..] => (format!("task[{name:?}]"), rest),
        ["volumes", name, rest @ ..] => (format!("volume[{name:?}]"), rest),
        ["volume_mounts"] => return "volume_mount".to_owned(),
        ["ports", label, rest @ ..] => (format!("port[{label:?}]"), rest),
        ["artifacts", ..] => ("artifact".to_owned(), &[][..]),
        ["memory_max", ..] => ("memory_max".to_owned(), &[][..]),
        ["driver", "proxy", rest @ ..] => ("proxy".to_owned(), rest),
        ["driver", _, rest @ ..] => ("config".to_owned(), rest),
        [map @ ("env" | "meta"), key, rest @ ..] => (format!("{map}[{key:?}]"), rest),
        [name, rest @ ..] => (word(name), rest),
    };
    if rest.is_empty() { head } else { format!("{head}.{}", spell(rest)) }
}
