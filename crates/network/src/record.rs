//! What is asked for, and the two records that the caller stores.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Error;

pub(crate) const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub alloc_id: String,
    pub mode: Mode,
    /// Nothing is published in mode `None`.
    pub ports: Vec<PortMapping>,
    /// `CNI_ARGS`.
    pub args: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mode {
    Bridge,
    /// A namespace with only loopback.
    None,
    /// The network of this name in `cni_config_dir`.
    Cni(String),
}

/// A port to publish, for TCP and UDP.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortMapping {
    pub host_ip: IpAddr,
    /// Also on every other local address of both families, including 127.0.0.1.
    pub everywhere: bool,
    pub host_port: u16,
    pub container_port: u16,
}

/// All that is needed to make a sandbox, or to remove any part of one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    pub(crate) version: u32,
    pub(crate) boot_id: String,
    pub(crate) namespace_owner: NamespaceOwner,
    pub(crate) namespace: PathBuf,
    pub(crate) list: cni::NetworkList,
    pub(crate) arguments: cni::Attachment,
    /// By plugin type.
    pub(crate) implementations: cni::Sources,
    /// Whether the list is an operator's, and not one of the built-in modes'.
    pub(crate) configured: bool,
    /// Where programs find the plugins that they delegate to.
    pub(crate) plugin_path: Vec<PathBuf>,
    pub(crate) ports: Vec<PortMapping>,
}

/// Who makes and removes the namespace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NamespaceOwner {
    Agent,
    Other,
}

impl Intent {
    /// The path of the network namespace that tasks join.
    pub fn namespace(&self) -> &Path {
        &self.namespace
    }

    /// Whether it rests on an operator's file and programs, with which DEL may never succeed.
    pub fn is_configured(&self) -> bool {
        self.configured
    }

    /// The version that its result is in.
    pub fn cni_version(&self) -> cni::Version {
        self.list.cni_version
    }
}

/// A sandbox that was made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub(crate) version: u32,
    pub(crate) namespace_cookie: u64,
    /// The last plugin's CNI result.
    pub result: cni::Success,
    /// The interface inside; none if there is only loopback.
    pub interface: Option<String>,
    pub ipv4: Option<Ipv4Addr>,
    pub ipv6: Option<Ipv6Addr>,
    /// What may keep it from working, each with the cure. Show these to the operator.
    pub warnings: Vec<String>,
}

pub(crate) fn check_version(version: u32) -> Result<(), Error> {
    if version > VERSION { Err(Error::Newer(version)) } else { Ok(()) }
}
