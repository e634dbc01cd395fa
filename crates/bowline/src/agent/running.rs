//! Wires a server, a node and the HTTP API into one agent.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use api::view::Peer;
use axum::serve::ListenerExt;
use cluster::Purpose;
use config::{Config, HttpAddresses};
use node::Node;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use server::guard;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

use super::data_dir::{self, DataDir, PASSABLE, PRIVATE};
use super::front::Front;
use super::https::Https;
use super::lead::Lead;
use super::membership::Membership;
use super::own::Own;
use super::serving::{Prepared, Serving};
use super::uplink::Uplink;
use super::{accord, consul};
use crate::terminal::{self, Diagnostics};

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
    /// `None` on a client.
    serving: Option<Serving>,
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
        let Config { region, datacenter, .. } = config.clone();
        let name = config.name.clone().unwrap_or_else(node::hostname);
        let dir = |given: &Option<_>, name, mode| {
            data_dir::make(given.clone().unwrap_or_else(|| data_dir.path.join(name)), mode)
        };

        // Both read their state before either writes, so that a refusal leaves all of it untouched.
        let read_node = |client: config::Client| -> Result<_> {
            let state_dir = dir(&client.state_dir, "client", PRIVATE)?;
            Ok((node::Saved::read(&state_dir)?, state_dir, client))
        };
        let client = config.client.clone().map(read_node).transpose()?;
        let membership = config.cluster.clone().map(|it| Membership::load(it, &data_dir.path));
        let membership = membership.transpose()?;
        let mut me = Peer {
            name: name.clone(),
            region: region.clone(),
            datacenter: datacenter.clone(),
            address: addresses.advertised.clone(),
            release: env!("CARGO_PKG_VERSION").into(),
            settings: accord::settings(&config, membership.as_ref().map(|it| &it.secret)),
        };
        let prepared = match config.is_server {
            true => {
                let dir = dir(&None, "server", PRIVATE)?;
                Some(Prepared::new(&config, dir, &mut me, membership.clone()).await?)
            }
            false => None,
        };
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
            data_dir.set_apart(&settings.alloc_dir);
            Ok(Node::start(settings, saved)?)
        };
        let node = client.map(start_node).transpose()?;

        let lead = watch::Sender::new(Lead::Soon);
        let fingerprint = membership.as_ref().map(|it| it.member.fingerprint());
        if let Some(membership) = membership.filter(|_| !config.is_server) {
            lead.send_replace(Lead::Elsewhere(membership.into_caller()?.into()));
        }
        let serving = prepared.map(|prepared| prepared.start(lead.clone()));
        if let Some(node) = &node {
            tokio::spawn(Uplink::new(node.clone(), lead.clone(), fingerprint).run());
            let here = lead.borrow().term();
            if let Some(term) = here {
                // If it is not ready by then, its status says so.
                let _ =
                    tokio::time::timeout(NODE_PATIENCE, term.server.node_ready(node.id())).await;
            }
        }

        let HttpAddresses { listen, mut host_names, .. } = addresses;
        host_names.push(node::hostname());
        let own = Arc::new(Own::new(me, &config, node.as_ref(), lead.subscribe()));
        let front = |purpose| guard(Front::router(purpose, &lead, own.clone()), host_names.clone());
        consul::serve(consul_addresses, front(Purpose::Consul)).await;
        let router = front(Purpose::Api);
        for socket in sockets {
            if let Some(https) = &https {
                https.serve(socket, router.clone());
                continue;
            }
            // Log frames are small, and should not wait for an acknowledgement.
            let socket = socket.tap_io(|stream| drop(stream.set_nodelay(true)));
            tokio::spawn(axum::serve(socket, router.clone()).into_future());
        }
        Ok(Self { serving, node, address: listen[0], https, data_dir })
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

    /// Returns only if the server cannot go on.
    pub(super) async fn failed(&mut self) -> anyhow::Error {
        match &mut self.serving {
            Some(serving) => serving.failed().await,
            None => std::future::pending().await,
        }
    }

    /// Tasks carry on, unless the state that would find them again is about to go.
    pub(super) async fn stop(self) -> Result<()> {
        if let Some(serving) = self.serving {
            serving.resign().await;
        }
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
