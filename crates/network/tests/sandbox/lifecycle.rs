//! Making, finding and removing sandboxes.

use std::collections::BTreeSet;
use std::{fs, thread};

use network::{Intent, Listener, Liveness, Mode, Network, Protocol, Request, Settings};
use serde_json::{Value, json};
use testkit::{Echo, HOST_IP, PEER_IP, ask, endpoint, in_namespace, is_silent, isolated};

use crate::harness::*;

/// The record as a later run of the agent would read it, after an edit.
fn reread(intent: &Intent, edit: impl FnOnce(&mut Value)) -> Intent {
    let mut stored = json!(intent);
    edit(&mut stored);
    serde_json::from_value(stored).expect("a record")
}

#[test]
fn delete_leaves_nothing_whatever_is_left_of_the_sandbox() {
    isolated(|host| {
        let network = node_with(Settings { hairpin: false, ..dual_stack() });
        let _bystander = Workload::start(&network, "bystander", &[everywhere(9090)]);
        let before = traces(host);
        let start = || Workload::start(&network, "web", &[on(HOST_IP, 8080), everywhere(8081)]);
        // Another process, with other settings, has only the record to go by.
        let delete = |intent: &Intent| {
            let settings = Settings { bridge_name: "other".into(), ..cramped() };
            Network::new(settings).delete(&reread(intent, |_| ())).unwrap();
            assert_eq!(traces(host), before);
        };

        let running = start();
        delete(&running.intent);
        delete(&running.intent);
        delete(&start().vanish(host).0);
        let unmounted = start();
        host.sh("umount /run/netns/web");
        delete(&unmounted.intent);
        host.sh("ip netns add web");
        delete(&unmounted.intent);
    });
}

#[test]
fn removing_what_is_shared_leaves_the_machine_as_it_was_found() {
    isolated(|host| {
        host.sh("ip netns delete peer; umount /run/netns; rmdir /run/netns");
        testkit::wait_until("the peer's links to go", || !host.sh("ip link").contains("eth"));
        host.sh("ip link add uplink type veth; echo 1 > /proc/sys/net/ipv4/conf/uplink/forwarding");
        let before = everything(host);
        let network = node_with(dual_stack());
        network.remove_shared().unwrap();
        assert_eq!(everything(host), before);

        let web = Workload::start(&network, "web", &[everywhere(8080)]);
        node().remove_shared().unwrap();
        assert_eq!(ask(endpoint("127.0.0.1", 8080)).label, "web");

        web.stop(&network);
        network.remove_shared().unwrap();
        assert_eq!(everything(host), before);
    });
}

#[test]
fn a_bridge_and_leases_that_were_there_before_stay() {
    isolated(|host| {
        host.sh("ip link add nomad up type bridge; ip address add 10.7.0.1/24 dev nomad
             mkdir -p /run/cni/nomad; cd /run/cni/nomad; touch lock
             printf 'nomads\\r\\neth0' > 172.26.64.2; printf 172.26.64.1 > last_reserved_ip.0");
        let before = everything(host);
        let network = node();
        let web = Workload::start(&network, "web", &[everywhere(8080)]);
        assert_eq!(fs::read_to_string("/run/cni/nomad/172.26.64.3").unwrap(), "web\r\neth0");
        assert_eq!(host.sh("cat /run/cni/nomad/last_reserved_ip.0"), "172.26.64.3");

        web.stop(&network);
        network.remove_shared().unwrap();
        assert_eq!(everything(host), before);
    });
}

#[test]
fn two_bridges_keep_apart_and_one_leaves_without_harming_the_other() {
    isolated(|host| {
        let before = everything(host);
        let subnet = "10.88.0.0/24".parse().unwrap();
        let second = node_with(Settings { bridge_name: "second".into(), subnet, ..cramped() });
        let first = node();
        let a = Workload::start(&first, "a", &[everywhere(8001)]);
        let b = Workload::start(&second, "b", &[everywhere(8002)]);
        assert_eq!(a.asks(endpoint(HOST_IP, 8002)).label, "b");
        assert!(a.cannot_reach(b.ipv4()));

        a.stop(&first);
        first.remove_shared().unwrap();
        assert_eq!(peer_asks(endpoint(HOST_IP, 8002)).label, "b");
        b.stop(&second);
        second.remove_shared().unwrap();
        assert_eq!(everything(host), before);
    });
}

#[test]
fn a_full_subnet_is_named_and_the_failed_start_leaves_nothing() {
    isolated(|host| {
        let network = node_with(cramped());
        // As a write that failed leaves it.
        host.sh("mkdir -p /run/cni/nomad; touch /run/cni/nomad/172.26.64.2");
        let only = Workload::start(&network, "only", &[]);
        let before = traces(host);

        let message = refusal(network.add(&plan(&network, "extra", &[])));
        assert!(message.contains("no address is free in 172.26.64."), "{message}");
        assert!(refusal(network.add(&only.intent)).contains("exists already"));
        assert_eq!(traces(host), before);
        assert_eq!(ask(only.ipv4()).label, "only");
    });
}

#[test]
fn a_list_with_a_missing_plugin_or_an_unsupported_option_leaves_nothing() {
    isolated(|host| {
        let network = node();
        Workload::start(&network, "web", &[everywhere(8080)]).stop(&network);
        let before = traces(host);
        for (position, key, value, complaint) in [
            (3, "type", json!("flannel"), "plugin \"flannel\" is not built in"),
            (1, "VLAN", json!(7000), "vlan must be"),
            (1, "mtu", json!("big"), "mtu: invalid type"),
            (2, "backend", json!("pf"), "backend"),
            (3, "conditionsV4", json!(["-s", "10.0.0.0/8"]), "conditionsV4"),
        ] {
            let intent = plan(&network, "web", &[everywhere(8080)]);
            let intent = reread(&intent, |it| it["list"]["plugins"][position][key] = value);
            let message = refusal(network.add(&intent));
            assert!(message.contains(complaint), "{message}");
            assert_eq!(traces(host), before);
        }
    });
}

#[test]
fn many_starts_at_once_from_two_agents_share_one_copy_of_each_rule() {
    isolated(|host| {
        host.sh("iptables-nft -P FORWARD DROP; iptables-legacy -P FORWARD DROP");
        let before = everything(host);
        let agents = [node_with(dual_stack()), node_with(dual_stack())];
        let agent = |port: u16| &agents[usize::from(port % 2)];
        let workloads = thread::scope(|scope| {
            let start =
                |port| Workload::start(agent(port), &format!("w{port}"), &[everywhere(port)]);
            let threads: Vec<_> =
                (8000..8040).map(|port| scope.spawn(move || start(port))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
        });

        assert_eq!(workloads.iter().map(Workload::ipv4).collect::<BTreeSet<_>>().len(), 40);
        for port in 8000..8040 {
            assert_eq!(peer_asks(endpoint(HOST_IP, port)).label, format!("w{port}"));
        }
        let rules = host.sh("nft list table inet bowline; iptables-nft -S; iptables-legacy -S");
        assert_eq!(rules.matches("nothing else comes in").count(), 1);
        assert_eq!(rules.matches("--mark").count(), 2);

        thread::scope(|scope| {
            for (port, workload) in (8001..).zip(workloads) {
                scope.spawn(move || workload.stop(agent(port)));
            }
        });
        let flows = host.sh("conntrack -L");
        assert!(!flows.contains("172.26.64."), "{flows}");
        agents[0].remove_shared().unwrap();
        assert_eq!(everything(host), before);
    });
}

#[test]
fn a_sandbox_is_gone_only_on_evidence() {
    isolated(|host| {
        let network = node();
        let web = Workload::start(&network, "web", &[]);
        let stored = serde_json::from_value(json!(web.attachment)).unwrap();
        assert_eq!(node().liveness(&web.intent, &stored), Liveness::Alive);

        let rebooted = reread(&web.intent, |it| it["boot_id"] = json!("an earlier boot"));
        assert_eq!(network.liveness(&rebooted, &stored), Liveness::Gone);
        let newer = reread(&web.intent, |it| it["version"] = json!(2));
        assert!(matches!(network.liveness(&newer, &stored), Liveness::Unknown(_)));
        assert!(network.delete(&newer).unwrap_err().to_string().contains("newer Bowline"));

        // The task still holds the namespace.
        let held = Workload::start(&network, "held", &[]);
        host.sh("ip netns delete held");
        assert!(matches!(network.liveness(&held.intent, &held.attachment), Liveness::Broken(_)));

        let (intent, _) = web.vanish(host);
        assert_eq!(network.liveness(&intent, &stored), Liveness::Gone);
        host.sh("ip netns add web");
        assert_eq!(network.liveness(&intent, &stored), Liveness::Gone);
    });
}

#[test]
fn mode_none_has_loopback_and_nothing_else() {
    isolated(|host| {
        let before = everything(host);
        let network = node();
        let request = Request {
            alloc_id: "alone".into(),
            mode: Mode::None,
            ports: vec![everywhere(80)],
            args: Vec::new(),
        };
        let intent = network.plan(request).unwrap();
        let attachment = network.add(&intent).unwrap();
        assert_eq!((&attachment.interface, attachment.ipv4), (&None, None));
        assert_eq!(network.liveness(&intent, &attachment), Liveness::Alive);
        assert_eq!(host.sh("nft list ruleset"), "");

        let _remote = server_on_peer(443);
        in_namespace("alone", || {
            let _echo = Echo::on("alone", endpoint("127.0.0.1", 80));
            assert_eq!(ask(endpoint("127.0.0.1", 80)).label, "alone");
            assert!(is_silent(endpoint(PEER_IP, 443)));
            let address = "127.0.0.1".parse().unwrap();
            let expected = [Protocol::Tcp, Protocol::Udp].map(|protocol| Listener {
                protocol,
                address,
                port: 80,
            });
            assert_eq!(network::listeners(intent.namespace()).unwrap(), expected);
        });

        network.delete(&intent).unwrap();
        network.remove_shared().unwrap();
        assert_eq!(everything(host), before);
    });
}

#[test]
fn the_mtu_follows_the_uplink_and_macs_never_move() {
    isolated(|host| {
        host.sh("ip link set eth0 mtu 1400");
        let network = node();
        let web = Workload::start(&network, "web", &[]);
        Workload::start(&network, "neighbour", &[]).stop(&network);

        for interface in &web.attachment.result.interfaces {
            let place = if interface.sandbox.is_empty() { "" } else { "-n web" };
            let shown = host.sh(&format!("ip {place} link show {}", interface.name));
            assert!(shown.contains("mtu 1400") && shown.contains(&interface.mac), "{shown}");
        }
    });
}

#[test]
fn an_id_cannot_escape_the_namespace_folder() {
    for alloc_id in ["", "..", "../x", "a/b", "a b", &"a".repeat(200)] {
        let request = Request {
            alloc_id: alloc_id.into(),
            mode: Mode::None,
            ports: Vec::new(),
            args: Vec::new(),
        };
        assert!(Network::new(Settings::default()).plan(request).is_err(), "{alloc_id}");
    }
}
