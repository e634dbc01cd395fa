//! The checked configuration, with every default applied.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::{Ipv4Net, Ipv6Net};
use model::{Capacity, CoreSet, DockerPolicy, DriverPolicy, HostVolume, Isolation};

use crate::Http;
use crate::networks::Networking;

/// An agent that can run.
#[derive(Clone, Debug)]
pub struct Config {
    /// `None` stands for the machine's host name.
    pub name: Option<String>,
    pub region: String,
    pub datacenter: String,
    /// Absolute. `None` only in dev mode.
    pub data_dir: Option<PathBuf>,
    pub log_level: LogLevel,
    pub log_json: bool,
    pub http: Http,
    pub consul: crate::ConsulApi,
    /// `None` if the files do not say, which is off unless the store has been bootstrapped.
    pub access_control: Option<bool>,
    /// How long a token may be made to last.
    pub token_lifetimes: RangeInclusive<Duration>,
    /// `None` if the API is plain HTTP.
    pub tls: Option<crate::Tls>,
    pub is_server: bool,
    /// `None` on an agent that stands alone, which is then a server.
    pub cluster: Option<crate::Cluster>,
    pub retention: model::Retention,
    pub graces: model::Graces,
    pub mesh: model::MeshSettings,
    pub overlay: Option<model::overlay::Settings>,
    pub telemetry: metrics::Settings,
    /// `None` on a server that runs no tasks.
    pub client: Option<Client>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
    Off,
}

#[derive(Clone, Debug)]
pub struct Client {
    /// Absolute. `None` stands for a folder under `data_dir`.
    pub alloc_dir: Option<PathBuf>,
    /// Absolute. `None` stands for a folder under `data_dir`.
    pub state_dir: Option<PathBuf>,
    /// Empty when the node has no class.
    pub node_class: String,
    pub node_pool: String,
    pub meta: BTreeMap<String, String>,
    /// What [`Client::networks`] chooses addresses by.
    pub(crate) networking: Networking,
    /// Whether ports are published on every local address. False once there is a `host_network`.
    pub bind_wildcard: bool,
    /// What is kept back from tasks. Reserved ports come with [`Client::networks`].
    pub reserved: Capacity,
    /// The cores that tasks may be given. `None` stands for all of the machine's.
    pub reservable_cores: Option<CoreSet>,
    /// Cores that no task is given, and whose time is kept back too.
    pub reserved_cores: CoreSet,
    pub host_volumes: BTreeMap<String, HostVolume>,
    pub dynamic_ports: RangeInclusive<u16>,
    pub bridge: Bridge,
    /// Where DNS is served on loopback, if it is.
    pub dns_port: Option<u16>,
    /// Absolute, in the order that they are searched.
    pub cni_path: Vec<PathBuf>,
    /// Absolute.
    pub cni_config_dir: PathBuf,
    /// In MHz. `None`, here and in the next two, leaves the figure to be detected.
    pub cpu_total_compute: Option<u64>,
    pub memory_total_mb: Option<u64>,
    pub disk_total_mb: Option<u64>,
    pub max_kill_timeout: Duration,
    pub disable_remote_exec: bool,
    pub garbage: Garbage,
    /// A path from the cgroup root with no leading slash and no `..`. `None` leaves the default.
    pub cgroup_parent: Option<String>,
    pub artifact: model::artifact::Limits,
    pub raw_exec: DriverPolicy,
    pub exec: DriverPolicy,
    pub docker: DockerPolicy,
    pub isolation: Isolation,
}

/// When a node removes the files of finished allocations.
#[derive(Clone, Copy, Debug)]
pub struct Garbage {
    pub interval: Duration,
    pub max_allocs: usize,
    pub disk_percent: u64,
    pub inode_percent: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bridge {
    pub name: String,
    pub subnet: Ipv4Net,
    pub subnet_ipv6: Option<Ipv6Net>,
    pub hairpin: bool,
}

impl Config {
    pub fn has_access_control(&self) -> bool {
        self.access_control == Some(true)
    }
}
