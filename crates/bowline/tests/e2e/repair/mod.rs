//! Other programs damage the network under running allocations, and settings change.

mod bridge;
mod firewalls;
mod orphans;
mod rules;
mod settings;

use std::net::SocketAddr;

use testkit::{
    Echo, HOST_IP, HOST_IPV6, Host, PEER_IP, PEER_IPV6, ask, endpoint, in_namespace, is_silent,
    require, wait_until,
};

use crate::harness::story::*;
use crate::harness::{Agent, Alloc, BRIDGE, shell_job};

const DUAL_STACK: &str = "bridge_network_subnet_ipv6 = \"fd00:b0::/64\"";

/// A dual-stack node with one bridge allocation that serves, and a server on the peer.
struct Scene<'a> {
    agent: Agent<'a>,
    web: Alloc,
    pid: u32,
    _servers: [Echo; 2],
}

impl<'a> Scene<'a> {
    fn new(host: &'a Host) -> Self {
        require("nft", "nftables");
        let agent = Agent::start(host, &client(DUAL_STACK));
        let web = agent.run_until(&shell_job("web", BRIDGE, WAITS), "running");
        let _servers = [web.serve(), in_namespace("peer", || Echo::start("peer", 443))];
        Self { pid: agent.pid(&web), agent, web, _servers }
    }

    /// Does the damage, and waits for the event that names it. By then all must work again.
    #[track_caller]
    fn survives(&self, damage: &str, event: &str) {
        self.agent.host.sh(damage);
        self.agent.wait_for_event(&self.web, event);
        self.wait_until_connected();
    }

    /// In both families: in from the peer, out to it, and round to the allocation's own port.
    #[track_caller]
    fn wait_until_connected(&self) {
        let (web, port) = (&self.web, self.web.port("http").port());
        for (host_ip, peer_ip) in [(HOST_IP, PEER_IP), (HOST_IPV6, PEER_IPV6)] {
            assert_eq!(once_it_answers("peer", endpoint(host_ip, port)), web.id);
            assert_eq!(once_it_answers(&web.id, endpoint(peer_ip, 443)), "peer");
            assert_eq!(once_it_answers(&web.id, endpoint(host_ip, port)), web.id);
        }
        assert_eq!(ask(endpoint("127.0.0.1", port)).label, web.id);
        assert!(is_alive(self.pid));
    }
}

/// The label of whatever answers a client in this namespace.
#[track_caller]
fn once_it_answers(namespace: &str, server: SocketAddr) -> String {
    in_namespace(namespace, || {
        wait_until(&format!("{server} to answer {namespace}"), || !is_silent(server));
        ask(server).label
    })
}

/// The host's end of an allocation's link.
fn veth_of(host: &Host, alloc: &Alloc) -> String {
    let script = format!("ip -o link | awk -F '[ @]' '/alias [a-z]*.{}/ {{ print $2 }}'", alloc.id);
    host.sh(&script).trim().to_owned()
}

impl Agent<'_> {
    /// The messages of the task `t`, as they are now.
    fn events_of(&self, alloc: &Alloc) -> Vec<String> {
        let now = self.allocs(&alloc.job_id).into_iter().find(|it| it.id == alloc.id);
        let now = now.expect("the allocation");
        now.task_states["t"].events.iter().map(|event| event.display_message.clone()).collect()
    }

    #[track_caller]
    fn wait_for_event(&self, alloc: &Alloc, text: &str) {
        let has_it = || self.events_of(alloc).iter().any(|message| message.contains(text));
        wait_until(&format!("an event with {text:?}"), has_it);
    }

    /// Restarts it with another `client` block.
    #[track_caller]
    fn restart_with(&mut self, settings: &str) {
        self.end(rustix::process::Signal::TERM);
        self.host.write("agent/extra.hcl", client(settings));
        self.start_again();
    }
}
