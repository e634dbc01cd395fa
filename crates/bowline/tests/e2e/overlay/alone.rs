//! What one machine shows of the overlay.

use rustix::process::Signal;
use testkit::{HOST_IP, isolated};

use super::*;
use crate::harness::{Agent, Snapshot, bowline};

#[test]
fn turning_it_on_and_off_leaves_allocations_their_addresses_names_and_frames() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let restart_with = |agent: &mut Agent, config: &str| {
            agent.end(Signal::TERM);
            host.write("agent/extra.hcl", config);
            agent.start_again();
        };
        let old = agent.run_until(&bridged("old", ""), "running");
        let mut outside = Line::open(&old.id, "peer", testkit::PEER_IP);

        restart_with(&mut agent, &overlay(RANGE, ""));
        let new = agent.run_until(&bridged("new", ""), "running");
        assert_eq!(new.address().to_string(), "10.208.0.2");
        agent.cli(&["node", "status", "-self"]).prints("Overlay Subnet = 10.208.0.0/24");
        assert_eq!(host.sh("cat /sys/class/net/nomad/mtu").trim(), "1500");
        let mut between = Line::open(&old.id, &new.id, new.address());
        let resolv_conf = format!("cat data/client/allocations/{}/resolv.conf", new.id);
        assert!(host.sh(&resolv_conf).contains("nameserver 10.208.0.1"));
        for (from, to) in [(&old, &new), (&new, &old)] {
            let address = to.address().to_string();
            wait_until("an answer", || look_up(host, from, &to.job_id) == address);
        }
        (bowline(host, &["doctor", "-config", "agent"]).succeeds())
            .prints("ok overlay this node has 10.208.0.0/24; MTU 1450; other machines: 0");

        restart_with(&mut agent, "");
        let later = agent.run_until(&bridged("later", ""), "running");
        assert!(later.address().to_string().starts_with("172.26.64."));
        agent.cli(&["system", "gc"]).succeeds();
        outside.carries();
        between.carries();
        host.sh("ip link show bowline-vx");

        agent.cli(&["job", "stop", "new"]).succeeds();
        agent.wait_for::<1>("new", "complete");
        agent.cli(&["system", "gc"]).succeeds();
        wait_until("the overlay to go", || {
            let left = host.sh("ip address; ip route; nft list ruleset");
            !left.contains("bowline-vx") && !left.contains("inet 10.208.")
        });
        agent.cli(&["node", "status", "-self"]).never_says("Repaired");
    });
}

#[test]
fn a_range_that_the_machine_uses_is_refused_until_that_ends() {
    isolated(|host| {
        host.sh(
            "ip route add 10.208.7.0/24 via 192.0.2.20; ip route add 10.0.0.0/8 via 192.0.2.20",
        );
        let agent = Agent::start(host, &overlay(RANGE, ""));
        let why = "10.208.0.0/16 overlaps the route to 10.208.7.0/24 on eth0; set server.overlay";
        let status = || agent.cli(&["node", "status", "-self"]).stdout;
        wait_until("the node's event", || status().contains(why));
        agent.assert_blocked(&bridged("web", ""), why);
        bowline(host, &["doctor", "-config", "agent"]).exits(1).prints(why);
        assert!(!host.sh("ip link").contains("bowline-vx"));

        host.sh("ip route delete 10.208.7.0/24");
        let [web] = agent.wait_for("web", "running");
        assert_eq!(web.address().to_string(), "10.208.0.2");
        wait_until("a warning", || status().contains("hides part of the route to 10.0.0.0/8"));

        for (range, why) in [
            ("198.51.0.0/16", "overlaps the network 198.51.100.0/24 on eth1"),
            ("172.26.0.0/16", "overlaps bridge_network_subnet"),
        ] {
            host.write("doctor.hcl", overlay(range, ""));
            bowline(host, &["doctor", "-config", "doctor.hcl"]).exits(1).prints(why);
        }
    });
}

#[test]
fn a_port_that_is_taken_is_named_and_a_full_subnet_blocks_the_rest() {
    isolated(|host| {
        let rival = std::net::UdpSocket::bind((HOST_IP, 4789)).unwrap();
        let agent = Agent::start(host, &overlay(RANGE, "node_prefix = 28"));
        let why = "the overlay needs UDP port 4789, which is in use";
        wait_until("an event", || agent.cli(&["node", "status", "-self"]).stdout.contains(why));
        agent.assert_blocked(&bridged("web", "count = 14"), why);

        drop(rival);
        agent.wait_for::<13>("web", "running");
        let why = "(13 of 13 in use); lower server.overlay.node_prefix";
        agent.cli(&["job", "status", "web"]).prints(why);
    });
}

#[test]
fn a_dev_agent_takes_its_tunnel_away() {
    isolated(|host| {
        let before = Snapshot::take(host);
        host.write("dev.hcl", overlay(RANGE, ""));
        let mut command = crate::harness::command(host, &["agent", "-dev", "-config", "dev.hcl"]);
        let mut agent = crate::harness::Background::start(host, &mut command);
        agent.wait_for_line("get their addresses from 10.208.0.0/24");
        host.sh("ip link show bowline-vx");
        agent.signal(Signal::TERM);
        agent.wait().succeeds();
        before.assert_restored(host);
    });
}
