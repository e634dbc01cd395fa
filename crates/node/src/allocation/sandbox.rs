//! An allocation's network: recorded before it is made, and removed from that record.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use failpoint::Step;
use model::{AllocAddress, EventKind, NetworkMode, OWN_CNI_ARGS, Text};
use network::files::{Dns, HostFiles};
use network::{Intent, Liveness, Mode, Network, PortMapping, Request};

use super::lifecycle::RETRY;
use super::{Allocation, until};
use crate::blocking;
use crate::environment::{Scope, names_own_address};
use crate::figures::{NETWORK_SETUP, NETWORKS_FAILED, NETWORKS_MADE};
use crate::record::Sandbox;

const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// What a task is given of the network.
pub(super) struct View {
    pub namespace: Option<PathBuf>,
    pub hostname: Option<String>,
    pub hosts_file: Option<PathBuf>,
    pub resolv_conf: Option<PathBuf>,
    pub dns: model::Dns<String>,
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
        let Some(request) = self.request()? else { return Ok(()) };
        let recorded = self.progress.borrow().sandbox.clone();
        if let Sandbox::Ready(intent, attachment) = recorded {
            match self.in_network(move |network| network.liveness(&intent, &attachment)).await {
                Liveness::Alive => return Ok(()),
                Liveness::Unknown(doubt) => {
                    self.announce(EventKind::Network, &doubt);
                    return Ok(());
                }
                Liveness::Gone | Liveness::Broken(_) => {}
            }
        }
        self.remove_sandbox().await;
        if !matches!(self.progress.borrow().sandbox, Sandbox::Absent) {
            return Err("cannot set up the network, since its last one is not removed".to_owned());
        }

        let planned = self.in_network(move |network| network.plan(request)).await;
        let intent = planned.map_err(|error| error.to_string())?;
        self.update(|progress| progress.sandbox = Sandbox::Adding(intent.clone()));
        self.node.database.flush().await;
        failpoint::reach(Step::NetworkIntended);
        let add = move |network: &Network| (NETWORK_SETUP.time(|| network.add(&intent)), intent);
        let (added, intent) = self.in_network(add).await;
        if added.is_ok() { &NETWORKS_MADE } else { &NETWORKS_FAILED }.add(1);
        failpoint::reach(Step::NetworkAdded);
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
        if ipv4.is_none() && ipv6.is_none() { self.refuse_uses_of_address() } else { Ok(()) }
    }

    /// A reference in `env` that names nothing would otherwise reach the task as it stands.
    fn refuse_uses_of_address(&self) -> Result<(), String> {
        let spec = self.wanted.borrow().spec.clone();
        let texts = spec.replace.tasks.values().flat_map(|task| task.env.values());
        let scope = self.scope();
        let mut uses = texts.filter(|text| text.raw().split("${").skip(1).any(names_own_address));
        uses.try_for_each(|text| scope.resolve_strictly(text).map(drop))
    }

    /// Returns once nothing of it is left, however many tries that takes. But a broken plugin
    /// must not keep the allocation from ending, so a configured network gets one try here, and
    /// the rest in [`Self::mop_up`].
    pub(super) async fn remove_sandbox(&self) {
        let intent: Intent = match &self.progress.borrow().sandbox {
            Sandbox::Absent => return,
            Sandbox::Adding(intent) | Sandbox::Ready(intent, _) | Sandbox::Deleting(intent) => {
                intent.clone()
            }
        };
        self.update(|progress| progress.sandbox = Sandbox::Deleting(intent.clone()));
        self.node.database.flush().await;
        failpoint::reach(Step::NetworkCondemned);
        while !self.try_delete(&intent).await && !intent.is_configured() {
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Repeats, ever more slowly, a DEL that is still owed when the allocation is over.
    pub(super) async fn mop_up(&self) {
        let Sandbox::Deleting(intent) = self.progress.borrow().sandbox.clone() else { return };
        let mut pause = RETRY;
        loop {
            tokio::select! {
                () = tokio::time::sleep(pause) => pause = LONGEST_PAUSE.min(pause * 2),
                () = until(&self.discarded, |discarded| *discarded) => break,
            }
            if self.try_delete(&intent).await {
                return;
            }
        }
        tracing::warn!(
            alloc = %self.id.short(),
            "giving up on removing the network; repair its plugin, then run \"bowline cni gc\""
        );
    }

    async fn try_delete(&self, intent: &Intent) -> bool {
        let intent = intent.clone();
        let Err(error) = self.in_network(move |network| network.delete(&intent)).await else {
            failpoint::reach(Step::NetworkDeleted);
            self.update(|progress| progress.sandbox = Sandbox::Absent);
            return true;
        };
        let lead = "cannot remove the network, and will keep trying";
        // Once is enough; a plugin's log differs each time, and would push out the other events.
        let is_told = (self.progress.borrow().status.tasks.values())
            .any(|task| task.events.last().is_some_and(|event| event.message.starts_with(lead)));
        if is_told {
            tracing::debug!(alloc = %self.id.short(), "{lead}: {error}");
        } else {
            self.announce(EventKind::Network, &format!("{lead}: {error}"));
        }
        false
    }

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

    fn request(&self) -> Result<Option<Request>, String> {
        let wanted = self.wanted.borrow().clone();
        let network = &wanted.spec.replace.network;
        let mode = match &network.mode {
            NetworkMode::Host => return Ok(None),
            NetworkMode::Cni(name) => Mode::Cni(name.clone()),
            NetworkMode::Bridge => Mode::Bridge,
            NetworkMode::None => Mode::None,
        };
        let ports = wanted.assigned.grant.ports.values().map(|port| PortMapping {
            host_ip: port.host_ip,
            everywhere: port.everywhere,
            host_port: port.host_port,
            container_port: port.inner(),
        });
        let args = cni_args(network, &self.scope())?;
        Ok(Some(Request { alloc_id: self.id.to_string(), mode, ports: ports.collect(), args }))
    }

    pub(super) async fn in_network<T: Send + 'static>(
        &self,
        act: impl FnOnce(&Network) -> T + Send + 'static,
    ) -> T {
        let network = self.node.network.clone();
        blocking(move || act(&network)).await
    }
}

/// In Nomad's order.
fn cni_args(network: &model::Network, scope: &Scope) -> Result<Vec<(String, String)>, String> {
    let mut args = vec![("IgnoreUnknown".to_owned(), "true".to_owned())];
    for (key, value) in &network.cni_args {
        let (key, value) = (scope.resolve_strictly(&key.into())?, scope.resolve_strictly(value)?);
        if let Some(fault) = model::cni_arg_fault(&key, &value) {
            return Err(format!("the CNI argument {key:?}, which is {value:?} here, {fault}"));
        }
        args.extend((!OWN_CNI_ARGS.contains(&key.as_str())).then_some((key, value)));
    }
    let own = OWN_CNI_ARGS.iter().filter_map(|key| Some(((*key).to_owned(), scope.get(key)?)));
    // Plugins would refuse all the arguments over one job name with either character.
    args.extend(own.filter(|(_, value)| !value.contains([';', '='])));
    Ok(args)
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
