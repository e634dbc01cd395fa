//! ptp, with tuning and bandwidth after it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use serde_json::{Value, json};
use testkit::{Echo, HOST_IP, HOST_IPV6, PEER_IP, PEER_IPV6, endpoint, in_namespace, isolated};

use super::chain::{Chain, Container, PORT, published, traces};

#[test]
fn containers_reach_each_other_their_ports_and_the_world_in_both_families() {
    isolated(|host| {
        let ipam = json!({"type": "host-local", "routes": [{"dst": "0.0.0.0/0"}, {"dst": "::/0"}],
            "ranges": [[{"subnet": "10.88.0.0/24"}], [{"subnet": "fd00:88::/64"}]]});
        let chain = Chain::ptp(host).with("ptp", json!({"ipam": ipam}));
        let _peer = in_namespace("peer", || Echo::start("peer", PORT));
        let (web, db) = (chain.start("web", &[8080]), chain.start("db", &[]));

        for (own, other) in web.addresses().into_iter().zip(db.addresses()) {
            assert_eq!(web.asks(endpoint(other, PORT)).client, own);
        }
        for (peer, seen_as) in [(PEER_IP, HOST_IP), (PEER_IPV6, HOST_IPV6)] {
            assert_eq!(web.asks(endpoint(peer, PORT)).client.to_string(), seen_as);
        }
        assert_eq!(published(8080), "web");
        for client in [&web, &db] {
            assert_eq!(client.asks(endpoint(HOST_IP, 8080)).label, "web");
        }
    });
}

#[test]
fn check_names_each_thing_that_was_taken_away() {
    isolated(|host| {
        let chain = Chain::ptp(host);
        let damages = [
            ("ip route flush dev $veth", "ptp", "the host's route to 10.88.0."),
            ("ip address flush $veth", "ptp", "no longer has address 10.88.0.1"),
            ("nft flush ruleset", "ptp", "masquerade"),
            ("ip -n $id link set eth0 mtu 1500", "tuning", "mtu of eth0"),
            ("ip -n $id link set eth0 txqueuelen 1", "tuning", "txQLen of eth0"),
            ("ip netns exec $id sh -c \"echo 0 > $setting\"", "tuning", "arp_filter is 0, not 1"),
            ("tc qdisc del dev $veth root", "bandwidth", "ingress limit"),
            ("tc qdisc del dev $veth ingress", "bandwidth", "egress limit"),
            (
                "tc qdisc change dev $ifb root tbf rate 1mbit burst 9k limit 9k",
                "bandwidth",
                "egress",
            ),
        ];
        for (number, (damage, kind, complaint)) in damages.into_iter().enumerate() {
            let web = chain.start(&format!("web{number}"), &[]);
            chain.check(&web);
            let [veth, ifb] = [0, 2].map(|index| &web.result["interfaces"][index]["name"]);
            let setting = "/proc/sys/net/ipv4/conf/eth0/arp_filter";
            host.sh(&format!("id={} veth={veth} ifb={ifb} setting={setting}; {damage}", web.id));
            chain.call("CHECK", kind, &web).exits(1).prints(complaint);
            chain.del(&web);
        }
    });
}

#[test]
fn gc_and_a_del_without_a_namespace_leave_nothing() {
    isolated(|host| {
        let chain = Chain::ptp(host);
        let mut elsewhere = chain.clone().with("ptp", json!({"ipMasq": false}));
        elsewhere.name = "other";
        elsewhere.plugins[0]["ipam"]["subnet"] = json!("10.99.0.0/24");
        let (kept, other) = (chain.start("kept", &[8080]), elsewhere.start("other", &[]));
        let before = traces(host);

        let _lost = chain.start("lost", &[8081]);
        chain.gc(&[&kept]);
        assert_eq!(traces(host), before);

        let mut gone = chain.start("gone", &[8082]);
        (gone.netns, gone.result) = (String::new(), Value::Null);
        chain.del(&gone);
        assert_eq!(traces(host), before);
        chain.check(&kept);
        elsewhere.check(&other);
    });
}

#[test]
fn a_failed_or_repeated_add_changes_nothing() {
    isolated(|host| {
        let chain = Chain::ptp(host);
        let mut web = chain.start("web", &[]);
        let before = traces(host);
        chain.call("ADD", "ptp", &web).exits(1).prints("already exists");
        chain.check(&web);

        let mut broken = chain.clone();
        broken.plugins[0]["ipam"]["routes"] = json!([{"dst": "10.9.0.0/16", "gw": "10.7.0.1"}]);
        web = Container::new(host, "second", &[]);
        broken.call("ADD", "ptp", &web).exits(1).prints("10.9.0.0/16");
        assert_eq!(traces(host), before);
    });
}

#[test]
fn tuning_restores_the_link_whichever_plugin_tuned_it() {
    isolated(|host| {
        let keys =
            json!({"promisc": true, "allmulti": true, "mac": "02:00:00:00:00:01", "txQLen": null});
        let chain = Chain::ptp(host).with("tuning", keys);
        let mut web = Container::new(host, "web", &[]);
        chain.add(&mut web, 1);
        let link = || host.sh("ip -n web link show eth0");
        let before = link();
        for tuner in [chain.by_reference(), chain.clone()] {
            tuner.call("ADD", "tuning", &web).succeeds().prints("02:00:00:00:00:01");
            assert!(
                link().contains("ALLMULTI,PROMISC") && link().contains("mtu 1400"),
                "{}",
                link()
            );
            chain.call("CHECK", "tuning", &web).succeeds();
            chain.call("DEL", "tuning", &web).succeeds();
            assert_eq!(link(), before);
        }
    });
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    isolated(|host| {
        let chain = Chain::ptp(host);
        let mut web = Container::new(host, "web", &[]);
        chain.add(&mut web, 1);
        host.sh(r"mkdir -p /etc/cni/tuning; echo '^net\.ipv4\.' > /etc/cni/tuning/allowlist.conf");
        chain.call("ADD", "tuning", &web).succeeds();
        let twice = json!({"net.ipv4.ip_default_ttl": "1", "net.ipv4./ip_default_ttl": "2"});
        for (kind, keys, complaint) in [
            ("ptp", json!({"ipMasqBackend": "pf"}), "ipMasqBackend"),
            ("tuning", json!({"sysctl": {"net.core.somaxconn": "1"}}), "allowlist.conf"),
            ("tuning", json!({"sysctl": twice}), "set twice"),
            ("tuning", json!({"mac": "none"}), "not a MAC"),
            ("bandwidth", json!({"unshapedSubnets": ["10.0.0.0/8"]}), "unshapedSubnets"),
            ("bandwidth", json!({"egressBurst": null}), "egressBurst"),
        ] {
            let chain = chain.clone().with(kind, keys);
            chain.call("ADD", kind, &web).exits(1).prints(complaint);
            let status = chain.network_call("STATUS", kind, json!({}));
            let code = status.exits(1).prints(complaint).json()["code"].clone();
            assert!(code == 2 || code == 7, "{complaint}: {code}");
        }
    });
}

#[test]
fn both_directions_pass_through_their_token_buckets() {
    const SIZE: usize = 100_000;
    isolated(|host| {
        let web = Chain::ptp(host).start("web", &[]);
        let listener = in_namespace("web", || TcpListener::bind("0.0.0.0:81")).expect("listen");
        let exchange = |mut stream: &TcpStream| {
            thread::scope(|scope| {
                scope.spawn(move || { stream }.write_all(&[0; SIZE]).expect("send"));
                stream.read_exact(&mut [0; SIZE]).expect("receive");
            });
        };
        let client = TcpStream::connect(endpoint(web.addresses()[0], 81)).expect("connect");
        thread::scope(|scope| {
            scope.spawn(|| exchange(&listener.accept().expect("accept").0));
            exchange(&client);
        });
        let qdiscs: Vec<Value> = serde_json::from_str(&host.sh("tc -s -json qdisc")).expect("JSON");
        let buckets = qdiscs.iter().filter(|qdisc| qdisc["kind"] == "tbf");
        let carried = buckets.map(|it| it["bytes"].as_u64() > Some(SIZE as u64));
        assert_eq!(Vec::from_iter(carried), [true, true], "{qdiscs:?}");
    });
}
