//! The VXLAN device that joins a bridge to those of other machines.
//!
//! It is routed, not bridged. A subnet's first address, which no container has, stands for its
//! machine: it is the next hop there, and that host's own source.

mod device;
pub(super) mod rules;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use netlink::Family;
use netlink::route::{self, Routing, Vxlan};

use super::Host;
use crate::Error;
use crate::firewall::{cure, is_firewalld};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tunnel {
    pub bridge: String,
    /// This machine's address, as the others know it.
    pub local: Ipv4Addr,
    /// None is smaller than a /28. The host calls from the first.
    pub own: Vec<Ipv4Net>,
    /// What no peer has of it is a dead end, and does not leave by the default route.
    pub range: Option<Ipv4Net>,
    /// The machine that has each other subnet.
    pub peers: BTreeMap<Ipv4Net, Ipv4Addr>,
}

impl Tunnel {
    pub const DEVICE: &str = "bowline-vx";
    pub const PORT: u16 = 4789;
    /// Tells our packets from those of others who use the port, such as Docker and Calico.
    const NETWORK_ID: u32 = 0x00b0_711e;
    /// The outer IP, UDP and VXLAN headers, and the inner Ethernet header.
    const OVERHEAD: u32 = 50;
    const ETHERNET_MTU: u32 = 1500;

    /// The largest packet that the tunnel of the machine with this address carries whole.
    pub fn mtu(routing: &mut Routing, local: Ipv4Addr) -> Result<u32, Error> {
        let holder = routing.find_address(Family::V4, |it| it.net.addr() == local)?;
        let link = holder.map(|it| routing.link_at(it.link)).transpose()?.flatten();
        // An address may be yet to come, or be on loopback and announced to routers.
        let outer = link.filter(|it| !it.loopback).map_or(Self::ETHERNET_MTU, |it| it.mtu);
        Ok(outer.min(u16::MAX.into()).saturating_sub(Self::OVERHEAD))
    }

    pub fn vxlan(local: Ipv4Addr) -> Vxlan {
        Vxlan { id: Self::NETWORK_ID, port: Self::PORT, local }
    }

    fn members(&self) -> BTreeSet<Ipv4Addr> {
        self.peers.values().copied().collect()
    }
}

impl Host {
    /// Writes whatever differs, and says what that was.
    pub(super) fn lay_tunnel(&self, tunnel: &Tunnel) -> Result<Vec<String>, Error> {
        let _in_use = self.in_use()?;
        // The rules first, so that the port is never open to all.
        let has_written =
            self.rules.edit_sets(&rules::SETS, |it| Ok(rules::fill(it, Some(tunnel))))?;
        let mut faults = device::lay(tunnel)?;
        faults.extend(has_written.then(|| "the overlay's nftables sets were wrong".to_owned()));
        self.route_for(Tunnel::DEVICE, Family::V4)?;
        let lacked = self.pass_input(Family::V4)?;
        faults.extend(
            lacked.then(|| "iptables' INPUT chain did not let the overlay pass".to_owned()),
        );
        Ok(faults)
    }

    pub(super) fn remove_tunnel(&self) -> Result<(), Error> {
        if Routing::open()?.link(Tunnel::DEVICE)?.is_some_and(|it| device::is_vxlan(&it)) {
            route::delete_link(Tunnel::DEVICE)?;
        }
        self.rules.edit_sets(&rules::SETS, |edit| Ok(rules::fill(edit, None))).map(drop)
    }

    /// Other firewalls that would drop the tunnel's packets, each with the cure. Changes nothing.
    pub fn tunnel_obstacles(&self) -> Result<Vec<String>, Error> {
        let chains =
            self.rules.edit_sets(&[], |edit| Ok(edit.blockers().of_input(Tunnel::DEVICE)))?;
        let chains = chains.iter().filter(|it| it.table.family() != Some(Family::V6));
        let warnings = chains.map(|chain| {
            let (table, name, port) = (&chain.table, &chain.name, Tunnel::PORT);
            let mut cure = cure(chain, Tunnel::DEVICE);
            if is_firewalld(chain) {
                let open = format!("--add-port={port}/udp");
                cure = format!("firewall-cmd {open}; firewall-cmd --permanent {open}; {cure}");
            }
            format!(
                "chain {name} of nftables table {table} drops what comes to this host, which may \
                 cut off the overlay; unless it already lets UDP port {port} pass, run: {cure}"
            )
        });
        Ok(warnings.collect())
    }
}
