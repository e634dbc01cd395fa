//! A group's network.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Network {
    pub mode: NetworkMode,
    /// By label.
    pub ports: BTreeMap<String, Port>,
    pub hostname: Option<Text>,
    pub dns: Option<Dns>,
    /// For `CNI_ARGS`. Keys may hold references too.
    pub cni_args: BTreeMap<String, Text>,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            mode: NetworkMode::Host,
            ports: BTreeMap::new(),
            hostname: None,
            dns: None,
            cni_args: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NetworkMode {
    Host,
    Bridge,
    None,
    /// The CNI network of this name.
    Cni(String),
}

impl NetworkMode {
    /// Whether an allocation in this mode has an address of its own.
    pub fn has_address(&self) -> bool {
        !matches!(self, Self::Host | Self::None)
    }
}

impl fmt::Display for NetworkMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Bridge => f.write_str("bridge"),
            Self::None => f.write_str("none"),
            Self::Cni(name) => write!(f, "cni/{name}"),
        }
    }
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
pub struct Dns<T = Text> {
    pub servers: Vec<T>,
    pub searches: Vec<T>,
    pub options: Vec<T>,
}

/// The `CNI_ARGS` that a node sets, and a job cannot.
pub const OWN_CNI_ARGS: [&str; 5] =
    ["NOMAD_REGION", "NOMAD_NAMESPACE", "NOMAD_JOB_ID", "NOMAD_GROUP_NAME", "NOMAD_ALLOC_ID"];

/// Why a key and its value cannot be part of `CNI_ARGS`.
pub fn cni_arg_fault(key: &str, value: &str) -> Option<&'static str> {
    if key.contains(';') || value.contains(';') {
        Some("holds \";\", which separates one argument from the next")
    } else if key.is_empty() || key.contains('=') {
        Some("needs a key without \"=\"")
    } else {
        (key.contains('\0') || value.contains('\0')).then_some("holds a NUL character")
    }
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
