//! What can be told from a plugin's configuration without running it.
//!
//! The specification has plugins pass over keys that they do not know, which hides a misspelt one.

use std::path::{Path, PathBuf};

use cni::{NetworkList, Object};
use ipnet::IpNet;
use serde_json::Value;

use crate::bridge::DEFAULT_BRIDGE;
use crate::host_local::DEFAULT_FOLDER;

const COMMON: &str = "type name cniVersion capabilities runtimeConfig args bowline";
const RANGE: &str = "subnet rangeStart rangeEnd gateway";

/// An address manager's are those under `ipam`.
fn keys_of(kind: &str) -> &'static str {
    match kind {
        "bridge" => {
            "bridge mtu ipam dns isGateway isDefaultGateway forceAddress ipMasq ipMasqBackend \
             hairpinMode promiscMode vlan vlanTrunk preserveDefaultVlan macspoofchk portIsolation \
             enabledad disableContainerInterface"
        }
        "ptp" => "ipam ipMasq ipMasqBackend mtu dns",
        "macvlan" => "master linkInContainer mode mtu mac bcqueuelen ipam dns",
        "host-local" => "ipam ranges routes resolvConf dataDir subnet rangeStart rangeEnd gateway",
        "static" => "ipam addresses routes dns",
        "portmap" => {
            "snat masqAll backend markMasqBit externalSetMarkChain conditionsV4 conditionsV6"
        }
        "firewall" => "iptablesAdminChainName ingressPolicy backend firewalldZone",
        "tuning" => "sysctl mac mtu promisc allmulti txQLen dataDir",
        "bandwidth" => {
            "ingressRate ingressBurst egressRate egressBurst shapedSubnets unshapedSubnets"
        }
        _ => "",
    }
}

/// A warning for each key that a built-in plugin of the list will pass over.
pub fn unused_keys(list: &NetworkList, is_built_in: impl Fn(&str) -> bool) -> Vec<String> {
    let mut warnings = Vec::new();
    for plugin in list.plugins.iter().filter(|plugin| is_built_in(kind(plugin))) {
        let ipam = get(plugin, "ipam").and_then(Value::as_object).filter(|it| !it.is_empty());
        let mut sections = vec![(kind(plugin), plugin, keys_of(kind(plugin)))];
        match ipam.map(|ipam| (ipam, kind(ipam))) {
            None => {}
            Some((_, "")) => warnings.push(format!(
                "the \"ipam\" of plugin {:?} has no effect; give it a \"type\", such as \"host-local\"",
                kind(plugin)
            )),
            Some((ipam, manager)) if is_built_in(manager) => {
                sections.push((manager, ipam, keys_of(manager)));
                sections.extend(ranges(ipam).map(|range| (manager, range, RANGE)));
            }
            // Another's address manager is handed the whole configuration, and may read any of it.
            Some(_) => continue,
        }
        for (owner, section, known) in sections {
            warnings.extend(
                unknown(section, known).map(|key| {
                    format!("plugin {owner:?} has no key {key:?}; correct or remove it")
                }),
            );
        }
    }
    warnings
}

/// Where `host-local` keeps the list's leases.
pub fn lease_folders(list: &NetworkList) -> impl Iterator<Item = PathBuf> {
    let managers = list.plugins.iter().filter_map(|plugin| get(plugin, "ipam")?.as_object());
    managers
        .filter(|ipam| kind(ipam) == "host-local")
        .map(|ipam| Path::new(text(ipam, "dataDir").unwrap_or(DEFAULT_FOLDER)).join(&list.name))
}

/// A subnet that the host gets a route to.
pub struct RoutedSubnet {
    pub subnet: IpNet,
    /// Where its gateway goes; `None` under `ptp`.
    pub bridge: Option<String>,
}

/// The subnets that the list's plugins are the gateway of.
pub fn routed_subnets(list: &NetworkList) -> Vec<RoutedSubnet> {
    let mut routed = Vec::new();
    for plugin in &list.plugins {
        let is_on = |key| get(plugin, key) == Some(&Value::Bool(true));
        let bridge = match kind(plugin) {
            "bridge" if is_on("isGateway") || is_on("isDefaultGateway") => {
                Some(text(plugin, "bridge").unwrap_or(DEFAULT_BRIDGE).to_owned())
            }
            "ptp" => None,
            _ => continue,
        };
        let Some(ipam) = get(plugin, "ipam").and_then(Value::as_object) else { continue };
        let written = ranges(ipam).chain([ipam]).filter_map(|range| text(range, "subnet"));
        let subnets = written.filter_map(|subnet| subnet.parse().ok());
        routed.extend(subnets.map(|subnet| RoutedSubnet { subnet, bridge: bridge.clone() }));
    }
    routed
}

fn ranges(ipam: &Object) -> impl Iterator<Item = &Object> {
    items(get(ipam, "ranges")).flat_map(|set| items(Some(set))).filter_map(Value::as_object)
}

fn unknown<'a>(section: &'a Object, known: &'a str) -> impl Iterator<Item = &'a String> {
    section.keys().filter(move |key| {
        !known.split(' ').chain(COMMON.split(' ')).any(|it| it.eq_ignore_ascii_case(key))
    })
}

fn get<'a>(object: &'a Object, key: &str) -> Option<&'a Value> {
    object.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}

fn text<'a>(object: &'a Object, key: &str) -> Option<&'a str> {
    get(object, key).and_then(Value::as_str).filter(|text| !text.is_empty())
}

fn kind(plugin: &Object) -> &str {
    text(plugin, "type").unwrap_or_default()
}

fn items(list: Option<&Value>) -> impl Iterator<Item = &Value> {
    list.and_then(Value::as_array).into_iter().flatten()
}
