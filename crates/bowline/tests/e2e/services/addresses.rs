//! Which address a service is registered with, and checked on.

use serde_json::{Value, json};
use testkit::isolated;

use super::{check, service};
use crate::cni_networks::{self as lan, define};
use crate::docker::{self, Dockerd};
use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, NO_RETRY, shell_job};

fn endpoint(instance: &Value) -> String {
    format!("{} {}", instance["Address"].as_str().expect("an address"), instance["Port"])
}

fn in_mode(name: &str, mode: &str) -> String {
    let mode = format!("address_mode = {mode:?}\n");
    service(name, &(check(name, "tcp", &mode) + &mode))
}

#[test]
fn each_address_mode_gives_an_address_that_answers() {
    isolated(|host| {
        let agent = Agent::start(host, &client("bridge_network_subnet_ipv6 = \"fd00:7::/64\""));
        let services = [
            in_mode("host", "host"),
            in_mode("alloc", "alloc"),
            in_mode("six", "alloc_ipv6"),
            in_mode("number", "alloc").replace("\"http\"", "8080"),
        ];
        let job = shell_job("web", &format!("{BRIDGE}\n{}", services.concat()), WAITS);
        let web = agent.run_until(&with_task(&job, &in_mode("driver", "driver")), "running");
        let _server = web.serve();

        let (published, own) = (web.port("http"), format!("{} 8080", web.address()));
        let six = &web.network_status.as_ref().unwrap().address_ipv6;
        for (name, expected) in [
            ("host", format!("{} {}", published.ip(), published.port())),
            ("alloc", own.clone()),
            ("number", own.clone()),
            ("driver", own),
            ("six", format!("{six} 8080")),
        ] {
            assert_eq!(endpoint(&agent.await_health(name, "passing")), expected, "{name}");
        }
        agent.cli(&["service", "info", "six"]).succeeds().prints(&format!("[{six}]:8080"));
        agent.await_check(&web, "six", "success", &format!("[{six}]:8080"));
    });
}

#[test]
fn a_check_uses_the_services_address_with_its_references_resolved() {
    isolated(|host| {
        let agent = Agent::start(host, &client("meta { ip = \"127.0.0.9\" }"));
        let body = format!("address = \"${{meta.ip}}\"\n{}", check("c", "http", "path = \"/\""));
        let web = agent.run_until(&agent.web(&service("web", &body), super::SERVES), "running");
        assert_eq!(agent.await_health("web", "passing")["Address"], "127.0.0.9");
        agent.await_check(&web, "c", "success", "http://127.0.0.9:");
    });
}

#[test]
fn an_address_that_the_network_does_not_give_fails_the_allocation() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let group = format!("{BRIDGE}\n{NO_RETRY}\n{}", in_mode("six", "alloc_ipv6"));
        let web = agent.run_until(&shell_job("web", &group, WAITS), "failed");
        web.assert_event("t", "has given no address for address_mode \"alloc_ipv6\"");
    });
}

#[test]
fn a_container_is_registered_on_dockers_network_and_runs_its_script_check() {
    isolated(|host| {
        let dockerd = Dockerd::start(host);
        dockerd.cli(&["network", "create", "--subnet=10.77.0.0/24", "own"]);
        let agent = Agent::start(host, "");
        let task = |name, config, service: String| {
            let ports = "resources {\n network {\n port \"http\" {}\n}\n}\n";
            let config = format!("port_map {{ http = 80 }}\n{config}");
            with_task(&docker::task(name, &config, "exec httpd -f -h /www"), &(service + ports))
        };
        let script = check("page", "script", "command = \"cat\"\nargs = [\"/www/index.html\"]");
        let tasks = [
            task("a", "", service("published", &script) + &in_mode("driver", "driver")),
            task("b", "network_mode = \"own\"\nipv4_address = \"10.77.0.7\"", service("own", "")),
        ];
        let web = agent.run_until(&docker::job("web", &tasks.concat()), "running");
        assert_eq!(agent.await_health("published", "passing")["Port"], web.port("a_http").port());
        agent.await_check(&web, "page", "success", "hello");
        let inner = &dockerd.inspect(&web, "a")["NetworkSettings"]["Networks"]["bridge"];
        let driver = agent.await_health("driver", "passing");
        assert_eq!((&driver["Address"], &driver["Port"]), (&inner["IPAddress"], &80.into()));
        assert_eq!(endpoint(&agent.await_health("own", "passing")), "10.77.0.7 80");
    });
}

#[test]
fn on_a_cni_network_the_address_is_the_workloads_even_if_it_is_ipv6_or_absent() {
    isolated(|host| {
        let ips = json!([{"address": "10.5.0.1/24", "interface": 0}, {"address": "10.5.0.7/24"}]);
        let result = json!({"interfaces": [{"name": "host0"}], "ips": ips});
        lan::install(host, "p", &format!("ADD) echo '{result}' ;;"));
        let ips = json!([{"address": "10.5.0.8/24", "gateway": "10.5.0.1", "interface": 0}]);
        let result = json!({"interfaces": [{"name": "eth0"}], "ips": ips});
        lan::install(host, "q", &format!("ADD) echo '{result}' ;;"));
        let layer_two = json!({"type": "bridge", "bridge": "lan1", "ipam": {}});
        for (name, plugin) in [
            ("stub", json!({"type": "p"})),
            ("unmarked", json!({"type": "q"})),
            ("bare", layer_two),
        ] {
            let list = json!({"cniVersion": "1.0.0", "name": name, "plugins": [plugin]});
            host.write(&format!("cni/net.d/{name}.conflist"), list.to_string());
        }
        define(host, "1.0.0", json!([lan::bridge("fd00:5::/112")]));
        let agent = lan::agent(host);
        let job = |name: &str, check: &str| {
            let block = service(name, &format!("address_mode = \"alloc\"\n{check}"));
            let network = network(&format!("cni/{name}"), "port \"http\" { to = 8080 }");
            let script = "exec busybox httpd -f -p 8080";
            shell_job(name, &format!("{network}{block}{NO_RETRY}"), script)
        };
        agent.submit(&job("stub", ""));
        assert_eq!(endpoint(&agent.await_health("stub", "passing")), "10.5.0.7 8080");
        agent.submit(&job("unmarked", ""));
        assert_eq!(endpoint(&agent.await_health("unmarked", "passing")), "10.5.0.8 8080");

        let page = check("c", "http", "path = \"/none\"\naddress_mode = \"alloc\"");
        let six = agent.run_until(&job("lan", &page), "running");
        agent.await_check(&six, "c", "failure", "http://[fd00:5::2]:8080/none: 404");
        assert_eq!(endpoint(&agent.await_health("lan", "critical")), "fd00:5::2 8080");

        let bare = agent.run_until(&job("bare", ""), "failed");
        bare.assert_event("t", "\"cni/bare\" has given no address for address_mode \"alloc\"");
    });
}
