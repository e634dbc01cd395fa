//! Who reaches whom.

use testkit::{
    Echo, HOST_IP, HOST_IPV6, Host, PEER_IP, PEER_IPV6, ask, endpoint, in_namespace, isolated,
    require,
};

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, batch_job, shell_job};

fn set_bridge_filtering(host: &Host, value: u8) {
    let folder = "/proc/sys/net/bridge";
    assert!(std::path::Path::new(folder).exists(), "this test needs: modprobe br_netfilter");
    host.sh(&format!("echo {value} | tee {folder}/bridge-nf-call-ip*tables"));
}

#[test]
fn a_port_answers_from_outside_the_host_and_the_task_with_no_network_program_installed() {
    isolated(|host| {
        require("socat", "socat");
        host.sh("for name in ip nft iptables iptables-legacy conntrack; do
                   if path=$(command -v $name); then mount --bind /dev/null $(realpath $path); fi
                 done");
        let agent = Agent::start(host, "");
        let script = "until socat -u TCP:$NOMAD_HOST_IP_http:$NOMAD_HOST_PORT_http -; \
                      do sleep 0.05; done; exec sleep 600";
        let web = agent.run_until(&under_exec(&shell_job("web", BRIDGE, script)), "running");
        let _server = web.serve();
        assert_eq!(peer_asks(web.port("http")).client.to_string(), PEER_IP);
        assert_eq!(ask(web.port("http")).label, web.id);
        assert_eq!(ask(endpoint("127.0.0.1", web.port("http").port())).label, web.id);
        agent.wait_for_log(&web, "t", &web.id);
    });
}

fn hairpin(host: &Host, config: &str, reaches_itself: bool) {
    let agent = Agent::start(host, config);
    agent.submit(&shell_job("ring", &format!("count = 2\n{BRIDGE}"), WAITS));
    let [a, b] = agent.wait_for("ring", "running");
    let _servers = [a.serve(), b.serve()];
    for filtering in [0, 1] {
        set_bridge_filtering(host, filtering);
        assert_eq!(a.asks(b.port("http")).label, b.id);
        assert_eq!(b.asks(endpoint(a.address(), 8080)).client, b.address());
        if reaches_itself {
            assert_eq!(a.asks(a.port("http")).label, a.id);
        } else {
            assert!(a.cannot_reach(a.port("http")), "with filtering at {filtering}");
        }
    }
}

#[test]
fn an_allocation_reaches_its_own_port_and_its_neighbours() {
    isolated(|host| hairpin(host, "", true));
}

#[test]
fn with_hairpin_off_it_reaches_only_its_neighbours() {
    isolated(|host| hairpin(host, &client("bridge_network_hairpin_mode = false"), false));
}

#[test]
fn both_families_go_in_and_out_past_a_forward_drop_policy() {
    isolated(|host| {
        require("iptables", "iptables");
        host.sh("iptables -P FORWARD DROP; ip6tables -P FORWARD DROP");
        let _remote = in_namespace("peer", || Echo::start("peer", 443));
        let agent = Agent::start(host, &client("bridge_network_subnet_ipv6 = \"fd00:b0::/64\""));
        let web = agent.run_until(&shell_job("web", BRIDGE, WAITS), "running");
        let _server = web.serve();
        let own = &web.network_status.as_ref().unwrap().address_ipv6;
        assert_eq!(ask(endpoint(own, 8080)).label, web.id);
        for (host_ip, peer_ip) in [(HOST_IP, PEER_IP), (HOST_IPV6, PEER_IPV6)] {
            let published = endpoint(host_ip, web.port("http").port());
            assert_eq!(peer_asks(published).client.to_string(), peer_ip);
            assert_eq!(web.asks(published).label, web.id);
            assert_eq!(web.asks(endpoint(peer_ip, 443)).client.to_string(), host_ip);
        }
    });
}

#[test]
fn a_machine_with_a_route_to_the_bridge_reaches_only_published_ports() {
    isolated(|host| {
        host.sh("echo 1 > /proc/sys/net/ipv4/ip_forward
                 ip -n peer route add 172.26.64.0/20 via 192.0.2.10");
        let agent = Agent::start(host, "");
        let web = agent.run_until(&shell_job("web", BRIDGE, WAITS), "running");
        let _servers = [web.serve(), in_namespace(&web.id, || Echo::start("private", 9000))];
        assert_eq!(peer_asks(web.port("http")).label, web.id);
        assert!(peer_cannot_reach(endpoint(web.address(), 9000)));
    });
}

#[test]
fn each_mode_gives_its_interfaces() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = "sed -n 's/:.*//p' /proc/net/dev | tr -d ' ' | sort | xargs";
        for (mode, interfaces) in
            [("host", "eth0 eth1 lo\n"), ("bridge", "eth0 lo\n"), ("none", "lo\n")]
        {
            let work = agent.run_until(&batch_job(mode, &network(mode, ""), script), "complete");
            assert_eq!(agent.logs(&work, "t", "stdout"), interfaces);
        }
    });
}
