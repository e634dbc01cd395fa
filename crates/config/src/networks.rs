//! Which of the machine's addresses belong to each host network.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use diagnostic::Diagnostic;
use ipnet::IpNet;
use model::{HostNetwork, PortSet};

use crate::sockaddr::{Template, is_link_local};
use crate::{Client, Interface};

#[derive(Clone, Debug)]
pub(crate) struct Networking {
    pub interface: Option<Template>,
    pub prefers_ipv6: bool,
    pub reserved_ports: PortSet,
    pub selectors: Vec<Selector>,
}

/// One `host_network` block. Blocks of the same name add up.
#[derive(Clone, Debug)]
pub(crate) struct Selector {
    pub name: String,
    pub interface: Option<Template>,
    pub cidr: Option<Template>,
    pub reserved_ports: PortSet,
}

/// Addresses, or why there are none.
type Found = Result<Vec<IpAddr>, String>;

impl Client {
    /// Every host network by name, `default` among them. Call it again when addresses change.
    pub fn networks(&self, interfaces: &[Interface]) -> BTreeMap<String, HostNetwork> {
        let Networking { interface, prefers_ipv6, reserved_ports, selectors } = &self.networking;
        let empty = HostNetwork { reserved_ports: reserved_ports.clone(), ..Default::default() };
        let shown = |template: &Option<Template>| {
            template.as_ref().and_then(|it| it.render(interfaces).ok()).unwrap_or_default()
        };
        let mut default = HostNetwork { interface: shown(interface), ..empty.clone() };
        add(&mut default, self.default_addresses(interfaces));
        let mut networks = BTreeMap::from([(model::DEFAULT.to_owned(), default)]);
        for selector in selectors {
            let network = networks.entry(selector.name.clone()).or_insert_with(|| HostNetwork {
                interface: shown(&selector.interface),
                cidr: shown(&selector.cidr),
                ..empty.clone()
            });
            network.reserved_ports = network.reserved_ports.union(&selector.reserved_ports);
            add(network, selector.select(interfaces, &self.bridge.name));
        }
        for network in networks.values_mut() {
            let mut seen = BTreeSet::new();
            network.addresses.retain(|ip| seen.insert(*ip));
            network.addresses.sort_by_key(|ip| (ip.is_loopback(), ip.is_ipv6() != *prefers_ipv6));
            network.problem.take_if(|_| !network.addresses.is_empty());
        }
        networks
    }

    pub(crate) fn default_addresses(&self, interfaces: &[Interface]) -> Found {
        match &self.networking.interface {
            Some(template) => named(template, interfaces),
            None => automatic(interfaces, Some(&self.bridge.name)),
        }
    }
}

fn add(network: &mut HostNetwork, found: Found) {
    match (found, &mut network.problem) {
        (Ok(addresses), _) => network.addresses.extend(addresses),
        (Err(why), Some(problem)) => problem.extend(["; ", &why]),
        (Err(why), problem) => *problem = Some(why),
    }
}

impl Selector {
    fn select(&self, interfaces: &[Interface], bridge: &str) -> Found {
        let mut addresses = match &self.interface {
            Some(template) => named(template, interfaces)?,
            None => interfaces.iter().filter(|it| it.name != bridge).flat_map(usable).collect(),
        };
        let Some(template) = &self.cidr else {
            return non_empty(addresses, || "no interface that is up has an address".into());
        };
        let cidr = template.resolve(interfaces, parse_cidr).map_err(describe)?;
        addresses.retain(|ip| cidr.contains(ip));
        non_empty(addresses, || match self.interface.as_ref().map(|it| it.render(interfaces)) {
            Some(Ok(name)) => format!("interface {name:?} has no address in {cidr}"),
            _ => format!("no interface that is up has an address in {cidr}"),
        })
    }
}

fn named(template: &Template, interfaces: &[Interface]) -> Found {
    let name = template.resolve(interfaces, |name| Ok(name.to_owned())).map_err(describe)?;
    let Some(interface) = interfaces.iter().find(|interface| interface.name == name) else {
        let present: Vec<_> = interfaces.iter().filter(|it| usable(it).next().is_some()).collect();
        let names: Vec<_> = present.iter().map(|it| it.name.as_str()).collect();
        return Err(format!(
            "there is no interface {name:?} (with an address: {})",
            names.join(", ")
        ));
    };
    if !interface.flags.up {
        return Err(format!("interface {name:?} is down"));
    }
    non_empty(usable(interface).collect(), || format!("interface {name:?} has no usable address"))
}

/// The addresses of the default route's interface, or else of the first that has any.
pub(crate) fn automatic(interfaces: &[Interface], bridge: Option<&str>) -> Found {
    let chosen = interfaces
        .iter()
        .filter(|it| !it.flags.loopback && Some(it.name.as_str()) != bridge)
        .filter(|it| usable(it).next().is_some())
        .min_by_key(|it| !it.is_default);
    chosen.map(|interface| usable(interface).collect()).ok_or_else(|| {
        "no interface but loopback is up and has an address; to use loopback, set \
         network_interface = \"lo\""
            .to_owned()
    })
}

fn usable(interface: &Interface) -> impl Iterator<Item = IpAddr> {
    let addresses = interface.addresses.iter().map(IpNet::addr);
    addresses.filter(|ip| interface.flags.up && !is_link_local(*ip))
}

fn non_empty(addresses: Vec<IpAddr>, why: impl FnOnce() -> String) -> Found {
    if addresses.is_empty() { Err(why()) } else { Ok(addresses) }
}

fn describe(error: Diagnostic) -> String {
    match error.place {
        Some(place) => format!("{} ({}:{})", error.message, place.file, place.line),
        None => error.message,
    }
}

pub(crate) fn parse_cidr(text: &str) -> Result<IpNet, String> {
    text.parse().map_err(|_| format!("{text:?} is not a CIDR, such as \"10.0.0.0/16\""))
}
