//! The tunnel of one machine among many.

use std::net::Ipv4Addr;
use std::sync::Arc;

use ipnet::Ipv4Net;
use network::Network;
use network::overlay::{Grant, Orders};
use network::repair::Holdings;
use testkit::{HOST_IP, Host, isolated};

use crate::harness::{Workload, node};

fn kept_node(host: &Host) -> Arc<Network> {
    let (network, folder) = (Arc::new(node()), host.dir().join("networks"));
    let holdings =
        Holdings { agent: "test", folder, sandboxes: Vec::new(), host_ports: Default::default() };
    network.keep(holdings).expect("keep");
    network
}

fn net(text: &str) -> Ipv4Net {
    text.parse().expect("a subnet")
}

/// For the first of `nodes`.
fn orders(nodes: u32) -> Orders {
    let (range, address) = (net("10.208.0.0/14"), HOST_IP.parse().expect("an address"));
    let others = (1..nodes).map(|number| Ipv4Addr::from_bits(0x6440_0000 + number));
    let subnets = range.subnets(24).expect("subnets");
    Orders {
        address: Some(address),
        grant: Some(Ok(Grant { range, subnet: net("10.208.0.0/24") })),
        former: Default::default(),
        routes: subnets.zip([address].into_iter().chain(others)).collect(),
    }
}

fn join(network: &Network, orders: Orders) {
    assert_eq!(network.join_overlay(orders, drop), [""; 0]);
    assert_eq!(network.overlay_problem(), None);
}

#[test]
fn a_thousand_members_are_entries_and_no_rules() {
    isolated(|host| {
        let network = kept_node(host);
        let counts = || {
            host.sh("ip route show dev bowline-vx | grep -c via
                     ip neighbour show dev bowline-vx | wc -l
                     bridge fdb show dev bowline-vx | wc -l
                     nft list set inet bowline overlay_members | grep -o '100[.]64[.]' | wc -l")
        };
        let rules = || host.sh("nft --terse list table inet bowline");
        join(&network, orders(2));
        let few = rules();
        for nodes in [1000, 1001, 3] {
            join(&network, orders(nodes));
            assert_eq!(counts(), format!("{}\n", nodes - 1).repeat(4));
            assert_eq!(rules(), few);
        }
    });
}

#[test]
fn the_mtu_follows_the_interface_that_has_the_nodes_address() {
    isolated(|host| {
        host.sh("ip link set eth1 mtu 1300");
        let network = kept_node(host);
        join(&network, Orders { address: testkit::HOST_IP2.parse().ok(), ..orders(2) });
        let _web = Workload::start(&network, "web", &[]);
        assert_eq!(host.sh("cat /sys/class/net/bowline-vx/mtu"), "1250\n");
        assert!(host.sh("ip -n web route get 10.208.1.2").contains("mtu 1250"));
        assert!(!host.sh("ip -n web route get 203.0.113.1").contains("mtu"));
    });
}

#[test]
fn no_route_is_taken_that_the_machine_needs_for_something_else() {
    isolated(|host| {
        let (network, mut orders) = (kept_node(host), orders(2));
        let (far, own) = (Ipv4Addr::new(100, 64, 9, 9), HOST_IP.parse().unwrap());
        orders.routes.extend([
            (net("10.9.0.0/24"), far),
            (net("198.51.100.0/25"), far),
            (net("10.208.7.0/24"), own),
            (net("10.208.8.0/24"), Ipv4Addr::new(10, 209, 0, 1)),
        ]);
        join(&network, orders);
        let routed = host.sh("ip route show dev bowline-vx | cut -d' ' -f1 | xargs");
        assert_eq!(routed, "10.9.0.0/24 10.208.0.0/14 10.208.1.0/24\n");
    });
}

#[test]
fn a_damaged_memory_leaves_the_tunnel_as_it_is() {
    isolated(|host| {
        join(&kept_node(host), orders(2));
        let path = host.dir().join("networks/overlay");
        let (whole, before) = (std::fs::read(&path).unwrap(), host.sh("ip link; ip route"));
        assert_eq!(kept_node(host).overlay_orders(), orders(2));
        for damaged in [&whole[..whole.len() / 2], b"", b"\xff\0", b"{\"version\":1}"] {
            std::fs::write(&path, damaged).unwrap();
            assert_eq!(kept_node(host).overlay_orders(), Orders::default());
            assert_eq!(host.sh("ip link; ip route"), before);
        }
    });
}
