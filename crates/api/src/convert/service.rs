//! The `service` block.

use std::collections::{BTreeMap, BTreeSet};

use model::{
    AddressMode, DEFAULT, Group, Job, OnUpdate, Probe, Provider, SERVICE_NAME_RULE, Service,
    TaskName, Text, Weights, Word, is_service_name,
};

use super::check;
use super::field::{Field, given};
use super::outward::{or_empty, strings, texts};
use crate::job as wire;

const MAX_SERVICES: usize = 100;
const MAX_LABELS: usize = 1000;

/// `at` is the group or the task. Names are as written until [`fill_in_names`].
pub(super) fn read_all(services: &[wire::Service], at: &Field) -> Vec<Service> {
    let services = at.key("Services").items("services", services, MAX_SERVICES);
    services.iter().map(|(service, at)| read(service, at)).collect()
}

fn read(service: &wire::Service, at: &Field) -> Service {
    let wire::Service {
        name,
        tags,
        canary_tags,
        enable_tag_override,
        port_label,
        address_mode,
        address,
        checks,
        check_restart,
        connect: _read_once_the_group_is_whole,
        meta,
        canary_meta,
        tagged_addresses,
        task_name,
        on_update,
        identity,
        weights,
        provider,
        cluster,
        kind,
        namespace: _only_a_server_writes_it,
    } = service;
    at.refuse_used(&[
        (!kind.is_empty(), "Kind", "kind", "Remove it."),
        (!["", DEFAULT].contains(&cluster.as_str()), "Cluster", "cluster", "Remove it."),
    ]);
    if *enable_tag_override {
        let message = "`enable_tag_override` has no effect: only a job can change its tags";
        at.key("EnableTagOverride").warn(message, "Remove it.".to_owned());
    }
    if given(identity).is_some() {
        let message = "a service's `identity` has no effect: the catalog needs no token";
        at.key("Identity").warn(message, "Remove it.".to_owned());
    }
    let address_mode =
        word(address_mode, "address_mode", &at.key("AddressMode")).unwrap_or(AddressMode::Auto);
    if !address.is_empty() && address_mode != AddressMode::Auto {
        let message = format!("`address` cannot be set with address_mode \"{address_mode}\"");
        at.key("Address").error(message, "Remove one of them.".to_owned());
    }
    let on_update =
        word(on_update, "on_update", &at.key("OnUpdate")).unwrap_or(OnUpdate::RequireHealthy);
    let list = |key, what, tags| {
        let tags = at.key(key).items(what, tags, MAX_LABELS);
        tags.into_iter().map(|(tag, _): (&String, _)| Text::from(tag)).collect()
    };
    let map = |map: &BTreeMap<String, String>| {
        map.iter().map(|(key, value)| (key.clone(), Text::from(value))).collect()
    };
    Service {
        name: name.into(),
        provider: word(provider, "provider", &at.key("Provider")).unwrap_or(Provider::Consul),
        port: optional(port_label),
        address_mode,
        address: optional(address),
        task: task(task_name, at),
        tags: list("Tags", "tags", tags),
        canary_tags: list("CanaryTags", "canary tags", canary_tags),
        meta: map(meta),
        canary_meta: map(canary_meta),
        tagged_addresses: map(tagged_addresses),
        weights: given(weights).map_or_else(Weights::default, |it| read_weights(it, at)),
        on_update,
        checks: check::read_all(checks, check_restart.as_ref(), on_update, at),
    }
}

pub(super) fn word<W: Word>(text: &str, what: &str, at: &Field) -> Option<W> {
    (!text.is_empty()).then(|| at.word(what, text))
}

pub(super) fn optional(text: &str) -> Option<Text> {
    (!text.is_empty()).then(|| text.into())
}

pub(super) fn task(name: &str, block: &Field) -> Option<TaskName> {
    optional(name).and_then(|_| block.key("TaskName").name("task name", name))
}

fn read_weights(wire::Weights { passing, warning }: &wire::Weights, service: &Field) -> Weights {
    let at = service.key("Weights");
    let weight = |key, what, n| if n == 0 { 1 } else { at.key(key).number(what, n, 1..=u16::MAX) };
    Weights {
        passing: weight("Passing", "passing", *passing),
        warning: weight("Warning", "warning", *warning),
    }
}

pub(super) fn fill_in_names(job: &mut Job) {
    for group in &mut job.groups {
        let names = (job.name.as_str(), group.name.as_str());
        group.services.iter_mut().for_each(|service| name(service, names, None));
        for task in &mut group.tasks {
            task.services.iter_mut().for_each(|service| name(service, names, Some(&task.name)));
        }
    }
}

/// What each service says of its group, which by now has the ports that sidecars add.
pub(super) fn check(job: &Job, at: &Field) {
    for (position, group) in job.groups.iter().enumerate() {
        let at = at.key("TaskGroups").item(position);
        check_all(&group.services, group, None, &at);
        for (position, task) in group.tasks.iter().enumerate() {
            check_all(&task.services, group, Some(&task.name), &at.key("Tasks").item(position));
        }
    }
}

fn name(service: &mut Service, (job, group): (&str, &str), task: Option<&TaskName>) {
    let base = task.map_or(format!("{job}-{group}"), |task| format!("{job}-{group}-{task}"));
    let name = service.name.resolve(|name| match name {
        "JOB" => Some(job),
        "TASKGROUP" => Some(group),
        "TASK" => Some(task.map_or("group", TaskName::as_str)),
        "BASE" => Some(&base),
        _ => None,
    });
    service.name = if name.is_empty() { base } else { name }.into();
    for check in service.checks.iter_mut().filter(|check| check.name.raw().is_empty()) {
        check.name = format!("service: {:?} check", service.name.raw()).into();
    }
}

fn check_all(services: &[Service], group: &Group, owner: Option<&TaskName>, at: &Field) {
    let mut seen = BTreeSet::new();
    for (position, service) in services.iter().enumerate() {
        let (at, name) = (at.key("Services").item(position), service.name.raw());
        if !is_service_name(&service.name.resolve(|_| Some("x"))) {
            let message = format!("{name:?} cannot be the name of a service");
            at.key("Name").error(message, SERVICE_NAME_RULE.to_owned());
        }
        if !seen.insert((name, &service.port, &service.task)) {
            at.key("Name").error(format!("the service {name:?} is given twice for one port"), None);
        }
        let place = Place { group, owner };
        place.check(&service.port, Some(service.address_mode), &service.task, &at);
        for (position, check) in service.checks.iter().enumerate() {
            let at = at.key("Checks").item(position);
            place.check(&check.port, check.address_mode, &check.task, &at);
            let is_script = matches!(check.probe, Probe::Script { .. });
            if is_script && owner.or(check.task.as_ref()).or(service.task.as_ref()).is_none() {
                let cure = "Set `task` to the one that is to run it.".to_owned();
                at.error("a group's script check has no `task`", cure);
            } else if !is_script && check.port.is_none() && service.port.is_none() {
                at.error("the check has no `port`, nor has its service", None);
            }
        }
    }
}

/// Where a service or a check stands.
struct Place<'a> {
    group: &'a Group,
    owner: Option<&'a TaskName>,
}

impl Place<'_> {
    fn check(
        &self,
        port: &Option<Text>,
        mode: Option<AddressMode>,
        task: &Option<TaskName>,
        at: &Field,
    ) {
        let Group { network, tasks, .. } = self.group;
        if let Some(port) = port.as_ref().filter(|port| !port.has_references()).map(Text::raw)
            && !network.ports.contains_key(port)
            && !port.parse::<u16>().is_ok_and(|number| number > 0)
        {
            let help = diagnostic::did_you_mean(port, network.ports.keys().map(String::as_str))
                .unwrap_or_else(|| "Add it to the group's `network`, or give a number.".to_owned());
            at.key("PortLabel").error(format!("the group has no port {port:?}"), help);
        }
        let has_address = network.mode.has_address();
        let is_container = |it: &model::Task| {
            Some(&it.name) == self.owner && matches!(it.driver, model::Driver::Docker(_))
        };
        let needs_address = match mode {
            Some(AddressMode::Alloc | AddressMode::AllocIpv6) => true,
            Some(AddressMode::Driver) => !tasks.iter().any(is_container),
            Some(AddressMode::Auto | AddressMode::Host) | None => false,
        };
        if let Some(mode) = mode.filter(|_| needs_address && !has_address) {
            at.key("AddressMode").error(
                format!("address_mode \"{mode}\" needs an address of the allocation's own"),
                "Set the group's network mode to \"bridge\", or use \"host\" here.".to_owned(),
            );
        }
        match (task, self.owner) {
            (Some(task), Some(owner)) if task != owner => {
                let message = format!("a service of task \"{owner}\" cannot name another `task`");
                at.key("TaskName").error(message, "Move it to the group.".to_owned());
            }
            (Some(task), None) if tasks.iter().all(|it| it.name != *task) => {
                let names = tasks.iter().map(|it| it.name.as_str());
                at.key("TaskName").unknown("task", task.as_str(), names);
            }
            _ => {}
        }
    }
}

pub(super) fn write(service: &Service) -> wire::Service {
    let Weights { passing, warning } = service.weights;
    wire::Service {
        name: service.name.to_string(),
        tags: strings(&service.tags),
        canary_tags: strings(&service.canary_tags),
        port_label: or_empty(&service.port),
        address_mode: service.address_mode.to_string(),
        address: or_empty(&service.address),
        checks: service.checks.iter().map(check::write).collect(),
        meta: texts(&service.meta),
        canary_meta: texts(&service.canary_meta),
        tagged_addresses: texts(&service.tagged_addresses),
        task_name: or_empty(&service.task),
        on_update: service.on_update.to_string(),
        weights: (service.weights != Weights::default())
            .then(|| wire::Weights { passing: passing.into(), warning: warning.into() }),
        provider: service.provider.to_string(),
        cluster: DEFAULT.to_owned(),
        ..Default::default()
    }
}
