//! What the live allocations of one node hold.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use model::{AllocId, AllocatedPort, Allocation, Capacity, JobId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) taken: Capacity,
    pub(crate) bridge_addresses: u32,
    ports: BTreeMap<PortKey, (AllocatedPort, Arc<JobId>)>,
}

/// By number first. Several allocations can hold one port, through `ignore_collision`.
type PortKey = (u16, Option<(IpAddr, AllocId)>);

pub(crate) struct PortHolder<'a> {
    pub(crate) allocation: AllocId,
    pub(crate) job: &'a JobId,
    pub(crate) port: &'a AllocatedPort,
}

impl Usage {
    pub(crate) const fn new() -> Self {
        let taken = Capacity { cpu_mhz: 0, memory_mb: 0, disk_mb: 0 };
        Self { taken, bridge_addresses: 0, ports: BTreeMap::new() }
    }

    pub(crate) fn take(&mut self, allocation: &Allocation) {
        let grant = &allocation.grant;
        self.taken.cpu_mhz += grant.cpu_mhz;
        self.taken.memory_mb += grant.memory_mb;
        self.taken.disk_mb += grant.disk_mb;
        self.bridge_addresses += u32::from(grant.bridge_address);
        let job = Arc::new(allocation.job_id.clone());
        for port in grant.ports.values() {
            self.ports.insert(key(port, allocation.id), (*port, job.clone()));
        }
    }

    pub(crate) fn release(&mut self, allocation: &Allocation) {
        let grant = &allocation.grant;
        self.taken.cpu_mhz = self.taken.cpu_mhz.saturating_sub(grant.cpu_mhz);
        self.taken.memory_mb = self.taken.memory_mb.saturating_sub(grant.memory_mb);
        self.taken.disk_mb = self.taken.disk_mb.saturating_sub(grant.disk_mb);
        self.bridge_addresses = self.bridge_addresses.saturating_sub(grant.bridge_address.into());
        for port in grant.ports.values() {
            self.ports.remove(&key(port, allocation.id));
        }
    }

    /// Everyone who has this number, on any address.
    pub(crate) fn holders(&self, number: u16) -> impl Iterator<Item = PortHolder<'_>> {
        self.ports.range((number, None)..).map_while(move |((held, holder), (port, job))| {
            let (_, allocation) = holder.filter(|_| *held == number)?;
            Some(PortHolder { allocation, job, port })
        })
    }
}

fn key(port: &AllocatedPort, allocation: AllocId) -> PortKey {
    (port.host_port, Some((port.host_ip, allocation)))
}
