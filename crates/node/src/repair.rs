//! Runs the network's self-repair, and tells of what it does.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use model::NetworkMode;
use network::repair::{Holdings, Report};

use crate::allocation::Allocation;
use crate::record::{Progress, Sandbox, Wanted};
use crate::{Error, Shared, blocking, spawn_thread};

const ORPHAN_SWEEP: Duration = Duration::from_secs(600);

impl Shared {
    /// Takes up the networks of the allocations in the database, and then launches those.
    pub(crate) fn launch_kept(
        self: &Arc<Self>,
        saved: Vec<(Wanted, Progress)>,
    ) -> Result<(), Error> {
        let agent = &self.description.borrow().id.to_string();
        let (folder, host_ports) = (self.settings.state_dir.join("networks"), BTreeMap::new());
        let mut holdings = Holdings { agent, folder, sandboxes: Vec::new(), host_ports };
        for (wanted, progress) in &saved {
            let ports = wanted.host_ports();
            if let Sandbox::Ready(intent, attachment) = &progress.sandbox {
                holdings.sandboxes.push((intent, attachment));
            } else if !ports.is_empty() && !progress.status.client.is_terminal() {
                holdings.host_ports.insert(wanted.assigned.id.to_string(), ports);
            }
        }
        // A kernel without nftables can still run tasks in host mode.
        let repairer = self.network.keep(holdings).unwrap_or_else(|error| {
            tracing::warn!("{error}; damage to the network will not be repaired");
            None
        });
        self.publish_capacity();
        self.launch(saved.into_iter(), true);
        let Some(repairer) = repairer else { return Ok(()) };

        let node = self.clone();
        tokio::spawn(self.clone().collect_network_orphans());
        spawn_thread("repair", move || {
            if let Err(error) = repairer.run(|report| node.tell(report)) {
                tracing::error!(
                    "{error}; the network is not repaired until the agent is restarted"
                );
            }
        })
    }

    fn tell(&self, report: Report) {
        self.publish_capacity();
        report.lines.iter().for_each(|line| tracing::warn!("{line}"));
        let find = |id: &str| self.allocation(id.parse().ok()?);
        for (id, message) in &report.repairs {
            find(id).inspect(|allocation| allocation.note_network(message, false));
        }
        for (id, message) in &report.problems {
            find(id).inspect(|allocation| allocation.note_network(message, true));
        }
    }

    fn publish_capacity(&self) {
        let now = self.network.capacity();
        self.bridge_capacity.send_if_modified(|before| std::mem::replace(before, now) != now);
    }

    async fn collect_network_orphans(self: Arc<Self>) {
        loop {
            let node = self.clone();
            let lines = blocking(move || {
                let is_known =
                    |id: &str| id.parse().map_or(true, |id| node.allocation(id).is_some());
                node.network.collect_orphans(is_known)
            });
            lines.await.iter().for_each(|line| tracing::warn!("{line}"));
            tokio::time::sleep(ORPHAN_SWEEP).await;
        }
    }
}

impl Wanted {
    /// None unless it is in host mode.
    fn host_ports(&self) -> Vec<SocketAddr> {
        let is_host_mode = self.spec.replace.network.mode == NetworkMode::Host;
        let ports = self.assigned.grant.ports.values().filter(|_| is_host_mode);
        ports.map(|port| SocketAddr::new(port.host_ip, port.host_port)).collect()
    }
}

impl Allocation {
    /// Opens the ports of an allocation in host mode to the node's containers, or closes them.
    pub(crate) async fn expose_host_ports(&self, node: &Shared, is_open: bool) {
        let (id, ports) = {
            let wanted = self.wanted.borrow();
            (wanted.assigned.id, wanted.host_ports())
        };
        if ports.is_empty() {
            return;
        }
        let (network, ports) = (node.network.clone(), if is_open { ports } else { Vec::new() });
        // The next repair tries again.
        if let Err(error) = blocking(move || network.set_host_ports(&id.to_string(), ports)).await {
            tracing::warn!(alloc = %id.short(), "{error}");
        }
    }

    /// Whether it runs in a subnet that the bridge had before, and so holds none of today's addresses.
    pub(crate) fn is_in_old_subnet(&self, node: &Shared) -> bool {
        match &self.progress.borrow().sandbox {
            Sandbox::Ready(intent, attachment) => node.network.is_in_old_subnet(intent, attachment),
            _ => false,
        }
    }
}
