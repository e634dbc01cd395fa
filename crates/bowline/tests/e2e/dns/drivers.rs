//! Lookups by the tasks of each driver, on a host whose resolver is a loopback stub.

use testkit::{HOST_IP, isolated};

use super::*;
use crate::docker::{self, Dockerd};
use crate::harness::story::under_exec;
use crate::harness::{NO_RETRY, batch_job};

/// What a container prints, in a group with this `network`.
#[track_caller]
fn in_container(agent: &Agent, id: &str, network: &str, config: &str, script: &str) -> String {
    let group = format!("{NO_RETRY}\n{network}\n{}", docker::task("t", config, script));
    let job = docker::job(id, &group).replacen('{', "{\n  type = \"batch\"", 1);
    agent.logs(&agent.run_until(&job, "complete"), "t", "stdout")
}

/// A script that prints the address which busybox finds for each name.
fn look_up(names: &str) -> String {
    let each = "busybox nslookup -type=a $name | awk '/^Address/ && !/:53$/ { print $2 }'";
    format!("for name in {names}; do {each}; done")
}

#[test]
fn a_task_of_any_driver_on_the_bridge_finds_services_and_other_names() {
    isolated(|host| {
        // Nothing listens on the first.
        host.sh("printf 'nameserver 127.0.0.54\\nnameserver 127.0.0.53\\n' > /etc/resolv.conf");
        let _stub = dnsmasq(host, Some("127.0.0.53"));
        let _docker = Dockerd::start(host);
        let agent = Agent::start(host, "");
        let web = run_web(&agent).address();
        let bridge = network("bridge", "dns { searches = [\"service.consul\"] }");
        let names = "web.service.nomad web far.example";
        let expected = format!("{web}\n{web}\n203.0.113.7\n");

        let job = |id| batch_job(id, &bridge, &format!("getent hosts {names} | cut -d' ' -f1"));
        for job in [job("raw"), under_exec(&job("boxed"))] {
            assert_eq!(agent.logs(&agent.run_until(&job, "complete"), "t", "stdout"), expected);
        }
        assert_eq!(in_container(&agent, "container", &bridge, "", &look_up(names)), expected);
    });
}

#[test]
fn on_dockers_own_networks_the_groups_dns_block_holds_and_the_stub_is_not_named() {
    isolated(|host| {
        host.sh("echo nameserver 127.0.0.53 > /etc/resolv.conf; mkdir -p /run/systemd/resolve");
        host.sh(&format!("echo nameserver {HOST_IP} > /run/systemd/resolve/resolv.conf"));
        let _both = dnsmasq(host, None);
        let docker = Dockerd::start(host);
        docker.cli(&["network", "create", "--subnet=10.77.0.0/24", "own"]);
        let agent = Agent::start(host, "");
        let own = "network_mode = \"own\"\n network_aliases = [\"me\"]";
        for (id, mode, config, name, address) in [
            ("default", "host", "", "far", "203.0.113.7\n"),
            ("host", "host", "network_mode = \"host\"", "far", "203.0.113.7\n"),
            ("alias", "host", own, "me.", "10.77.0.2\n"),
            ("outside", "bridge", "network_mode = \"bridge\"", "far", "203.0.113.7\n"),
        ] {
            let network = network(mode, "dns { searches = [\"example\"] }");
            assert_eq!(in_container(&agent, id, &network, config, &look_up(name)), address, "{id}");
        }
    });
}
