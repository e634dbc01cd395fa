//! The allocation's address, from results of every shape.

use testkit::{ask, endpoint, isolated};

use super::*;
use crate::harness::story::*;

#[test]
fn an_address_with_an_index_of_minus_one_wins_over_the_hosts_and_the_log_says_why() {
    isolated(|host| {
        let ips = json!([{"address": "10.5.0.1/24", "interface": 0}, {"address": "10.5.0.7/24", "interface": -1}]);
        let result = json!({"interfaces": [{"name": "host0"}], "ips": ips});
        install(host, "p", &format!("ADD) echo '{result}' ;;"));
        define(host, "0.4.0", json!([{"type": "p"}]));
        let mut agent = agent(host);
        assert_eq!(agent.run_until(&job("web", ""), "running").address().to_string(), "10.5.0.7");
        let log = agent.process().stderr();
        assert!(log.contains(&result.to_string()), "{log}");
        assert!(log.contains("chose 10.5.0.7 (the first to name no interface"), "{log}");
    });
}

#[test]
fn an_ipv6_only_network_works() {
    isolated(|host| {
        define(host, "1.0.0", json!([bridge("fd00:5::/112")]));
        let agent = agent(host);
        let job =
            job("web", "port \"http\" { to = 8080 }").replace("pid $$", "$NOMAD_ALLOC_ADDR_http");
        let web = agent.run_until(&job, "running");
        let _server = web.serve();
        assert_eq!(ask(endpoint(web.address(), 8080)).label, web.id);
        agent.wait_for_log(&web, "t", "[fd00:5::2]:8080");
        web.assert_event("t", "does not publish ports");
    });
}

#[test]
fn a_layer_two_network_runs_with_a_warning_and_only_what_needs_an_address_fails() {
    isolated(|host| {
        define(host, "1.0.0", json!([{"type": "bridge", "bridge": "lan0", "ipam": {}}]));
        let agent = agent(host);
        let web = agent.run_until(&job("web", ""), "running");
        web.assert_event("t", "gave no address");
        assert!(host.sh(&format!("ip -n {} link show eth0", web.id)).contains(",UP"));

        let port = "port \"http\" {}";
        let in_env = with_task(&job("env", port), "env { OWN = \"${NOMAD_ALLOC_IP_http}\" }");
        let in_args = job("args", port).replace("$$", "${NOMAD_ALLOC_ADDR_http}");
        for needy in [in_env, in_args] {
            let failed = agent.run_until(&needy, "failed");
            failed.assert_event("t", "\"cni/lan\" has given the allocation no address");
        }
    });
}
