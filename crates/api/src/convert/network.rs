//! The `network` block.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use model::{DEFAULT, Dns, Network, NetworkMode, Port, Text};

use super::field::{Field, given};
use crate::job as wire;

/// Of each kind, static and dynamic.
const MAX_PORTS: usize = 1024;

/// `forwarded` are the labels of ports whose `to` a driver honours in host mode.
pub(super) fn read(networks: &[wire::Network], forwarded: &BTreeSet<&str>, at: &Field) -> Network {
    if networks.len() > 1 {
        at.item(1).error("a group can have only one `network`", "Merge the blocks.".to_owned());
    }
    let Some(network) = networks.first() else { return Network::default() };
    let at = at.item(0);
    let wire::Network {
        mode,
        device,
        cidr,
        ip,
        dns,
        reserved_ports,
        dynamic_ports,
        hostname,
        mbits,
        cni,
    } = network;

    let use_host_network = "Choose the address with a port's `host_network`.";
    at.refuse_used(&[
        (!device.is_empty(), "Device", "network.device", use_host_network),
        (!cidr.is_empty(), "CIDR", "network.cidr", use_host_network),
        (!ip.is_empty(), "IP", "network.ip", use_host_network),
    ]);
    if given(mbits).is_some() {
        at.key("MBits").warn("`mbits` has no effect, as in Nomad", "Remove it.".to_owned());
    }

    let mode = read_mode(mode, &at.key("Mode"));
    let ports = [("ReservedPorts", reserved_ports), ("DynamicPorts", dynamic_ports)]
        .into_iter()
        .flat_map(|(key, ports)| at.key(key).items("ports", ports, MAX_PORTS));
    Network {
        ports: read_ports(ports, &mode, forwarded),
        cni_args: given(cni)
            .map(|cni| read_cni_args(cni, &mode, &at.key("CNI")))
            .unwrap_or_default(),
        mode,
        hostname: read_hostname(hostname, &at.key("Hostname")),
        dns: given(dns).map(|dns| read_dns(dns, &at.key("DNS"))),
    }
}

fn read_mode(mode: &str, at: &Field) -> NetworkMode {
    let fixed = [NetworkMode::Host, NetworkMode::Bridge, NetworkMode::None];
    let words = fixed.each_ref().map(NetworkMode::to_string);
    if let Some(name) = mode.strip_prefix("cni/") {
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_legal) {
            let help = "After \"cni/\", give the \"name\" from the network's configuration file.";
            at.error(format!("{name:?} cannot name a CNI network"), help.to_owned());
        }
        return NetworkMode::Cni(name.to_owned());
    }
    fixed.into_iter().find(|known| mode.is_empty() || known.to_string() == mode).unwrap_or_else(
        || {
            at.unknown("network mode", mode, words.iter().map(String::as_str).chain(["cni/NAME"]));
            // Checking the ports against a mode that was not meant would only add noise.
            NetworkMode::Bridge
        },
    )
}

fn read_cni_args(cni: &wire::Cni, mode: &NetworkMode, at: &Field) -> BTreeMap<String, Text> {
    let wire::Cni { args } = cni;
    if !mode.has_address() {
        let help = "Remove it, or set `mode` to \"bridge\" or \"cni/NAME\".".to_owned();
        at.warn(format!("`cni` has no effect in mode \"{mode}\""), help);
    }
    let at = at.key("Args");
    for (key, value) in args {
        if let Some(fault) = model::cni_arg_fault(key, value) {
            at.error(format!("the CNI argument {key:?} {fault}"), None);
        } else if model::OWN_CNI_ARGS.contains(&key.as_str()) {
            let message = format!("the CNI argument {key:?} has no effect, since the node sets it");
            at.warn(message, "Remove it.".to_owned());
        }
    }
    args.iter().map(|(key, value)| (key.clone(), value.into())).collect()
}

fn read_ports<'a>(
    ports: impl Iterator<Item = (&'a wire::Port, Field<'a>)>,
    mode: &NetworkMode,
    forwarded: &BTreeSet<&str>,
) -> BTreeMap<String, Port> {
    let mut labels = BTreeSet::new();
    let mut holders = BTreeMap::new();
    let mut read = BTreeMap::new();
    for (wire, at) in ports {
        let label = &wire.label;
        let port = read_port(wire, mode, forwarded.contains(label.as_str()), &at);
        at.key("Label").unique("port label", label, &mut labels);
        if let Some(number) = port.fixed
            && let Some(holder) = holders.insert((port.host_network.clone(), number), label)
        {
            let message = format!("static port {number} is used by both {holder:?} and {label:?}");
            at.key("Value").error(message, None);
        }
        read.insert(label.clone(), port);
    }
    read
}

fn read_port(port: &wire::Port, mode: &NetworkMode, is_forwarded: bool, at: &Field) -> Port {
    let wire::Port { label, value, to, host_network, ignore_collision } = port;
    if label.is_empty() || label.len() > 128 || label.contains(|c: char| c == '=' || c.is_control())
    {
        let message = format!("the port label {label:?} cannot be part of a variable's name");
        at.key("Label").error(message, "Use letters, digits, \"_\" and \"-\".".to_owned());
    }
    let fixed = (*value != 0).then(|| at.key("Value").number("static", *value, 1..=u16::MAX));
    let to = (!matches!(to, 0 | -1)).then(|| at.key("To").number("to", *to, 1..=u16::MAX));
    if *ignore_collision && (*mode != NetworkMode::Host || fixed.is_none()) {
        at.key("IgnoreCollision")
            .error("`ignore_collision` needs a `static` port in host mode", None);
    }
    let use_bridge = "Set `mode = \"bridge\"`.".to_owned();
    match mode {
        NetworkMode::Host if to.is_some() && to != fixed && !is_forwarded => at.key("To").warn(
            format!("in host mode nothing is forwarded to `to` of port {label:?}; it only sets NOMAD_PORT_{label}"),
            "Set `mode = \"bridge\"`, or name the port in a Docker task's `ports`.".to_owned(),
        ),
        NetworkMode::None => at.warn(format!("port {label:?} cannot be reached in mode \"none\""), use_bridge),
        _ => {}
    }
    let host_network = if host_network.is_empty() { DEFAULT } else { host_network };
    Port { fixed, to, host_network: host_network.into(), ignore_collision: *ignore_collision }
}

fn read_hostname(hostname: &str, at: &Field) -> Option<Text> {
    let text = Text::from(hostname);
    if !hostname.is_empty() && !text.has_references() && !model::is_hostname(hostname) {
        at.error(format!("{hostname:?} is not a hostname"), model::HOSTNAME_RULE.to_owned());
    }
    (!hostname.is_empty()).then_some(text)
}

fn read_dns(dns: &wire::Dns, at: &Field) -> Dns {
    let wire::Dns { servers, searches, options } = dns;
    let list = |key: &str, texts: &[String], wanted: &str, valid: fn(&str) -> bool| {
        let read = |(position, raw): (usize, &String)| {
            let text = Text::from(raw);
            if !text.has_references() && !valid(raw) {
                at.key(key).item(position).error(format!("{raw:?} is not {wanted}"), None);
            }
            text
        };
        texts.iter().enumerate().map(read).collect()
    };
    let is_address = |text: &str| text.parse::<IpAddr>().is_ok();
    Dns {
        servers: list("Servers", servers, "an IP address", is_address),
        searches: list("Searches", searches, "a domain name", model::is_resolver_word),
        options: list("Options", options, "a resolver option", model::is_resolver_word),
    }
}
