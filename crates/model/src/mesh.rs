//! The service mesh: a service's proxy, who may call whom, and what a node asks of the authority.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{AllocId, NetworkMode, Text};

/// With a service's name, it names the task and the port of its proxy.
pub const PROXY_PREFIX: &str = "connect-proxy-";

/// What `connect.sidecar_service` asks for. It is the driver of a task that Bowline adds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proxy {
    pub service: String,
    /// The service's `port`. With the name, it says which `service` block is meant.
    pub service_port: Option<Text>,
    /// The label of the port on which other proxies reach this one.
    pub port: String,
    pub local_address: IpAddr,
    /// `None` is the service's.
    pub local_port: Option<u16>,
    pub upstreams: Vec<Upstream>,
    pub exposed: Vec<ExposedPath>,
}

impl Proxy {
    /// A service with no port only calls others.
    pub fn takes_calls(&self) -> bool {
        self.local_port.is_some() || self.service_port.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upstream {
    pub service: String,
    pub listen: SocketAddr,
    /// `None` is any.
    pub datacenter: Option<String>,
}

impl Upstream {
    /// Without `NOMAD_`, and in one spelling.
    pub fn variables(&self) -> [(String, String); 3] {
        let (ip, port) = (self.listen.ip(), self.listen.port());
        let ip = if ip.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { ip };
        let address = SocketAddr::new(ip, port).to_string();
        [("IP", ip.to_string()), ("PORT", port.to_string()), ("ADDR", address)]
            .map(|(kind, value)| (format!("UPSTREAM_{kind}_{}", self.service), value))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExposedPath {
    pub path: Text,
    /// A label.
    pub port: String,
    /// `None` is the one that the proxy passes calls to.
    pub local_port: Option<u16>,
    /// The same for all paths of one port.
    #[serde(default)]
    pub is_http2: bool,
}

/// Where an instance's proxy takes calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProxyAddress {
    pub network: NetworkMode,
    /// On its node. It leads nowhere if the network maps no ports.
    pub published: SocketAddr,
    /// On its network, which others may have no route to.
    pub own: Option<SocketAddr>,
}

crate::words! {
    Verdict { Allow = "allow", Deny = "deny" }
}

/// In an intention, stands for every service.
pub const ANY_SERVICE: &str = "*";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intention {
    pub source: String,
    pub destination: String,
    pub verdict: Verdict,
}

/// By destination, then by source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intentions(BTreeMap<String, BTreeMap<String, Verdict>>);

impl Intentions {
    pub fn get(&self, source: &str, destination: &str) -> Option<Verdict> {
        self.0.get(destination)?.get(source).copied()
    }

    pub fn insert(&mut self, Intention { source, destination, verdict }: Intention) {
        self.0.entry(destination).or_default().insert(source, verdict);
    }

    pub fn remove(&mut self, source: &str, destination: &str) {
        self.0.get_mut(destination).map(|sources| sources.remove(source));
        self.0.retain(|_, sources| !sources.is_empty());
    }

    /// Each source, destination and verdict.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str, Verdict)> {
        self.0.iter().flat_map(|(to, sources)| {
            sources.iter().map(move |(from, verdict)| (from.as_str(), to.as_str(), *verdict))
        })
    }

    /// The most exact intention decides, and an exact destination counts for more than a source.
    pub fn judge(&self, source: &str, destination: &str, default: Verdict) -> Verdict {
        let of = |to| self.get(source, to).or_else(|| self.get(ANY_SERVICE, to));
        of(destination).or_else(|| of(ANY_SERVICE)).unwrap_or(default)
    }

    /// The verdict on most who call `destination`, and those who get the other.
    pub fn callers_of(&self, destination: &str, default: Verdict) -> (Verdict, BTreeSet<String>) {
        let usual = self.judge(ANY_SERVICE, destination, default);
        let rules = [destination, ANY_SERVICE].into_iter().filter_map(|to| self.0.get(to));
        let named = rules.flat_map(BTreeMap::keys);
        let others = named.filter(|source| self.judge(source, destination, default) != usual);
        (usual, others.cloned().collect())
    }
}

/// From the server's configuration.
#[derive(Clone, Copy, Debug)]
pub struct MeshSettings {
    pub default_verdict: Verdict,
    pub certificate_lifetime: Duration,
}

/// The private key never leaves its node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CertificateRequest {
    pub alloc: AllocId,
    pub service: String,
    pub public_key: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate {
    pub trust_domain: String,
    pub roots: Vec<String>,
    pub leaf: String,
    pub renew_after: Duration,
}
