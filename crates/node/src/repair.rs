//! Runs the network's self-repair, and tells of what it does.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use network::repair::{Holdings, Report};
use tokio::sync::Semaphore;

use crate::record::{Progress, Sandbox, Wanted};
use crate::{Error, Shared, blocking, figures, spawn_thread};

const ORPHAN_SWEEP: Duration = Duration::from_secs(600);

impl Shared {
    /// Takes up the networks of the allocations in the database, and then launches those.
    pub(crate) fn launch_kept(
        self: &Arc<Self>,
        saved: Vec<(Wanted, Progress)>,
    ) -> Result<(), Error> {
        let agent = &self.description.borrow().id.to_string();
        let (folder, host_ports) = (self.state_dir.networks(), BTreeMap::new());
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
        self.renew_bridge_addresses();
        self.start_dns()?;
        self.start_overlay();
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
        figures::REPAIRS.add(report.has_mended.into());
        figures::FAILED_REPAIRS.add(report.has_failed.into());
        report.lines.iter().for_each(|line| self.record_event(line));
        let find = |id: &str| self.allocation(id.parse().ok()?);
        for (id, message) in &report.repairs {
            find(id).inspect(|allocation| allocation.note_network(message, false));
        }
        for (id, message) in &report.problems {
            find(id).inspect(|allocation| allocation.note_network(message, true));
        }
    }

    pub(crate) fn bridge_addresses(&self) -> Arc<Semaphore> {
        self.bridge_addresses.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// For a new subnet. Whoever waits for an address of the old one is woken.
    pub(crate) fn renew_bridge_addresses(&self) {
        let fresh = Arc::new(Semaphore::new(self.network.addresses() as usize));
        let mut present = self.bridge_addresses.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut *present, fresh).close();
    }

    async fn collect_network_orphans(self: Arc<Self>) {
        loop {
            let node = self.clone();
            let lines = blocking(move || {
                let is_known =
                    |id: &str| id.parse().map_or(true, |id| node.allocation(id).is_some());
                node.network.collect_orphans(is_known)
            });
            lines.await.iter().for_each(|line| self.record_event(line));
            tokio::time::sleep(ORPHAN_SWEEP).await;
        }
    }
}
