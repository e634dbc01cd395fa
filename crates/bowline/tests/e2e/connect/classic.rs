//! The classic job of two groups, under both drivers, and on other networks.

use serde_json::json;
use testkit::{Host, isolated, require, wait_until};

use super::{member, upstream};
use crate::cni_networks::{self, bridge, portmap};
use crate::docker::{self, Dockerd};
use crate::harness::Agent;

const EXAMPLE: &str = include_str!("../../../../../examples/connect.nomad.hcl");

#[track_caller]
fn await_dashboard(agent: &Agent, host: &Host, page: &str) {
    require("curl", "curl");
    let allocs = agent.wait_for::<2>("counter", "running");
    let dashboard = allocs.iter().find(|it| it.task_group == "dashboard").expect("the dashboard");
    let address = dashboard.port("http");
    assert_eq!(address.port(), 9002);
    let ask = format!("ip netns exec peer curl -s --noproxy '*' -m 5 http://{address}/ || true");
    wait_until(page, || host.sh(&ask).starts_with(page));
}

#[test]
fn the_example_runs_under_exec() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = &EXAMPLE[EXAMPLE.find("job \"").unwrap()..];
        agent.run(job).succeeds().never_says("arning");
        await_dashboard(&agent, host, "The count is 2");

        // What the API gives back is the same job.
        let stored = json!({"Job": agent.get("/v1/job/counter"), "Diff": true}).to_string();
        let plan = agent.request("POST", "/v1/job/counter/plan", &[], &stored).json();
        assert_eq!(plan["Diff"]["Type"], "None", "{plan:#}");
        assert!(!plan["Warnings"].to_string().contains("Connect"), "{plan:#}");

        let [api, _] = agent.wait_for("counter", "running");
        agent.cli(&["alloc", "status", &api.id]).succeeds().prints("connect-proxy-count-api");
        let enter = ["alloc", "exec", "-task", "connect-proxy-count-api", &api.id, "id"];
        agent.cli(&enter).exits(1).complains("a proxy has no shell");
        agent.cli(&["job", "stop", "counter"]).succeeds();
        let [api, _] = agent.wait_for("counter", "complete");
        api.assert_event("connect-proxy-count-api", "Exit Code: 0");
    });
}

#[test]
fn the_example_runs_under_docker() {
    isolated(|host| {
        let _dockerd = Dockerd::start(host);
        let agent = Agent::start(host, "");
        let api = docker::task("api", "", "exec httpd -f -p 127.0.0.1:9001 -h /www");
        let fetch = "until wget -qO /local/index.html http://${NOMAD_UPSTREAM_ADDR_count_api}; \
                     do sleep 0.1; done; exec httpd -f -p 9002 -h /local";
        let dashboard = docker::task("dashboard", "", fetch);
        let [first, second] = ["api", "dashboard"].map(|name| {
            let group = EXAMPLE.find(&format!("group \"{name}\"")).expect("the group");
            &EXAMPLE[group..EXAMPLE.find(&format!("task \"{name}\"")).expect("the task")]
        });
        agent.submit(&format!("job \"counter\" {{\n{first}{api}}}\n{second}{dashboard}}}\n}}\n"));
        await_dashboard(&agent, host, "hello");
    });
}

#[test]
fn the_mesh_spans_cni_networks_and_the_bridge() {
    isolated(|host| {
        cni_networks::define(host, "1.0.0", json!([bridge("10.5.0.0/24"), portmap()]));
        // It maps no ports, so only its own addresses lead into it.
        let mut bare = bridge("10.6.0.0/24");
        bare["bridge"] = json!("bare0");
        let list = json!({"cniVersion": "1.0.0", "name": "bare", "plugins": [bare]});
        host.write("cni/net.d/20-bare.conflist", list.to_string());
        let agent = cni_networks::agent(host);

        let places = [("a", "bridge", 9000), ("b", "cni/lan", 9001), ("c", "cni/bare", 9002)];
        let all: String = places.iter().map(|(name, _, port)| upstream(name, *port)).collect();
        let members = places.map(|(name, mode, port)| {
            let [alloc] = agent.join(&member(name, mode, &all));
            (alloc.serve(), alloc, port)
        });
        for (_, caller, _) in &members {
            members.iter().for_each(|(_, callee, port)| caller.await_answer(*port, callee));
        }
    });
}
