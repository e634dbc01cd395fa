//! Why a sandbox cannot be made or removed.

use std::io;
use std::net::IpAddr;
use std::path::PathBuf;

use crate::Protocol;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kernel(#[from] netlink::Error),
    #[error(transparent)]
    Namespace(#[from] linux::netns::Error),
    #[error(transparent)]
    Cni(#[from] cni::Error),
    #[error(transparent)]
    Host(#[from] plugins::Error),
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot make the link {}: {cause}", path.display())]
    Link { path: PathBuf, cause: io::Error },
    #[error("CNI network {network:?} cannot be used: {why}")]
    Unusable { network: String, why: String },
    #[error("{0:?} cannot name a network namespace")]
    BadId(String),
    #[error("this network record has version {0}, from a newer Bowline; run that version")]
    Newer(u32),
    #[error("{} has format version {found}; run the newer Bowline that wrote it", path.display())]
    NewerFile { path: PathBuf, found: u64 },
    #[error("network namespace {} exists already; delete that sandbox first", .0.display())]
    Exists(PathBuf),
    #[error("{} already has {ifname}; delete that first, or use another name", namespace.display())]
    InterfaceExists { namespace: PathBuf, ifname: String },
    #[error("{} is the host's own network namespace; make another", .0.display())]
    HostNamespace(PathBuf),
    #[error("there is no network namespace at {}", .0.display())]
    NoNamespace(PathBuf),
    #[error(
        "port {port} is on the IPv6 address {address}, but the bridge has only IPv4; \
         set bridge_network_subnet_ipv6, or use a host network with an IPv4 address"
    )]
    NeedsIpv6 { address: IpAddr, port: u16 },
    #[error(
        "{holder} already listens on {protocol} {address}, and publishing that port would take \
         its traffic; stop it, or use another port"
    )]
    PortInUse { protocol: Protocol, address: std::net::SocketAddr, holder: String },
    #[error(
        "the bridge's subnet {subnet} needs {address} for itself, but a workload of an earlier \
         subnet holds it; stop that workload, or choose a subnet that does not overlap the old one"
    )]
    SubnetClash { subnet: ipnet::IpNet, address: IpAddr },
    #[error("the node has no subnet of the overlay: {0}")]
    NoOverlay(String),
    #[error("{}", .0.iter().map(Self::to_string).collect::<Vec<_>>().join("; and "))]
    Several(Vec<Error>),
}

impl Error {
    /// Fails with all of the errors, if there are any.
    pub(crate) fn gather(errors: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        let mut errors: Vec<_> = errors.into_iter().collect();
        match errors.len() {
            0 => Ok(()),
            1 => Err(errors.remove(0)),
            _ => Err(Self::Several(errors)),
        }
    }
}
