//! Leaks, races and stale state that users of the reference plugins have met.

use std::collections::BTreeSet;
use std::net::UdpSocket;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use testkit::{
    Answer, HOST_IP, HOST_IPV6, ask, endpoint, eventually, in_namespace, isolated, require,
};

use super::chain::{Chain, Container, LEASES, PORT, published, traces};

#[test]
fn del_needs_neither_a_namespace_nor_a_result() {
    isolated(|host| {
        let chain = Chain::new(host).with_ipam(json!({"subnet": "10.88.0.0/29"}));
        chain.del(&chain.start("first", &[8080]));
        let before = traces(host);
        let plain_file = host.write("plain", "").display().to_string();
        // More rounds than there are addresses.
        for (round, path) in ["", "/run/netns/gone", &plain_file].repeat(3).into_iter().enumerate()
        {
            let mut web = chain.start(&format!("web{round}"), &[8080]);
            (web.netns, web.result) = (path.to_owned(), Value::Null);
            chain.del(&web);
            chain.del(&web);
            assert_eq!(traces(host), before, "with namespace {path:?}");
        }
    });
}

#[test]
fn empty_lease_files_do_not_use_up_a_range() {
    isolated(|host| {
        host.sh(&format!("mkdir -p {LEASES}; cd {LEASES}; touch $(seq -f 10.88.0.%g 2 6)"));
        let chain = Chain::new(host).with_ipam(json!({"subnet": "10.88.0.0/29"}));
        let _web = chain.start("web", &[]);
        assert_eq!(host.sh(&format!("cat {LEASES}/10.*")), "web\r\neth0");
    });
}

#[test]
fn a_failed_add_leaves_nothing_even_with_no_del() {
    isolated(|host| {
        let chain = Chain::new(host);
        let mut live = chain.start("live", &[8080]);
        let before = traces(host);
        let web = Container::new(host, "web", &[]);
        let full = json!([[{"subnet": "10.77.0.0/24", "rangeEnd": "10.77.0.1"}]]);
        for (ipam, complaint) in [
            (json!({"routes": [{"dst": "10.5.0.0/16", "gw": "10.6.0.1"}]}), "route to 10.5.0.0/16"),
            (json!({"ranges": full}), "no address is free in 10.77"),
        ] {
            chain.clone().with_ipam(ipam).call("ADD", "bridge", &web).exits(1).prints(complaint);
            assert_eq!(traces(host), before);
        }

        // Neither a repeated ADD, nor another network's with the DEL after it, harms the first.
        live.result = Value::Null;
        let mut other = chain.clone();
        other.name = "other";
        chain.call("ADD", "bridge", &live).exits(1).prints("eth0 already exists");
        other.call("ADD", "bridge", &live).exits(1).prints("eth0 already exists");
        other.call("DEL", "bridge", &live).succeeds();
        assert_eq!(traces(host), before);
        assert_eq!(published(8080), "live");
    });
}

#[test]
fn a_hundred_first_adds_at_once_share_one_copy_of_each_rule() {
    isolated(|host| {
        let chain = Chain::new(host);
        let mut all: Vec<_> =
            (0..100).map(|it| Container::new(host, &format!("web{it}"), &[8000 + it])).collect();
        thread::scope(|scope| {
            for container in &mut all {
                scope.spawn(|| chain.add(container, chain.plugins.len()));
            }
        });
        assert_eq!(all.iter().flat_map(Container::addresses).collect::<BTreeSet<_>>().len(), 100);
        assert_eq!([published(8000), published(8099)], ["web0", "web99"]);
        let rules = traces(host);
        for once in ["v3: published ports", "accepted by table", "jump CNI-ADMIN"] {
            assert_eq!(rules.matches(once).count(), 1, "{once} in:\n{rules}");
        }
        thread::scope(|scope| {
            for container in &all {
                scope.spawn(|| chain.del(container));
            }
        });
        assert!(!traces(host).contains("10.88."));
    });
}

#[test]
fn a_port_is_refused_while_its_holder_lives_and_a_restored_rule_does_not_shadow_it() {
    isolated(|host| {
        let chain = Chain::new(host);
        let holder = chain.start("holder", &[8080]);
        let mut rival = Container::new(host, "rival", &[8080]);
        chain.add(&mut rival, chain.position("portmap"));
        chain.call("ADD", "portmap", &rival).exits(1).prints("published by net/holder/eth0");

        host.sh("nft list table inet bowline-cni > saved");
        chain.del(&holder);
        host.sh("nft delete table inet bowline-cni; nft -f saved");
        chain.call("ADD", "portmap", &rival).succeeds();
        assert_eq!(published(8080), "rival");
        assert!(!traces(host).contains("holder"));
    });
}

#[test]
fn a_dead_attachments_ports_do_not_lead_to_the_next_holder_of_its_address() {
    isolated(|host| {
        let chain = Chain::new(host).with_ipam(json!({"subnet": "10.88.0.0/30"}));
        chain.call("DEL", "bridge", &chain.start("dead", &[8080])).succeeds();
        let _next = chain.start("next", &[8081]);
        assert_eq!(published(8081), "next");
        assert!(!traces(host).contains("8080"));
    });
}

#[test]
fn a_udp_sender_follows_the_port_and_no_old_flow_follows_the_address() {
    isolated(|host| {
        require("conntrack", "conntrack");
        let chain = Chain::new(host).with_ipam(json!({"subnet": "10.88.0.0/30"}));
        chain.del(&chain.start("first", &[9000]));
        let sender = in_namespace("peer", || UdpSocket::bind("0.0.0.0:0")).unwrap();
        sender.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        let send = || sender.send_to(b"?", endpoint(HOST_IP, 8125)).unwrap();
        for id in ["one", "two"] {
            send();
            eventually("the flow", || host.sh("conntrack -L 2>&1").find("dport=8125"));
            let web = chain.start(id, &[8125]);
            send();
            assert_eq!(Answer::receive(&sender).unwrap().label, id);
            chain.del(&web);
            assert!(!host.sh("conntrack -L 2>&1").contains("10.88.0.2"));
        }
    });
}

#[test]
fn a_neighbour_finds_at_once_an_address_that_had_another_mac() {
    isolated(|host| {
        let chain = Chain::new(host).with_ipam(json!({"rangeEnd": "10.88.0.3"}));
        let neighbour = chain.start("neighbour", &[]);
        let old = chain.by_reference().start("old", &[]);
        assert_eq!(neighbour.asks(old.endpoint()).label, "old");
        chain.del(&old);
        // The one datagram would go to the old MAC.
        let _new = chain.start("new", &[]);
        assert_eq!(neighbour.asks(old.endpoint()).label, "new");
    });
}

#[test]
fn ipv6_works_at_once_and_macs_never_move() {
    isolated(|host| {
        let chain = Chain::new(host).dual_stack();
        let web = chain.start("web", &[8080]);
        assert_eq!(host.sh("ip -n web address show eth0 scope global tentative"), "");
        assert_eq!(ask(endpoint(web.addresses()[1], PORT)).label, "web");
        assert_eq!(in_namespace("peer", || ask(endpoint(HOST_IPV6, 8080))).label, "web");
        chain.del(&chain.start("passer-by", &[]));
        for interface in &web.result["interfaces"].as_array().unwrap()[..2] {
            let file = format!("/sys/class/net/{}/address", interface["name"].as_str().unwrap());
            assert_eq!(host.sh(&format!("cat {file}")).trim(), interface["mac"]);
        }
    });
}

#[test]
fn host_ports_work_from_the_bridge_and_only_they_hide_the_client() {
    isolated(|host| {
        let chain = Chain::new(host);
        let (web, client) = (chain.start("web", &[8080]), chain.start("client", &[]));
        // As kube-proxy would for a service.
        host.sh("iptables -t nat -A PREROUTING -d 10.96.0.1 -j DNAT --to 10.88.0.2");
        for setting in [0, 1] {
            host.sh(&format!("echo {setting} > /proc/sys/net/bridge/bridge-nf-call-iptables"));
            for container in [&web, &client] {
                assert_eq!(container.asks(endpoint(HOST_IP, 8080)).label, "web");
            }
        }
        assert_eq!(client.asks(endpoint("10.96.0.1", PORT)).client, client.addresses()[0]);
    });
}

#[test]
fn an_attachment_is_one_transaction_and_with_no_ports_none() {
    isolated(|host| {
        let chain = Chain::new(host);
        let _first = chain.start("first", &[8080]);
        // Each commit begins with this message.
        let commits = |id, ports: &[u16]| {
            let (mut container, mut count) = (Container::new(host, id, ports), 0);
            for kind in ["loopback", "bridge", "firewall", "portmap"] {
                let outcome = chain.traced(&["-e", "trace=sendto"], "ADD", kind, &container);
                container.result = outcome.succeeds().json();
                count += host.sh("cat trace").matches("NFNL_MSG_BATCH_BEGIN").count();
            }
            count
        };
        assert_eq!(commits("many", &(9000..9032).collect::<Vec<_>>()), 1);
        assert_eq!(commits("none", &[]), 0);
    });
}

#[test]
fn a_container_with_only_ipv4_still_gets_its_link_local_address() {
    isolated(|host| {
        let _web = Chain::new(host).with_ipam(json!({"subnet": "10.88.0.0/29"})).start("web", &[]);
        testkit::wait_until("the address", || {
            host.sh("ip -n web -6 address show eth0 -tentative").contains("fe80::")
        });
    });
}
