//! `bowline agent`.

mod accord;
mod alloc_mount;
mod campaign;
mod company;
mod consul;
mod data_dir;
mod embedded;
mod events;
mod figures;
mod front;
mod https;
pub(crate) mod info;
mod lead;
mod logging;
mod membership;
mod openness;
mod own;
mod port;
mod reload;
mod running;
mod serving;
mod systemd;
mod uplink;
mod validate;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use config::{Config, Flags, Loaded};
use tokio::signal::unix::{SignalKind, signal};

use crate::flags::key_and_value;
use crate::terminal::{self, Diagnostics};
pub(crate) use embedded::Embedded;
use reload::Reloader;
use running::{Agent, Listeners};
pub(crate) use validate::{ValidateArgs, validate};

#[derive(clap::Args)]
pub(crate) struct AgentArgs {
    /// A configuration file, or a directory of them; may be repeated
    #[arg(long, value_name = "FILE_OR_DIR")]
    config: Vec<PathBuf>,
    /// Be server and node with raw_exec on; without a data_dir, remove everything on exit
    #[arg(long)]
    dev: bool,
    /// Be a server
    #[arg(long)]
    server: bool,
    /// Run tasks
    #[arg(long)]
    client: bool,
    /// Where state and allocations are kept
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The address of the HTTP API; 127.0.0.1 by default
    #[arg(long, value_name = "ADDRESS")]
    bind: Option<String>,
    /// The node's name; the host's by default
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// The datacenter; dc1 by default
    #[arg(long, value_name = "NAME")]
    dc: Option<String>,
    /// The region; global by default
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// trace, debug, info, warn, error or off
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<String>,
    /// Turn access control on
    #[arg(long)]
    acl_enabled: bool,
    /// Log in JSON
    #[arg(long)]
    log_json: bool,
    /// The interface of the default host network
    #[arg(long, value_name = "NAME")]
    network_interface: Option<String>,
    /// The node's class
    #[arg(long, value_name = "NAME")]
    node_class: Option<String>,
    /// The node's pool
    #[arg(long, value_name = "NAME")]
    node_pool: Option<String>,
    /// The servers that a client joins, with commas between them
    #[arg(long, alias = "retry-join", value_name = "HOST[:PORT]", value_delimiter = ',')]
    servers: Vec<String>,
    /// Metadata of the node; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    meta: Vec<(String, String)>,
}

pub(crate) fn run(args: AgentArgs) -> Result<ExitCode> {
    let paths = args.config.clone();
    let flags = flags(args)?;
    let Loaded { mut config, fixed, .. } = load(&paths, &flags)?;
    if config.data_dir.is_none() {
        keep_nothing(&mut config);
    }
    let log = logging::start(config.log_level, config.log_json);
    let runtime = running::runtime()?;
    let outcome = runtime.block_on(serve(config, Reloader { paths, flags, fixed, log }));
    // Whatever is half done is in the records, and the next agent finishes it.
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(config: Config, reloader: Reloader) -> Result<()> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hangup = signal(SignalKind::hangup())?;
    let mut agent = Agent::start(config, Listeners::AsConfigured).await?;
    tracing::info!("Bowline {} is ready at {}", env!("CARGO_PKG_VERSION"), agent.url());
    systemd::notify_ready();
    loop {
        tokio::select! {
            _ = interrupt.recv() => break,
            _ = terminate.recv() => break,
            _ = hangup.recv() => reloader.reload(&agent),
            error = agent.failed() => return Err(error),
        }
    }
    agent.stop().await
}

pub(crate) fn load(paths: &[PathBuf], flags: &Flags) -> Result<Loaded> {
    let loaded = config::load(paths, flags).map_err(Diagnostics)?;
    terminal::report(&loaded.warnings);
    Ok(loaded)
}

/// A temporary agent removes all that it finds in its state, so that must never be a real one's.
fn keep_nothing(config: &mut Config) {
    let mut dirs = vec![("data_dir", &mut config.data_dir)];
    if let Some(client) = &mut config.client {
        dirs.extend([("state_dir", &mut client.state_dir), ("alloc_dir", &mut client.alloc_dir)]);
    }
    for (key, _) in dirs.into_iter().filter_map(|(key, dir)| Some((key, dir.take()?))) {
        terminal::warn(format_args!("Warning: this agent keeps no state, so {key} is not used"));
    }
}

fn flags(args: AgentArgs) -> Result<Flags> {
    Ok(Flags {
        meta: args.meta.into_iter().collect(),
        dev: args.dev,
        server: args.server,
        client: args.client,
        data_dir: args.data_dir.map(std::path::absolute).transpose()?,
        bind: args.bind,
        node_name: args.node,
        datacenter: args.dc,
        region: args.region,
        log_level: args.log_level,
        log_json: args.log_json,
        acl_enabled: args.acl_enabled,
        network_interface: args.network_interface,
        node_class: args.node_class,
        node_pool: args.node_pool,
        servers: args.servers,
    })
}
