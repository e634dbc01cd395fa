//! A node, and workloads that answer on one port.

use std::net::SocketAddr;

use network::{Attachment, Error, Intent, Mode, Network, PortMapping, Request, Settings};
use testkit::{Answer, Echo, Host, ask, endpoint, in_namespace, is_silent, require};

/// Where every workload listens, inside its namespace.
pub(crate) const INNER_PORT: u16 = 80;
pub(crate) const GATEWAY: &str = "172.26.64.1";

pub(crate) fn node() -> Network {
    node_with(Settings::default())
}

pub(crate) fn dual_stack() -> Settings {
    let subnet_ipv6 = Some("fd00:b0::/64".parse().expect("a subnet"));
    Settings { subnet_ipv6, ..Settings::default() }
}

/// A subnet with a single address to lease.
pub(crate) fn cramped() -> Settings {
    Settings { subnet: "172.26.64.0/30".parse().expect("a subnet"), ..Settings::default() }
}

pub(crate) fn node_with(settings: Settings) -> Network {
    for (program, package) in
        [("nft", "nftables"), ("conntrack", "conntrack"), ("iptables", "iptables")]
    {
        require(program, package);
    }
    Network::new(settings)
}

pub(crate) fn on(host_ip: &str, host_port: u16) -> PortMapping {
    let host_ip = host_ip.parse().expect("an address");
    PortMapping { host_ip, everywhere: false, host_port, container_port: INNER_PORT }
}

pub(crate) fn everywhere(host_port: u16) -> PortMapping {
    PortMapping { everywhere: true, ..on(testkit::HOST_IP, host_port) }
}

pub(crate) fn plan(network: &Network, id: &str, ports: &[PortMapping]) -> Intent {
    let request =
        Request { alloc_id: id.into(), mode: Mode::Bridge, ports: ports.into(), args: Vec::new() };
    network.plan(request).expect("a plan")
}

#[track_caller]
pub(crate) fn refusal(outcome: Result<Attachment, Error>) -> String {
    outcome.expect_err("a refusal").to_string()
}

/// A sandbox with an [`Echo`] that answers with its id.
pub(crate) struct Workload {
    id: String,
    pub(crate) intent: Intent,
    pub(crate) attachment: Attachment,
    _echo: Echo,
}

impl Workload {
    #[track_caller]
    pub(crate) fn start(network: &Network, id: &str, ports: &[PortMapping]) -> Self {
        let intent = plan(network, id, ports);
        let attachment = network.add(&intent).expect("add");
        let _echo = in_namespace(id, || Echo::start(id, INNER_PORT));
        Self { id: id.into(), intent, attachment, _echo }
    }

    pub(crate) fn stop(self, network: &Network) {
        drop(self._echo);
        network.delete(&self.intent).expect("delete");
    }

    /// Ends the task and takes its namespace away, with no DEL.
    pub(crate) fn vanish(self, host: &Host) -> (Intent, Attachment) {
        drop(self._echo);
        host.sh(&format!("ip netns delete {}", self.id));
        let veth = &self.attachment.result.interfaces[1].name;
        testkit::wait_until("the veth to go", || !host.sh("ip -o link").contains(veth));
        (self.intent, self.attachment)
    }

    pub(crate) fn ipv4(&self) -> SocketAddr {
        endpoint(self.attachment.ipv4.expect("an IPv4 address"), INNER_PORT)
    }

    pub(crate) fn ipv6(&self) -> SocketAddr {
        endpoint(self.attachment.ipv6.expect("an IPv6 address"), INNER_PORT)
    }

    pub(crate) fn asks(&self, server: SocketAddr) -> Answer {
        in_namespace(&self.id, || ask(server))
    }

    pub(crate) fn cannot_reach(&self, server: SocketAddr) -> bool {
        in_namespace(&self.id, || is_silent(server))
    }
}

pub(crate) fn peer_asks(server: SocketAddr) -> Answer {
    in_namespace("peer", || ask(server))
}

pub(crate) fn peer_cannot_reach(server: SocketAddr) -> bool {
    in_namespace("peer", || is_silent(server))
}

pub(crate) fn server_on_peer(port: u16) -> Echo {
    in_namespace("peer", || Echo::start("peer", port))
}

/// Whether bridged packets pass through the IP firewall.
pub(crate) fn set_bridge_filtering(host: &Host, value: u8) {
    let folder = "/proc/sys/net/bridge";
    assert!(std::path::Path::new(folder).exists(), "this test needs: modprobe br_netfilter");
    host.sh(&format!("echo {value} | tee {folder}/bridge-nf-call-ip*tables"));
}

/// All that an allocation could leave behind.
pub(crate) fn traces(host: &Host) -> String {
    host.sh("ip -o link | cut -d: -f2; nft -s list ruleset
         ls /run/netns /run/cni/nomad 2> /dev/null | grep -v -e lock -e last_ || true")
}

/// All that Bowline could leave behind.
pub(crate) fn everything(host: &Host) -> String {
    traces(host)
        + &host.sh(
            "find /run | sort; cut -d' ' -f5 /proc/self/mountinfo; ip -o -4 address
             cd /proc/sys/net; grep . */conf/*/forwarding */conf/*/accept_ra */conf/*/route_localnet",
        )
}
