//! Where Consul's API listens.

use std::net::{Ipv4Addr, SocketAddr};

use diagnostic::Diagnostic;

use crate::Interface;
use crate::http::parse_listen;
use crate::sockaddr::Template;

#[derive(Clone, Debug)]
pub struct ConsulApi {
    /// `None` if it is not served.
    pub(crate) port: Option<u16>,
    /// `None` is loopback, whatever `bind_addr` says.
    pub(crate) listen: Option<Template>,
}

impl ConsulApi {
    /// With a warning, if other machines can reach one of them.
    pub fn addresses(
        &self,
        interfaces: &[Interface],
    ) -> Result<(Vec<SocketAddr>, Option<Diagnostic>), Diagnostic> {
        let Some(port) = self.port else { return Ok(Default::default()) };
        let Some(template) = &self.listen else {
            return Ok((vec![(Ipv4Addr::LOCALHOST, port).into()], None));
        };
        let ips = template.resolve(interfaces, parse_listen)?;
        let addresses: Vec<_> = ips.into_iter().map(|ip| SocketAddr::new(ip, port)).collect();
        let warning = addresses.iter().find(|it| !it.ip().is_loopback()).map(|address| {
            template.origin.warning(format!(
                "Consul's API listens on {address} with no access control: whoever can reach it \
                 can read the catalog, and change the keys that jobs read"
            ))
        });
        Ok((addresses, warning))
    }
}
