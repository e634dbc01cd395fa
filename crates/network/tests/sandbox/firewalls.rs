//! Sharing the host with other firewall owners.

use network::Network;
use testkit::{
    Echo, HOST_IP, HOST_IP2, HOST_IPV6, Host, PEER_IP, PEER_IPV6, endpoint, in_namespace,
    is_silent, isolated, require,
};

use crate::harness::*;

fn assert_connected(workload: &Workload, port: u16) {
    for (host_ip, peer_ip) in [(HOST_IP, PEER_IP), (HOST_IPV6, PEER_IPV6)] {
        assert_eq!(
            workload.asks(endpoint(host_ip, port)).label,
            peer_asks(endpoint(host_ip, port)).label
        );
        assert_eq!(workload.asks(endpoint(peer_ip, 443)).label, "peer");
    }
}

fn passes_a_drop_policy(host: &Host, flavour: &str) {
    require(&format!("iptables-{flavour}"), "iptables");
    let both = |arguments: &str| {
        host.sh(&format!("iptables-{flavour} {arguments}; ip6tables-{flavour} {arguments}"))
    };
    let _remote = server_on_peer(443);
    let network = node_with(dual_stack());
    let early = Workload::start(&network, "early", &[everywhere(8001)]);

    both("-P FORWARD DROP");
    both("-A FORWARD -j REJECT");
    let untouched = both("-S");
    assert!(peer_cannot_reach(endpoint(HOST_IP, 8001)));

    let late = Workload::start(&network, "late", &[everywhere(8002)]);
    assert_eq!(late.attachment.warnings, [""; 0]);
    for filtering in [0, 1] {
        set_bridge_filtering(host, filtering);
        assert_connected(&early, 8001);
        assert_connected(&late, 8002);
        assert_eq!(early.asks(late.ipv4()).label, "late");
        assert_eq!(late.asks(early.ipv6()).label, "early");
    }

    for tool in ["iptables", "ip6tables"] {
        host.sh(&format!("{tool}-{flavour}-save > saved; {tool}-{flavour}-restore saved"));
    }
    let last = Workload::start(&network, "last", &[]);
    assert_eq!(both("-S").matches("--mark 0x10/0x10").count(), 2);

    for workload in [early, late, last] {
        workload.stop(&network);
    }
    network.remove_shared().expect("remove what is shared");
    assert_eq!(both("-S"), untouched);
}

#[test]
fn a_drop_policy_that_iptables_nft_sets_between_two_starts_is_passed() {
    isolated(|host| passes_a_drop_policy(host, "nft"));
}

#[test]
fn a_drop_policy_that_legacy_iptables_sets_between_two_starts_is_passed() {
    isolated(|host| passes_a_drop_policy(host, "legacy"));
}

#[test]
fn another_tables_dropping_chain_is_named_with_a_cure_that_works() {
    isolated(|host| {
        let network = node();
        host.sh("nft 'add table inet office
                  add chain inet office strict { type filter hook forward priority 0; policy drop; }
                  add chain inet office final { type filter hook forward priority 10; }
                  add rule inet office final reject
                  add chain inet office mild { type filter hook forward priority 20; }
                  add rule inet office mild tcp dport 25 drop'");
        let web = Workload::start(&network, "web", &[everywhere(8080)]);
        let warnings = &web.attachment.warnings;
        assert_eq!(warnings.len(), 2, "{warnings:?}");
        assert!(warnings[0].contains("chain strict of nftables table inet office"), "{warnings:?}");
        assert!(peer_cannot_reach(endpoint(HOST_IP, 8080)));

        for warning in warnings {
            host.sh(warning.split_once("run: ").unwrap().1);
        }
        assert_eq!(peer_asks(endpoint(HOST_IP, 8080)).label, "web");
        assert_eq!(Workload::start(&network, "next", &[]).attachment.warnings, [""; 0]);
    });
}

#[test]
fn the_next_start_remakes_whatever_was_removed() {
    isolated(|host| {
        let _remote = server_on_peer(443);
        let network = node_with(dual_stack());
        let mut previous = Workload::start(&network, "first", &[everywhere(8000)]);
        for (port, damage) in (8001..).zip([
            "nft flush ruleset",
            "nft flush table inet bowline",
            "nft delete chain inet bowline postrouting",
            "ip link delete nomad",
            "ip address flush dev nomad",
            "ip link set nomad down",
            "cd /proc/sys/net; echo 1 > ipv4/ip_forward; echo 0 | tee ipv?/conf/all/forwarding",
        ]) {
            host.sh(damage);
            let next = Workload::start(&network, &format!("after-{port}"), &[everywhere(port)]);
            assert_connected(&next, port);
            std::mem::replace(&mut previous, next).stop(&network);
        }
    });
}

#[test]
fn a_saved_ruleset_loads_again_and_its_dead_mapping_does_not_shadow_the_live_one() {
    isolated(|host| {
        let _remote = server_on_peer(443);
        let network = node_with(network::Settings { hairpin: false, ..dual_stack() });
        let old = Workload::start(&network, "old", &[on(HOST_IP, 8080), everywhere(9090)]);
        host.sh("nft list ruleset > saved");
        old.stop(&network);
        host.sh("nft flush ruleset; nft -f saved");

        let new = Workload::start(&node_with(dual_stack()), "new", &[everywhere(8080)]);
        assert_connected(&new, 8080);
        assert!(!traces(host).contains("/old/"));
    });
}

#[test]
fn a_newer_versions_table_is_left_untouched() {
    isolated(|host| {
        let network = node();
        host.sh("nft 'add table inet bowline; add chain inet bowline next
                  add rule inet bowline next accept comment \"v99: from the future\"'");
        let before = host.sh("nft list ruleset");
        assert!(network.availability().unwrap_err().to_string().contains("newer Bowline"));
        assert!(refusal(network.add(&plan(&network, "web", &[]))).contains("newer Bowline"));
        assert_eq!(host.sh("nft list ruleset"), before);
    });
}

/// A machine on a third network, which the peer can reach only through the host.
fn neighbour_beyond(host: &Host, name: &str, number: u8) -> Echo {
    host.sh(&format!(
        "ip netns add {name}; ip link add {name} up type veth peer name eth0 netns {name}
         ip address add 10.{number}.0.1/24 dev {name}; ip address add fd0{number}::1/64 dev {name} nodad
         ip address add fe80::1/64 dev {name} nodad
         ip -n {name} -batch - <<END
         link set eth0 up
         address add 10.{number}.0.2/24 dev eth0
         address add fd0{number}::2/64 dev eth0 nodad
         route add default via 10.{number}.0.1
         route add default via fd0{number}::1
END
         ip -n peer route add 10.{number}.0.0/24 via {HOST_IP2}
         ip -n peer route add fd0{number}::/64 via {HOST_IPV6}"
    ));
    in_namespace(name, || Echo::start(name, 22))
}

fn start_and_stop(network: &Network) {
    Workload::start(network, "brief", &[]).stop(network);
}

#[test]
fn the_host_routes_between_its_other_networks_only_once_someone_asks_for_that() {
    isolated(|host| {
        let _lab = neighbour_beyond(host, "lab", 1);
        let servers = [endpoint("10.1.0.2", 22), endpoint("fd01::2", 22)];
        let network = node_with(dual_stack());
        let web = Workload::start(&network, "web", &[]);
        for server in servers {
            assert_eq!(web.asks(server).label, "lab");
            assert!(in_namespace("peer", || is_silent(server)));
        }

        // As Docker does when it starts: the switch, and a new interface, which works at once.
        host.sh(
            "echo 1 | tee /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv6/conf/all/forwarding",
        );
        let _container = neighbour_beyond(host, "docker0", 2);
        assert_eq!(peer_asks(endpoint("10.2.0.2", 22)).label, "docker0");

        start_and_stop(&network);
        web.stop(&network);
        assert_eq!(servers.map(|server| peer_asks(server).label), ["lab", "lab"]);
        network.remove_shared().unwrap();
        assert_eq!(servers.map(|server| peer_asks(server).label), ["lab", "lab"]);
    });
}

#[test]
fn an_uplink_still_hears_router_advertisements_once_ipv6_is_forwarded() {
    isolated(|host| {
        let accept_ra = || host.sh("cd /proc/sys/net/ipv6/conf; cat eth0/accept_ra eth1/accept_ra");
        host.sh("cd /proc/sys/net/ipv6/conf; echo 1 > eth0/accept_ra; echo 0 > eth1/accept_ra");
        let network = node_with(dual_stack());
        start_and_stop(&network);
        assert_eq!(accept_ra(), "2\n0\n");
        network.remove_shared().unwrap();
        assert_eq!(accept_ra(), "1\n0\n");
    });
}

fn obeys_an_admin_chain(host: &Host, flavour: &str) {
    let iptables = |arguments: &str| host.sh(&format!("iptables-{flavour} {arguments}"));
    iptables("-N NOMAD-ADMIN");
    for protocol in ["tcp", "udp"] {
        iptables(&format!("-A NOMAD-ADMIN -s {PEER_IP} -p {protocol} -j DROP"));
    }
    let untouched = iptables("-S");
    let network = node();
    let web = Workload::start(&network, "web", &[everywhere(8001)]);
    assert!(peer_cannot_reach(endpoint(HOST_IP, 8001)));
    assert_eq!(in_namespace("peer", || testkit::ask(endpoint(HOST_IP2, 8001))).label, "web");

    web.stop(&network);
    network.remove_shared().expect("remove what is shared");
    assert_eq!(iptables("-S"), untouched);
}

#[test]
fn an_operators_rules_in_nomads_chain_keep_their_effect_under_iptables_nft() {
    isolated(|host| obeys_an_admin_chain(host, "nft"));
}

#[test]
fn an_operators_rules_in_nomads_chain_keep_their_effect_under_legacy_iptables() {
    isolated(|host| obeys_an_admin_chain(host, "legacy"));
}
