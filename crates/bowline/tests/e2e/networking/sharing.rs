//! Allocations share the host with its daemons and with their successors.

use std::net::UdpSocket;
use std::time::Duration;

use testkit::{Answer, Echo, HOST_IP, endpoint, in_namespace, isolated, require};

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, NO_RETRY, Snapshot, batch_job, shell_job};

#[test]
fn a_host_daemon_keeps_its_port_and_is_named() {
    isolated(|host| {
        let _daemon = Echo::start("daemon", 80);
        let agent = Agent::start(host, "");
        let group = network("bridge", &http_port(80, "default")) + NO_RETRY;
        let holder = format!("pid {}", std::process::id());
        agent.run(&shell_job("web", &group, WAITS)).exits(1).complains(&holder);
        let [web] = agent.wait_for("web", "failed");
        web.assert_event("t", "already listens");
        assert_eq!(peer_asks(endpoint(HOST_IP, 80)).label, "daemon");
        assert_eq!(host.sh("ls /run/netns"), "peer\n");
    });
}

#[test]
fn a_udp_sender_that_began_too_early_finds_each_allocation_in_turn() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        // With this running, the host tracks flows before the port is published.
        agent.run_until(&shell_job("other", BRIDGE, WAITS), "running");
        let sender = in_namespace("peer", || UdpSocket::bind("0.0.0.0:0").unwrap());
        sender.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        let send = || sender.send_to(b"?", endpoint(HOST_IP, 8125)).unwrap();
        let group = network("bridge", &http_port(8125, "default"));
        send();
        for script in ["exec sleep 600", "exec sleep 601"] {
            agent.run(&shell_job("stats", &group, script)).succeeds();
            let [stats] = agent.wait_for("stats", "running");
            let _server = stats.serve();
            send();
            assert_eq!(Answer::receive(&sender).unwrap().label, stats.id);
        }
    });
}

#[test]
fn a_stopped_job_leaves_no_process_link_namespace_lease_rule_or_flow() {
    isolated(|host| {
        require("conntrack", "conntrack");
        let _remote = in_namespace("peer", || Echo::start("peer", 443));
        let agent = Agent::start(host, &client("bridge_network_subnet_ipv6 = \"fd00:b0::/64\""));
        agent.run_until(&under_exec(&batch_job("first", BRIDGE, "true")), "complete");
        let before = Snapshot::take(host);
        let job = |id| shell_job(id, BRIDGE, &format!("setsid sleep 600 & {WAITS}"));
        for job in [job("raw"), under_exec(&job("boxed"))] {
            let web = agent.run_until(&job, "running");
            let server = web.serve();
            agent.pid(&web);
            for (host_ip, peer_ip) in
                [(HOST_IP, testkit::PEER_IP), (testkit::HOST_IPV6, testkit::PEER_IPV6)]
            {
                peer_asks(endpoint(host_ip, web.port("http").port()));
                web.asks(endpoint(peer_ip, 443));
            }
            drop(server);
            agent.cli(&["job", "stop", &web.job_id]).succeeds();
            before.assert_restored(host);
            let flows = host.sh("conntrack -L -f ipv4; conntrack -L -f ipv6");
            assert!(!flows.contains("=172.26.") && !flows.contains("=fd00:b0:"), "{flows}");
        }
    });
}
