//! The portmap plugin: publishes a container's ports on the host's addresses.
//!
//! Each element's comment names its owner, as `NETWORK/CONTAINER/IFNAME via HOST_INTERFACE`.

mod mapping;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use cni::{Added, Call, Plugin, PluginError, Success};
use mapping::{Mapping, Requested, UDP, target_of};
use netlink::conntrack::Flows;
use netlink::nft::Element;
use netlink::route::Routing;
use netlink::{Family, octets};
use serde::Deserialize;
use serde_json::Value;

use crate::host::layout::{self, PUBLISHING};
use crate::host::rules::Edit;
use crate::host::sysctl;
use crate::{Error, Host, names};

const VIA: &str = " via ";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    snat: Option<bool>,
    runtimeconfig: RuntimeConfig,
    bowline: Extras,

    masqall: bool,
    externalsetmarkchain: Option<String>,
    conditionsv4: Vec<Value>,
    conditionsv6: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RuntimeConfig {
    portmappings: Vec<Requested>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Extras {
    /// Keep the container from its own ports. The bridge's `hairpinMode` does not settle that,
    /// since the host routes such packets when `bridge-nf-call-iptables` is 0.
    #[serde(rename = "blockhairpin")]
    block_hairpin: bool,
}

pub(crate) struct Portmap(pub(crate) Arc<Host>);

impl Plugin for Portmap {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        let unchained =
            || Error::Config("portmap must follow a plugin that gives addresses".into());
        let result = call.previous()?.ok_or_else(unchained)?;
        self.publish(call, &result)?;
        Ok(result.into())
    }

    fn del(&self, call: &Call) -> Result<(), PluginError> {
        let prefix = names::owner(call.network(), call.attachment) + VIA;
        let removed = self.0.rules.edit(|edit| Ok(remove_all(edit, &prefix)))?;
        let targets = removed.iter().filter_map(target_of).map(Flows::AnsweredBy);
        Ok(self.0.conntrack.forget(&targets.collect::<Vec<_>>()).map_err(Error::from)?)
    }
}

impl Portmap {
    fn publish(&self, call: &Call, result: &Success) -> Result<(), Error> {
        let config: Config = call.parse()?;
        Error::refuse(&[
            ("masqAll", config.masqall),
            ("externalSetMarkChain", config.externalsetmarkchain.is_some()),
            ("conditionsV4", !config.conditionsv4.is_empty()),
            ("conditionsV6", !config.conditionsv6.is_empty()),
        ])?;
        let mappings = mappings(&config, result, &call.attachment.ifname)?;
        if mappings.is_empty() {
            return Ok(());
        }
        let facing = result.host_interfaces().next().filter(|_| config.snat != Some(false));
        let own_link = result.host_interfaces().last().unwrap_or_default();
        let comment = names::owner(call.network(), call.attachment) + VIA + own_link;
        if comment.len() > Element::LONGEST_COMMENT {
            return Err(Error::Config("the network's name and container id are too long".into()));
        }

        let mut routing = Routing::open()?;
        self.0.rules.edit(|edit| {
            clear_the_way(edit, &mut routing, &mappings, &comment)?;
            facing.inspect(|bridge| edit.add_link(PUBLISHING, bridge));
            for mapping in &mappings {
                edit.add(mapping.set(), mapping.element(&comment));
                if config.bowline.block_hairpin {
                    let key = octets(mapping.target.ip()).repeat(2);
                    let element = Element { key, value: Vec::new(), comment: comment.clone() };
                    edit.add(layout::no_hairpin(mapping.family()), element);
                }
            }
            Ok(())
        })?;
        // After the rules, which guard what this opens.
        if let Some(bridge) = facing.filter(|_| mappings.iter().any(Mapping::is_on_loopback)) {
            self.0.set_sysctl(&sysctl::key(Family::V4, bridge, "route_localnet"), "1")?;
        }
        Ok(self.0.conntrack.forget(&earlier_flows(&mut routing, &mappings)?)?)
    }
}

fn mappings(config: &Config, result: &Success, ifname: &str) -> Result<Vec<Mapping>, Error> {
    let first = |family| result.addresses(ifname).find(|address| Family::of(*address) == family);
    let mut mappings = Vec::new();
    for container in Family::BOTH.into_iter().filter_map(first) {
        for requested in &config.runtimeconfig.portmappings {
            mappings.extend(requested.towards(container)?);
        }
    }
    Ok(mappings)
}

/// Refuses a port that a live attachment holds. Removes all of an attachment whose link is gone,
/// if it holds one of the ports or leads to the address that is now ours.
fn clear_the_way(
    edit: &mut Edit,
    routing: &mut Routing,
    mappings: &[Mapping],
    comment: &str,
) -> Result<(), Error> {
    let mut lives = |holder: &str| -> Result<bool, Error> {
        let Some((_, link)) = holder.split_once(VIA) else { return Ok(false) };
        // An attachment with no interface on the host cannot be shown to be dead.
        Ok(holder != comment && (!cni::is_interface_name(link) || routing.link(link)?.is_some()))
    };
    let mut dead = BTreeSet::new();
    for mapping in mappings {
        for holder in rivals(edit, mapping) {
            if lives(&holder)? {
                let holder = holder.split(VIA).next().unwrap_or_default().to_owned();
                return Err(Error::PortHeld { port: mapping.to_string(), holder });
            }
            dead.insert(holder);
        }
    }
    let targets: BTreeSet<_> = mappings.iter().map(|mapping| octets(mapping.target.ip())).collect();
    for element in layout::attachment_sets().flat_map(|set| edit.elements(set)) {
        let address = element.value.split_last_chunk::<4>().map(|(address, _)| address);
        if address.is_some_and(|it| targets.contains(it)) && !lives(&element.comment)? {
            dead.insert(element.comment.clone());
        }
    }
    for set in layout::attachment_sets().filter(|_| !dead.is_empty()) {
        edit.remove(set, |element| dead.contains(&element.comment));
    }
    Ok(())
}

/// The comments of the elements that claim any of a mapping's traffic.
fn rivals(edit: &Edit, mapping: &Mapping) -> Vec<String> {
    let (family, port) = (mapping.family(), mapping.port_key());
    let mut found: Vec<_> = edit.get(layout::wildcard_ports(family), &port).into_iter().collect();
    match mapping.host_ip {
        Some(_) => found.extend(edit.get(layout::ports(family), &mapping.key())),
        None => {
            found.extend(edit.elements(layout::ports(family)).filter(|it| it.key.ends_with(&port)))
        }
    }
    found.into_iter().map(|element| element.comment.clone()).collect()
}

fn remove_all(edit: &mut Edit, owner: &str) -> Vec<Element> {
    let owned = |element: &Element| element.comment.starts_with(owner);
    layout::attachment_sets().flat_map(|set| edit.remove(set, owned)).collect()
}

/// NAT is decided by a flow's first packet, and a UDP flow that keeps sending never ends.
fn earlier_flows(routing: &mut Routing, mappings: &[Mapping]) -> Result<Vec<Flows>, Error> {
    let mut flows = Vec::new();
    for family in Family::BOTH {
        let udp = || mappings.iter().filter(|it| it.protocol == UDP && it.family() == family);
        let mut local: Vec<IpAddr> = Vec::new();
        if udp().any(|mapping| mapping.host_ip.is_none()) {
            local.extend(routing.addresses(family)?.iter().map(|address| address.net.addr()));
        }
        for mapping in udp() {
            let addresses = mapping.host_ip.as_ref().map_or(&local[..], std::slice::from_ref);
            flows.extend(addresses.iter().map(|it| Flows::UdpTo(*it, mapping.host_port)));
        }
    }
    Ok(flows)
}
