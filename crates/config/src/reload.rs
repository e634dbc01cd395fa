//! What a running agent can take from files that have changed.

use std::collections::{BTreeMap, BTreeSet};

use crate::merged::{Merged, Value};
use crate::{Client, Config, Hidden};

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
pub struct Fixed(BTreeMap<String, Value>);

/// Leaves out the values, which may be secrets.
impl std::fmt::Debug for Fixed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Fixed {
    pub(crate) fn of(merged: Merged, config: &Config) -> Self {
        let fixed = merged.values.into_iter().filter(|(key, _)| !RELOADABLE.contains(&&**key));
        let mut fixed: BTreeMap<_, _> = fixed.map(|(key, setting)| (key, setting.value)).collect();
        // These files count by what they hold.
        let cluster = config.cluster.as_ref();
        let password = cluster.and_then(|it| Some(&it.etcd.as_ref()?.credentials.as_ref()?.1));
        let secret = cluster.map(|it| &it.secret);
        for (key, text) in
            [("cluster_secret_file", secret), ("server.etcd.password_file", password)]
        {
            if let Some((value, Hidden(text))) = fixed.get_mut(key).zip(text) {
                *value = Value::Text(text.clone());
            }
        }
        Self(fixed)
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
