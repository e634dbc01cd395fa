//! Packets between machines.

use std::net::UdpSocket;

use testkit::{Echo, isolated};

use super::*;
use crate::harness::cluster::HUB;

#[test]
fn allocations_and_hosts_reach_other_machines_allocations_at_their_own_addresses() {
    isolated(|host| {
        let one = server(host, &overlay(RANGE, ""));
        let a = run_on(&one, &one, "a");
        // It waits for its node, and so is placed the moment that joins.
        one.submit(&bridged("b", &on_machine(2)));
        let two = client(host, 2);
        let [b] = one.wait_for("b", "running");
        two.expose(&b);
        assert_eq!([&a, &b].map(|it| it.address().to_string()), ["10.208.0.2", "10.208.1.2"]);

        let _servers = [a.serve(), b.serve(), Echo::start("hub", 443)];
        for (from, to) in [(&a, &b), (&b, &a)] {
            assert_eq!(seen_as(&from.id, to), from.address().to_string());
            let address = to.address().to_string();
            wait_until("an answer", || look_up(host, from, &to.job_id) == address);
        }
        assert_eq!([seen_as("m1", &b), seen_as("m2", &a)], ["10.208.0.0", "10.208.1.0"]);
        assert_eq!(b.asks(endpoint(HUB, 443)).client.to_string(), two.ip);

        // Every packet below must cross whole, and nobody is told of one that is too large.
        for machine in [&one, &two] {
            machine.sh("nft add table ip whole
                nft 'add chain ip whole in { type filter hook prerouting priority -500; }'
                nft 'add rule ip whole in ip frag-off & 0x3fff != 0 drop'
                nft 'add rule ip whole in icmp type destination-unreachable drop'");
        }
        require("ping", "iputils-ping");
        let ping = format!("ip netns exec {} ping -c 1 -W 30 -M do {} -s", a.id, b.address());
        host.sh(&format!("{ping} 1422"));
        assert!(
            host.sh(&format!("! {ping} 1423 2>&1")).to_lowercase().contains("message too long")
        );
        Line::open(&a.id, &b.id, b.address()).carries();
        Line::open("m1", &b.id, b.address()).carries();

        // A route is not enough to get in, at the machine itself or through its tunnel.
        host.sh(&format!("ip route add {RANGE} via {}", one.ip));
        assert!([&a, &b].iter().all(|it| is_silent(endpoint(it.address(), 8080))));
        let report =
            two.sh(&format!("{} doctor -config m2/base.hcl", env!("CARGO_BIN_EXE_bowline")));
        assert!(report.contains("has 10.208.1.0/24; MTU 1450; other machines: 1"), "{report}");
    });
}

#[test]
fn only_members_tunnel_packets_are_accepted() {
    isolated(|host| {
        let (one, two) = (server(host, &overlay(RANGE, "")), client(host, 2));
        let (a, b) = (run_on(&one, &one, "a"), run_on(&one, &two, "b"));
        let inbox = in_namespace(&a.id, || UdpSocket::bind("0.0.0.0:9")).unwrap();
        inbox.set_read_timeout(PATIENCE).unwrap();
        let send = |place: &str, text: &str| {
            let socket = in_namespace(place, || UdpSocket::bind("0.0.0.0:0")).unwrap();
            socket.send_to(text.as_bytes(), endpoint(a.address(), 9)).unwrap();
        };
        let receive = || {
            let mut buffer = [0; 64];
            let length = inbox.recv(&mut buffer).unwrap();
            String::from_utf8_lossy(&buffer[..length]).into_owned()
        };
        let tunnel = |place: &str| {
            host.sh(&format!(
                "ip -n {place} -batch - <<END
link add rogue up type vxlan id 11563294 dstport 4789 remote {}
address add 10.208.9.9/32 dev rogue
route add {to}/32 dev rogue
neighbour add {to} lladdr 02:b0:0a:63:00:01 dev rogue
END",
                one.ip,
                to = a.address(),
            ));
        };
        let _server = a.serve();
        seen_as("m2", &a);
        let stranger = Machine::prepare(host, 3, &client_of(&[1]));
        for place in [&stranger.name, &b.id] {
            tunnel(place);
            // The machine's MAC is known from here on, so the packet is not held back.
            host.sh(&format!("ip netns exec {place} ping -c 1 -W 30 {}", one.ip));
            send(place, "forged");
        }
        send("m2", "first");
        assert_eq!(receive(), "first");

        // The very same packet is taken from an address that a member has.
        two.sh(&format!("ip address delete {}/24 dev eth0", two.ip));
        stranger.sh(&format!(
            "ip address flush dev eth0; ip address add {}/24 dev eth0; ping -c 1 -W 30 {}",
            two.ip, one.ip
        ));
        send(&stranger.name, "as a member");
        assert_eq!(receive(), "as a member");
    });
}

#[test]
fn it_passes_drop_policies_and_opens_none_of_the_hosts_own_ports() {
    isolated(|host| {
        require("iptables", "iptables");
        let one = server(host, &overlay(RANGE, ""));
        let mut two = Machine::prepare(host, 2, &client_of(&[1]));
        let policy = |program| {
            format!(
                "{program} -A INPUT -i lo -j ACCEPT; {program} -A INPUT -i eth0 -p tcp -j ACCEPT
                 {program} -P INPUT DROP; {program} -P FORWARD DROP"
            )
        };
        two.sh(&policy("iptables-legacy"));
        two.start_again();
        let a = run_on(&one, &one, "a");
        one.sh(&policy("iptables-nft"));
        let _server = a.serve();
        // This node has no allocation yet.
        seen_as("m2", &a);
        let b = run_on(&one, &two, "b");
        let _servers = [b.serve(), in_namespace("m2", || Echo::start("m2", 22))];
        assert_eq!(seen_as(&a.id, &b), a.address().to_string());
        assert_eq!(seen_as(&b.id, &a), b.address().to_string());

        let own_port = endpoint("10.208.1.0", 22);
        assert!(a.cannot_reach(own_port));
        two.sh("iptables-legacy -P INPUT ACCEPT");
        assert_eq!(in_namespace(&a.id, || ask(own_port)).label, "m2");

        two.sh("nft add table inet wall
            nft 'add chain inet wall input { type filter hook input priority 0; }'
            nft 'add rule inet wall input meta l4proto tcp accept; add rule inet wall input drop'");
        let events = eventually("a warning", || {
            Some(status_of(&one, &two)).filter(|it| it.contains("may cut off the overlay"))
        });
        assert!(a.cannot_reach(endpoint(b.address(), 8080)));
        let line = events.lines().find(|line| line.contains("may cut off the overlay")).unwrap();
        two.sh(line.rsplit_once("run: ").unwrap().1);
        seen_as(&a.id, &b);
    });
}

#[test]
fn the_mesh_spans_it() {
    isolated(|host| {
        let (one, two) = (server(host, &overlay(RANGE, "")), client(host, 2));
        let sidecar = |machine: &Machine, name: &str, number, proxy: &str| {
            let connect =
                format!("connect {{\n sidecar_service {{\n proxy {{\n{proxy}\n}}\n}}\n}}");
            let job = bridged(name, &on_machine(number));
            let job = job.replace("port = 8080", &format!("port = 8080\n{connect}"));
            let alloc = one.run_until(&job, "running");
            machine.expose(&alloc);
            alloc
        };
        let api = sidecar(&one, "api", 1, "");
        let upstream = "upstreams {\n destination_name = \"api\"\n local_bind_port = 9000\n}";
        let web = sidecar(&two, "web", 2, upstream);
        let _server = api.serve();
        let call = || in_namespace(&web.id, || testkit::ask_tcp(endpoint("127.0.0.1", 9000)).ok());
        assert_eq!(eventually("an answer", call).label, api.id);
    });
}

#[test]
fn a_server_refuses_a_range_that_would_hide_it_from_its_nodes() {
    isolated(|host| {
        let config = format!("{SERVER}{}", overlay("10.99.0.0/16", ""));
        let mut one = Machine::prepare(host, 1, &config);
        one.launch();
        one.process().wait().exits(1).complains("holds this server's address, 10.99.0.1");
    });
}
