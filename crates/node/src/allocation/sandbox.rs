//! An allocation's network: recorded before it is made, and removed from that record.

use std::path::PathBuf;
use std::{fs, io};

use model::{AllocAddress, EventKind, NetworkMode, Text};
use network::files::{Dns, HostFiles};
use network::{Intent, Liveness, Mode, Network, PortMapping, Request};

use super::Allocation;
use super::lifecycle::RETRY;
use crate::blocking;
use crate::environment::Scope;
use crate::record::Sandbox;

/// What a task is given of the network.
pub(super) struct View {
    pub namespace: Option<PathBuf>,
    pub hostname: Option<String>,
    pub hosts_file: Option<PathBuf>,
    pub resolv_conf: Option<PathBuf>,
}

impl Allocation {
    pub(crate) fn namespace(&self) -> Option<PathBuf> {
        match &self.progress.borrow().sandbox {
            Sandbox::Ready(intent, _) => Some(intent.namespace().to_owned()),
            _ => None,
        }
    }

    /// Call it only while no task runs. It keeps a sandbox that may be alive.
    pub(super) async fn make_sandbox(&self) -> Result<(), String> {
        let Some(request) = self.request() else { return Ok(()) };
        let recorded = self.progress.borrow().sandbox.clone();
        if let Sandbox::Ready(intent, attachment) = recorded {
            match self.in_network(move |network| network.liveness(&intent, &attachment)).await {
                Liveness::Alive => return Ok(()),
                Liveness::Unknown(doubt) => {
                    self.announce(EventKind::Network, &doubt);
                    return Ok(());
                }
                Liveness::Gone => {}
            }
        }
        self.remove_sandbox().await;

        let intent = self.node.network.plan(request).map_err(|error| error.to_string())?;
        self.update(|progress| progress.sandbox = Sandbox::Adding(intent.clone()));
        self.node.database.flush().await;
        let (intent, added) =
            self.in_network(move |network| (intent.clone(), network.add(&intent))).await;
        let attachment = added.map_err(|error| format!("cannot set up the network: {error}"))?;
        for warning in &attachment.warnings {
            self.announce(EventKind::Network, warning);
        }
        let (ipv4, ipv6) = (attachment.ipv4, attachment.ipv6);
        let address =
            attachment.interface.clone().map(|interface| AllocAddress { interface, ipv4, ipv6 });
        self.update(|progress| {
            progress.status.address = address;
            progress.sandbox = Sandbox::Ready(intent, Box::new(attachment));
        });
        Ok(())
    }

    /// Returns once nothing of it is left, however many tries that takes.
    pub(super) async fn remove_sandbox(&self) {
        let intent: Intent = match &self.progress.borrow().sandbox {
            Sandbox::Absent => return,
            Sandbox::Adding(intent) | Sandbox::Ready(intent, _) | Sandbox::Deleting(intent) => {
                intent.clone()
            }
        };
        self.update(|progress| progress.sandbox = Sandbox::Deleting(intent.clone()));
        self.node.database.flush().await;
        let mut last_complaint = String::new();
        loop {
            let intent = intent.clone();
            let Err(error) = self.in_network(move |network| network.delete(&intent)).await else {
                return self.update(|progress| progress.sandbox = Sandbox::Absent);
            };
            let complaint = format!("cannot remove the network, and will keep trying: {error}");
            if complaint != last_complaint {
                self.announce(EventKind::Network, &complaint);
                last_complaint = complaint;
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Writes `hosts` and `resolv.conf`, where the task is not to see the host's own.
    pub(super) async fn write_network_files(&self) -> Result<(), String> {
        let spec = self.wanted.borrow().spec.clone();
        let network = &spec.replace.network;
        let scope = self.scope();
        let (view, dns) = (self.network_view(network, &scope)?, resolve_dns(network, &scope)?);
        if view.resolv_conf.is_none() {
            return Ok(());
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
        })
    }

    fn request(&self) -> Option<Request> {
        let wanted = self.wanted.borrow();
        let mode = match wanted.spec.replace.network.mode {
            NetworkMode::Host => return None,
            NetworkMode::Bridge => Mode::Bridge,
            NetworkMode::None => Mode::None,
        };
        let ports = wanted.assigned.grant.ports.values().map(|port| PortMapping {
            host_ip: port.host_ip,
            everywhere: port.everywhere,
            host_port: port.host_port,
            container_port: port.inner(),
        });
        Some(Request { alloc_id: self.id.to_string(), mode, ports: ports.collect() })
    }

    async fn in_network<T: Send + 'static>(
        &self,
        act: impl FnOnce(&Network) -> T + Send + 'static,
    ) -> T {
        let network = self.node.network.clone();
        blocking(move || act(&network)).await
    }
}

fn resolve_dns(network: &model::Network, scope: &Scope) -> Result<Dns, String> {
    let Some(dns) = &network.dns else { return Ok(Dns::default()) };
    let list = |key: &str, texts: &[Text], is_valid: fn(&str) -> bool| {
        let word = |text| match scope.resolve_strictly(text)? {
            word if is_valid(&word) => Ok(word),
            word => Err(format!("{text} in `dns.{key}` gives {word:?}, which cannot stand there")),
        };
        texts.iter().map(word).collect::<Result<_, _>>()
    };
    Ok(Dns {
        servers: list("servers", &dns.servers, |word| word.parse::<std::net::IpAddr>().is_ok())?,
        searches: list("searches", &dns.searches, model::is_resolver_word)?,
        options: list("options", &dns.options, model::is_resolver_word)?,
    })
}
