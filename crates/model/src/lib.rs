//! Domain types and their rules. Internal to Bowline.
//!
//! These types are strict, and their JSON is the stored form. Nomad's JSON stays in `api`.

mod allocation;
pub mod artifact;
mod catalog;
mod change;
mod constraint;
mod cores;
mod deployment;
mod dispatch;
pub mod driver;
pub mod driver_docker;
mod driver_policy;
mod duration;
mod evaluation;
mod id;
mod job;
mod lifecycle;
mod listing;
mod mesh;
mod moving;
mod network;
mod node;
pub mod overlay;
mod partition;
mod periodic;
mod policy;
mod port_set;
mod preference;
pub mod protocol;
mod question;
mod resources;
mod retention;
mod service;
mod signal;
mod standing;
mod status;
mod template;
mod text;
mod variable;
pub mod variables;
mod version;
mod volume;
mod word;

pub use allocation::{AllocatedPort, Allocation, Desired, Grant, Rescheduling};
pub use catalog::{
    Catalog, CatalogChanges, CheckState, CheckStatus, Instance, Registration, choose,
    host_and_port, tags_by_name,
};
pub use change::{AllocSpec, ServerOnly, Shape, TaskShape, TaskTuning, classify};
pub use constraint::{Constraint, Operator};
pub use cores::{CoreSet, InvalidCores, MAX_CORES, NodeCores, TaskCores};
pub use deployment::{
    Deployment, DeploymentStatus, GroupRollout, Health, HealthCheck, HealthTest, Role, Trial,
    UpdatePolicy,
};
pub use dispatch::{InvalidPayload, Origin, Parameterized, Payload, PayloadRule};
pub use driver::{Capability, Driver, NamespaceMode};
pub use driver_policy::{DockerPolicy, DriverPolicy, Isolation, StrayPolicy};
pub use duration::{InvalidDuration, format_duration, parse_duration};
pub use evaluation::{EvalStatus, Evaluation, PlacementFailure, Trigger};
pub use id::{
    AllocId, ClusterId, DeploymentId, EvalId, GroupName, InvalidName, JobId, NodeId, PartitionName,
    TaskName, TokenId, random_seed,
};
pub use jiff::Timestamp;
pub use job::{Group, Job, JobKind, JobVersion, LogLimits, Task};
pub use lifecycle::{Action, Hook, Lifecycle};
pub use listing::{KeyValue, Listing, MAX_KEY_BYTES, MAX_VALUE_BYTES, NodeListing, Outlook};
pub use mesh::{
    ANY_SERVICE, Certificate, CertificateRequest, ExposedPath, Intention, Intentions, MeshSettings,
    PROXY_PREFIX, Proxy, ProxyAddress, Upstream, Verdict,
};
pub use moving::{DisconnectPolicy, MigrateCheck, MigratePolicy, Reconcile};
pub use network::{
    Dns, HOSTNAME_RULE, Network, NetworkMode, OWN_CNI_ARGS, Port, cni_arg_fault, is_hostname,
    is_resolver_word,
};
pub use node::{Capacity, CniNetworks, HostNetwork, Node, NodeEvents, Support};
pub use partition::{ALL_POOLS, Partition, PartitionKind};
pub use periodic::Periodic;
pub use policy::{DelayFunction, ReschedulePolicy, RestartMode, RestartPolicy};
pub use port_set::{InvalidPorts, PortSet};
pub use preference::{Affinity, Preferences, SpreadRule, SpreadTarget};
pub use question::{Answer, Asker, Query, Question, readable_paths};
pub use resources::{DiskHandover, MemoryMax, Resources};
pub use retention::{Keep, Retention};
pub use service::{
    AddressMode, Check, CheckRestart, CheckTls, HttpRequest, OnUpdate, Probe, Provider,
    SERVICE_NAME_RULE, Service, Services, Thresholds, Weights, is_service_name,
};
pub use signal::Signal;
pub use standing::{Drain, DrainStatus, Graces, NodeStatus, Standing};
pub use status::{
    AllocAddress, AllocStatus, ClientStatus, EventKind, TaskEvent, TaskExit, TaskPhase, TaskState,
};
pub use template::{ChangeScript, OnChange, OutsideTask, TaskPath, Template, TemplateSource, Wait};
pub use text::Text;
pub use variable::{InvalidPath, Items, VariableHeader, VariableId};
pub use version::{VersionRange, VersionSyntax};
pub use volume::{HostVolume, Volume, VolumeMount, mount_point};
pub use word::Word;
use word::words;

use serde::{Deserialize, Serialize};

/// The number of a commit to the server's store; also `X-Nomad-Index`.
pub type Index = u64;

/// The name of the default namespace, node pool and host network.
pub const DEFAULT: &str = "default";

/// The Nomad release whose job files and API Bowline follows.
pub const NOMAD_VERSION: &str = "1.11.3";

/// When a record was made and last changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamps {
    pub create_index: Index,
    pub modify_index: Index,
    pub create_time: Timestamp,
    pub modify_time: Timestamp,
}

impl Stamps {
    /// Records a write. The first one is the creation.
    pub fn touch(&mut self, index: Index, now: Timestamp) {
        if self.create_index == 0 {
            (self.create_index, self.create_time) = (index, now);
        }
        (self.modify_index, self.modify_time) = (index, now);
    }
}
