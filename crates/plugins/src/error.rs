//! Why a plugin fails.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use cni::{Code, PluginError};
use ipnet::IpNet;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kernel(#[from] netlink::Error),
    #[error(transparent)]
    Namespace(#[from] linux::netns::Error),
    /// From the runtime, or from a plugin that was delegated to.
    #[error(transparent)]
    Relayed(#[from] PluginError),
    #[error("cannot {operation} {}: {cause}", path.display())]
    File { operation: &'static str, path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Config(String),
    #[error("{0} is not supported; remove it from the network's configuration")]
    Unsupported(&'static str),
    #[error("there is no {0}; set master to an interface that exists")]
    NoMaster(String),
    #[error("CNI_NETNS must be a container's network namespace, and {0:?} is not")]
    NotASandbox(PathBuf),
    #[error("{0} was written by a newer Bowline; run that version")]
    Newer(String),
    #[error("another program keeps changing the nftables ruleset; try again")]
    Contended,
    #[error("interface {0} exists and is not a bridge; choose another name for the bridge")]
    NotABridge(String),
    #[error(
        "interface {} is not a VXLAN device, and the overlay needs its name; rename it",
        crate::Tunnel::DEVICE
    )]
    TunnelNameTaken,
    #[error(
        "the overlay needs UDP port {}, which is in use; stop the program that has it",
        crate::Tunnel::PORT
    )]
    TunnelPortTaken,
    #[error("interface {0} already exists in the container")]
    InterfaceExists(String),
    #[error("interface {0} vanished while it was being set up")]
    Vanished(String),
    #[error("interface {0} did not come up")]
    NoCarrier(String),
    #[error("another machine on the link has address {0}; take it out of the network's ranges")]
    InUseOnLink(IpAddr),
    /// What CHECK found.
    #[error("{0}")]
    Changed(String),
    #[error("{failure}; undoing it failed too: {undoing}")]
    NotUndone { failure: Box<Self>, undoing: Box<Self> },
    #[error("bridge {bridge} already has address {found}; remove it, or set forceAddress")]
    OtherGateway { bridge: String, found: IpNet },
    #[error("no address is free in {0}; stop a workload, or use a larger subnet")]
    Exhausted(String),
    #[error("address {0} was asked for, but is leased to another container")]
    Taken(IpAddr),
    #[error("container {container} already holds address {address}; delete that attachment first")]
    Duplicate { container: String, address: IpAddr },
    #[error("{port} is already published by {holder}; stop that workload, or use another port")]
    PortHeld { port: String, holder: String },
}

impl Error {
    pub(crate) fn file(operation: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { operation, path: path.to_owned(), cause }
    }

    /// For CHECK.
    pub(crate) fn expect(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::Changed(otherwise())) }
    }

    pub(crate) fn after_undoing(self, outcome: Result<(), Self>) -> Self {
        match outcome {
            // An IPAM plugin that refuses its configuration refuses DEL in the same words.
            Err(undoing) if undoing.to_string() != self.to_string() => {
                Self::NotUndone { failure: self.into(), undoing: undoing.into() }
            }
            _ => self,
        }
    }

    /// For STATUS.
    pub(crate) fn unavailable(self) -> PluginError {
        match self {
            Self::Relayed(inner) => inner,
            // Waiting would not mend these.
            Self::Config(_) | Self::Unsupported(_) => self.into(),
            own => PluginError::new(Code::UNAVAILABLE, own),
        }
    }

    /// Refuses the first option that is set.
    pub(crate) fn refuse(options: &[(&'static str, bool)]) -> Result<(), Self> {
        options
            .iter()
            .find(|(_, set)| *set)
            .map_or(Ok(()), |(name, _)| Err(Self::Unsupported(name)))
    }
}

impl From<Error> for PluginError {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::Relayed(inner) => inner.code,
            Error::Contended => Code::TRY_AGAIN,
            Error::File { .. } => Code::IO,
            Error::Config(_) | Error::NoMaster(_) => Code::INVALID_CONFIG,
            Error::Unsupported(_) => Code::UNSUPPORTED_FIELD,
            Error::NotASandbox(_) => Code::INVALID_NAMESPACE,
            _ => Code::OTHER,
        };
        Self::new(code, error)
    }
}
