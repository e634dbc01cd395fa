//! Damage to the bridge and to forwarding.

use rustix::process::Signal;
use testkit::{HOST_IP2, isolated};

use super::*;

#[test]
fn a_deleted_bridge_comes_back_with_its_mac_addresses_and_ports() {
    isolated(|host| {
        let scene = Scene::new(host);
        let mac = host.sh("cat /sys/class/net/nomad/address");
        scene.survives("ip link delete nomad", "Repaired the network");
        assert_eq!(host.sh("cat /sys/class/net/nomad/address"), mac);
        assert_eq!(host.sh("cat /sys/class/net/nomad/brif/*/hairpin_mode"), "1\n");
    });
}

#[test]
fn a_bridge_that_is_taken_down_or_loses_an_address_or_a_port_is_put_right() {
    isolated(|host| {
        let scene = Scene::new(host);
        let veth = veth_of(host, &scene.web);
        for (damage, event) in [
            ("ip link set nomad down", "bridge nomad was down"),
            ("ip address delete 172.26.64.1/20 dev nomad", "had lost address 172.26.64.1/20"),
            ("ip -6 address flush dev nomad", "had lost address fd00:b0::1/64"),
            (format!("ip link set {veth} nomaster").as_str(), "taken off bridge nomad"),
            (format!("bridge link set dev {veth} hairpin off").as_str(), "hairpin was off"),
        ] {
            scene.survives(damage, event);
        }
        host.sh(&format!("ip link delete {veth}"));
        scene.agent.wait_for_event(&scene.web, "its link to the host is gone");
    });
}

#[test]
fn a_bridge_that_someone_else_made_again_is_joined() {
    isolated(|host| {
        let mut scene = Scene::new(host);
        scene.wait_until_connected();
        scene.agent.end(Signal::KILL);
        host.sh("ip link delete nomad; ip link add nomad up type bridge");
        scene.agent.start_again();
        scene.survives("true", "taken off bridge nomad");
    });
}

#[test]
fn forwarding_is_turned_on_again_without_making_the_host_a_router() {
    isolated(|host| {
        // As on an uplink that learns its default route from a router.
        host.sh("echo 1 > /proc/sys/net/ipv6/conf/eth0/accept_ra");
        let scene = Scene::new(host);
        let set = |key: &str, value: u8| format!("echo {value} > /proc/sys/net/{key}/forwarding");
        scene.survives(&set("ipv4/conf/eth0", 0), "IPv4 forwarding had been turned off");
        scene.survives(&set("ipv6/conf/all", 0), "IPv6 forwarding had been turned off");
        assert_eq!(host.sh("cat /proc/sys/net/ipv6/conf/eth0/accept_ra"), "2\n");

        let is_closed = || host.sh("nft list set inet bowline unrouted4").contains("eth1");
        host.sh(&set("ipv4/conf/all", 1));
        wait_until("the operator's wish to route to be honoured", || !is_closed());
        host.sh(&set("ipv4/conf/all", 0));
        scene.wait_until_connected();
        assert!(is_closed());
        assert_eq!(
            peer_asks(endpoint(HOST_IP2, scene.web.port("http").port())).label,
            scene.web.id
        );
    });
}

#[test]
fn configured_networks_of_built_in_plugins_are_repaired_too() {
    isolated(|host| {
        let kinds = [("br", r#""bridge", "isGateway": true"#), ("pp", r#""ptp""#)];
        for (number, (name, kind)) in kinds.into_iter().enumerate() {
            let list = format!(
                r#"{{"cniVersion": "1.0.0", "name": "{name}", "plugins": [
                  {{"type": {kind}, "ipMasq": true, "ipam": {{"type": "host-local",
                    "subnet": "10.9.{number}.0/24", "routes": [{{"dst": "0.0.0.0/0"}}]}}}},
                  {{"type": "firewall"}},
                  {{"type": "portmap", "capabilities": {{"portMappings": true}}}}]}}"#
            );
            host.write(&format!("cni/{name}.conflist"), list);
        }
        let folder = host.dir().join("cni");
        let agent = Agent::start(host, &client(&format!("cni_config_dir = {folder:?}")));
        let allocs = kinds.map(|(name, _)| {
            let group = network(&format!("cni/{name}"), "port \"http\" { to = 8080 }");
            agent.run_until(&shell_job(name, &group, WAITS), "running")
        });
        let _servers = allocs.each_ref().map(Alloc::serve);
        let _remote = in_namespace("peer", || Echo::start("peer", 443));
        let before = host.sh("nft list ruleset | tr -d '\\t,{}' | tr ' ' '\\n' | sort");

        host.sh("nft flush ruleset; ip link delete cni0");
        for alloc in &allocs {
            assert_eq!(once_it_answers("peer", alloc.port("http")), alloc.id);
            assert_eq!(alloc.asks(endpoint(PEER_IP, 443)).client.to_string(), HOST_IP);
        }
        assert_eq!(host.sh("nft list ruleset | tr -d '\\t,{}' | tr ' ' '\\n' | sort"), before);
    });
}

#[test]
fn a_default_route_learnt_from_a_router_outlasts_the_first_dual_stack_allocation() {
    // A router advertisement with a lifetime of 1,800 s, to all nodes.
    const ADVERTISE: &str = "from socket import *
router = socket(AF_INET6, SOCK_RAW, IPPROTO_ICMPV6)
router.setsockopt(IPPROTO_IPV6, IPV6_MULTICAST_HOPS, 255)
router.sendto(bytes([134, 0, 0, 0, 64, 0, 7, 8] + [0] * 8), ('ff02::1', 0, 0, if_nametoindex('eth0')))";
    isolated(|host| {
        require("python3", "python3");
        host.write("advertise.py", ADVERTISE);
        host.sh("ip -6 route delete default; echo 1 > /proc/sys/net/ipv6/conf/eth0/accept_ra");
        let has_route = || host.sh("ip -6 route show default proto ra").contains("via fe80:");
        wait_until("the route to be learnt", || {
            host.sh("ip netns exec peer python3 advertise.py || true");
            has_route()
        });
        let _scene = Scene::new(host);
        assert_eq!(host.sh("cat /proc/sys/net/ipv6/conf/all/forwarding"), "1\n");
        assert!(has_route());
    });
}

#[test]
fn what_cannot_be_repaired_is_a_node_event_that_names_the_allocation() {
    isolated(|host| {
        let Scene { agent, web, .. } = Scene::new(host);
        host.sh(&format!("ip link delete {}", veth_of(host, &web)));
        let event = format!("Allocation {}: its link to the host is gone", &web.id[..8]);
        wait_until("the event", || agent.cli(&["node", "status", "-self"]).stdout.contains(&event));
    });
}
