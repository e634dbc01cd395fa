//! What can be told from a plugin's configuration without running it.
//!
//! The specification has plugins pass over keys that they do not know, which hides a misspelt one.

use std::path::{Path, PathBuf};

use cni::{NetworkList, Object};
use serde_json::Value;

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
                let ranges = items(get(ipam, "ranges")).flat_map(|set| items(Some(set)));
                sections.extend(ranges.filter_map(Value::as_object).map(|it| (manager, it, RANGE)));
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
    managers.filter(|ipam| kind(ipam) == "host-local").map(|ipam| {
        let parent = get(ipam, "dataDir").and_then(Value::as_str).filter(|it| !it.is_empty());
        Path::new(parent.unwrap_or(DEFAULT_FOLDER)).join(&list.name)
    })
}

fn unknown<'a>(section: &'a Object, known: &'a str) -> impl Iterator<Item = &'a String> {
    section.keys().filter(move |key| {
        !known.split(' ').chain(COMMON.split(' ')).any(|it| it.eq_ignore_ascii_case(key))
    })
}

fn get<'a>(object: &'a Object, key: &str) -> Option<&'a Value> {
    object.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}

fn kind(plugin: &Object) -> &str {
    get(plugin, "type").and_then(Value::as_str).unwrap_or_default()
}

fn items(list: Option<&Value>) -> impl Iterator<Item = &Value> {
    list.and_then(Value::as_array).into_iter().flatten()
}
