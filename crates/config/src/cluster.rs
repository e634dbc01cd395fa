//! How an agent reaches the others.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use diagnostic::Diagnostic;

use crate::http::{Host, parse_advertised, parse_listen, with_port};
use crate::sockaddr::Template;
use crate::{Config, Interface};

pub(crate) const DEFAULT_PORT: u16 = 4647;

/// Text that is never printed.
#[derive(Clone)]
pub struct Hidden(pub String);

impl fmt::Debug for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

#[derive(Clone, Debug)]
pub struct Cluster {
    pub secret: Hidden,
    /// `None` leaves a server's store embedded.
    pub etcd: Option<Etcd>,
    pub(crate) port: u16,
    /// `addresses.rpc`, or else `bind_addr`. With neither, the port is on every IPv4 address.
    pub(crate) listen: Option<Template>,
    pub(crate) advertise: Option<Template>,
    pub(crate) servers: Vec<Template>,
}

#[derive(Clone, Debug)]
pub struct Etcd {
    /// Each is `http://HOST:PORT` or `https://HOST:PORT`. Never empty.
    pub endpoints: Vec<String>,
    /// Ends in `/`.
    pub prefix: String,
    pub ca_file: Option<PathBuf>,
    /// The files of a certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub credentials: Option<(String, Hidden)>,
}

impl Cluster {
    /// The `HOST:PORT` of each server that a client is told to call.
    pub fn servers(&self, interfaces: &[Interface]) -> Result<Vec<String>, Diagnostic> {
        let resolve = |server: &Template| server.resolve(interfaces, parse_advertised);
        self.servers.iter().map(|server| Ok(with_port(resolve(server)?, DEFAULT_PORT))).collect()
    }

    /// Where a server listens, and the `HOST:PORT` that it gives to the others.
    pub fn addresses(
        &self,
        config: &Config,
        interfaces: &[Interface],
    ) -> Result<(Vec<SocketAddr>, String), Diagnostic> {
        let ips = match &self.listen {
            Some(template) => template.resolve(interfaces, parse_listen)?,
            None => vec![Ipv4Addr::UNSPECIFIED.into()],
        };
        let advertised = match &self.advertise {
            Some(template) => template.resolve(interfaces, parse_advertised)?,
            None => (Host::Ip(config.reachable(&ips, interfaces)), None),
        };
        // Every node would route it into its tunnel, and never hear of a better range.
        if let (Some(overlay), (Host::Ip(IpAddr::V4(own)), _)) = (config.overlay, &advertised)
            && overlay.range.contains(own)
        {
            return Err(Diagnostic::error(format!(
                "the overlay's range {} holds this server's address, {own}; \
                 set server.overlay.cidr to a range that no machine uses",
                overlay.range
            )));
        }
        let listen = ips.into_iter().map(|ip| SocketAddr::new(ip, self.port)).collect();
        Ok((listen, with_port(advertised, self.port)))
    }
}
