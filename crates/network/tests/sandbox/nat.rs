//! Masquerading and connection tracking.

use std::net::UdpSocket;
use std::time::Duration;

use testkit::{
    Answer, HOST_IP, HOST_IPV6, Host, PEER_IP, PEER_IPV6, ask, endpoint, in_namespace, isolated,
    wait_until,
};

use crate::harness::*;

fn flows(host: &Host) -> String {
    host.sh("conntrack -L -f ipv4; conntrack -L -f ipv6")
}

#[test]
fn outbound_traffic_bears_the_hosts_address() {
    isolated(|_| {
        let _remote = server_on_peer(443);
        let web = Workload::start(&node_with(dual_stack()), "web", &[]);
        assert_eq!(web.asks(endpoint(PEER_IP, 443)).client.to_string(), HOST_IP);
        assert_eq!(web.asks(endpoint(PEER_IPV6, 443)).client.to_string(), HOST_IPV6);
    });
}

#[test]
fn a_udp_flow_that_began_too_early_finds_each_workload_in_turn() {
    isolated(|host| {
        let network = node_with(dual_stack());
        let _remote = server_on_peer(8125);
        let bystander = Workload::start(&network, "bystander", &[]);
        let unrelated = [PEER_IP, PEER_IPV6].map(|address| endpoint(address, 8125));
        for server in unrelated {
            ask(server);
            bystander.asks(server);
        }

        for (address, port) in [
            (HOST_IP, on(HOST_IP, 8125)),
            (HOST_IP, everywhere(8125)),
            (HOST_IPV6, on(HOST_IPV6, 8125)),
        ] {
            let sender = in_namespace("peer", || UdpSocket::bind("[::]:0").unwrap());
            sender.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
            let send = || sender.send_to(b"?", endpoint(address, 8125)).unwrap();
            let flow = format!("sport={} dport=8125", sender.local_addr().unwrap().port());
            for id in ["old", "new"] {
                send();
                wait_until("the flow to be tracked", || flows(host).contains(&flow));
                let workload = Workload::start(&network, id, &[port]);
                send();
                assert_eq!(Answer::receive(&sender).unwrap().label, id);
                workload.stop(&network);
            }
        }

        let flows = flows(host);
        let to_peer = |line: &&str| {
            line.starts_with("udp")
                && unrelated.iter().any(|it| {
                    line.split("sport").next().unwrap().contains(&format!("dst={}", it.ip()))
                })
        };
        assert_eq!(flows.lines().filter(to_peer).count(), 4, "{flows}");
    });
}

#[test]
fn deleting_a_sandbox_forgets_its_flows_and_no_others() {
    isolated(|host| {
        let _remote = server_on_peer(443);
        for settings in [network::Settings::default(), dual_stack()] {
            let network = node_with(settings);
            let workloads = [("gone", 8001), ("stays", 8002)]
                .map(|(id, port)| (Workload::start(&network, id, &[everywhere(port)]), port));
            let addresses = |workload: &Workload| {
                let ipv6 = workload.attachment.ipv6.map(|_| workload.ipv6());
                [workload.ipv4()].into_iter().chain(ipv6).collect::<Vec<_>>()
            };
            for (workload, port) in &workloads {
                let outside = [(HOST_IP, PEER_IP), (HOST_IPV6, PEER_IPV6)];
                for (own, (host_ip, peer_ip)) in addresses(workload).into_iter().zip(outside) {
                    ask(own);
                    peer_asks(endpoint(host_ip, *port));
                    workload.asks(endpoint(peer_ip, 443));
                }
            }
            let count = |of: &[std::net::SocketAddr]| {
                let mentions =
                    |line: &&str| of.iter().any(|it| line.contains(&format!("={} ", it.ip())));
                flows(host)
                    .lines()
                    .filter(|line| !line.starts_with("icmp"))
                    .filter(mentions)
                    .count()
            };
            let [(gone, _), (stays, _)] = workloads;
            let (freed, kept) = (addresses(&gone), addresses(&stays));
            assert_eq!(count(&freed), 6 * freed.len());

            gone.stop(&network);
            assert_eq!((count(&freed), count(&kept)), (0, 6 * kept.len()));
            stays.stop(&network);
        }
    });
}

#[test]
fn a_reused_address_answers_the_first_packet_of_the_host_and_of_a_neighbour() {
    isolated(|_| {
        let subnet = "172.26.64.0/29".parse().unwrap();
        let network = node_with(network::Settings { subnet, ..network::Settings::default() });
        let others = ["a", "b", "c", "d"].map(|id| Workload::start(&network, id, &[]));
        for id in ["first", "second", "third"] {
            let workload = Workload::start(&network, id, &[everywhere(8080)]);
            assert_eq!(workload.ipv4(), endpoint("172.26.64.6", INNER_PORT));
            assert_eq!(others[0].asks(workload.ipv4()).label, id);
            assert_eq!(peer_asks(endpoint(HOST_IP, 8080)).label, id);
            workload.stop(&network);
        }
    });
}

#[test]
fn a_packet_that_conntrack_cannot_place_never_shows_the_peer_a_bridge_address() {
    isolated(|host| {
        let web = Workload::start(&node(), "web", &[everywhere(8080)]);
        host.sh("ip netns exec peer nft 'add table ip watch; add chain ip watch in \
                 { type filter hook prerouting priority -400; }; \
                 add rule ip watch in ip saddr 172.26.64.0/20 counter'");
        let leaked = || !host.sh("ip netns exec peer nft list ruleset").contains("packets 0 ");
        // With its entry gone, the FIN that ends a connection belongs to nothing.
        let close_an_untracked_connection = || {
            let listener =
                in_namespace("peer", || std::net::TcpListener::bind("0.0.0.0:0").unwrap());
            let server = endpoint(PEER_IP, listener.local_addr().unwrap().port());
            let stream = in_namespace("web", || std::net::TcpStream::connect(server).unwrap());
            host.sh("conntrack -F");
            drop(stream);
            // This follows the FIN on the same path.
            assert_eq!(peer_asks(endpoint(HOST_IP, 8080)).label, "web");
        };

        close_an_untracked_connection();
        assert!(!leaked());

        host.sh("nft flush chain inet bowline forward");
        close_an_untracked_connection();
        assert!(leaked());
        drop(web);
    });
}
