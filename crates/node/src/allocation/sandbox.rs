//! An allocation's network: recorded before it is made, and removed from that record.

use std::path::PathBuf;
use std::time::Duration;

use failpoint::Step;
use model::{AllocAddress, EventKind, NetworkMode, OWN_CNI_ARGS};
use network::{Intent, Liveness, Mode, Network, PortMapping, Request};

use super::lifecycle::RETRY;
use super::{Allocation, until};
use crate::blocking;
use crate::environment::{Scope, names_own_address};
use crate::figures::{NETWORK_SETUP, NETWORKS_FAILED, NETWORKS_MADE};
use crate::record::Sandbox;

const LONGEST_PAUSE: Duration = Duration::from_secs(300);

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

    /// Opens the ports of an allocation in host mode to the node's containers, or closes them.
    pub(super) async fn expose_host_ports(&self, is_open: bool) {
        let (id, ports) = (self.id, self.wanted.borrow().host_ports());
        if ports.is_empty() {
            return;
        }
        let ports = if is_open { ports } else { Vec::new() };
        let set = self.in_network(move |network| network.set_host_ports(&id.to_string(), ports));
        // The next repair tries again.
        if let Err(error) = set.await {
            tracing::warn!(alloc = %id.short(), "{error}");
        }
    }

    /// Whether it runs in a subnet that the bridge had before, and so holds none of today's addresses.
    pub(super) fn is_in_old_subnet(&self) -> bool {
        let Sandbox::Ready(intent, attachment) = &self.progress.borrow().sandbox else {
            return false;
        };
        self.node.network.is_in_old_subnet(intent, attachment)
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
