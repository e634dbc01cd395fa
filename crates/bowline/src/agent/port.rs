//! What a server does with the members that call its cluster port.

use std::io::ErrorKind;

use anyhow::{Result, anyhow};
use api::view::Peer;
use cluster::{Purpose, Visitor, Watched};
use config::{Cluster, Config};
use model::protocol::LONGEST_SILENCE;
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::lead::Lead;
use crate::terminal::Diagnostics;

/// With the address that the others are to call.
pub(super) async fn open(cluster: &Cluster, config: &Config) -> Result<(Vec<TcpListener>, String)> {
    let addresses = cluster.addresses(config, &node::interfaces()?);
    let (listen, advertised) = addresses.map_err(|error| Diagnostics(vec![error]))?;
    let mut sockets = Vec::new();
    for address in listen {
        sockets.push(TcpListener::bind(address).await.map_err(|cause| {
            let cure = match cause.kind() {
                ErrorKind::AddrInUse => {
                    "stop the program that listens there, or set ports { rpc = ... }"
                }
                _ => "check bind_addr, addresses.rpc and ports.rpc",
            };
            anyhow!("cannot listen on {address}: {cause}; {cure}")
        })?);
    }
    tracing::info!("other machines can join at {advertised}");
    Ok((sockets, advertised))
}

pub(super) async fn receive(
    visitor: Visitor,
    lead: watch::Receiver<Lead>,
    servers: watch::Receiver<Vec<Peer>>,
) {
    let lead = lead.borrow().clone();
    let servers = servers.borrow().iter().map(|server| server.address.clone()).collect();
    let term = match (lead.term(), lead) {
        (Some(term), _) => term,
        (_, Lead::Elsewhere(_)) if visitor.purpose == Purpose::Relay => {
            return visitor.relay(servers).await;
        }
        (_, Lead::Elsewhere(_)) => return visitor.redirect(servers).await,
        (_, Lead::Unknown(why, _)) => return visitor.refuse(why).await,
        (_, Lead::Soon | Lead::Here(_)) => return visitor.redirect(Vec::new()).await,
    };
    let (purpose, fingerprint) = (visitor.purpose, visitor.fingerprint.clone());
    let Ok(mut stream) = visitor.admit(servers).await else { return };
    term.company.renew();
    match purpose {
        Purpose::Node => {
            let _connected = term.company.clone();
            let stream = Watched::new(stream, LONGEST_SILENCE);
            term.server.clone().serve_node(stream, Some(fingerprint)).await;
        }
        Purpose::Api | Purpose::Consul => cluster::http::serve(stream, term.router(purpose)).await,
        Purpose::Vigil => tokio::select! {
            _ = tokio::time::timeout(LONGEST_SILENCE, stream.read_u8()) => {}
            () = term.server.ended() => {}
        },
        // It has come to lead since, and the caller will find that out.
        Purpose::Relay => {}
        Purpose::CallBack(ticket) => term.server.take_call_back(ticket, stream),
    }
}
