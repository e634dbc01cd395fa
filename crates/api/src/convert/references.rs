//! Finds run-time references that can name nothing, on whichever node the job lands.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use model::{Group, Job, Node, Task, Text, variables};
use serde_json::Value;

use super::driver;
use super::field::Field;
use super::template::check_text;

/// A search for the nearest name is slow, and a job may hold any number of slips.
const MAX_SLIPS: usize = 50;

/// The names that one piece of text can refer to.
#[derive(Clone)]
struct Scope<'a> {
    names: Vec<&'a BTreeSet<String>>,
    slips: &'a Cell<usize>,
}

/// `job` was read without error, so its groups and tasks stand where they do in the JSON.
pub(super) fn check(job: &Job, at: &Field) {
    let of_node = Node::FIELDS.iter().map(|field| format!("node.{field}")).collect();
    let of_task = variables::of_task().chain(variables::of_family(job)).collect();
    let of_meta = meta_names(&job.meta);
    let scope = Scope { names: vec![&of_node], slips: &Cell::new(0) };
    for (position, group) in job.groups.iter().enumerate() {
        let at = at.key("TaskGroups").item(position);
        let mut of_allocation = variables::of_allocation(&group.network);
        of_allocation.extend(variables::of_upstreams(group));
        let scope = scope.and(&of_allocation);
        check_network(group, &scope, &at.key("Networks").item(0));

        let scope = scope.and(&of_task);
        scope.warn_of(&group.meta, &at.key("Meta"));
        let inherited = [&of_meta, &meta_names(&group.meta)];
        for (position, task) in group.tasks.iter().enumerate() {
            let at = at.key("Tasks").item(position);
            scope.warn_of(&task.meta, &at.key("Meta"));
            check_task(task, &scope.and(inherited[0]).and(inherited[1]), &at);
        }
    }
}

fn meta_names(meta: &BTreeMap<String, Text>) -> BTreeSet<String> {
    meta.keys().flat_map(|key| variables::of_meta(key)).collect()
}

fn check_network(group: &Group, scope: &Scope, at: &Field) {
    if let Some(hostname) = &group.network.hostname {
        scope.require(hostname, &at.key("Hostname"));
    }
    for (key, value) in &group.network.cni_args {
        [&key.into(), value].iter().for_each(|it| scope.require(it, &at.key("CNI").key("Args")));
    }
    let Some(dns) = &group.network.dns else { return };
    for (key, texts) in
        [("Servers", &dns.servers), ("Searches", &dns.searches), ("Options", &dns.options)]
    {
        scope.require_each(texts, &at.key("DNS").key(key));
    }
}

fn check_task(task: &Task, scope: &Scope, at: &Field) {
    // Then the variables' names are known only on the node.
    if task.env.keys().any(|key| Text::from(key).has_references())
        || task.templates.iter().any(|template| template.env)
    {
        return;
    }
    let mut own = meta_names(&task.meta);
    own.extend(task.env.keys().cloned());
    own.extend(task.resources.memory_max.map(|_| variables::MEMORY_MAX_LIMIT.to_owned()));
    let scope = scope.and(&own);
    scope.warn_of(&task.env, &at.key("Env"));
    for (position, mount) in task.volume_mounts.iter().enumerate() {
        scope
            .require(&mount.destination, &at.key("VolumeMounts").item(position).key("Destination"));
    }
    for (position, artifact) in task.artifacts.iter().enumerate() {
        let at = at.key("Artifacts").item(position);
        scope.require(&artifact.source, &at.key("GetterSource"));
        scope.require(&artifact.destination, &at.key("RelativeDest"));
    }
    for (position, template) in task.templates.iter().enumerate() {
        let at = at.key("Templates").item(position);
        for (line, name) in check_text(template, &at).environment {
            if let Some((name, help)) = scope.slip(&Text::from(format!("${{{name}}}"))) {
                at.key("EmbeddedTmpl").line(line).warn(format!("{name} is not set here"), help);
            }
        }
    }

    scope.require_within(&driver::write(&task.driver).into(), &at.key("Config"));
}

impl<'a> Scope<'a> {
    fn and(&self, more: &'a BTreeSet<String>) -> Self {
        Self { names: [&self.names[..], &[more]].concat(), slips: self.slips }
    }

    /// For text with which the task could not start.
    fn require(&self, text: &Text, at: &Field) {
        if let Some((name, help)) = self.slip(text) {
            at.error(format!("${{{name}}} is not set here"), help);
        }
    }

    fn require_within(&self, value: &Value, at: &Field) {
        match value {
            Value::String(text) => self.require(&text.into(), at),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(n, it)| self.require_within(it, &at.item(n)));
            }
            Value::Object(fields) => {
                fields.iter().for_each(|(key, it)| self.require_within(it, &at.key(key)));
            }
            _ => {}
        }
    }

    fn require_each(&self, texts: &[Text], at: &Field) {
        texts
            .iter()
            .enumerate()
            .for_each(|(position, text)| self.require(text, &at.item(position)));
    }

    fn warn_of(&self, values: &BTreeMap<String, Text>, at: &Field) {
        for (key, text) in values {
            if let Some((name, help)) = self.slip(text) {
                at.key(key).warn(format!("${{{name}}} is not set here, and stays as text"), help);
            }
        }
    }

    /// The first reference to nothing, with the nearest name.
    fn slip(&self, text: &Text) -> Option<(String, Option<String>)> {
        let mut unknown = None;
        text.resolve(|name| {
            let depends_on_node = name.starts_with("attr.") || name.starts_with("meta.");
            let is_known = self.names.iter().any(|names| names.contains(name));
            if variables::is_ours(name) && !depends_on_node && !is_known {
                unknown.get_or_insert_with(|| name.to_owned());
            }
            None::<&str>
        });
        let name = unknown?;
        let known = self.names.iter().copied().flatten().map(String::as_str);
        let may_search = self.slips.replace(self.slips.get() + 1) < MAX_SLIPS;
        let help = may_search.then(|| diagnostic::did_you_mean(&name, known)).flatten();
        Some((name, help))
    }
}
