//! Who reaches a published port, and who reaches nothing else.

use network::Settings;
use testkit::{
    Echo, HOST_IP, HOST_IP2, HOST_IPV6, PEER_IP, PEER_IPV6, ask, endpoint, is_silent, isolated,
};

use crate::harness::*;

#[test]
fn a_port_answers_on_its_own_address_alone_and_sees_the_real_client() {
    isolated(|_| {
        let network = node();
        let _web = Workload::start(&network, "web", &[on(HOST_IP, 8080)]);

        let answer = peer_asks(endpoint(HOST_IP, 8080));
        assert_eq!((answer.label.as_str(), answer.client.to_string()), ("web", PEER_IP.into()));
        assert_eq!(ask(endpoint(HOST_IP, 8080)).client.to_string(), HOST_IP);
        assert!(peer_cannot_reach(endpoint(HOST_IP2, 8080)));
        assert!(is_silent(endpoint("127.0.0.1", 8080)));

        let _other = Workload::start(&network, "other", &[on(HOST_IP2, 8080)]);
        assert_eq!(peer_asks(endpoint(HOST_IP2, 8080)).label, "other");
    });
}

#[test]
fn a_wildcard_port_answers_on_every_local_address_and_takes_no_other_traffic() {
    isolated(|_| {
        let _remote = server_on_peer(8080);
        let web = Workload::start(&node_with(dual_stack()), "web", &[everywhere(8080)]);

        for address in [HOST_IP, HOST_IP2, HOST_IPV6] {
            assert_eq!(peer_asks(endpoint(address, 8080)).label, "web");
        }
        assert_eq!(peer_asks(endpoint(HOST_IPV6, 8080)).client.to_string(), PEER_IPV6);
        for address in [HOST_IP, HOST_IPV6, GATEWAY, "127.0.0.1"] {
            assert_eq!(ask(endpoint(address, 8080)).label, "web");
        }
        assert_eq!(ask(endpoint(PEER_IP, 8080)).label, "peer");
        assert_eq!(web.asks(endpoint(PEER_IP, 8080)).label, "peer");
        // Refused at once, so that a client of `localhost` moves on to 127.0.0.1.
        let refused = testkit::ask_tcp(endpoint("::1", 8080)).unwrap_err();
        assert_eq!(refused.kind(), std::io::ErrorKind::ConnectionRefused);
    });
}

/// Sends a namespace's packets for 127.0.0.1 to a gateway instead.
fn misroute_loopback(host: &testkit::Host, namespace: &str, gateway: &str) {
    host.sh(&format!(
        "ip netns exec {namespace} sh -ec 'ip address del 127.0.0.1/8 dev lo
         echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet
         ip route add 127.0.0.0/8 via {gateway}'"
    ));
}

#[test]
fn a_loopback_port_is_the_hosts_alone_and_opens_no_loopback_service() {
    isolated(|host| {
        let _private = Echo::on("private", endpoint("127.0.0.1", 4646));
        let web = Workload::start(&node(), "web", &[on("127.0.0.1", 8080)]);
        assert_eq!(ask(endpoint("127.0.0.1", 8080)).label, "web");

        misroute_loopback(host, "peer", HOST_IP);
        misroute_loopback(host, "web", GATEWAY);
        assert!(peer_cannot_reach(endpoint("127.0.0.1", 8080)));
        assert!(web.cannot_reach(endpoint("127.0.0.1", 4646)));

        host.sh("nft flush chain inet bowline guard");
        assert_eq!(web.asks(endpoint("127.0.0.1", 4646)).label, "private");
    });
}

#[test]
fn a_task_reaches_its_own_port_and_a_neighbours_whether_or_not_the_bridge_filters() {
    isolated(|host| {
        let network = node_with(dual_stack());
        for filtering in [0, 1] {
            set_bridge_filtering(host, filtering);
            let a = Workload::start(&network, "a", &[on(HOST_IP, 8001), on(HOST_IPV6, 8001)]);
            let b = Workload::start(&network, "b", &[everywhere(8002)]);
            for address in [HOST_IP, HOST_IPV6] {
                for asker in [&a, &b] {
                    assert_eq!(asker.asks(endpoint(address, 8001)).label, "a");
                    assert_eq!(asker.asks(endpoint(address, 8002)).label, "b");
                }
                assert_eq!(ask(endpoint(address, 8001)).label, "a");
                assert_eq!(peer_asks(endpoint(address, 8001)).label, "a");
            }
            assert_eq!(a.asks(b.ipv4()).client, a.ipv4().ip());
            assert_eq!(a.asks(b.ipv6()).client, a.ipv6().ip());
            a.stop(&network);
            b.stop(&network);
        }
    });
}

#[test]
fn with_hairpin_off_a_task_reaches_a_neighbours_port_but_not_its_own() {
    isolated(|host| {
        let network = node_with(Settings { hairpin: false, ..dual_stack() });
        let a = Workload::start(&network, "a", &[everywhere(8001)]);
        let _b = Workload::start(&network, "b", &[everywhere(8002)]);
        for filtering in [0, 1] {
            set_bridge_filtering(host, filtering);
            for address in [HOST_IP, HOST_IPV6] {
                assert_eq!(a.asks(endpoint(address, 8002)).label, "b");
                assert!(a.cannot_reach(endpoint(address, 8001)));
            }
        }
    });
}

#[test]
fn a_peer_with_a_route_to_the_bridge_reaches_only_published_ports() {
    isolated(|host| {
        let web = Workload::start(&node_with(dual_stack()), "web", &[everywhere(8080)]);
        host.sh(&format!(
            "ip -n peer route add 172.26.64.0/20 via {HOST_IP}
             ip -n peer route add fd00:b0::/64 via {HOST_IPV6}"
        ));
        assert!(peer_cannot_reach(web.ipv4()));
        assert!(peer_cannot_reach(web.ipv6()));
        assert_eq!(ask(web.ipv4()).label, "web");

        host.sh("nft flush set inet bowline published_only");
        assert_eq!(peer_asks(web.ipv4()).label, "web");
    });
}

#[test]
fn a_host_daemons_port_is_not_taken_from_it() {
    isolated(|host| {
        let network = node();
        let _daemon = Echo::on("daemon", endpoint(HOST_IP, 8080));
        let _wide = Echo::start("wide", 9090);
        let before = everything(host);

        for port in [on(HOST_IP, 8080), everywhere(8080)] {
            let message = refusal(network.add(&plan(&network, "web", &[port])));
            assert!(message.contains("192.0.2.10:8080"), "{message}");
            assert!(message.contains(&format!("(pid {})", std::process::id())), "{message}");
        }
        let message = refusal(network.add(&plan(&network, "web", &[on(HOST_IP2, 9090)])));
        assert!(message.contains("[::]:9090"), "{message}");
        assert_eq!(everything(host), before);

        let _web = Workload::start(&network, "web", &[on(HOST_IP2, 8080)]);
        assert_eq!(peer_asks(endpoint(HOST_IP, 8080)).label, "daemon");
    });
}

#[test]
fn a_port_is_refused_while_its_holder_lives_and_taken_over_once_its_link_is_gone() {
    isolated(|host| {
        let network = node();
        let first = Workload::start(&network, "first", &[on(HOST_IP, 8080), everywhere(9090)]);
        let before = traces(host);
        for port in [on(HOST_IP, 8080), everywhere(8080), on(HOST_IP2, 9090)] {
            let message = refusal(network.add(&plan(&network, "second", &[port])));
            assert!(message.contains("already published by nomad/first/eth0"), "{message}");
            assert_eq!(traces(host), before);
        }

        let (stale, _) = first.vanish(host);
        let _second = Workload::start(&network, "second", &[on(HOST_IP, 8080)]);
        assert!(!traces(host).contains("first"));
        network.delete(&stale).unwrap();
        assert_eq!(peer_asks(endpoint(HOST_IP, 8080)).label, "second");
    });
}

#[test]
fn an_address_that_cannot_be_forwarded_from_is_refused_with_the_cure() {
    isolated(|_| {
        let ports = vec![on(HOST_IPV6, 8080)];
        let request = network::Request {
            alloc_id: "web".into(),
            mode: network::Mode::Bridge,
            ports,
            args: Vec::new(),
        };
        assert!(
            node().plan(request).unwrap_err().to_string().contains("bridge_network_subnet_ipv6")
        );

        let network = node_with(dual_stack());
        let message = refusal(network.add(&plan(&network, "web", &[on("::1", 8080)])));
        assert!(message.contains("use 127.0.0.1"), "{message}");
    });
}

#[test]
fn a_sandbox_can_publish_two_thousand_ports() {
    isolated(|_| {
        let ports: Vec<_> = (20_000..22_000).map(everywhere).collect();
        let network = node();
        let web = Workload::start(&network, "web", &ports);
        assert_eq!(peer_asks(endpoint(HOST_IP, 21_999)).label, "web");
        web.stop(&node());
        assert!(peer_cannot_reach(endpoint(HOST_IP, 21_999)));
    });
}
