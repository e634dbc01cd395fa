//! Wires a server, a node and the HTTP API into one agent.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use config::{Config, HttpAddresses};
use node::Node;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use server::{AccessControl, Identity, Server};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

use super::consul;
use super::data_dir::{self, DataDir, PASSABLE, PRIVATE};
use super::https::Https;
use crate::terminal::{self, Diagnostics};

/// How long a node that the server turned away waits before it calls again.
const REDIAL: Duration = Duration::from_secs(10);
/// How long the API is held back for the node, so that the first job finds it.
const NODE_PATIENCE: Duration = Duration::from_secs(2);

pub(super) fn runtime() -> Result<Runtime> {
    // Each task takes a descriptor, and the usual soft limit is 1,024. Failing leaves that limit.
    let most = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).max_blocking_threads(32).thread_keep_alive(Duration::from_secs(2));
    builder.enable_all().build().context("cannot start the agent's threads")
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Listeners {
    AsConfigured,
    /// On any free port if the configured one is taken.
    Anywhere,
}

pub(super) struct Agent {
    server: Server,
    node: Option<Node>,
    address: SocketAddr,
    pub https: Option<Https>,
    data_dir: DataDir,
}

impl Agent {
    pub(super) async fn start(mut config: Config, listeners: Listeners) -> Result<Self> {
        let https = config.tls.as_ref().map(Https::load).transpose()?;
        let data_dir = DataDir::open(config.data_dir.as_deref())?;
        let (addresses, sockets) = listen(&mut config, listeners).await?;
        terminal::report(addresses.warning.as_slice());
        let consul_addresses = consul::addresses(&config)?;
        let Config {
            name,
            region,
            datacenter,
            client,
            retention,
            graces,
            mesh,
            overlay,
            token_lifetimes,
            ..
        } = config;
        let name = name.unwrap_or_else(node::hostname);
        let dir = |given: &Option<_>, name, mode| {
            data_dir::make(given.clone().unwrap_or_else(|| data_dir.path.join(name)), mode)
        };

        // Both read their state before either writes, so that a refusal leaves all of it untouched.
        let read_node = |client: config::Client| -> Result<_> {
            let state_dir = dir(&client.state_dir, "client", PRIVATE)?;
            Ok((node::Saved::read(&state_dir)?, state_dir, client))
        };
        let client = client.map(read_node).transpose()?;
        let server = Server::start(
            &dir(&None, "server", PRIVATE)?.join("bowline.db"),
            retention,
            graces,
            mesh,
            overlay,
        )?;
        let start_node = |(saved, state_dir, client): (_, _, config::Client)| -> Result<Node> {
            let settings = node::Settings {
                name: name.clone(),
                region: region.clone(),
                datacenter: datacenter.clone(),
                http_address: addresses.advertised.clone(),
                has_https: https.is_some(),
                state_dir,
                alloc_dir: dir(&client.alloc_dir, "alloc", PASSABLE)?,
                is_temporary: data_dir.is_temporary(),
                client,
            };
            Ok(Node::start(settings, saved)?)
        };
        let node = client.map(start_node).transpose()?;

        let HttpAddresses { listen, advertised, mut host_names, .. } = addresses;
        host_names.push(node::hostname());
        let identity = Identity {
            name,
            region,
            datacenter,
            address: advertised,
            node: node.as_ref().map(Node::id),
            access: token_lifetimes.map(|token_lifetimes| AccessControl {
                token_lifetimes,
                reset_file: data_dir.path.join("server/acl-bootstrap-reset"),
            }),
        };
        let router = server.router(identity.clone(), node.as_ref().map(Node::router));
        if let Some(node) = &node {
            tokio::spawn(connect(server.clone(), node.clone()));
            // If it is not ready by then, its status says so.
            let _ = tokio::time::timeout(NODE_PATIENCE, server.node_ready()).await;
        }
        let consul_router = server::guard(server.consul_router(identity), host_names.clone());
        consul::serve(consul_addresses, consul_router).await;
        let router = server::guard(router, host_names);
        for socket in sockets {
            if let Some(https) = &https {
                https.serve(socket, router.clone());
                continue;
            }
            // Log frames are small, and should not wait for an acknowledgement.
            let socket = socket.tap_io(|stream| drop(stream.set_nodelay(true)));
            tokio::spawn(axum::serve(socket, router.clone()).into_future());
        }
        Ok(Self { server, node, address: listen[0], https, data_dir })
    }

    /// Where a program on this machine can call it.
    pub(super) fn url(&self) -> String {
        let scheme = if self.https.is_some() { "https" } else { "http" };
        match self.address {
            any if any.ip().is_unspecified() => format!("{scheme}://127.0.0.1:{}", any.port()),
            address => format!("{scheme}://{address}"),
        }
    }

    pub(super) fn reload(&self, client: config::Client) {
        if let Some(node) = &self.node {
            node.reload(client);
        }
    }

    pub(super) async fn failed(&self) {
        self.server.failed().await;
    }

    /// Tasks carry on, unless the state that would find them again is about to go.
    pub(super) async fn stop(self) -> Result<()> {
        match &self.node {
            Some(node) if self.data_dir.is_temporary() => {
                tracing::info!("stopping every allocation, and removing what was made");
                node.clear().await.context("cannot remove all that was made")
            }
            _ => {
                tracing::info!("exiting; tasks keep running");
                Ok(())
            }
        }
    }
}

async fn listen(
    config: &mut Config,
    listeners: Listeners,
) -> Result<(HttpAddresses, Vec<TcpListener>)> {
    let interfaces = node::interfaces()?;
    let resolve = |config: &Config| {
        config.http_addresses(&interfaces).map_err(|error| Diagnostics(vec![error]))
    };
    let mut sockets = Vec::new();
    for mut address in resolve(config)?.listen {
        address.set_port(config.http.port);
        let mut bound = TcpListener::bind(address).await;
        let is_taken = bound.as_ref().is_err_and(|error| error.kind() == ErrorKind::AddrInUse);
        if is_taken && listeners == Listeners::Anywhere && sockets.is_empty() {
            bound = TcpListener::bind((address.ip(), 0)).await;
        }
        let socket = bound.map_err(|cause| {
            let cure = match cause.kind() {
                ErrorKind::AddrInUse => {
                    "stop the program that listens there, or set ports { http = ... }"
                }
                _ => "check bind_addr, addresses.http and ports.http",
            };
            anyhow::anyhow!("cannot listen on {address}: {cause}; {cure}")
        })?;
        config.http.port = socket.local_addr()?.port();
        sockets.push(socket);
    }
    Ok((resolve(config)?, sockets))
}

/// Joins the node to the server by the same protocol that would cross a network.
async fn connect(server: Server, node: Node) {
    loop {
        let (near, far) = tokio::io::duplex(64 << 10);
        let (error, ()) = tokio::join!(node.talk(near), server.clone().serve_node(far));
        tracing::error!("{error}");
        tokio::time::sleep(REDIAL).await;
    }
}
