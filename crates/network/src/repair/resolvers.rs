//! The way from the bridge to the node's DNS server.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use crate::{Attachment, Error, Intent, Network};

impl Network {
    /// The bridge's IPv4 addresses, with those that old allocations may still use. None without root.
    pub fn gateways(&self) -> Vec<IpNet> {
        let all = self.keeper.get().map(|keeper| keeper.lock().subnets.gateways());
        all.into_iter().flatten().filter(|gateway| gateway.addr().is_ipv4()).collect()
    }

    /// From the next repair or sandbox on, port 53 of each of these addresses leads to its port.
    pub fn lead_dns_to(&self, servers: Vec<SocketAddr>) {
        if let Some(keeper) = self.keeper.get() {
            let mut state = keeper.lock();
            state.claims.set_resolvers(&servers);
            state.resolvers = servers;
        }
    }

    /// Frees port 53 for another agent that shares the bridge.
    pub fn withdraw_dns(&self) -> Result<(), Error> {
        self.lead_dns_to(Vec::new());
        let Some(keeper) = self.keeper.get() else { return Ok(()) };
        Ok(keeper.lock().claims.write_resolvers(&self.host)?)
    }

    /// Where a sandbox finds the DNS server, if it is to use it. The error says why it cannot.
    pub fn resolver(
        &self,
        intent: &Intent,
        attachment: &Attachment,
    ) -> Result<Option<IpAddr>, String> {
        let Some(keeper) = self.keeper.get().filter(|_| intent.is_bridge_mode()) else {
            return Ok(None);
        };
        let servers = keeper.lock().resolvers.clone();
        let mut gateways = attachment.result.ips.iter().filter_map(|ip| ip.gateway);
        let gateway = gateways.find(|gateway| servers.iter().any(|it| it.ip() == *gateway));
        let obstacle = self.host.dns_obstacle(&self.settings.bridge_name);
        obstacle.map_err(|error| error.to_string())?.map_or(Ok(gateway), Err)
    }
}
