//! Names that are for the host's resolvers.

use std::net::UdpSocket;
use std::thread;

use testkit::isolated;

use super::*;

#[test]
fn the_hosts_file_is_followed_as_it_changes_and_a_failure_names_its_cause() {
    isolated(|host| {
        host.sh("echo nameserver 127.0.0.53 > /etc/resolv.conf");
        let _stub = dnsmasq(host, Some("127.0.0.53"));
        let agent = Agent::start(host, "");
        let web = run_web(&agent);
        let ask = |name| dig(host, &web.id, &format!("@{GATEWAY} {name}"));
        await_records(host, &web.id, &format!("@{GATEWAY} far.example"), "203.0.113.7");
        assert!(ask("no.example").contains("NXDOMAIN"));
        for (servers, status, said) in [
            ("127.0.0.54", "SERVFAIL", "no answer from 127.0.0.54; check the host's"),
            ("", "SERVFAIL", "no answer from 127.0.0.1;"),
            (GATEWAY, "SERVFAIL", "names only this server"),
            ("172.26.64.1 127.0.0.53", "NOERROR", "203.0.113.7"),
        ] {
            host.sh(&format!(
                "for it in {servers}; do echo nameserver $it; done > /etc/resolv.conf"
            ));
            let answer = ask("far.example");
            assert!(answer.contains(status) && answer.contains(said), "{answer}");
        }
    });
}

#[test]
fn a_query_that_a_resolver_sends_back_does_not_go_round_again() {
    isolated(|host| {
        host.sh("printf 'nameserver 127.0.0.%s\\n' 51 52 53 > /etc/resolv.conf
            nft 'add table ip circle
                 add chain ip circle back { type nat hook output priority -100; }
                 add rule ip circle back ip daddr 127.0.0.51-127.0.0.52 udp dport 53 counter redirect to 8600'");
        let _stub = dnsmasq(host, Some("127.0.0.53"));
        let _agent = Agent::start(host, "");
        assert_eq!(dig(host, "", &format!("+short {LOCAL} far.example")), "203.0.113.7");
        let flows = host.sh("nft list table ip circle | grep -oP 'packets \\K\\d+'");
        assert!((2..10).contains(&flows.trim().parse::<u32>().unwrap()), "{flows}");
    });
}

#[test]
fn a_lost_datagram_is_sent_again_and_identical_queries_each_get_the_reply() {
    isolated(|host| {
        host.sh("echo nameserver 127.0.0.53 > /etc/resolv.conf");
        let resolver = UdpSocket::bind("127.0.0.53:53").unwrap();
        resolver.set_read_timeout(PATIENCE).unwrap();
        let _agent = Agent::start(host, "");
        let ask = || dig(host, "", &format!("+nocookie {LOCAL} far.example"));
        thread::scope(|scope| {
            let mut packet = [0; 512];
            let first = scope.spawn(ask);
            resolver.recv(&mut packet).unwrap();
            let second = scope.spawn(ask);
            resolver.set_nonblocking(true).unwrap();
            wait_until("both replies", || {
                if let Ok((length, server)) = resolver.recv_from(&mut packet) {
                    packet[2] |= 0x80;
                    resolver.send_to(&packet[..length], server).unwrap();
                }
                first.is_finished() && second.is_finished()
            });
            for answer in [first, second].map(|it| it.join().unwrap()) {
                assert!(answer.contains("NOERROR"), "{answer}");
            }
        });
    });
}
