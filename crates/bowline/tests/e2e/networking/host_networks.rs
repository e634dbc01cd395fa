//! Ports on chosen addresses, as those come and go.

use testkit::{HOST_IP, HOST_IP2, HOST_IPV6, endpoint, eventually, isolated, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, shell_job};

const NETWORKS: &str = r#"
  host_network "back" {
    interface      = "eth1"
    reserved_ports = "22"
  }
  host_network "vpn" { cidr = "10.9.9.0/24" }"#;

fn on(id: &str, port: u16, host_network: &str) -> String {
    shell_job(id, &network("bridge", &http_port(port, host_network)), WAITS)
}

#[test]
fn one_number_serves_once_on_each_network_and_on_no_other_address() {
    isolated(|host| {
        let agent = Agent::start(host, &client(NETWORKS));
        let back = agent.run_until(&on("back", 80, "back"), "running");
        let _server = back.serve();
        assert!(peer_cannot_reach(endpoint(HOST_IP, 80)));
        let front = agent.run_until(&on("front", 80, "default"), "running");
        let _server = front.serve();
        assert_eq!(peer_asks(endpoint(HOST_IP, 80)).label, front.id);
        assert_eq!(peer_asks(endpoint(HOST_IP2, 80)).label, back.id);

        let plain = agent.run_until(&shell_job("plain", BRIDGE, WAITS), "running");
        assert_eq!(plain.port("http").ip().to_string(), HOST_IP);
        let both = http_port(81, "back") + "\n" + &http_port(81, "default").replace("http", "www");
        agent.run(&shell_job("both", &network("bridge", &both), WAITS)).succeeds();
    });
}

#[test]
fn a_reserved_port_or_unknown_network_is_named() {
    isolated(|host| {
        let agent = Agent::start(host, &client(NETWORKS));
        agent.assert_blocked(&on("ssh", 22, "back"), "http=22");
        agent.assert_blocked(&on("lost", 80, "bakc"), "missing host network \"bakc\"");
        agent.run(&on("ssh", 22, "default")).succeeds();
    });
}

#[test]
fn a_job_waits_for_its_address_and_follows_it_when_it_changes() {
    isolated(|host| {
        let agent = Agent::start(host, &client(NETWORKS));
        let bystander = agent.run_until(&on("bystander", 80, "default"), "running");
        agent.assert_blocked(&on("web", 80, "vpn"), "host network \"vpn\"");
        host.sh("ip -n peer address add 10.9.9.200/24 dev eth1");
        for address in ["10.9.9.1", "10.9.9.2"] {
            host.sh(&format!("ip address flush dev eth1; ip address add {address}/24 dev eth1"));
            let web = eventually("an allocation on the new address", || {
                let [web] = agent.wait_for("web", "running");
                (web.port("http") == endpoint(address, 80)).then_some(web)
            });
            let _server = web.serve();
            assert_eq!(peer_asks(web.port("http")).label, web.id);
        }
        assert!(is_alive(agent.pid(&bystander)));
    });
}

#[test]
fn a_link_or_address_that_goes_and_comes_back_disturbs_no_task() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let web = agent.run_until(&shell_job("web", BRIDGE, WAITS), "running");
        let (_server, pid) = (web.serve(), agent.pid(&web));
        let node = format!("/v1/node/{}", web.node_id);
        let wait_for_address = |is_there: bool| {
            testkit::wait_until("the node to notice", || {
                agent.get(&node)["NodeResources"].to_string().contains(HOST_IP) == is_there
            });
            agent.settle("web");
        };
        for (go, come_back) in [
            ("link set eth0 down", "link set eth0 up"),
            ("address delete 192.0.2.10/24 dev eth0", "address add 192.0.2.10/24 dev eth0"),
        ] {
            host.sh(&format!("ip {go}"));
            wait_for_address(false);
            host.sh(&format!("ip {come_back}; ip route add default via 192.0.2.20"));
            wait_for_address(true);
        }
        assert_eq!((agent.allocs("web").len(), is_alive(pid)), (1, true));
        assert_eq!(peer_asks(web.port("http")).label, web.id);
    });
}

#[test]
fn a_bridge_with_only_ipv4_waits_for_an_ipv4_address() {
    isolated(|host| {
        host.sh("ip address delete 192.0.2.10/24 dev eth0");
        let agent = Agent::start(host, &client("preferred_address_family = \"ipv6\""));
        agent.assert_blocked(&on("web", 80, "default"), "set bridge_network_subnet_ipv6");
        host.sh("ip address add 192.0.2.10/24 dev eth0");
        let [web] = agent.wait_for("web", "running");
        let _server = web.serve();
        assert_eq!(peer_asks(endpoint(HOST_IP, 80)).label, web.id);
    });
}

#[test]
fn a_nodes_ipv6_address_has_brackets_wherever_a_port_follows_it() {
    isolated(|host| {
        let agent = Agent::start(host, &client("preferred_address_family = \"ipv6\""));
        let check =
            "check {\n type = \"http\"\n path = \"/\"\n interval = \"1s\"\n timeout = \"20s\"\n}";
        let service = format!("service {{\n name = \"web\"\n port = \"http\"\n {check}\n}}");
        let group = network("host", "port \"http\" { static = 25013 }") + &service;
        let script =
            "echo hello > index.html; echo $NOMAD_ADDR_http $NOMAD_HOST_ADDR_http $NOMAD_IP_http
            exec busybox httpd -f -p $NOMAD_ADDR_http";
        let web = agent.run_until(&shell_job("web", &group, script), "running");
        let address = format!("[{HOST_IPV6}]:25013");
        agent.wait_for_log(&web, "t", &format!("{address} {address} {HOST_IPV6}\n"));
        let passed = format!("http://{address}/: 200");
        wait_until(&passed, || agent.cli(&["alloc", "checks", &web.id]).stdout.contains(&passed));
        agent.cli(&["alloc", "status", &web.id]).succeeds().prints(&address);
        agent.cli(&["service", "info", "web"]).succeeds().prints(&address);
    });
}
