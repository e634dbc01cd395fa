//! Questions about the machine that change nothing on it.

use std::fs;
use std::os::fd::AsFd;
use std::path::PathBuf;

use ipnet::IpNet;
use linux::netns::Namespace;
use netlink::Family;
pub use netlink::route::NeighbourTable;
use netlink::route::{Entries, Mac, Macvlan, MacvlanMode, Routing, TokenBucket, Veth};
use plugins::Tunnel;

pub use crate::availability::is_privileged;
use crate::overlaps::overlap;
use crate::sandbox::TABLE;
use crate::{Error, Settings};

/// A part of the kernel that may have been left out.
#[derive(Debug)]
pub struct Feature {
    pub name: &'static str,
    pub modules: &'static str,
    /// The plugin that needs it, where bridge mode does not.
    pub only_for: Option<&'static str>,
    pub failure: Option<String>,
}

/// Tries each one in a throw-away namespace. The kernel loads modules as it would for a job.
pub fn features() -> Result<Vec<Feature>, Error> {
    let namespace = Namespace::temporary()?;
    namespace.run(|| try_features(&namespace))?
}

fn try_features(namespace: &Namespace) -> Result<Vec<Feature>, Error> {
    fn feature(
        name: &'static str,
        modules: &'static str,
        only_for: Option<&'static str>,
        outcome: Result<(), impl ToString>,
    ) -> Feature {
        Feature { name, modules, only_for, failure: outcome.err().map(|it| it.to_string()) }
    }
    let mut routing = Routing::open()?;
    let mac = |last| Mac([2, 0, 0, 0, 0, last]);
    let veth = Veth {
        name: "veth",
        mac: mac(1),
        bridge: 0,
        mtu: None,
        peer_name: "peer",
        peer_mac: mac(2),
        peer_namespace: namespace.as_fd(),
    };
    let netfilter =
        "nf_tables nft_chain_nat nft_ct nft_fib_inet nft_masq nft_nat nf_conntrack_netlink";
    let mut features = vec![
        feature("veth", "veth", None, routing.add_veth(&veth)),
        feature("bridge", "bridge", None, routing.add_bridge("bridge", mac(3), None)),
        feature("nftables with NAT", netfilter, None, plugins::Host::try_netfilter()),
    ];
    // The others are tried on the veth.
    let Some(link) = routing.link(veth.name)?.map(|link| link.index) else { return Ok(features) };
    let macvlan = Macvlan {
        name: "macvlan",
        parent: link,
        mode: MacvlanMode::Bridge,
        mac: None,
        mtu: None,
        broadcast_queue: None,
        namespace: namespace.as_fd(),
    };
    let shaping = (routing.add_ifb("ifb", 1500))
        .and_then(|()| {
            routing.add_token_bucket(link, TokenBucket { rate: 1 << 20, ticks: 1 << 20, limit: 1 })
        })
        .and_then(|()| routing.add_redirect(link, link));
    let shapers = "ifb sch_tbf sch_ingress cls_u32 act_mirred";
    features.extend([
        feature("macvlan", "macvlan", Some("macvlan"), routing.add_macvlan(&macvlan)),
        feature("traffic shaping", shapers, Some("bandwidth"), shaping),
    ]);
    Ok(features)
}

/// The switch that lets the host forward one family's packets.
#[derive(Debug)]
pub struct Forwarding {
    pub file: PathBuf,
    pub is_on: bool,
    pub is_writable: bool,
}

/// For the family of `subnet`.
pub fn forwarding(subnet: IpNet) -> Result<Forwarding, Error> {
    let family = if subnet.addr().is_ipv4() { "ipv4" } else { "ipv6" };
    let file = PathBuf::from(format!("/proc/sys/net/{family}/conf/all/forwarding"));
    let value = fs::read_to_string(&file);
    let value = value.map_err(|cause| Error::Read { path: file.clone(), cause })?;
    let is_writable = fs::File::options().write(true).open(&file).is_ok();
    Ok(Forwarding { file, is_on: value.trim() != "0", is_writable })
}

/// For the family of `subnet`.
pub fn neighbour_table(subnet: IpNet) -> Result<Option<NeighbourTable>, Error> {
    Ok(Routing::open()?.neighbour_table(Family::of(subnet.addr()))?)
}

/// The routes that have addresses in common with `subnet`, each with its interface. Default routes
/// do not count, nor the two halves that VPNs put in their place, nor the bridge's own.
pub fn overlapping_routes(subnet: IpNet, bridge: &str) -> Result<Vec<(IpNet, String)>, Error> {
    let mut routing = Routing::open()?;
    let mut found = Vec::new();
    for route in routing.routes(Family::of(subnet.addr()))? {
        let to = route.destination;
        if to.prefix_len() > 1 && overlap(to, subnet) {
            let link = routing.link_at(route.link)?.filter(|link| link.name != bridge);
            found.extend(link.map(|link| (to, link.name)));
        }
    }
    Ok(found)
}

/// Other firewalls that would drop the bridge's traffic, each with the cure.
pub fn blocking_firewalls(settings: &Settings) -> Result<Vec<String>, Error> {
    let families = settings.subnets().map(|subnet| Family::of(subnet.addr())).collect();
    Ok(plugins::Host::new(TABLE).obstacles(&settings.bridge_name, &families)?)
}

/// What would keep the overlay's tunnel from working, each with the cure.
pub fn tunnel_obstacles() -> Result<Vec<String>, Error> {
    let vxlan = Tunnel::vxlan(std::net::Ipv4Addr::LOCALHOST);
    let make = || Routing::open()?.add_vxlan("vxlan", vxlan, Mac([2, 0, 0, 0, 0, 1]), 1280);
    let lack = |error| format!("the kernel lacks VXLAN ({error}); run: modprobe vxlan");
    let mut found = Vec::from_iter(Namespace::temporary()?.run(make)?.err().map(lack));
    found.extend(plugins::Host::new(TABLE).tunnel_obstacles()?);
    Ok(found)
}

#[derive(Debug)]
pub struct TunnelState {
    /// How many others it leads to.
    pub machines: usize,
    pub mtu: u32,
}

/// None unless the overlay's tunnel is up.
pub fn tunnel() -> Result<Option<TunnelState>, Error> {
    let mut routing = Routing::open()?;
    let Some(link) = routing.link(Tunnel::DEVICE)?.filter(|link| link.up) else { return Ok(None) };
    let machines = routing.entries(Entries::Forwarding, link.index)?.len();
    Ok(Some(TunnelState { machines, mtu: link.mtu }))
}
