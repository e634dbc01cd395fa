//! What the agent's files say takes effect.

use rustix::process::Signal;
use testkit::{HOST_IP2, isolated};

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, Background, Snapshot, bowline, command, shell_job};

#[test]
fn the_client_block_shapes_the_node_its_ports_and_its_bridge() {
    isolated(|host| {
        let settings = r#"
            network_interface = "{{ GetAllInterfaces | include `network` `198.51.100.0/24` | attr `name` }}"
            cpu_total_compute = 1234
            min_dynamic_port = 25000
            max_dynamic_port = 25002
            reserved { reserved_ports = "25000,25002" }
            bridge_network_name = "quay"
            bridge_network_subnet = "10.77.0.0/24"
            meta { rack = "r1" }"#;
        let agent = Agent::start(host, &client(settings));
        let id = agent.get("/v1/nodes")[0]["ID"].clone();
        let node = agent.get(&format!("/v1/node/{}", id.as_str().unwrap()));
        assert_eq!(node["Meta"]["rack"], "r1");
        assert_eq!(node["NodeResources"]["Cpu"]["CpuShares"], 1234);

        let web = agent.run_until(&shell_job("web", BRIDGE, WAITS), "running");
        let _server = web.serve();
        assert_eq!(web.port("http").to_string(), format!("{HOST_IP2}:25001"));
        assert_eq!(peer_asks(web.port("http")).label, web.id);
        assert!(web.address().to_string().starts_with("10.77.0."));
        assert!(host.sh("ip -brief address show quay").contains("10.77.0.1/24"));
        agent.assert_blocked(&shell_job("more", BRIDGE, WAITS), "dynamic port selection failed");
    });
}

#[test]
fn a_misspelt_key_is_an_error_and_a_meaningless_one_a_warning() {
    isolated(|host| {
        let mut agent = Agent::start(host, "enable_syslog = true\n");
        let log = agent.end(Signal::TERM).succeeds().complains("extra.hcl:1").stderr;
        assert_eq!(log.to_lowercase().matches("warning").count(), 1, "{log}");
        assert!(log.contains("enable_syslog"), "{log}");
        bowline(host, &["config", "validate", "agent"]).succeeds().complains("enable_syslog");

        host.write("agent/extra.hcl", client("  bridge_netwrok_name = \"quay\""));
        for args in [["config", "validate", "agent"], ["agent", "-config", "agent"]] {
            let refusal = bowline(host, &args).exits(1).complains("extra.hcl:2");
            refusal.complains("bridge_netwrok_name = \"quay\"").complains("bridge_network_name");
        }
    });
}

#[test]
fn a_file_that_cannot_run_says_what_to_add() {
    isolated(|host| {
        host.write("node.hcl", client("enabled = true"));
        let refusal = bowline(host, &["agent", "-config", "node.hcl"]).exits(1);
        refusal.complains("data_dir").complains("server { enabled = true }");
    });
}

#[test]
fn validating_warns_of_each_address_that_would_stop_an_agent_on_this_machine() {
    isolated(|host| {
        let base = "data_dir = \"/srv/bowline\"\ncluster_secret = \"sixteen letters or more\"\n";
        let (server, none) = ("server { enabled = true }", "\"{{ GetInterfaceIP `absent` }}\"");
        let overlay = "server { overlay { cidr = \"10.208.0.0/16\" } }";
        for (settings, warning) in [
            (format!("{server} bind_addr = {none}"), "bind_addr: the template matches no"),
            (format!("{server} addresses {{ consul = {none} }}"), "addresses.consul: the template"),
            (format!("{server} advertise {{ rpc = {none} }}"), "advertise.rpc: the template"),
            (client(&format!("enabled = true servers = [{none}]")), "client.servers: the template"),
            (
                format!("{server} {overlay} advertise {{ rpc = \"10.208.0.1\" }}"),
                "holds this server",
            ),
        ] {
            host.write("agent.hcl", format!("{base}{settings}"));
            let validated = bowline(host, &["config", "validate", "agent.hcl"]).succeeds();
            let said = validated.complains(warning).stderr;
            assert_eq!(said.matches("Warning").count(), 1, "{said}");
        }
    });
}

#[test]
fn a_dev_agent_runs_raw_exec_and_takes_everything_with_it() {
    isolated(|host| {
        host.write("web.hcl", shell_job("web", BRIDGE, WAITS));
        let before = Snapshot::take(host);
        let mut agent = Background::start(host, &mut command(host, &["agent", "-dev"]));
        agent.wait_for_line("is ready at");
        testkit::wait_until("the node", || {
            bowline(host, &["node", "status"]).stdout.contains("ready")
        });
        bowline(host, &["job", "run", "web.hcl"]).succeeds();
        agent.signal(Signal::INT);
        agent.wait().succeeds();
        before.assert_restored(host);
    });
}
