//! A group's network.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Network {
    pub mode: NetworkMode,
    /// By label.
    pub ports: BTreeMap<String, Port>,
    pub hostname: Option<Text>,
    pub dns: Option<Dns>,
}

impl Default for Network {
    fn default() -> Self {
        Self { mode: NetworkMode::Host, ports: BTreeMap::new(), hostname: None, dns: None }
    }
}

crate::words! {
    NetworkMode { Host = "host", Bridge = "bridge", None = "none" }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Port {
    /// The job's `static`; `None` asks for a dynamic port.
    pub fixed: Option<u16>,
    /// The port inside the namespace; `None` is the host port's number.
    pub to: Option<u16>,
    /// May refer to the node's attributes.
    pub host_network: Text,
    /// Place it even where the port is taken, for programs that use `SO_REUSEPORT`.
    pub ignore_collision: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dns {
    pub servers: Vec<Text>,
    pub searches: Vec<Text>,
    pub options: Vec<Text>,
}

pub const HOSTNAME_RULE: &str =
    "Use at most 64 letters, digits, \"-\" and \"_\", in parts joined by single dots.";

pub fn is_hostname(text: &str) -> bool {
    let legal = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    text.len() <= 64 && text.split('.').all(|label| !label.is_empty() && label.chars().all(legal))
}

/// Whether it stays one word in resolv.conf.
pub fn is_resolver_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic() && !"#;".contains(c))
}
