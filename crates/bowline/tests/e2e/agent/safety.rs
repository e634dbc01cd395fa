//! Who can reach the API, and what it lets them run.

use std::net::TcpStream;

use rustix::process::Signal;
use testkit::{HOST_IP, endpoint, in_namespace, isolated};

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, shell_job};

fn reaches_the_api(namespace: &str, address: &str) -> bool {
    in_namespace(namespace, || TcpStream::connect(endpoint(address, 4646)).is_ok())
}

#[test]
fn by_default_neither_another_machine_nor_an_allocation_reaches_the_api() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let web = agent.run_until(&shell_job("web", BRIDGE, WAITS), "running");
        assert!(!reaches_the_api("peer", HOST_IP));
        for address in [HOST_IP, "172.26.64.1", "127.0.0.1"] {
            assert!(!reaches_the_api(&web.id, address), "{address}");
        }
        agent.end(Signal::TERM).never_says("access control");
    });
}

#[test]
fn an_address_in_the_configuration_opens_the_api_with_a_warning() {
    isolated(|host| {
        let addresses = "addresses { http = \"127.0.0.1 {{ GetInterfaceIP `eth0` }}\" }";
        let mut agent = Agent::start(host, &format!("{addresses}\nenable_syslog = true"));
        assert!(reaches_the_api("peer", HOST_IP) && !reaches_the_api("peer", testkit::HOST_IP2));
        let log = agent.end(Signal::TERM).complains("192.0.2.10:4646 with no access control");
        log.complains("enable_syslog").complains("\n\nWarning: the HTTP API");
    });
}

#[test]
fn a_web_page_can_neither_read_nor_change_anything() {
    isolated(|host| {
        let agent = Agent::start(host, "advertise { http = \"ops.example\" }");
        let web = agent.run_until(&shell_job("web", "", WAITS), "running");
        let logs = format!("/v1/client/fs/logs/{}?task=t&type=stdout", web.id);
        for header in [("Origin", "http://pages.example"), ("Host", "pages.example:4646")] {
            for (method, path) in [("GET", "/v1/jobs"), ("GET", &logs), ("DELETE", "/v1/job/web")] {
                let answer = agent.request(method, path, &[header], "");
                assert_eq!(answer.status, 403, "{method} {path}");
                assert!(answer.body.contains(header.0), "{}", answer.body);
            }
        }
        for name in ["localhost:4646", "ops.example:4646"] {
            let job = agent.request("GET", "/v1/job/web", &[("Host", name)], "").json();
            assert_eq!(job["Stop"], false);
        }
    });
}

#[test]
fn raw_exec_is_off_until_it_is_enabled() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.end(Signal::TERM);
        let with_plugin = host.sh("cat agent/base.hcl; sed -i '/^plugin/,$d' agent/base.hcl");
        agent.start_again();
        agent.assert_blocked(&shell_job("web", "", WAITS), "missing drivers (raw_exec: ");
        agent.run_until(&under_exec(&shell_job("boxed", "", WAITS)), "running");

        agent.end(Signal::TERM);
        host.write("agent/base.hcl", with_plugin);
        agent.start_again();
        let [_] = agent.wait_for("web", "running");
    });
}
