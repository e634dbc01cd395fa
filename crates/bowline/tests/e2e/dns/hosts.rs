//! Hosts with other DNS servers, other firewalls, and changing settings.

use std::net::{TcpListener, UdpSocket};

use rustix::process::Signal;
use testkit::{HOST_IP, endpoint, isolated};

use super::*;
use crate::harness::batch_job;
use crate::harness::story::{client, http_port, peer_asks};

/// The `nameserver` lines of a new task on the bridge, and its allocation.
fn nameservers(agent: &Agent, id: &str, body: &str) -> (String, Alloc) {
    let job = batch_job(id, &network("bridge", body), "grep ^nameserver /etc/resolv.conf");
    let alloc = agent.run_until(&job, "complete");
    (agent.logs(&alloc, "t", "stdout"), alloc)
}

#[test]
fn port_53_stays_free_for_the_hosts_own_server_and_for_a_job() {
    isolated(|host| {
        host.sh("echo nameserver 127.0.0.1 > /etc/resolv.conf");
        let earlier = dnsmasq(host, None);
        let agent = Agent::start(host, "");
        let web = run_web(&agent);
        drop(earlier);
        let later = dnsmasq(host, None);
        await_records(host, &web.id, &format!("@{GATEWAY} far.example"), "203.0.113.7");
        await_web(host, &web, GATEWAY);
        drop(later);

        let job = shell_job("hole", &network("bridge", &http_port(53, "default")), WAITS);
        let hole = agent.run_until(&job, "running");
        let _server = hole.serve();
        assert_eq!(peer_asks(endpoint(HOST_IP, 53)).label, hole.id);
        await_web(host, &web, GATEWAY);
    });
}

#[test]
fn a_taken_8600_is_named_and_the_bridge_is_still_served() {
    isolated(|host| {
        let theirs = (TcpListener::bind("0.0.0.0:8600"), UdpSocket::bind("0.0.0.0:61053"));
        let mut agent = Agent::start(host, "");
        agent.process().wait_for_line("will not answer DNS on 127.0.0.1:8600");
        let web = run_web(&agent);
        drop(theirs);
        agent.end(Signal::TERM);
        agent.start_again();
        let question = format!("{LOCAL} web.service.consul");
        await_records(host, "", &question, &web.address().to_string());
        await_web(host, &web, GATEWAY);
    });
}

#[test]
fn a_new_consul_block_frees_both_ports_and_others_can_be_set() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let web = run_web(&agent);
        let mut restart = |config: &str| {
            agent.end(Signal::TERM);
            host.write("agent/extra.hcl", config);
            agent.start_again();
            agent.process().stderr()
        };
        let log = restart("consul { address = \"127.0.0.1:8500\" }");
        assert!(log.contains("It leaves port 8500 and port 8600 to that Consul"), "{log}");
        TcpListener::bind("127.0.0.1:8500").unwrap();
        wait_until("the last server to give 8600 up", || {
            TcpListener::bind("127.0.0.1:8600").is_ok() && UdpSocket::bind("127.0.0.1:8600").is_ok()
        });
        await_web(host, &web, GATEWAY);

        let ports = "ports { consul = 18500, dns = 18600 }";
        let log = restart(&format!("consul {{}}\n{ports}\naddresses {{ consul = \"0.0.0.0\" }}"));
        assert!(log.contains("Consul's API listens on 0.0.0.0:18500"), "{log}");
        let question = "@127.0.0.1 -p 18600 web.service.consul";
        await_records(host, "", question, &web.address().to_string());
        let url = format!("http://{HOST_IP}:18500/v1/catalog/services");
        let listed = host.sh(&format!("ip netns exec {} curl --noproxy '*' -s {url}", web.id));
        assert_eq!(listed.trim(), r#"{"web":[]}"#);
    });
}

#[test]
fn only_a_jobs_own_servers_take_the_place_of_the_nodes() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let own = nameservers(&agent, "own", "dns { servers = [\"192.0.2.8\"] }");
        assert_eq!(own.0, "nameserver 192.0.2.8\n");
        let searching = nameservers(&agent, "search", "dns { searches = [\"service.consul\"] }");
        assert_eq!(searching.0, format!("nameserver {GATEWAY}\n"));
    });
}

#[test]
fn queries_pass_an_input_drop_policy_and_outlast_a_flushed_ruleset() {
    isolated(|host| {
        host.sh("iptables-nft -A INPUT -i lo -j ACCEPT; iptables-nft -P INPUT DROP");
        let agent = Agent::start(host, "");
        let web = run_web(&agent);
        for damage in ["nft flush map inet bowline resolvers4", "nft flush ruleset"] {
            host.sh(damage);
            await_web(host, &web, GATEWAY);
        }
    });
}

#[test]
fn behind_another_tables_input_chain_tasks_keep_the_hosts_resolvers_and_are_told_the_cure() {
    isolated(|host| {
        host.sh("nft 'add table inet office
                  add chain inet office strict { type filter hook input priority 0; policy drop; }
                  add rule inet office strict iif lo accept'");
        let agent = Agent::start(host, "");
        let (servers, cut_off) = nameservers(&agent, "before", "");
        assert_eq!(servers, "nameserver 192.0.2.20\n");
        cut_off.assert_event("t", "cannot look services up: chain strict");
        let mut events = cut_off.task_states["t"].events.iter();
        host.sh(events.find_map(|it| it.display_message.split_once("run: ")).unwrap().1);
        assert_eq!(nameservers(&agent, "after", "").0, format!("nameserver {GATEWAY}\n"));
        run_web(&agent);
    });
}

#[test]
fn after_a_change_of_subnet_old_and_new_allocations_are_served() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let web = run_web(&agent);
        agent.end(Signal::TERM);
        host.write("agent/extra.hcl", client("bridge_network_subnet = \"10.77.0.0/24\""));
        agent.start_again();
        await_web(host, &web, GATEWAY);
        let new = agent.run_until(&bridged("new"), "running");
        await_records(host, &new.id, "@10.77.0.1 web.service.consul", &web.address().to_string());
        await_records(host, &web.id, &format!("@{GATEWAY} new.service.consul"), "10.77.0.2");
        assert_eq!(nameservers(&agent, "which", "").0, "nameserver 10.77.0.1\n");
    });
}
