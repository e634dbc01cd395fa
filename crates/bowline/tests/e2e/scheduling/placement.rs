//! What fits runs; what does not says why, and places itself later.

use rustix::process::Signal;
use testkit::isolated;

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, batch_job, shell_job};

fn constraint(attribute: &str, operator: &str, value: &str) -> String {
    let value = if value.is_empty() { String::new() } else { format!("value = {value:?}") };
    format!(
        "constraint {{\n attribute = \"${{{attribute}}}\"\n operator = {operator:?}\n{value}\n}}\n"
    )
}

#[test]
fn cpu_and_memory_bound_the_count_and_freed_room_is_used() {
    isolated(|host| {
        let agent = Agent::start(host, &client("cpu_total_compute = 60\nmemory_total_mb = 300"));
        let big = shell_job("big", "", WAITS).replace("memory = 64", "memory = 200");
        agent.run_until(&big, "running");
        agent.assert_blocked(&shell_job("web", "count = 4", WAITS), "\"memory\" exhausted");
        let [_] = agent.wait_for("web", "running");

        agent.cli(&["job", "stop", "big"]).succeeds();
        let [_, _, _] = agent.wait_for("web", "running");
        agent.cli(&["job", "status", "web"]).prints("\"cpu\" exhausted").never_says("\"memory\"");
        assert_eq!(agent.get("/v1/job/web/summary")["Summary"]["g"]["Queued"], 1);
    });
}

#[test]
fn every_operator_is_judged_against_the_real_node() {
    isolated(|host| {
        let meta = "meta {\n slots = \"10\"\n tags = \"a,b\"\n release = \"1.4.2\"\n}";
        let agent = Agent::start(host, &client(meta));
        let met = [
            ("attr.kernel.name", "=", "linux"),
            ("node.unique.name", "!=", "node2"),
            ("attr.unique.hostname", "regexp", "^node[0-9]$"),
            ("attr.cpu.numcores", ">=", "1"),
            ("meta.slots", ">", "9"),
            ("meta.slots", "<", "11"),
            ("meta.slots", "<=", "10"),
            ("meta.tags", "set_contains", "b,a"),
            ("meta.tags", "set_contains_any", "z,a"),
            ("meta.release", "version", "~> 1.2"),
            ("meta.release", "semver", ">= 1.4.0"),
            ("attr.driver.exec", "is_set", ""),
            ("meta.absent", "is_not_set", ""),
            ("node.datacenter", "distinct_property", "1"),
        ];
        let all = met.map(|(attribute, operator, value)| constraint(attribute, operator, value));
        agent.run(&shell_job("fits", &all.concat(), WAITS)).succeeds();

        let apart = "count = 2\nconstraint { distinct_hosts = true }";
        agent.assert_blocked(&shell_job("apart", apart, WAITS), "distinct_hosts");
        let [_] = agent.wait_for("apart", "running");
    });
}

#[test]
fn a_job_places_itself_once_the_node_meets_its_constraint_and_datacenter() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let racked = shell_job("racked", &constraint("meta.rack", "=", "r9"), WAITS);
        agent.assert_blocked(&racked, "${meta.rack} = r9");
        let far = shell_job("far", "", WAITS).replacen('{', "{\n datacenters = [\"mo*\"]", 1);
        agent.assert_blocked(&far, "datacenter \"mo*\"");

        agent.end(Signal::TERM);
        let rack = client("meta { rack = \"r9\" }");
        host.write("agent/extra.hcl", format!("datacenter = \"moon\"\n{rack}"));
        agent.start_again();
        for job in ["racked", "far"] {
            let [_] = agent.wait_for(job, "running");
        }
    });
}

#[test]
fn a_full_subnet_blocks_and_its_one_address_is_handed_on() {
    isolated(|host| {
        let agent = Agent::start(host, &client("bridge_network_subnet = \"10.77.0.0/30\""));
        let first = agent.run_until(&shell_job("first", BRIDGE, WAITS), "running");
        agent.assert_blocked(&shell_job("second", BRIDGE, WAITS), "bridge addresses exhausted");
        assert!(agent.allocs("second").is_empty());

        agent.cli(&["job", "stop", "-detach", "first"]).succeeds();
        let [second] = agent.wait_for("second", "running");
        let _server = second.serve();
        assert_eq!(second.address(), first.address());
        assert_eq!(peer_asks(second.port("http")).label, second.id);
    });
}

#[test]
fn a_failed_allocation_is_rescheduled_as_often_as_allowed_even_across_a_restart() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        // A batch job is rescheduled once by default.
        let job = batch_job("work", &format!("restart {{ attempts = 0 }}\n{BRIDGE}"), "exit 3");
        agent.run_until(&job, "failed");
        agent.end(Signal::KILL);
        agent.start_again();
        let [first, second] = agent.wait_for("work", "failed");
        assert_eq!((&first.next_allocation, &second.previous_allocation), (&second.id, &first.id));
        assert_eq!(second.reschedule_tracker.as_ref().unwrap().events[0].delay, 5_000_000_000);
        agent.settle("work");
        assert_eq!(agent.get("/v1/job/work")["Status"], "dead");
    });
}
