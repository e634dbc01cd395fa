//! A task's variables, and the run-time references in its job.
//!
//! A job that names a variable which `model::variables` lacks is refused, so add a new one there too.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use drivers::TaskPaths;
use model::{AllocAddress, Node, TaskCores, TaskName, TaskShape, Text, variables};

use crate::facts::Facts;
use crate::record::Wanted;

/// What `${...}` can name at one point of an allocation's start.
pub(crate) struct Scope {
    node: Arc<Node>,
    facts: Facts,
    variables: BTreeMap<String, String>,
    /// The network's mode, if that has given no address.
    addressless: Option<String>,
    cores: BTreeMap<TaskName, TaskCores>,
}

/// Whether the text starts like a variable that holds the allocation's own address.
pub(crate) fn names_own_address(text: &str) -> bool {
    ["NOMAD_ALLOC_IP_", "NOMAD_ALLOC_ADDR_"].iter().any(|start| text.starts_with(start))
}

impl Scope {
    /// What the group's tasks have in common.
    pub(crate) fn of_allocation(
        node: Arc<Node>,
        wanted: &Wanted,
        address: Option<&AllocAddress>,
    ) -> Self {
        let (shape, assigned) = (&wanted.spec.replace, &wanted.assigned);
        let facts = wanted.facts.clone();
        let cores = assigned.grant.cores.clone();
        let mut scope = Self { node, facts, variables: BTreeMap::new(), addressless: None, cores };
        scope.set("ALLOC_ID", assigned.id);
        scope.set("SHORT_ALLOC_ID", assigned.id.short());
        scope.set("ALLOC_NAME", wanted.name());
        scope.set("ALLOC_INDEX", assigned.ordinal);
        scope.set("GROUP_NAME", &shape.group);
        scope.set("JOB_ID", &shape.job_id);
        shape.origin.iter().for_each(|origin| scope.set("JOB_PARENT_ID", &origin.parent));
        scope.set("JOB_NAME", &shape.job_name);
        scope.set("NAMESPACE", &shape.job_id.namespace);
        scope.set("REGION", &shape.region);
        scope.set("DC", scope.facts.datacenter(&scope.node));

        let own_ip = address.and_then(AllocAddress::main);
        scope.addressless = own_ip.is_none().then(|| shape.network.mode.to_string());
        let mut labelled = Vec::new();
        for (label, port) in &assigned.grant.ports {
            let mut add =
                |kind: &str, value: String| labelled.push((format!("{kind}_{label}"), value));
            for prefix in ["", "HOST_"] {
                add(&format!("{prefix}IP"), port.host_ip.to_string());
                add(
                    &format!("{prefix}ADDR"),
                    SocketAddr::new(port.host_ip, port.host_port).to_string(),
                );
            }
            add("HOST_PORT", port.host_port.to_string());
            add("PORT", port.inner().to_string());
            add("ALLOC_PORT", port.inner().to_string());
            if let Some((own, ip)) = address.zip(own_ip) {
                add("ALLOC_INTERFACE", own.interface.clone());
                add("ALLOC_IP", ip.to_string());
                add("ALLOC_ADDR", SocketAddr::new(ip, port.inner()).to_string());
            }
        }
        let proxies = shape.tasks.values().filter_map(|task| task.driver.proxy());
        labelled.extend(proxies.flat_map(|it| &it.upstreams).flat_map(model::Upstream::variables));
        scope.set_spellings(&labelled, |_| None);
        scope
    }

    /// Adds the task's own variables, its `meta` and, over all of those, its `env`.
    pub(crate) fn of_task(
        mut self,
        name: &TaskName,
        task: &TaskShape,
        paths: &TaskPaths,
        cgroup_parent: &str,
    ) -> Self {
        self.set("TASK_NAME", name);
        self.set("ALLOC_DIR", paths.alloc_dir.display());
        self.set("TASK_DIR", paths.task_dir.display());
        self.set("SECRETS_DIR", paths.secrets_dir.display());
        let (cpu_mhz, cores) = match self.cores.get(name) {
            Some(cores) => (cores.cpu_mhz, cores.ids.to_string()),
            // Nomad's spelling of "no cores are reserved".
            None => (task.resources.cpu_mhz.into(), " ".to_owned()),
        };
        self.set("CPU_LIMIT", cpu_mhz);
        self.set("CPU_CORES", cores);
        self.set("MEMORY_LIMIT", task.resources.memory_mb);
        if let Some(most) = task.resources.memory_max {
            self.variables
                .insert(variables::MEMORY_MAX_LIMIT.to_owned(), most.number().to_string());
        }
        self.set("PARENT_CGROUP", cgroup_parent);

        self = self.with_meta(&task.meta);

        // One entry may name another, one level deep, whatever their order.
        let sibling = |name: &str| task.env.get(name).map(|value| self.resolve(value));
        let entry = |(key, value): (&String, &Text)| {
            let value = value
                .resolve(|name| self.get(name).or_else(|| sibling(name).filter(|_| name != key)));
            (self.resolve(&key.into()), value)
        };
        let env: Vec<_> = task.env.iter().map(entry).collect();
        self.variables.extend(env);
        self
    }

    pub(crate) fn with_meta(mut self, meta: &BTreeMap<String, Text>) -> Self {
        let meta = meta.iter().map(|(key, value)| (format!("META_{key}"), self.resolve(value)));
        self.set_spellings(&meta.collect::<Vec<_>>(), |name| Some(name.to_uppercase()));
        self
    }

    /// Adds what templates gave, which wins over the rest and is never searched for references.
    pub(crate) fn with(mut self, variables: BTreeMap<String, String>) -> Self {
        self.variables.extend(variables);
        self
    }

    pub(crate) fn into_variables(self) -> BTreeMap<String, String> {
        self.variables
    }

    /// Fails on a reference that is plainly meant for us and names nothing.
    pub(crate) fn resolve_strictly(&self, text: &Text) -> Result<String, String> {
        let mut unknown = None;
        let resolved = text.resolve(|name| {
            let value = self.get(name);
            if value.is_none() && variables::is_ours(name) {
                unknown.get_or_insert(name.to_owned());
            }
            value
        });
        let Some(name) = unknown else { return Ok(resolved) };
        if let Some(mode) = self.addressless.as_ref().filter(|_| names_own_address(&name)) {
            return Err(format!(
                "${{{name}}} is not set, since network mode {mode:?} has given the allocation no \
                 address of its own"
            ));
        }
        let attributes = self.node.attributes.keys().map(|key| format!("attr.{key}"));
        let meta = self.node.meta.keys().map(|key| format!("meta.{key}"));
        let fields = Node::FIELDS.map(|field| format!("node.{field}"));
        let known: Vec<_> =
            self.variables.keys().cloned().chain(attributes).chain(meta).chain(fields).collect();
        let help = diagnostic::did_you_mean(&name, known.iter().map(String::as_str));
        Err(format!("${{{name}}} is not set here. {}", help.unwrap_or_default())
            .trim_end()
            .to_owned())
    }

    fn resolve(&self, text: &Text) -> String {
        text.resolve(|name| self.get(name))
    }

    pub(crate) fn get(&self, name: &str) -> Option<String> {
        // `env["a.b"]` is how a job names a variable that is no identifier.
        let quoted = name.strip_prefix("env[\"").and_then(|rest| rest.strip_suffix("\"]"));
        let name = quoted.unwrap_or(name);
        self.variables.get(name).cloned().or_else(|| self.facts.get(name, &self.node))
    }

    fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.insert(format!("NOMAD_{name}"), value.to_string());
    }

    /// A name as it was written wins over another's respelling.
    fn set_spellings(&mut self, pairs: &[(String, String)], also: fn(&str) -> Option<String>) {
        for (name, value) in pairs {
            for clean in variables::respellings(name) {
                also(&clean).into_iter().chain([clean]).for_each(|name| self.set(&name, value));
            }
        }
        pairs.iter().for_each(|(name, value)| self.set(name, value));
    }
}
