//! Who listens on a port, inside a sandbox and on the host.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use linux::netns::Namespace;
use netlink::diag;

use crate::{Error, Intent, PortMapping, Protocol};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listener {
    pub protocol: Protocol,
    pub address: IpAddr,
    pub port: u16,
}

/// The TCP listeners and unconnected UDP sockets of a namespace, sorted.
pub fn listeners(namespace: &Path) -> Result<Vec<Listener>, Error> {
    let open = Namespace::open(namespace)?.ok_or_else(|| Error::NoNamespace(namespace.into()))?;
    let mut found: Vec<_> = (open.run(diag::listeners)??.into_iter())
        .map(|it| Listener { protocol: it.protocol, address: it.address, port: it.port })
        .collect();
    found.sort();
    found.dedup();
    Ok(found)
}

/// Fails if publishing would take a host program's traffic. Gives a warning if it cannot tell.
pub(crate) fn refuse_clashes(intent: &Intent) -> Result<Option<String>, Error> {
    if intent.ports.is_empty() || !intent.list.has_capability(crate::plan::PORT_MAPPINGS) {
        return Ok(None);
    }
    let sockets = match diag::listeners() {
        Ok(sockets) => sockets,
        Err(error) => {
            return Ok(Some(format!("ports may clash with the host's programs: {error}")));
        }
    };
    let ipv6 = has_ipv6(intent);
    let clash = sockets.iter().find(|it| intent.ports.iter().any(|port| clashes(port, ipv6, it)));
    clash.map_or(Ok(None), |socket| {
        Err(Error::PortInUse {
            protocol: socket.protocol,
            address: SocketAddr::new(socket.address, socket.port),
            holder: process_with(socket.inode).unwrap_or_else(|| "a program on the host".into()),
        })
    })
}

/// The bridge has a range set for each family.
fn has_ipv6(intent: &Intent) -> bool {
    let mut ipams = intent.list.plugins.iter().filter_map(|plugin| plugin.get("ipam"));
    ipams.any(|ipam| ipam["ranges"].get(1).is_some())
}

fn clashes(port: &PortMapping, ipv6: bool, socket: &diag::Listener) -> bool {
    if socket.port != port.host_port {
        return false;
    }
    let address = socket.address;
    if port.everywhere {
        return address.is_ipv4() || socket.dual_stack || (ipv6 && !address.is_loopback());
    }
    let covers = address.is_unspecified() && address.is_ipv4() == port.host_ip.is_ipv4();
    address == port.host_ip || covers || socket.dual_stack
}

/// Looks through every process's descriptors, so it is for error messages only.
fn process_with(inode: u32) -> Option<String> {
    let socket = format!("socket:[{inode}]");
    fs::read_dir("/proc").ok()?.flatten().find_map(|process| {
        let pid: u32 = process.file_name().to_str()?.parse().ok()?;
        let mut descriptors = fs::read_dir(process.path().join("fd")).ok()?.flatten();
        descriptors.find(|fd| fs::read_link(fd.path()).is_ok_and(|it| it == Path::new(&socket)))?;
        let name = fs::read_to_string(process.path().join("comm")).ok()?;
        Some(format!("{} (pid {pid})", name.trim()))
    })
}
