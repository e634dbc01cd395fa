//! What the live allocations of one node hold.

use std::collections::BTreeMap;

use model::{AllocId, AllocatedPort, Allocation, Capacity, Node};

#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) taken: Capacity,
    on_bridge: Vec<AllocId>,
    /// Sorted. Flat, because a plan copies it for each node that it touches.
    ports: Vec<PortHolder>,
    /// The holder of each core.
    pub(crate) cores: BTreeMap<u16, AllocId>,
}

/// Several allocations can hold one port, through `ignore_collision`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PortHolder {
    pub(crate) allocation: AllocId,
    pub(crate) port: AllocatedPort,
}

impl Usage {
    pub(crate) const fn new() -> Self {
        let taken = Capacity { cpu_mhz: 0, memory_mb: 0, disk_mb: 0 };
        Self { taken, on_bridge: Vec::new(), ports: Vec::new(), cores: BTreeMap::new() }
    }

    pub(crate) fn take(&mut self, allocation: &Allocation) {
        let grant = &allocation.grant;
        self.taken.cpu_mhz += grant.cpu_mhz;
        self.taken.memory_mb += grant.memory_mb;
        self.taken.disk_mb += grant.disk_mb;
        self.on_bridge.extend(grant.bridge_address.then_some(allocation.id));
        self.cores.extend(grant.core_ids().map(|core| (core, allocation.id)));
        for port in grant.ports.values() {
            if let Err(place) = self.find(port, allocation.id) {
                self.ports.insert(place, PortHolder { allocation: allocation.id, port: *port });
            }
        }
    }

    pub(crate) fn release(&mut self, allocation: &Allocation) {
        let grant = &allocation.grant;
        self.taken.cpu_mhz = self.taken.cpu_mhz.saturating_sub(grant.cpu_mhz);
        self.taken.memory_mb = self.taken.memory_mb.saturating_sub(grant.memory_mb);
        self.taken.disk_mb = self.taken.disk_mb.saturating_sub(grant.disk_mb);
        self.on_bridge.retain(|id| *id != allocation.id);
        self.cores.retain(|_, holder| *holder != allocation.id);
        for port in grant.ports.values() {
            if let Ok(place) = self.find(port, allocation.id) {
                self.ports.remove(place);
            }
        }
    }

    pub(crate) fn bridge_ports(&self) -> usize {
        self.on_bridge.len()
    }

    /// How many addresses of the bridge's present subnet are taken.
    pub(crate) fn bridge_addresses(&self, node: &Node) -> u32 {
        let in_old_subnet = node.in_old_subnet.iter().filter(|id| self.on_bridge.contains(id));
        u32::try_from(self.on_bridge.len() - in_old_subnet.count()).unwrap_or(u32::MAX)
    }

    /// Everyone who has this number, on any address.
    pub(crate) fn holders(&self, number: u16) -> impl Iterator<Item = &PortHolder> {
        let first = self.ports.partition_point(|held| held.port.host_port < number);
        self.ports[first..].iter().take_while(move |held| held.port.host_port == number)
    }

    fn find(&self, port: &AllocatedPort, allocation: AllocId) -> Result<usize, usize> {
        let key = |held: &PortHolder| (held.port.host_port, held.port.host_ip, held.allocation);
        self.ports.binary_search_by_key(&(port.host_port, port.host_ip, allocation), key)
    }
}
