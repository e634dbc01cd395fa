//! Port mappings, and their form as map elements.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use netlink::nft::{Element, Set};
use netlink::{Family, octets};
use serde::Deserialize;

use crate::Error;
use crate::host::elements::{TCP, UDP, port_key, target_value};
use crate::host::layout;

/// One entry of `runtimeConfig.portMappings`.
#[derive(Deserialize)]
pub(super) struct Requested {
    #[serde(rename = "hostport")]
    host_port: u16,
    #[serde(rename = "containerport")]
    container_port: u16,
    protocol: Option<String>,
    #[serde(rename = "hostip")]
    host_ip: Option<IpAddr>,
}

const PROTOCOLS: [(&str, u8); 3] = [("tcp", TCP), ("udp", UDP), ("sctp", 132)];

/// A mapping in one family.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Mapping {
    /// None is every local address.
    pub(super) host_ip: Option<IpAddr>,
    pub(super) protocol: u8,
    pub(super) host_port: u16,
    pub(super) target: SocketAddr,
}

impl Requested {
    /// The mapping to this address of the container, if its family is asked for.
    pub(super) fn towards(&self, container: IpAddr) -> Result<Option<Mapping>, Error> {
        let name = self.protocol.as_deref().unwrap_or("tcp");
        let known = PROTOCOLS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let (_, protocol) =
            known.ok_or_else(|| Error::Config(format!("{name:?} is not tcp, udp or sctp")))?;
        if self.host_port == 0 || self.container_port == 0 {
            return Err(Error::Config("hostPort and containerPort must be above 0".into()));
        }
        if self.host_ip == Some(Ipv6Addr::LOCALHOST.into()) {
            return Err(Error::Config("Linux cannot forward from ::1; use 127.0.0.1".into()));
        }
        let wanted = self.host_ip.is_none_or(|ip| ip.is_ipv4() == container.is_ipv4());
        Ok(wanted.then_some(Mapping {
            host_ip: self.host_ip.filter(|ip| !ip.is_unspecified()),
            protocol: *protocol,
            host_port: self.host_port,
            target: SocketAddr::new(container, self.container_port),
        }))
    }
}

impl Mapping {
    pub(super) fn family(&self) -> Family {
        Family::of(self.target.ip())
    }

    pub(super) fn set(&self) -> Set {
        match self.host_ip {
            Some(_) => layout::ports(self.family()),
            None => layout::wildcard_ports(self.family()),
        }
    }

    /// The key of a wildcard mapping, and the end of any other's.
    pub(super) fn port_key(&self) -> Vec<u8> {
        port_key(self.protocol, self.host_port)
    }

    pub(super) fn key(&self) -> Vec<u8> {
        [self.host_ip.map(octets).unwrap_or_default(), self.port_key()].concat()
    }

    pub(super) fn element(&self, comment: &str) -> Element {
        Element { key: self.key(), value: target_value(self.target), comment: comment.to_owned() }
    }

    pub(super) fn is_on_loopback(&self) -> bool {
        self.family() == Family::V4 && self.host_ip.is_none_or(|ip| ip.is_loopback())
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = PROTOCOLS.iter().find(|(_, it)| *it == self.protocol).map_or("", |it| it.0);
        write!(f, "{name} port {}", self.host_port)?;
        self.host_ip.map_or(Ok(()), |ip| write!(f, " of {ip}"))
    }
}
