//! What a job gets from a configured network.

use std::process::Command;

use testkit::{HOST_IP, endpoint, isolated};

use super::*;
use crate::harness::story::*;
use crate::harness::{Background, batch_job, bowline};

#[test]
fn built_in_plugins_serve_a_network_with_no_programs_and_publish_its_ports() {
    isolated(|host| {
        define(host, "1.1.0", json!([bridge("10.5.0.0/24"), portmap()]));
        let agent = agent(host);
        let web = agent.run_until(&job("web", &http_port(8080, "default")), "running");
        let _server = web.serve();
        assert_eq!(web.address().to_string(), "10.5.0.2");
        assert_eq!(peer_asks(endpoint(HOST_IP, 8080)).label, web.id);
        assert_eq!(web.asks(endpoint("127.0.0.1", 8080)).label, web.id);
        agent.cli(&["alloc", "status", &web.id]).prints("cni/lan").prints("10.5.0.2");

        agent.cli(&["job", "stop", "web"]).succeeds();
        agent.wait_for::<1>("web", "complete");
        assert_eq!(leases(host), "");
        assert_eq!(host.sh("ls -A /var/lib/cni/results /run/netns | grep -c - || true"), "0\n");
    });
}

#[test]
fn a_single_plugins_file_of_any_version_is_a_network() {
    isolated(|host| {
        let agent = agent(host);
        for (number, file, version) in [(1, "a.conf", "0.1.0"), (2, "b.json", "0.3.1")] {
            let mut plugin = bridge(&format!("10.{number}.0.0/24"));
            let name = format!("net{number}");
            (plugin["name"], plugin["bridge"]) = (json!(name), json!(name));
            plugin["cniVersion"] = json!(version);
            host.write(&format!("cni/net.d/{file}"), plugin.to_string());
            let work = agent.run_until(&job(&name, "").replace("lan", &name), "running");
            assert_eq!(work.address().to_string(), format!("10.{number}.0.2"));
        }
    });
}

#[test]
fn a_program_takes_a_built_in_plugins_place_except_in_bridge_mode() {
    isolated(|host| {
        define(host, "1.0.0", json!([bridge("10.9.0.0/24")]));
        install(host, "bridge", "");
        let agent = agent(host);
        agent.run_until(&shell_job("plain", &network("bridge", ""), WAITS), "running");
        assert!(calls(host).is_empty());
        assert_eq!(agent.run_until(&job("web", ""), "running").address().to_string(), "10.5.0.7");
    });
}

#[test]
fn a_plugin_gets_the_jobs_arguments_nomads_own_and_the_ports() {
    isolated(|host| {
        define(host, "1.0.0", json!([{"type": "p", "capabilities": {"portMappings": true}}]));
        let seen = host.dir().join("seen");
        install(host, "p", &format!(r#"ADD) echo "$CNI_ARGS $input" > {seen:?}; echo {{}} ;;"#));
        let agent = agent(host);
        let args = |value| format!("cni {{\n args = {{ ZONE = {value:?} }}\n}}\n");
        let body = args("${node.datacenter}-${NOMAD_ALLOC_INDEX}") + &http_port(80, "default");
        let web = agent.run_until(&job("web", &body), "running");

        let first = fs::read_to_string(&seen).unwrap();
        let (arguments, input) = first.split_once(' ').unwrap();
        let own = "NOMAD_REGION=global;NOMAD_NAMESPACE=default;NOMAD_JOB_ID=web;NOMAD_GROUP_NAME=g";
        let id = &web.id;
        assert_eq!(arguments, format!("IgnoreUnknown=true;ZONE=dc1-0;{own};NOMAD_ALLOC_ID={id}"));
        let input: Value = serde_json::from_str(input).unwrap();
        let tcp = json!({"hostIP": "", "hostPort": 80, "containerPort": 8080, "protocol": "tcp"});
        assert_eq!(input["runtimeConfig"]["portMappings"][0], tcp);
        for (body, zone) in [(args("b"), "ZONE=b;"), (String::new(), ""), (args("c"), "ZONE=c;")] {
            agent.run(&job("web", &(body + &http_port(80, "default")))).succeeds();
            let [_] = agent.wait_for("web", "running");
            let expected = format!("IgnoreUnknown=true;{zone}{own}");
            assert!(fs::read_to_string(&seen).unwrap().starts_with(&expected), "{expected}");
        }
        agent.run(&job("bad", &args("a;IP=1"))).exits(1).complains("holds \";\"");
    });
}

#[test]
fn the_results_dns_holds_where_the_job_says_nothing() {
    isolated(|host| {
        let mut plugin = bridge("10.5.0.0/24");
        plugin["dns"] = json!({"nameservers": ["10.5.0.1"], "search": ["lan.test"]});
        define(host, "1.0.0", json!([plugin]));
        let agent = agent(host);
        let own = "dns { servers = [\"10.5.0.53\"] }";
        for (id, body, server) in [("theirs", "", "10.5.0.1"), ("own", own, "10.5.0.53")] {
            let job = batch_job(id, &network("cni/lan", body), "cat /etc/resolv.conf");
            let log = agent.logs(&agent.run_until(&job, "complete"), "t", "stdout");
            assert_eq!(log, format!("nameserver {server}\nsearch lan.test\n"));
        }
    });
}

#[test]
fn a_program_delegates_to_a_built_in_plugin_even_after_bowlines_file_is_replaced() {
    isolated(|host| {
        let ipam = json!({"type": "host-local", "subnet": "10.5.0.0/24"});
        define(host, "1.0.0", json!([{"type": "p", "ipam": ipam}]));
        install(host, "p", r#"ADD | DEL) echo "$input" | PATH=$CNI_PATH host-local ;;"#);
        host.write("agent.hcl", client(FOLDERS));
        let copy = host.dir().join("bowline");
        fs::copy(env!("CARGO_BIN_EXE_bowline"), &copy).unwrap();
        let mut command = Command::new(&copy);
        command.args(["agent", "-dev", "-config", "agent.hcl"]).current_dir(host.dir());
        let agent = Background::start(host, &mut command);
        testkit::wait_until("the agent", || agent.stderr().contains("is ready"));
        fs::rename(host.write("next", "not a program"), copy).unwrap();

        host.write("web.hcl", job("web", ""));
        bowline(host, &["job", "run", "web.hcl"]).succeeds();
        assert_eq!(leases(host), "10.5.0.2");
        bowline(host, &["job", "stop", "web"]).succeeds();
        testkit::wait_until("the lease to be freed", || leases(host).is_empty());
    });
}
