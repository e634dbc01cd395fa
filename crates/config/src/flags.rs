//! The agent's command line, which is merged over every file.

use std::path::PathBuf;

use crate::merged::{Merged, Setting, Value};
use crate::origin::Origin;

#[derive(Clone, Debug, Default)]
pub struct Flags {
    /// Enables the server, the client and `raw_exec`, and makes `data_dir` optional.
    pub dev: bool,
    pub server: bool,
    pub client: bool,
    pub data_dir: Option<PathBuf>,
    pub bind: Option<String>,
    pub node_name: Option<String>,
    pub datacenter: Option<String>,
    pub region: Option<String>,
    pub log_level: Option<String>,
    pub log_json: bool,
    pub acl_enabled: bool,
    pub network_interface: Option<String>,
    pub node_class: Option<String>,
    pub node_pool: Option<String>,
    pub servers: Vec<String>,
    pub meta: Vec<(String, String)>,
}

impl Flags {
    pub(crate) fn merge_into(&self, merged: &mut Merged) {
        let data_dir = self.data_dir.as_ref().map(|dir| dir.to_string_lossy().into_owned());
        let texts = [
            ("-data-dir", "data_dir", &data_dir),
            ("-bind", "bind_addr", &self.bind),
            ("-node", "name", &self.node_name),
            ("-dc", "datacenter", &self.datacenter),
            ("-region", "region", &self.region),
            ("-log-level", "log_level", &self.log_level),
            ("-network-interface", "client.network_interface", &self.network_interface),
            ("-node-class", "client.node_class", &self.node_class),
            ("-node-pool", "client.node_pool", &self.node_pool),
        ];
        let switches = [
            ("-server", "server.enabled", self.server || self.dev),
            ("-client", "client.enabled", self.client || self.dev),
            ("-acl-enabled", "acl.enabled", self.acl_enabled),
            ("-log-json", "log_json", self.log_json),
        ];
        let mut set = |flag, key: &str, value| {
            merged.values.insert(key.to_owned(), Setting { value, origin: Origin::Flag(flag) });
        };
        for (flag, key, text) in texts {
            if let Some(text) = text.as_ref().filter(|text| !text.is_empty()) {
                set(flag, key, Value::Text(text.clone()));
            }
        }
        for (flag, key, _) in switches.into_iter().filter(|(_, _, on)| *on) {
            set(flag, key, Value::Bool(true));
        }
        if !self.servers.is_empty() {
            set("-servers", "client.servers", Value::List(self.servers.clone()));
        }
        for (key, text) in &self.meta {
            set("-meta", &format!("client.meta.{key}"), Value::Text(text.clone()));
        }
    }
}
