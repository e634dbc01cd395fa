//! The `service` and `check` blocks of a job.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{CheckStatus, TaskName, Text};

pub const SERVICE_NAME_RULE: &str =
    "Use at most 63 letters, digits and dashes, with no dash at either end.";

/// A service's name is one label in DNS.
pub fn is_service_name(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        && name.trim_matches('-') == name
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub name: Text,
    pub provider: Provider,
    /// A label or a number.
    pub port: Option<Text>,
    pub address_mode: AddressMode,
    pub address: Option<Text>,
    /// For a group's service: the one task that serves it.
    pub task: Option<TaskName>,
    pub tags: Vec<Text>,
    pub canary_tags: Vec<Text>,
    pub meta: BTreeMap<String, Text>,
    pub canary_meta: BTreeMap<String, Text>,
    pub tagged_addresses: BTreeMap<String, Text>,
    pub weights: Weights,
    /// What its checks' were merged over; only theirs take effect.
    pub on_update: OnUpdate,
    pub checks: Vec<Check>,
}

impl Service {
    pub fn has_proxy(&self, proxy: &crate::Proxy) -> bool {
        self.name.raw() == proxy.service && self.port == proxy.service_port
    }
}

crate::words! {
    /// Both are served by the one catalog. Only the first has namespaces.
    Provider { Nomad = "nomad", Consul = "consul" }
}

crate::words! {
    AddressMode {
        Auto = "auto",
        Host = "host",
        Alloc = "alloc",
        AllocIpv6 = "alloc_ipv6",
        Driver = "driver",
    }
}

crate::words! {
    OnUpdate {
        RequireHealthy = "require_healthy",
        IgnoreWarnings = "ignore_warnings",
        Ignore = "ignore",
    }
}

/// An instance's share of the traffic, by its health.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weights {
    pub passing: u16,
    pub warning: u16,
}

impl Default for Weights {
    fn default() -> Self {
        Self { passing: 1, warning: 1 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: Text,
    pub notes: String,
    pub probe: Probe,
    /// `None` is the service's.
    pub port: Option<Text>,
    /// `None` is the service's `address` if it has one, and else `host`.
    pub address_mode: Option<AddressMode>,
    /// The task that runs its script, and that it restarts. `None` is the service's.
    pub task: Option<TaskName>,
    pub interval: Duration,
    pub timeout: Duration,
    pub initial_status: Option<CheckStatus>,
    pub thresholds: Thresholds,
    pub restart: Option<CheckRestart>,
    pub on_update: OnUpdate,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    Tcp,
    Http { tls: Option<CheckTls>, request: HttpRequest },
    Grpc { tls: Option<CheckTls>, service: Text },
    Script { command: Text, args: Vec<Text> },
}

impl Probe {
    /// The check's `type`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Http { .. } => "http",
            Self::Grpc { .. } => "grpc",
            Self::Script { .. } => "script",
        }
    }

    pub fn tls(&self) -> Option<&CheckTls> {
        match self {
            Self::Http { tls, .. } | Self::Grpc { tls, .. } => tls.as_ref(),
            Self::Tcp | Self::Script { .. } => None,
        }
    }

    /// The same, with each text replaced.
    pub fn resolve(&self, resolve: impl Fn(&Text) -> Text) -> Self {
        let list = |texts: &[Text]| texts.iter().map(&resolve).collect::<Vec<_>>();
        let tls = self.tls().map(|tls| CheckTls {
            server_name: tls.server_name.as_ref().map(&resolve),
            skip_verify: tls.skip_verify,
        });
        match self {
            Self::Tcp => Self::Tcp,
            Self::Grpc { service, .. } => Self::Grpc { tls, service: resolve(service) },
            Self::Script { command, args } => {
                Self::Script { command: resolve(command), args: list(args) }
            }
            Self::Http { request: HttpRequest { method, path, headers, body }, .. } => {
                let headers = headers.iter().map(|(name, it)| (name.clone(), list(it))).collect();
                let (method, path, body) = (method.clone(), resolve(path), resolve(body));
                Self::Http { tls, request: HttpRequest { method, path, headers, body } }
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    pub path: Text,
    pub headers: BTreeMap<String, Vec<Text>>,
    pub body: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckTls {
    pub server_name: Option<Text>,
    pub skip_verify: bool,
}

/// How many results in a row change a check's status. Zero is as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thresholds {
    pub passing: u32,
    /// Zero is as `critical`.
    pub warning: u32,
    pub critical: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckRestart {
    /// At least one.
    pub limit: u32,
    pub grace: Duration,
    pub ignore_warnings: bool,
}

/// A group's services and its tasks', as a node is told of them. Every edit applies in place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Services {
    /// Each with the task in whose block it stands.
    pub all: Vec<(Option<TaskName>, Service)>,
    /// The group's over the job's, which the group's own services can refer to.
    pub meta: BTreeMap<String, Text>,
}
