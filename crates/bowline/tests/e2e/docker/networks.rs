//! Containers in each network mode.

use testkit::{HOST_IP, isolated};

use super::{Dockerd, IMAGE, SERVES, job, plugin, task, wait_for_page};
use crate::harness::story::{network, with_task};
use crate::harness::{Agent, BRIDGE};

/// Serves its page, and then fetches that by the published port.
const ASKS_ITSELF: &str = "httpd -p $NOMAD_PORT_http -h /www
    until wget -qO- http://$NOMAD_HOST_IP_http:$NOMAD_HOST_PORT_http/; do sleep 0.1; done; sleep 600";

#[test]
fn in_host_mode_docker_publishes_the_listed_ports() {
    isolated(|host| {
        let docker = Dockerd::start(host);
        let agent = Agent::start(host, "");
        let mapped = network("host", "port \"http\" { to = 8080 }");
        let web = job("web", &(mapped + &task("t", "ports = [\"http\"]", ASKS_ITSELF)));
        agent.run(&web).succeeds().never_says("nothing is forwarded");
        let [alloc] = agent.wait_for("web", "running");
        wait_for_page(host, alloc.port("http"));
        agent.wait_for_log(&alloc, "t", "hello");

        let plain =
            network("host", "port \"http\" {}") + &task("t", "network_mode = \"host\"", SERVES);
        wait_for_page(host, agent.run_until(&job("plain", &plain), "running").port("http"));

        // The old way, in which two tasks may use one label.
        let old = |name, script| {
            let task = task(name, "port_map { http = 80 }", script);
            with_task(&task, "resources {\n network {\n mbits = 1\n port \"http\" {}\n}\n}")
        };
        let script = format!("echo $NOMAD_PORT_http $NOMAD_ADDR_a_http; {SERVES}");
        let alloc = agent.run_all_tasks(&job("old", &(old("a", SERVES) + &old("b", &script))));
        wait_for_page(host, alloc.port("a_http"));
        wait_for_page(host, alloc.port("b_http"));
        agent.wait_for_log(&alloc, "b", &format!("80 {}\n", alloc.port("a_http")));

        for name in ["web", "plain", "old"] {
            agent.cli(&["job", "stop", name]).succeeds();
        }
        docker.wait_until_empty();
    });
}

#[test]
fn in_host_mode_a_port_that_leads_nowhere_in_the_container_is_explained() {
    isolated(|host| {
        let _docker = Dockerd::start(host);
        let agent = Agent::start(host, "");
        let mapped = network("host", "port \"http\" { to = 8080 }");
        let wrong = task("t", "ports = [\"http\"]", "httpd -p 80 -h /www; echo up; sleep 600");
        let web = agent.run_until(&job("web", &(mapped + &wrong)), "running");
        agent.wait_for_log(&web, "t", "up");
        agent
            .cli(&["alloc", "status", &web.id])
            .prints("nothing listens on port 8080")
            .prints(":80");
    });
}

#[test]
fn a_bridge_group_shares_one_network_between_containers_and_exec_tasks() {
    isolated(|host| {
        let docker = Dockerd::start(host);
        let agent = Agent::start(host, "");
        let own = network("bridge", "hostname = \"box\"\n port \"http\" { to = 80 }");
        let server = with_task(&task("web", "", ASKS_ITSELF), "user = \"nobody\"");
        let asks = "until busybox wget -qO- http://127.0.0.1/; do sleep 0.1; done";
        let names = "extra_hosts = [\"db:192.0.2.7\"]\n dns_servers = [\"192.0.2.8\"]";
        let script = format!("hostname; cat /etc/hosts /etc/resolv.conf; {asks}; sleep 600");
        let process = task("process", "", &format!("{asks}; sleep 600"))
            .replace("\"docker\"", "\"exec\"")
            .replace(&format!("image = {IMAGE:?}"), "");
        let group = [own, server, task("client", names, &script), process].concat();
        let alloc = agent.run_all_tasks(&job("web", &group));

        wait_for_page(host, alloc.port("http"));
        agent.wait_for_log(&alloc, "web", "hello");
        agent.wait_for_log(&alloc, "process", "hello");
        let log = agent.wait_for_log(&alloc, "client", "hello");
        assert!(log.starts_with("box\n") && log.contains("192.0.2.7 db\n"), "{log}");
        assert!(log.contains("nameserver 192.0.2.8\n") && !log.contains("192.0.2.20"), "{log}");
        assert_eq!(docker.containers().len(), 3);
        let pid = docker.cli(&[
            "inspect",
            "-f",
            "{{.State.Pid}}",
            &format!("bowline_holder_{}", alloc.id),
        ]);
        host.sh(&format!("grep -q 'CapPrm:.0000000000000000' /proc/{}/status", pid.trim()));

        agent.cli(&["job", "stop", "web"]).succeeds();
        let [alloc] = agent.wait_for("web", "complete");
        alloc.assert_event("web", "Sent SIGTERM");
        assert_eq!(docker.containers(), [""; 0]);
    });
}

#[test]
fn the_operators_infra_image_holds_a_bridge_or_a_cni_network() {
    isolated(|host| {
        let docker = Dockerd::start(host);
        docker.import("infra:1", "CMD [\"/bin/sleep\", \"777\"]");
        host.write(
            "cni/lab.conflist",
            r#"{"cniVersion": "1.0.0", "name": "lab", "plugins": [
              {"type": "bridge", "bridge": "lab0", "isDefaultGateway": true, "ipMasq": true,
               "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}},
              {"type": "firewall"}, {"type": "portmap", "capabilities": {"portMappings": true}}]}"#,
        );
        let client = format!("client {{ cni_config_dir = {:?} }}\n", host.dir().join("cni"));
        let agent = Agent::start(host, &(client + &plugin("infra_image = \"infra:1\"")));
        for (id, mode) in [("bridged", "bridge"), ("lab", "cni/lab")] {
            let group = format!("{}\n{}", BRIDGE.replace("bridge", mode), task("t", "", SERVES));
            let alloc = agent.run_until(&job(id, &group), "running");
            assert_eq!(alloc.port("http").ip().to_string(), HOST_IP);
            wait_for_page(host, alloc.port("http"));
            let holder = format!("bowline_holder_{}", alloc.id);
            let found = docker.cli(&["inspect", "-f", "{{.Config.Image}} {{.State.Pid}}", &holder]);
            let pid = found.trim().strip_prefix("infra:1 ").expect("the operator's image");
            assert_eq!(host.sh(&format!("cat /proc/{pid}/cmdline")), "/bin/sleep\u{0}777\0");
        }
    });
}
