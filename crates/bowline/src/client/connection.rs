//! Which agent a command talks to.

use std::net::IpAddr;

use ureq::Proxy;
use ureq::http::Uri;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};

use super::secure::TlsArgs;
use super::{CONNECT_TIMEOUT, Client, Error};

const DEFAULT_ADDRESS: &str = "http://127.0.0.1:4646";
const DEFAULT_PORT: u16 = 4646;

#[derive(Clone, Default, clap::Args)]
pub(crate) struct Connection {
    /// The agent's address; the default is http://127.0.0.1:4646
    #[arg(long, env = "NOMAD_ADDR", value_name = "URL", default_value = "")]
    pub(crate) address: String,
    /// The namespace to work in
    #[arg(long, env = "NOMAD_NAMESPACE", value_name = "NAME")]
    pub(crate) namespace: Option<String>,
    /// The region to work in
    #[arg(long, env = "NOMAD_REGION", value_name = "NAME")]
    pub(crate) region: Option<String>,
    /// An access token to send
    #[arg(long, env = "NOMAD_TOKEN", value_name = "SECRET")]
    pub(crate) token: Option<String>,
    #[command(flatten)]
    pub(crate) tls: TlsArgs,
}

impl Connection {
    pub(crate) fn client(&self) -> Result<Client, Error> {
        let (address, host) = complete(&self.address)?;
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(if is_this_machine(&host) { None } else { Proxy::try_from_env() })
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .user_agent(concat!("bowline/", env!("CARGO_PKG_VERSION")));
        let secure = address.starts_with("https:").then(|| self.tls.secure(&host));
        let secure = secure.transpose().map_err(Error::Settings)?;
        let http = match secure.clone() {
            Some(secure) => {
                let plain =
                    ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default());
                ureq::Agent::with_parts(
                    config.build(),
                    plain.chain(secure),
                    DefaultResolver::default(),
                )
            }
            None => config.build().new_agent(),
        };
        let token = self.token.as_ref().map(|secret| secret.trim().to_owned());
        if token.as_ref().is_some_and(|secret| secret.contains(char::is_control)) {
            return Err(Error::Token);
        }
        Ok(Client { http, secure, connection: Self { address, token, ..self.clone() } })
    }
}

/// The URL that routes are appended to, and its host.
fn complete(given: &str) -> Result<(String, String), Error> {
    let address = match given.split_once("://") {
        Some(("http" | "https", _)) => given.to_owned(),
        Some(_) => return Err(Error::Scheme(given.to_owned())),
        None if given.is_empty() => DEFAULT_ADDRESS.to_owned(),
        None => format!("http://{given}"),
    };
    let uri = address.parse::<Uri>().ok().filter(|uri| uri.query().is_none());
    let host = uri.as_ref().and_then(Uri::host).ok_or_else(|| Error::Address(given.to_owned()))?;
    Ok((address.trim_end_matches('/').to_owned(), host.to_owned()))
}

/// What to do when nothing answers at a completed address.
pub(super) fn cure(address: &str) -> &'static str {
    let uri = address.parse::<Uri>().unwrap_or_default();
    if !uri.host().is_some_and(is_this_machine) {
        "Check -address or NOMAD_ADDR, that an agent runs there, and that no firewall is in the way.\n  \
         An agent listens only on 127.0.0.1 until its bind_addr says otherwise."
    } else if uri.port_u16() != Some(DEFAULT_PORT) {
        "Check the port in -address or NOMAD_ADDR. An agent's is 4646, unless its ports block sets http."
    } else {
        "Start one with \"sudo systemctl start bowline\" or \"sudo bowline agent -dev\", or name another\n  \
         with -address or NOMAD_ADDR. To run a job without an agent, use \"sudo bowline up FILE\"."
    }
}

fn is_this_machine(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|ip| ip.to_canonical().is_loopback() || ip.is_unspecified())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_completed_or_refused() {
        assert_eq!(complete("").unwrap().0, DEFAULT_ADDRESS);
        assert_eq!(complete("node1:4646/").unwrap().0, "http://node1:4646");
        assert!(is_this_machine(&complete("http://[::1]:4646").unwrap().1));
        assert!(matches!(complete("unix:///run/api.sock"), Err(Error::Scheme(_))));
        assert!(matches!(complete("two words"), Err(Error::Address(_))));
    }
}
