//! `bowline config validate`: what an agent checks as it starts, short of its state and its ports.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use config::{Config, Flags, Interface};
use diagnostic::{Diagnostic, Severity};
use rustls::RootCertStore;

use super::https::Https;
use crate::terminal::{self, Diagnostics};

#[derive(clap::Args)]
pub(crate) struct ValidateArgs {
    /// Configuration files or directories, merged in order
    #[arg(required = true, value_name = "FILE_OR_DIR")]
    paths: Vec<PathBuf>,
}

pub(crate) fn validate(args: ValidateArgs) -> Result<ExitCode> {
    let config = super::load(&args.paths, &Flags::default())?.config;
    terminal::report(&address_warnings(&config, &node::interfaces()?));
    let errors = certificate_errors(&config);
    if !errors.is_empty() {
        return Err(Diagnostics(errors).into());
    }
    terminal::say("Configuration is valid!")?;
    Ok(ExitCode::SUCCESS)
}

/// The files may be meant for a machine with other interfaces, so here a failure only warns.
fn address_warnings(config: &Config, interfaces: &[Interface]) -> Vec<Diagnostic> {
    let http = config.http_addresses(interfaces).map_or_else(Some, |found| found.warning);
    let cluster = config.cluster.as_ref().and_then(|cluster| match config.is_server {
        true => cluster.addresses(config, interfaces).err(),
        false => cluster.servers(interfaces).err(),
    });
    let consul = (config.consul.addresses(interfaces))
        .map_or_else(Some, |(_, warning)| warning.filter(|_| !config.has_access_control()));
    let as_warning = |fault| Diagnostic { severity: Severity::Warning, ..fault };
    let mut all: Vec<_> = [http, cluster, consul].into_iter().flatten().map(as_warning).collect();
    // The first two may both come from `bind_addr`.
    all.dedup();
    all
}

/// Errors even for a file that is only absent: an upgrade restarts the agent if this command succeeds.
fn certificate_errors(config: &Config) -> Vec<Diagnostic> {
    let mut faults = Vec::from_iter(config.tls.as_ref().and_then(|tls| Https::load(tls).err()));
    let etcd = config.cluster.as_ref().and_then(|cluster| cluster.etcd.as_ref());
    if let Some(etcd) = etcd.filter(|_| config.is_server) {
        faults.extend(etcd.ca_file.as_ref().and_then(|path| {
            tls::trust(&mut RootCertStore::empty(), path).context("server.etcd.ca_file").err()
        }));
        faults.extend(etcd.identity.as_ref().and_then(|(certificate, key)| {
            let keys = "server.etcd.cert_file and server.etcd.key_file";
            tls::identity(certificate, key).context(keys).err()
        }));
    }
    faults.iter().map(|fault| Diagnostic::error(format!("cannot run: {fault:#}"))).collect()
}
