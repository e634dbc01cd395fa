//! Where the HTTP API listens, and what it is called.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use diagnostic::Diagnostic;

use crate::sockaddr::Template;
use crate::{Config, Interface};

#[derive(Clone, Debug)]
pub struct Http {
    pub port: u16,
    /// `addresses.http`, or else `bind_addr`. With neither, the API is on loopback.
    pub(crate) listen: Option<Template>,
    pub(crate) advertise: Option<Template>,
}

/// Paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
    /// Who must have signed a caller's certificate. `None` asks for none.
    pub client_ca_file: Option<PathBuf>,
    pub only_tls13: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpAddresses {
    /// Never empty.
    pub listen: Vec<SocketAddr>,
    /// `host:port`, where the host may be a name.
    pub advertised: String,
    /// The names, in lower case, that a request's `Host` may give. IP addresses are not listed.
    pub host_names: Vec<String>,
    /// To be shown: the API can be reached from other machines, and has no access control.
    pub warning: Option<Diagnostic>,
}

impl Config {
    pub fn http_addresses(&self, interfaces: &[Interface]) -> Result<HttpAddresses, Diagnostic> {
        let Http { port, listen, advertise } = &self.http;
        let ips = match listen {
            Some(template) => template.resolve(interfaces, parse_listen)?,
            None => vec![Ipv4Addr::LOCALHOST.into()],
        };
        let (host, advertised_port) = match advertise {
            Some(template) => template.resolve(interfaces, parse_advertised)?,
            None => (Host::Ip(self.reachable(&ips, interfaces)), None),
        };
        let mut host_names = vec!["localhost".to_owned()];
        host_names.extend(self.name.as_deref().and_then(host_name));
        if let Host::Name(name) = &host {
            host_names.push(name.clone());
        }
        let advertised = with_port((host, advertised_port), *port);
        host_names.sort();
        host_names.dedup();
        let addresses: Vec<_> = ips.iter().map(|ip| SocketAddr::new(*ip, *port)).collect();
        let knows_callers = self.has_access_control()
            || self.tls.as_ref().is_some_and(|tls| tls.client_ca_file.is_some());
        let open = addresses.iter().find(|address| !address.ip().is_loopback() && !knows_callers);
        let warning = listen.as_ref().zip(open).map(|(template, address)| {
            let message = format!(
                "the HTTP API listens on {address} with no access control: whoever can reach it \
                 can run programs on this machine"
            );
            let cure = "Set acl { enabled = true }. To keep it on loopback, set addresses { http = \"127.0.0.1\" }.";
            template.origin.warning(message).help(cure.to_owned())
        });
        Ok(HttpAddresses { listen: addresses, advertised, host_names, warning })
    }

    /// The first of `listening`; for a wildcard, an address of the machine that it covers.
    pub(crate) fn reachable(&self, listening: &[IpAddr], interfaces: &[Interface]) -> IpAddr {
        let loopback = Ipv4Addr::LOCALHOST.into();
        let first = listening.first().copied().unwrap_or(loopback);
        if !first.is_unspecified() {
            return first;
        }
        let own = match &self.client {
            Some(client) => client.default_addresses(interfaces),
            None => crate::networks::automatic(interfaces, None),
        };
        let covered =
            own.unwrap_or_default().into_iter().filter(|ip| ip.is_ipv4() || first.is_ipv6());
        covered.min_by_key(|ip| ip.is_ipv6() != first.is_ipv6()).unwrap_or(loopback)
    }
}

pub(crate) fn parse_listen(text: &str) -> Result<Vec<IpAddr>, String> {
    let mut ips = Vec::new();
    for word in text.split_whitespace() {
        let ip = match parse_ip(word) {
            Some(ip) => ip,
            None if word == "localhost" => Ipv4Addr::LOCALHOST.into(),
            None if word.parse::<SocketAddr>().is_ok() => {
                return Err(format!("{word:?} has a port; give that in the `ports` block"));
            }
            None => return Err(format!("{word:?} is not an IP address")),
        };
        if !ips.contains(&ip) {
            ips.push(ip);
        }
    }
    if ips.is_empty() { Err("there is no address".into()) } else { Ok(ips) }
}

pub(crate) enum Host {
    Ip(IpAddr),
    Name(String),
}

pub(crate) fn parse_advertised(text: &str) -> Result<(Host, Option<u16>), String> {
    let invalid = || format!("{text:?} is not an IP address or host name, with an optional port");
    let (host, port) = match text.rsplit_once(':').filter(|_| parse_ip(text).is_none()) {
        Some((host, port)) => {
            (host, Some(port.parse().ok().filter(|port| *port > 0).ok_or_else(invalid)?))
        }
        None => (text, None),
    };
    match parse_ip(host) {
        Some(ip) if ip.is_unspecified() => Err(format!("nobody can connect to {ip}")),
        Some(ip) => Ok((Host::Ip(ip), port)),
        None => Ok((Host::Name(host_name(host).ok_or_else(invalid)?), port)),
    }
}

pub(crate) fn with_port((host, port): (Host, Option<u16>), default: u16) -> String {
    let port = port.unwrap_or(default);
    match host {
        Host::Ip(ip) => SocketAddr::new(ip, port).to_string(),
        Host::Name(name) => format!("{name}:{port}"),
    }
}

fn parse_ip(text: &str) -> Option<IpAddr> {
    let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    bare.unwrap_or(text).parse().ok()
}

fn host_name(text: &str) -> Option<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    // Without a letter it is a mistyped address.
    let valid = text.chars().all(allowed) && text.contains(|c: char| c.is_ascii_alphabetic());
    valid.then(|| text.to_ascii_lowercase())
}
