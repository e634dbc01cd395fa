//! The port on which the agent answers Consul's clients.

use std::net::SocketAddr;

use anyhow::Result;
use config::Config;
use tokio::net::TcpListener;

use crate::terminal::{self, Diagnostics};

pub(super) fn addresses(config: &Config) -> Result<Vec<SocketAddr>> {
    let resolved = config.consul.addresses(&node::interfaces()?);
    let (addresses, warning) = resolved.map_err(|error| Diagnostics(vec![error]))?;
    terminal::report(warning.filter(|_| !config.has_access_control()).as_slice());
    Ok(addresses)
}

/// The agent carries on without an address that it cannot have.
pub(super) async fn serve(addresses: Vec<SocketAddr>, router: axum::Router) {
    for address in addresses {
        match TcpListener::bind(address).await {
            Ok(socket) => drop(tokio::spawn(axum::serve(socket, router.clone()).into_future())),
            Err(cause) => terminal::warn(format_args!(
                "Warning: this agent will not answer Consul's API on {address}: {cause}. Services, \
                 templates and `bowline kv` work without it, and send nothing there. To have it, \
                 free the port or set ports {{ consul = ... }}, and restart the agent."
            )),
        }
    }
}
