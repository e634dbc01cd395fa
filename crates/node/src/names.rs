//! Keeps the node's DNS server running, and its zone up to date.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use dns::{Keeper, Zone};
use model::{Catalog, CheckStatus};
use tokio::sync::watch;

use crate::{Error, Shared, blocking, spawn_thread};

const RETRY: Duration = Duration::from_secs(1);
/// Lets a busy cluster's changes share a write.
const BETWEEN_WRITES: Duration = Duration::from_millis(20);

impl Shared {
    /// Nothing waits for the process: queries queue in its sockets until it is up.
    pub(crate) fn start_dns(&self) -> Result<(), Error> {
        let folder = self.state_dir.dns();
        let opened = Keeper::open(dns::Settings {
            folder: folder.clone(),
            gateways: self.network.gateways(),
            local_port: self.settings.client.dns_port,
            cgroups: self.drivers.cgroups().clone(),
            ends_with_agent: self.settings.is_temporary,
        });
        let (keeper, warnings) = match opened {
            Ok(opened) => opened,
            Err(cause) => {
                tracing::warn!("cannot serve DNS: {cause}; new tasks use the host's resolvers");
                return Ok(());
            }
        };
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        self.network.lead_dns_to(keeper.on_bridge());
        let keeper = self.dns.get_or_init(|| Arc::new(keeper)).clone();
        tokio::spawn(write_zones(self.catalog.subscribe(), folder));
        spawn_thread("dns", move || keep_running(&keeper))
    }

    /// For a gateway that the bridge is about to get. Blocks.
    pub(crate) fn serve_dns_on(&self, gateway: ipnet::IpNet) {
        let Some(keeper) = self.dns.get() else { return };
        match keeper.serve(gateway) {
            Ok(()) => self.network.lead_dns_to(keeper.on_bridge()),
            Err(cause) => tracing::warn!(
                "cannot serve DNS on {gateway}: {cause}; new tasks use the host's resolvers"
            ),
        }
    }

    /// Blocks.
    pub(crate) fn stop_dns(&self) -> Result<(), Error> {
        self.dns.get().inspect(|keeper| keeper.stop());
        Ok(self.network.withdraw_dns()?)
    }
}

fn keep_running(keeper: &Keeper) {
    let mut has_failed = false;
    loop {
        match keeper.run() {
            Ok(false) => return,
            Ok(true) => {
                tracing::warn!("the DNS server has ended, and is started again");
                has_failed = false;
            }
            Err(_) if has_failed => {}
            Err(cause) => {
                tracing::error!("cannot start the DNS server, and will keep trying: {cause}");
                has_failed = true;
            }
        }
        thread::sleep(if has_failed { RETRY } else { RETRY / 10 });
    }
}

/// Until a server has sent the catalog, the zone stays as the last agent left it.
async fn write_zones(mut catalogs: watch::Receiver<Option<Arc<Catalog>>>, folder: PathBuf) {
    let (mut written, mut has_failed) = (None, false);
    loop {
        let catalog = catalogs.borrow_and_update().clone();
        let zone = catalog.map(|catalog| Arc::new(zone_of(&catalog)));
        if let Some(zone) = zone.filter(|zone| written.as_ref() != Some(zone)) {
            let (copy, folder) = (zone.clone(), folder.clone());
            match blocking(move || copy.write(&folder)).await {
                Ok(()) => (written, has_failed) = (Some(zone), false),
                // A temporary agent is removing its folder.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => {
                    if !std::mem::replace(&mut has_failed, true) {
                        tracing::warn!("cannot update DNS, and will keep trying: {cause}");
                    }
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
            }
        }
        tokio::time::sleep(BETWEEN_WRITES).await;
        if catalogs.changed().await.is_err() {
            return;
        }
    }
}

fn zone_of(catalog: &Catalog) -> Zone {
    Zone::new(catalog.instances().filter(|it| it.is_global()).map(|instance| {
        let service = &instance.service;
        let (health, weights) = (service.health(), &service.weights);
        let instance = dns::Instance {
            address: service.address.clone(),
            port: service.port,
            weight: if health == CheckStatus::Warning { weights.warning } else { weights.passing },
            tags: service.tags.clone(),
            datacenter: service.datacenter.clone(),
            is_healthy: health != CheckStatus::Critical,
        };
        (service.name.as_str(), instance)
    }))
}
