//! The `connect` block. A sidecar becomes a port and a task of its group, and is written back as
//! the block that asked for them.

mod expose;
mod proxy;

use std::collections::BTreeSet;

use model::{
    Driver, Group, Hook, Job, Lifecycle, MemoryMax, Provider, Proxy, Resources, Task, Text,
    is_service_name,
};
use serde_json::json;

use super::field::{Field, given};
use super::{outward, task};
use crate::job as wire;

const MAX_SIDECARS: usize = 20;
const NEEDS_SIDECAR: &str = "Use `sidecar_service`, with `upstreams`.";
/// Little is set aside, since a proxy takes memory only while bytes wait in it.
const RESOURCES: Resources =
    Resources { cpu_mhz: 100, cores: 0, memory_mb: 32, memory_max: Some(MemoryMax::Mb(512)) };

pub(super) fn is_gateway(service: &wire::Service) -> bool {
    service.connect.as_ref().is_some_and(|connect| connect.gateway.is_some())
}

/// This does not wait for [`complete`], which a gateway's group, having no task, never reaches.
pub(super) fn refuse_other_kinds(services: &[wire::Service], group: &Field) {
    for (position, service) in services.iter().enumerate() {
        let Some(connect) = &service.connect else { continue };
        let wire::Connect { native, gateway, sidecar_service: _, sidecar_task: _ } = connect;
        group.key("Services").item(position).key("Connect").refuse_used(&[
            (*native, "Native", "connect.native", NEEDS_SIDECAR),
            (gateway.is_some(), "Gateway", "connect.gateway", NEEDS_SIDECAR),
        ]);
    }
}

/// `job` was read from `given` without error, so their groups and services stand in one order.
pub(super) fn complete(job: &mut Job, given: &wire::Job, at: &Field) {
    let facts = Job { groups: Vec::new(), ..job.clone() };
    for (position, (group, given)) in job.groups.iter_mut().zip(&given.task_groups).enumerate() {
        let at = at.key("TaskGroups").item(position);
        for (position, task) in given.tasks.iter().enumerate() {
            let at = at.key("Tasks").item(position).key("Services");
            for (position, service) in task.services.iter().enumerate() {
                if service.connect.is_some() {
                    let cure = "Move the service to the group.".to_owned();
                    at.item(position)
                        .key("Connect")
                        .error("a task's service cannot `connect`", cure);
                }
                refuse_exposed_checks(service, &at.item(position));
            }
        }
        let mut listeners = BTreeSet::new();
        for (position, service) in given.services.iter().enumerate() {
            let at = at.key("Services").item(position);
            let mut site = Site { job: &facts, group, position, listeners: &mut listeners };
            if site.add_sidecar(service, &at).is_none() && service.connect.is_none() {
                refuse_exposed_checks(service, &at);
            }
        }
        if group.tasks.len() > given.tasks.len() + MAX_SIDECARS {
            at.error(format!("a group may have at most {MAX_SIDECARS} sidecar services"), None);
        }
    }
}

fn refuse_exposed_checks(service: &wire::Service, at: &Field) {
    for (position, _) in service.checks.iter().enumerate().filter(|(_, check)| check.expose) {
        let at = at.key("Checks").item(position).key("Expose");
        at.error("`expose` needs a service with a sidecar", "Remove it.".to_owned());
    }
}

/// One of a group's services.
struct Site<'a> {
    job: &'a Job,
    group: &'a mut Group,
    position: usize,
    /// Those of the group's upstreams so far.
    listeners: &'a mut BTreeSet<std::net::SocketAddr>,
}

impl Site<'_> {
    fn add_sidecar(&mut self, service: &wire::Service, at_service: &Field) -> Option<()> {
        let at = at_service.key("Connect");
        let wire::Connect { sidecar_service, sidecar_task, .. } = service.connect.as_ref()?;
        if sidecar_service.is_none() {
            at.error("`connect` asks for nothing", "Add `sidecar_service {}`.".to_owned());
        }
        let sidecar = sidecar_service.as_ref()?;
        if !self.group.network.mode.has_address() {
            let cure = "Set the group's network mode to \"bridge\" or \"cni/NAME\".".to_owned();
            at.error("a sidecar needs a network of the group's own", cure);
        }
        let own = self.group.services.get(self.position)?;
        if own.provider != Provider::Consul {
            let cure = "Remove `provider`. The default one needs no Consul.".to_owned();
            at.error("the mesh has no namespaces, so provider \"nomad\" cannot join it", cure);
        }
        let name = self.fixed_name(&own.name, &at_service.key("Name"))?;
        self.group.services[self.position].name = name.as_str().into();
        let proxy = self.read_proxy(name, sidecar, &service.checks, at_service);
        let at_task = at.key("SidecarTask");
        let task = self.read_task(proxy, &sidecar_task.clone().unwrap_or_default(), &at_task)?;
        if self.group.tasks.iter().any(|other| other.name == task.name) {
            let message = format!("the sidecar's task name \"{}\" is used twice", task.name);
            at.error(message, "Rename the other task, or the other service.".to_owned());
        }
        self.group.tasks.push(task);
        Some(())
    }

    /// The server certifies the name, so it cannot depend on where the allocation lands.
    fn fixed_name(&self, name: &Text, at: &Field) -> Option<String> {
        let Self { job, group, .. } = self;
        let name = name.resolve(|name| match name {
            "NOMAD_JOB_NAME" => Some(job.name.as_str()),
            "NOMAD_JOB_ID" => Some(job.id.as_str()),
            "NOMAD_NAMESPACE" => Some(job.id.namespace.as_str()),
            "NOMAD_REGION" => Some(job.region.as_str()),
            "NOMAD_GROUP_NAME" => Some(group.name.as_str()),
            other => {
                let key = other.strip_prefix("NOMAD_META_")?;
                group.meta.get(key).or(job.meta.get(key)).map(Text::raw)
            }
        });
        if !is_service_name(&name) {
            let rule = match name.contains("${") {
                true => {
                    "It may refer only to the job's and the group's names, and to their `meta`."
                }
                false => model::SERVICE_NAME_RULE,
            };
            at.error(format!("{name:?} cannot name a service of the mesh"), rule.to_owned());
            return None;
        }
        Some(name)
    }

    fn read_task(&self, proxy: Proxy, given_task: &wire::SidecarTask, at: &Field) -> Option<Task> {
        let wire::SidecarTask {
            name,
            driver,
            user,
            config,
            env,
            resources,
            meta,
            kill_timeout,
            log_config,
            shutdown_delay,
            kill_signal,
            volume_mounts,
            identities,
        } = given_task;
        let own_name = format!("{}{}", model::PROXY_PREFIX, proxy.service);
        let envoys = [
            (!name.is_empty() && *name != own_name, "Name", "name"),
            (!driver.is_empty(), "Driver", "driver"),
            (!user.is_empty(), "User", "user"),
            (!env.is_empty(), "Env", "env"),
            (!meta.is_empty(), "Meta", "meta"),
            (!kill_signal.is_empty(), "KillSignal", "kill_signal"),
            (!volume_mounts.is_empty(), "VolumeMounts", "volume_mount"),
            (!identities.is_empty(), "Identities", "identity"),
        ];
        for (_, key, what) in envoys.iter().filter(|(is_set, ..)| *is_set) {
            warn_of_envoys(&format!("sidecar_task.{what}"), &at.key(key));
        }
        for key in config.keys() {
            warn_of_envoys(&format!("sidecar_task.config.{key}"), &at.key("Config").key(key));
        }
        if resources.as_ref().is_some_and(|resources| !resources.networks.is_empty()) {
            let at = at.key("Resources").key("Networks[0]");
            at.refuse("a sidecar's `resources.network`", "Move its ports to the group.");
        }
        // What the two kinds of task share is read as any task's is.
        let plain = wire::Task {
            name: own_name,
            driver: "exec".to_owned(),
            config: [("command".to_owned(), json!("proxy"))].into_iter().collect(),
            resources: resources.clone(),
            kill_timeout: *kill_timeout,
            log_config: log_config.clone(),
            shutdown_delay: shutdown_delay.unwrap_or(0),
            ..Default::default()
        };
        let mut task = task::read(&plain, self.group.restart, at)?;
        task.driver = Driver::Proxy(Box::new(proxy));
        task.lifecycle = Some(Lifecycle { hook: Hook::Prestart, sidecar: true });
        if given(resources).is_none() {
            task.resources = RESOURCES;
        }
        Some(task)
    }
}

fn warn_of_envoys(what: &str, at: &Field) {
    let message = format!("`{what}` has no effect: the sidecar is Bowline's own proxy, not Envoy");
    at.warn(message, "Remove it.".to_owned());
}

/// Puts each of the group's proxies into its service.
pub(super) fn write(group: &Group, mut written: wire::TaskGroup) -> wire::TaskGroup {
    for task in &group.tasks {
        let Some(proxy) = task.driver.proxy() else { continue };
        let wire::Task { resources, kill_timeout, log_config, shutdown_delay, .. } =
            outward::task(task);
        let sidecar_task = wire::SidecarTask {
            resources,
            kill_timeout,
            log_config,
            shutdown_delay: Some(shutdown_delay),
            ..Default::default()
        };
        let mut services = group.services.iter().zip(&mut written.services);
        if let Some((_, service)) = services.find(|(service, _)| service.has_proxy(proxy)) {
            service.connect = Some(wire::Connect {
                sidecar_service: Some(proxy::write(proxy)),
                sidecar_task: Some(sidecar_task),
                ..Default::default()
            });
        }
    }
    written
}
