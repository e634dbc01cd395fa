//! What a task sees of its allocation's network: the namespace, a hostname, and name files.

use std::net::IpAddr;
use std::path::PathBuf;
use std::{fs, io};

use model::{EventKind, NetworkMode, Text};
use network::files::{Dns, HostFiles};

use super::Allocation;
use crate::blocking;
use crate::environment::Scope;
use crate::record::Sandbox;

pub(super) struct View {
    pub namespace: Option<PathBuf>,
    pub hostname: Option<String>,
    pub hosts_file: Option<PathBuf>,
    pub resolv_conf: Option<PathBuf>,
    pub dns: model::Dns<String>,
}

impl Allocation {
    /// Writes `hosts` and `resolv.conf`, where the task is not to see the host's own.
    pub(super) async fn write_network_files(&self) -> Result<(), String> {
        let spec = self.wanted.borrow().spec.clone();
        let view = self.network_view(&spec.replace.network, &self.scope())?;
        if view.resolv_conf.is_none() {
            return Ok(());
        }
        let model::Dns { servers, searches, options } = view.dns.clone();
        let mut dns = Dns { servers, searches, options };
        if dns.servers.is_empty() {
            dns.servers.extend(self.own_resolver().await.map(|address| address.to_string()));
        }
        let attachment = match &self.progress.borrow().sandbox {
            Sandbox::Ready(_, attachment) => Some(attachment.clone()),
            _ => None,
        };
        let dir = self.private_dir();
        let write = move || -> io::Result<_> {
            let host = HostFiles::read().map_err(io::Error::other)?;
            let resolv_conf = host.resolv_conf(&dns, attachment.as_deref());
            let hostname = view.hostname.unwrap_or_else(crate::hostname);
            let hosts = attachment.map(|attachment| host.hosts(&hostname, &attachment));
            fs::create_dir_all(dir)?;
            let files = [view.resolv_conf.zip(Some(resolv_conf.text)), view.hosts_file.zip(hosts)];
            for (path, text) in files.into_iter().flatten() {
                linux::fs::write_atomic_unsynced(&path, text.as_bytes(), 0o644)?;
            }
            Ok(resolv_conf.warning)
        };
        let written = blocking(write).await;
        let warning =
            written.map_err(|error| format!("cannot write hosts and resolv.conf: {error}"))?;
        warning.inspect(|warning| self.announce(EventKind::Network, warning));
        Ok(())
    }

    /// The node's DNS server, if the allocation can reach it.
    async fn own_resolver(&self) -> Option<IpAddr> {
        let sandbox = self.progress.borrow().sandbox.clone();
        let Sandbox::Ready(intent, attachment) = sandbox else { return None };
        let found = self.in_network(move |network| network.resolver(&intent, &attachment)).await;
        found.unwrap_or_else(|cause| {
            let lead = "it asks the host's resolvers, and so cannot look services up";
            self.announce(EventKind::Network, &format!("{lead}: {cause}"));
            None
        })
    }

    pub(super) fn network_view(
        &self,
        network: &model::Network,
        scope: &Scope,
    ) -> Result<View, String> {
        let hostname =
            network.hostname.as_ref().map(|text| scope.resolve_strictly(text)).transpose()?;
        if let Some(name) = hostname.as_ref().filter(|name| !model::is_hostname(name)) {
            return Err(format!("{name:?} is not a hostname. {}", model::HOSTNAME_RULE));
        }
        let is_isolated = network.mode != NetworkMode::Host;
        let namespace = self.namespace();
        if is_isolated && namespace.is_none() {
            return Err("the allocation's network is not there".to_owned());
        }
        let file = |is_own: bool, name| is_own.then(|| self.private_dir().join(name));
        Ok(View {
            namespace,
            hostname,
            hosts_file: file(is_isolated, "hosts"),
            resolv_conf: file(is_isolated || network.dns.is_some(), "resolv.conf"),
            dns: resolve_dns(network, scope)?,
        })
    }
}

fn resolve_dns(network: &model::Network, scope: &Scope) -> Result<model::Dns<String>, String> {
    let Some(dns) = &network.dns else { return Ok(model::Dns::default()) };
    let list = |key: &str, texts: &[Text], is_valid: fn(&str) -> bool| {
        let word = |text| match scope.resolve_strictly(text)? {
            word if is_valid(&word) => Ok(word),
            word => Err(format!("{text} in `dns.{key}` gives {word:?}, which cannot stand there")),
        };
        texts.iter().map(word).collect::<Result<_, _>>()
    };
    Ok(model::Dns {
        servers: list("servers", &dns.servers, |word| word.parse::<IpAddr>().is_ok())?,
        searches: list("searches", &dns.searches, model::is_resolver_word)?,
        options: list("options", &dns.options, model::is_resolver_word)?,
    })
}
