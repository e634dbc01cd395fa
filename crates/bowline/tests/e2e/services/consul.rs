//! Consul's routes, with the real `consul` command, and the key-value store.

use std::net::TcpListener;
use std::process::Command;

use rustix::process::Signal;
use testkit::isolated;

use super::{SERVES, check, service};
use crate::harness::story::*;
use crate::harness::{Agent, Outcome};

impl Agent<'_> {
    #[track_caller]
    fn consul(&self, args: &[&str]) -> Outcome {
        let mut command = Command::new(testkit::consul());
        command.args(args).env_clear().env("CHECKPOINT_DISABLE", "1");
        Outcome::of(self.host, &mut command, "")
    }
}

/// With the headers.
fn curl(host: &testkit::Host, arguments: &str) -> String {
    host.sh(&format!("curl --noproxy '*' -si http://127.0.0.1:8500/v1/{arguments}"))
}

#[test]
fn consul_and_bowline_share_the_keys_and_they_outlast_the_agent() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.consul(&["kv", "put", "-flags=7", "app/db/user name", "é?&"]).succeeds();
        agent.cli(&["kv", "put", "app/port", "80"]).succeeds();
        agent.cli(&["kv", "put", "apple"]).succeeds();
        agent.cli(&["kv", "put", "-check-index=0", "apple", "x"]).exits(1).complains("not written");
        agent.consul(&["kv", "put", "-cas", "-modify-index=1", "app/port", "81"]).exits(1);
        agent.end(Signal::KILL);
        agent.start_again();

        agent.cli(&["kv", "get", "app/db/user name"]).succeeds().prints("é?&\n");
        agent.consul(&["kv", "get", "-keys", "app/"]).succeeds().prints("app/db/\napp/port\n");
        agent.cli(&["kv", "get", "-keys"]).succeeds().prints("app/\napple\n");
        assert!(curl(host, "kv/app/port?raw").trim_end().ends_with("\r\n\r\n80"));
        let exported = agent.consul(&["kv", "export"]).json();
        assert_eq!(agent.cli(&["kv", "export"]).json(), exported);

        agent.consul(&["kv", "delete", "-recurse", "app/"]).succeeds();
        agent.cli(&["kv", "delete", "apple"]).succeeds();
        agent.consul(&["kv", "get", "app/port"]).exits(1).complains("No key exists");
        let bad = r#"[{"key": "a", "value": ""}, {"key": "b", "value": "?"}]"#;
        agent.cli(&["kv", "import", bad]).exits(1).complains("\"b\" is not in base64");
        host.write("keys.json", exported.to_string());
        agent.cli(&["kv", "import", "@keys.json"]).succeeds();
        assert_eq!(agent.consul(&["kv", "export"]).json(), exported);

        agent.cli(&["kv", "put", "below", "-5"]).succeeds();
        for (method, path) in [("PUT", "below?cas="), ("DELETE", "below?cas="), ("PUT", "/below")] {
            assert_eq!(agent.request(method, &format!("/v1/kv/{path}"), &[], "").status, 400);
        }
        assert!(curl(host, "kv/below?ns=other -X DELETE").contains("`ns` is not supported"));
        agent.cli(&["kv", "get", "below"]).succeeds().prints("-5\n");

        let large = "x".repeat(model::MAX_VALUE_BYTES);
        assert_eq!(agent.request("PUT", "/v1/kv/large", &[], &large).json(), true);
        assert_eq!(agent.request("PUT", "/v1/kv/large", &[], &(large + "x")).status, 400);
    });
}

#[test]
fn consul_reads_the_catalog_and_a_blocking_query_hears_of_health() {
    isolated(|host| {
        let agent = Agent::start(host, "name = \"n1\"");
        let body = format!("tags = [\"a\", \"b\"]\n{}", check("c", "http", "path = \"/ready\""));
        let web = agent.run_until(&agent.web(&service("web", &body), SERVES), "running");
        agent.await_check(&web, "c", "failure", "404");
        agent.await_health("web", "critical");
        agent.consul(&["catalog", "datacenters"]).succeeds().prints("dc1");
        agent.consul(&["catalog", "services", "-tags"]).succeeds().prints("web a,b");
        agent.consul(&["catalog", "services", "-node=n1"]).succeeds().prints("web");
        let address = web.port("http").ip().to_string();
        agent.consul(&["catalog", "nodes", "-service=web"]).succeeds().prints(&address);
        agent.consul(&["watch", "-type=checks", "-state=critical"]).succeeds().prints("404");
        agent.consul(&["services", "register", "-name=x"]).exits(1).complains("`service` block");
        agent.consul(&["intention", "create", "a", "b"]).exits(1).complains("`bowline intention`");
        agent.consul(&["catalog", "services", "-datacenter=dc1"]).succeeds().prints("web");
        let elsewhere = agent.consul(&["catalog", "services", "-datacenter=dc2"]);
        elsewhere.exits(1).complains("No path to datacenter \"dc2\"");
        assert!(curl(host, "agent/connect/ca/roots").contains("`connectAware`"));
        assert!(curl(host, "catalog/node-services/n1").contains(r#""Services":[{"#));
        assert!(curl(host, "'catalog/service/web?tag=a&tag=c'").contains("\r\n\r\n[]"));
        assert!(curl(host, "catalog/services -H 'Origin: http://a.test'").contains(" 403 "));

        let before = curl(host, "health/service/web?passing");
        assert!(before.contains("\r\n\r\n[]"), "{before}");
        let next = |last: &String| {
            let index = last.lines().find_map(|it| it.strip_prefix("x-consul-index: "))?;
            Some(curl(host, &format!("'health/service/web?passing&index={index}'")))
        };
        host.write("www/ready", "");
        // Any change to a node wakes it too, but one that did not block would answer at once.
        let answers = std::iter::successors(Some(before), |last| {
            if last.contains(&web.id) { None } else { next(last) }
        });
        let answers: Vec<_> = answers.take(4).collect();
        assert!(answers.iter().any(|answer| answer.contains(&web.id)), "{answers:#?}");
    });
}

#[test]
fn a_taken_port_is_named_and_the_agent_carries_on() {
    isolated(|host| {
        let _other = TcpListener::bind("127.0.0.1:8500").unwrap();
        let mut agent = Agent::start(host, "");
        let log = agent.process().stderr();
        assert!(log.contains("will not answer Consul's API"), "{log}");
        agent.run_until(&agent.web(&service("web", ""), WAITS), "running");
        let [_] = agent.instances("web");
        agent.cli(&["kv", "put", "a", "b"]).succeeds();
    });
}
