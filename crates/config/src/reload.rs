//! What a running agent can take from files that have changed.

use std::collections::{BTreeMap, BTreeSet};

use crate::Client;
use crate::merged::{Merged, Value};

/// Besides the `host_network` blocks. [`Client::reloaded`] must agree with this.
const RELOADABLE: &[&str] = &[
    "log_level",
    "tls.ca_file",
    "tls.cert_file",
    "tls.key_file",
    "tls.tls_min_version",
    "tls.verify_https_client",
    "client.cni_path",
    "client.cni_config_dir",
    "client.network_interface",
    "client.preferred_address_family",
    "client.bind_wildcard_default_host_network",
    "client.reserved.reserved_ports",
];

/// The settings that only a restart of the agent can change, by dotted key.
#[derive(Debug)]
pub struct Fixed(BTreeMap<String, Value>);

impl Fixed {
    pub(crate) fn of(merged: Merged) -> Self {
        let fixed = merged.values.into_iter().filter(|(key, _)| !RELOADABLE.contains(&&**key));
        Self(fixed.map(|(key, setting)| (key, setting.value)).collect())
    }

    /// The keys that were added, removed or changed.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let keys = self.0.keys().chain(other.0.keys());
        keys.filter(|key| self.0.get(*key) != other.0.get(*key)).map(String::as_str).collect()
    }
}

impl Client {
    /// These settings, with those of `newer` that need no restart.
    pub fn reloaded(&self, newer: Self) -> Self {
        let Self { networking, bind_wildcard, cni_path, cni_config_dir, .. } = newer;
        Self { networking, bind_wildcard, cni_path, cni_config_dir, ..self.clone() }
    }
}
