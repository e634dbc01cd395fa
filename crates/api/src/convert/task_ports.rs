//! The old way to ask for ports: `network` in a task's `resources`, with Docker's `port_map`.
//!
//! Both are rewritten as the group's ports and the container's `ports`, so the model has one way.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::driver::{as_text, objects};
use super::field::{Field, given};
use crate::job as wire;

/// The kinds of variable that a task has for each of its own ports, and for each of its siblings'.
const OWN: [&str; 4] = ["IP", "PORT", "ADDR", "HOST_PORT"];
const OF_SIBLING: [(&str, &str); 3] = [("IP", "IP"), ("PORT", "HOST_PORT"), ("ADDR", "ADDR")];

/// Each port adds variables to every task.
const MAX_PORTS: usize = 256;

pub(super) fn move_to_group<'g>(
    group: &'g wire::TaskGroup,
    at: &Field,
) -> Cow<'g, wire::TaskGroup> {
    let has_map =
        |task: &wire::Task| task.driver == "docker" && task.config.contains_key("port_map");
    if !group.tasks.iter().any(|task| has_map(task) || !networks(task).is_empty()) {
        return Cow::Borrowed(group);
    }
    let count: usize = group.tasks.iter().map(|task| ports(networks(task)).count()).sum();
    if count > MAX_PORTS {
        let message =
            format!("the tasks' `resources` have {count} ports; the limit is {MAX_PORTS}");
        at.error(message, "Move them to the group's `network`.".to_owned());
        return Cow::Borrowed(group);
    }
    let mut moved = group.clone();
    if moved.networks.is_empty() {
        moved.networks.push(wire::Network::default());
    }
    for (position, task) in group.tasks.iter().enumerate().take(super::group::MAX_TASKS) {
        let at = at.key("Tasks").item(position);
        let labels = move_ports(group, position, &mut moved, &at.key("Resources").key("Networks"));
        for service in &mut moved.tasks[position].services {
            let of_checks = service.checks.iter_mut().map(|check| &mut check.port_label);
            for label in of_checks.chain([&mut service.port_label]) {
                *label = labels.get(label).unwrap_or(label).clone();
            }
        }
        if task.driver == "docker" {
            let config = &mut moved.tasks[position].config;
            let mut published: Vec<_> = labels.values().cloned().collect();
            if let Some(map) = config.remove("port_map").filter(|map| !map.is_null()) {
                let at = at.key("Config").key("port_map");
                published.extend(map_ports(&map, &labels, &mut moved.networks[0], at));
            }
            publish(config, published);
        }
    }
    Cow::Owned(moved)
}

fn networks(task: &wire::Task) -> &[wire::Network] {
    task.resources.as_ref().map_or(&[], |resources| &resources.networks)
}

fn ports(networks: &[wire::Network]) -> impl Iterator<Item = &wire::Port> + Clone {
    networks.iter().flat_map(|it| it.reserved_ports.iter().chain(&it.dynamic_ports))
}

/// Gives the label that each of the task's ports has in the group: `TASK_LABEL` if its own is shared.
fn move_ports(
    group: &wire::TaskGroup,
    position: usize,
    moved: &mut wire::TaskGroup,
    at: &Field,
) -> BTreeMap<String, String> {
    let task = &group.tasks[position];
    for (position, network) in networks(task).iter().enumerate() {
        check(network, &at.item(position));
    }
    let everyones = group.tasks.iter().map(networks).chain([&group.networks[..]]).flat_map(ports);
    let mut labels = BTreeMap::new();
    for port in ports(networks(task)) {
        let (own, long) = (&port.label, format!("{}_{}", task.name, port.label));
        let is_shared = everyones.clone().filter(|other| other.label == *own).count() > 1;
        let label = if is_shared { &long } else { own };
        for (other, each) in moved.tasks.iter_mut().enumerate() {
            let mut alias = |name: String, kind: &str| {
                let [name, _] = model::variables::respellings(&name);
                each.env.entry(name).or_insert_with(|| format!("${{NOMAD_{kind}_{label}}}"));
            };
            if other == position && is_shared {
                OWN.iter().for_each(|kind| alias(format!("NOMAD_{kind}_{own}"), kind));
            } else if other != position && !is_shared {
                OF_SIBLING
                    .iter()
                    .for_each(|(name, kind)| alias(format!("NOMAD_{name}_{long}"), kind));
            }
        }
        let network = &mut moved.networks[0];
        let list =
            if port.value == 0 { &mut network.dynamic_ports } else { &mut network.reserved_ports };
        list.push(wire::Port { label: label.clone(), ..port.clone() });
        labels.insert(own.clone(), label.clone());
    }
    labels
}

fn check(network: &wire::Network, at: &Field) {
    let wire::Network {
        mode,
        device,
        cidr,
        ip,
        dns,
        reserved_ports: _,
        dynamic_ports: _,
        hostname,
        mbits: _has_no_effect_in_nomad,
        cni,
    } = network;
    let cure = "Move it to the group's `network`.";
    at.refuse_used(&[
        (!["", "host"].contains(&mode.as_str()), "Mode", "resources.network.mode", cure),
        (!device.is_empty(), "Device", "resources.network.device", "Remove it."),
        (!cidr.is_empty(), "CIDR", "resources.network.cidr", "Remove it."),
        (!ip.is_empty(), "IP", "resources.network.ip", "Remove it."),
        (given(dns).is_some(), "DNS", "resources.network.dns", cure),
        (!hostname.is_empty(), "Hostname", "resources.network.hostname", cure),
        (given(cni).is_some(), "CNI", "resources.network.cni", cure),
    ]);
    at.warn(
        "`network` in `resources` is deprecated: its ports become the group's, and `mbits` has no effect",
        cure.to_owned(),
    );
}

/// Sets the `to` of each port in `port_map`, and gives their labels.
fn map_ports(
    map: &Value,
    labels: &BTreeMap<String, String>,
    network: &mut wire::Network,
    at: Field,
) -> Vec<String> {
    let mut mapped = Vec::new();
    for (object, at) in objects("port_map", map, at) {
        for (own, value) in object {
            let (at, label) = (at.key(own), labels.get(own).unwrap_or(own));
            let Some(text) = as_text(own, value, &at) else { continue };
            let mut all = network.reserved_ports.iter_mut().chain(&mut network.dynamic_ports);
            let to = text.parse::<u16>().ok().filter(|to| *to > 0).map(i64::from);
            match (all.find(|port| port.label == *label), to) {
                (None, _) => at.error(format!("there is no port {own:?}"), None),
                (_, None) => at.error(format!("{text:?} is not a port from 1 to 65535"), None),
                (Some(port), Some(to)) if port.to > 0 && port.to != to => {
                    let message = format!("port {own:?} already leads to {}", port.to);
                    at.error(message, "Remove `port_map`, and list it in `ports`.".to_owned());
                }
                (Some(port), Some(to)) => {
                    port.to = to;
                    mapped.push(label.clone());
                }
            }
        }
    }
    mapped
}

fn publish(config: &mut wire::Object, labels: Vec<String>) {
    if let Value::Array(listed) = config.entry("ports").or_insert_with(|| json!([])) {
        for label in labels.into_iter().map(Value::from) {
            if !listed.contains(&label) {
                listed.push(label);
            }
        }
    }
}
