//! What Nomad's client does to a block once it is read: defaults, shorthands and inheritance.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::{BLOCK_BYTES, Decoder};
use crate::problem::{Problem, Result, Span, quoted};
use crate::tree::{Content, Node, Object, push, take_list};

/// Takes the block's JSON and the span of its header.
pub(super) type Finish = fn(&mut Object, Span, &mut Decoder) -> Result<()>;

const FIVE_SECONDS: i64 = 5_000_000_000;

/// Operators that have an attribute of their own, with its key. Of several, the last counts.
const SHORTHANDS: [(&str, &str); 6] = [
    ("Version", "version"),
    ("Semver", "semver"),
    ("Regexp", "regexp"),
    ("SetContains", "set_contains"),
    ("SetContainsAll", "set_contains_all"),
    ("SetContainsAny", "set_contains_any"),
];

fn set_default(object: &mut Object, key: &str, span: Span, default: impl Into<Json>) {
    object.entry(key.to_owned()).or_insert_with(|| Node::scalar(span, default));
}

/// Applies `change` to each object in the list at `key`.
fn for_each_in(
    object: &mut Object,
    key: &str,
    mut change: impl FnMut(&mut Object) -> Result<()>,
) -> Result<()> {
    let Some(Node { content: Content::List(items), .. }) = object.get_mut(key) else {
        return Ok(());
    };
    items.iter_mut().try_for_each(|item| match &mut item.content {
        Content::Object(inner) => change(inner),
        _ => Ok(()),
    })
}

pub(super) fn job(job: &mut Object, _: Span, decoder: &mut Decoder) -> Result<()> {
    if let Some(label) = job.remove("Label") {
        job.entry("Id".to_owned()).or_insert_with(|| label.clone());
        job.entry("Name".to_owned()).or_insert(label);
    }
    // A task outside any group gets a group of its own name, ahead of the others.
    let groups = take_list(job, "TaskGroups");
    for task in take_list(job, "Tasks") {
        let span = task.span;
        let mut group =
            Object::from([("Name".to_owned(), Node::scalar(span, task.get("Name").clone()))]);
        push(&mut group, "Tasks", task);
        push(job, "TaskGroups", Node::object(span, group));
    }
    groups.into_iter().for_each(|group| push(job, "TaskGroups", group));
    let inherited = Inherited::take(job);
    for_each_in(job, "TaskGroups", |group| inherited.give_to_tasks(group, decoder))
}

pub(super) fn group(group: &mut Object, _: Span, decoder: &mut Decoder) -> Result<()> {
    Inherited::take(group).give_to_tasks(group, decoder)
}

/// What a job or group hands down to its tasks.
struct Inherited {
    vault: Option<Node>,
    secrets: Vec<Node>,
}

impl Inherited {
    fn take(parent: &mut Object) -> Self {
        Self { vault: parent.remove("Vault"), secrets: take_list(parent, "Secrets") }
    }

    fn give_to_tasks(&self, group: &mut Object, decoder: &mut Decoder) -> Result<()> {
        for_each_in(group, "Tasks", |task| {
            decoder.grow(
                self.vault.iter().chain(&self.secrets).map(|node| BLOCK_BYTES + node.size()).sum(),
            )?;
            if let Some(vault) = &self.vault {
                task.entry("Vault".to_owned()).or_insert_with(|| vault.clone());
            }
            self.secrets.iter().for_each(|secret| push(task, "Secrets", secret.clone()));
            Ok(())
        })
    }
}

pub(super) fn task(task: &mut Object, _: Span, _: &mut Decoder) -> Result<()> {
    for identity in take_list(task, "Identities") {
        if matches!(identity.get("Name").as_str(), None | Some("" | "default"))
            && !task.contains_key("Identity")
        {
            // Nomad moves it out of the list, which stays even if that leaves it empty.
            task.entry("Identities".to_owned()).or_insert(Node::list(identity.span, Vec::new()));
            task.insert("Identity".to_owned(), identity);
        } else {
            push(task, "Identities", identity);
        }
    }
    let mut types = HashSet::new();
    for policy in take_list(task, "ScalingPolicies") {
        if !types.insert(policy.get("Type").to_string()) {
            return Err(Problem::new("this task already has such a scaling block").at(policy.span));
        }
        push(task, "ScalingPolicies", policy);
    }
    Ok(())
}

pub(super) fn affinity(rule: &mut Object, header: Span, _: &mut Decoder) -> Result<()> {
    for (key, operator) in SHORTHANDS {
        expand_shorthand(rule, key, operator, "RTarget");
    }
    rule.retain(|_, node| node.as_scalar() != "");
    set_default(rule, "Operand", header, "=");
    Ok(())
}

pub(super) fn constraint(rule: &mut Object, header: Span, decoder: &mut Decoder) -> Result<()> {
    for key in ["SetContainsAll", "SetContainsAny", "IsSet", "IsNotSet"] {
        if let Some(dropped) = rule.remove(key) {
            let problem = Problem::new(
                "Nomad accepts this attribute but gives it no effect, and so does Bowline",
            );
            decoder.warn(
                problem
                    .at(dropped.span)
                    .help("Write operator = \"NAME\", with a value if it takes one."),
            );
        }
    }
    affinity(rule, header, decoder)?;
    if let Some(flag) = rule.get_mut("DistinctHosts") {
        *flag = Node::scalar(flag.span, flag.as_scalar().to_string());
    }
    expand_shorthand(rule, "DistinctHosts", "distinct_hosts", "RTarget");
    expand_shorthand(rule, "DistinctProperty", "distinct_property", "LTarget");
    Ok(())
}

fn expand_shorthand(rule: &mut Object, key: &str, operator: &str, target: &str) {
    if let Some(value) = rule.remove(key).filter(|value| value.as_scalar() != "") {
        rule.insert("Operand".to_owned(), Node::scalar(value.span, operator));
        rule.insert(target.to_owned(), value);
    }
}

pub(super) fn network(network: &mut Object, _: Span, _: &mut Decoder) -> Result<()> {
    for port in take_list(network, "DynamicPorts") {
        let is_static = port.get("Value").as_i64().is_some_and(|number| number > 0);
        push(network, if is_static { "ReservedPorts" } else { "DynamicPorts" }, port);
    }
    Ok(())
}

pub(super) fn periodic(periodic: &mut Object, header: Span, _: &mut Decoder) -> Result<()> {
    if periodic.contains_key("Spec") || periodic.contains_key("Specs") {
        set_default(periodic, "SpecType", header, "cron");
    }
    Ok(())
}

pub(super) fn template(template: &mut Object, header: Span, _: &mut Decoder) -> Result<()> {
    set_default(template, "ChangeMode", header, "restart");
    set_default(template, "Splay", header, FIVE_SECONDS);
    set_default(template, "Perms", header, "0644");
    set_default(template, "ErrMissingKey", header, false);
    Ok(())
}

pub(super) fn change_script(script: &mut Object, header: Span, _: &mut Decoder) -> Result<()> {
    set_default(script, "Timeout", header, FIVE_SECONDS);
    set_default(script, "FailOnError", header, false);
    Ok(())
}

pub(super) fn vault(vault: &mut Object, header: Span, _: &mut Decoder) -> Result<()> {
    set_default(vault, "Env", header, true);
    set_default(vault, "DisableFile", header, false);
    set_default(vault, "ChangeMode", header, "restart");
    Ok(())
}

pub(super) fn group_scaling(policy: &mut Object, header: Span, _: &mut Decoder) -> Result<()> {
    fix_type(policy, header, "horizontal")
}

pub(super) fn task_scaling(policy: &mut Object, header: Span, _: &mut Decoder) -> Result<()> {
    let label =
        policy.remove("Label").and_then(|label| label.as_scalar().as_str().map(str::to_lowercase));
    match label.unwrap_or_default().as_str() {
        resource @ ("cpu" | "mem") => fix_type(policy, header, &format!("vertical_{resource}")),
        other => {
            Err(Problem::new(format!("a task scales \"cpu\" or \"mem\", not {}", quoted(other))))
        }
    }
}

fn fix_type(policy: &mut Object, header: Span, wanted: &str) -> Result<()> {
    match policy.insert("Type".to_owned(), Node::scalar(header, wanted)) {
        Some(given) if given.as_scalar() != wanted && given.as_scalar() != "" => {
            Err(Problem::new(format!("the type of this scaling block can only be \"{wanted}\""))
                .at(given.span))
        }
        _ => Ok(()),
    }
}
