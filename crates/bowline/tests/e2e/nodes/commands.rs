//! `node drain` and `node eligibility`, Bowline's and Nomad's.

use serde_json::json;
use testkit::{Host, isolated, wait_until};

use super::{system_job, with_disconnect};
use crate::harness::story::{WAITS, is_alive};
use crate::harness::{
    Agent, Background, Outcome, batch_job, bowline, call, command, nomad_command, shell_job,
};

/// `program` makes a command of either kind.
fn drain_in_every_way(host: &Host, program: fn(&Host, &[&str]) -> std::process::Command) {
    let agent = Agent::start(host, "");
    let words = |line: &str| program(host, &line.split(' ').collect::<Vec<_>>());
    let cli = |line: &str| Outcome::of(host, &mut words(line), "");
    let system = agent.run_until(&system_job("logs", WAITS), "running");
    let (id, system_pid) = (system.node_id.clone(), agent.pid(&system));
    let short = &id[..8];

    cli(&format!("node eligibility -disable {short}"))
        .succeeds()
        .prints("ineligible for scheduling");
    agent.run(&shell_job("web", "", WAITS)).exits(2).prints("No nodes were eligible");
    cli("node eligibility -enable -self").succeeds().prints("set: eligible for scheduling");
    let [web] = agent.wait_for("web", "running");

    // A service goes at once, batch work is waited for, and system jobs go last.
    let gate = host.dir().join("gate");
    let work = format!("until [ -e {} ]; do sleep 0.1; done", gate.display());
    agent.run_until(&batch_job("work", "", &work), "running");
    let line = format!("node drain -enable -no-deadline -yes -m repair -meta by=me {short}");
    let mut monitor = Background::start(host, &mut words(&line));
    agent.wait_for::<1>("web", "complete");
    let status = cli("node status -self").succeeds();
    status.prints("Drain = true; no deadline").prints("Eligibility = ineligible");
    cli("node eligibility -enable -self").exits(1).complains("while it is draining");
    let mut second = Background::start(host, &mut words("node drain -monitor -self"));
    second.wait_for_line("Monitoring node");
    assert!(is_alive(system_pid) && !monitor.has_ended());
    host.write("gate", "");
    for watcher in [&mut monitor, &mut second] {
        watcher
            .wait()
            .succeeds()
            .prints("Drain complete for node")
            .prints("All allocations on node");
    }
    assert!(!is_alive(system_pid));
    assert_eq!(agent.allocs("work")[0].desired_status, "run");
    assert_eq!(agent.allocs("web")[0].desired_transition.migrate, Some(true));
    let last = &agent.node(&id)["LastDrain"];
    assert_eq!(
        (&last["Status"], &last["Meta"]),
        (&json!("complete"), &json!({"message": "repair", "by": "me"}))
    );
    cli("node drain -monitor -self").succeeds().complains("No drain strategy set");

    cli("node drain -disable -keep-ineligible -self").succeeds().prints("drain strategy unset");
    assert_eq!(agent.node(&id)["SchedulingEligibility"], "ineligible");
    cli("node drain -disable -self").succeeds();
    let [again] = agent.wait_for("web", "running");
    assert_eq!(again.previous_allocation, web.id);
    let [system] = agent.wait_for("logs", "running");

    // At the deadline batch work is stopped for good.
    agent.run_until(&batch_job("endless", "", WAITS), "running");
    cli("node drain -enable -deadline 1s -ignore-system -self").succeeds();
    agent.wait_for::<1>("endless", "complete");
    cli("node eligibility -enable -self").succeeds();
    agent.wait_for::<1>("web", "running");
    assert_eq!(agent.wait_for::<1>("logs", "running")[0].id, system.id);
    assert_eq!(agent.allocs("endless").len(), 1);

    let slow = agent.run_until(&batch_job("slow", "", WAITS), "running");
    cli("node drain -enable -detach -self").succeeds().prints("drain strategy set");
    assert_eq!(agent.node(&id)["DrainStrategy"]["Deadline"], 3_600_000_000_000_u64);
    cli("node drain -disable -m oops -self").succeeds();
    assert_eq!(agent.node(&id)["LastDrain"]["Status"], "canceled");
    let pids = [&slow, &system].map(|alloc| agent.pid(alloc));
    assert!(pids.into_iter().all(is_alive));
    cli("node drain -enable -force -self").succeeds();
    wait_until("all to be stopped", || !pids.into_iter().any(is_alive));
    cli("node status -self").prints("Node drain disabled").prints("the deadline was reached");
}

#[test]
fn bowlines_command_drains_a_node() {
    isolated(|host| drain_in_every_way(host, command));
}

#[test]
fn the_real_nomad_command_drains_a_node() {
    isolated(|host| drain_in_every_way(host, nomad_command));
}

#[test]
fn a_mistaken_order_changes_nothing_and_says_why() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let id = agent.get("/v1/nodes")[0]["ID"].as_str().unwrap().to_owned();
        let before = agent.node(&id);
        for (line, why) in [
            ("drain -self", "give -enable, -disable or -monitor"),
            ("drain -enable", "name a node"),
            ("drain -enable -deadline 0s -self", "more than 0"),
            ("drain -enable -deadline soon -self", "not a duration"),
            ("drain -enable -force -no-deadline -self", "-no-deadline"),
            ("drain -enable -meta x -self", "KEY=VALUE"),
            (&format!("drain -enable {}", &id[..4]), "give -yes"),
            ("eligibility -self", "give -enable or -disable"),
        ] {
            let args: Vec<_> = ["node"].into_iter().chain(line.split(' ')).collect();
            agent.cli(&args).exits(1).complains(why);
        }
        let (big, nobody) = ("x".repeat(20_000), "00000000-0000-0000-0000-000000000000");
        for (node, verb, body, status, why) in [
            (&*id, "drain", json!({"DrainSpecs": {"Deadline": 1}}), 400, "DrainSpecs"),
            (&id, "drain", json!({"NodeID": nobody, "DrainSpec": {}}), 400, "NodeID"),
            (&id, "drain", json!({"DrainSpec": {}, "Meta": {"a": big}}), 400, "limit is 16384"),
            (&id, "eligibility", json!({"Eligibility": "maybe"}), 400, "\"ineligible\""),
            (&id, "purge", json!({}), 400, "stop its agent first"),
            (nobody, "drain", json!({}), 404, "node not found"),
            ("x", "purge", json!({}), 404, "node not found"),
        ] {
            let answer = call("PUT", &format!("/v1/node/{node}/{verb}"), &body);
            assert!(answer.status == status && answer.body.contains(why), "{answer:?}");
        }
        assert_eq!(agent.node(&id)["SchedulingEligibility"], before["SchedulingEligibility"]);
        assert!(agent.node(&id)["LastDrain"].is_null());
    });
}

#[test]
fn blocks_that_cannot_work_are_named() {
    isolated(|host| {
        let (lost, stop) = ("lost_after = \"1h\"", "stop_on_client_after = \"1h\"");
        let both = "max_client_disconnect = \"1h\"\ndisconnect { replace = false }";
        let system = with_disconnect("a", &[stop]).replacen('{', "{\n type = \"system\"", 1);
        for (job, code, why) in [
            (
                with_disconnect("a", &[lost, stop]),
                1,
                "both `lost_after` and `stop_on_client_after`",
            ),
            (with_disconnect("a", &[lost, "reconcile = \"keep_orignal\""]), 1, "keep_original"),
            (with_disconnect("a", &["reconcile = \"keep_original\""]), 0, "needs `lost_after`"),
            (system, 1, "a system job cannot have `stop_on_client_after`"),
            (shell_job("a", both, WAITS), 1, "both `disconnect` and `max_client_disconnect`"),
            (shell_job("a", "migrate { min_healthy_time = \"6m\" }", WAITS), 1, "must be less"),
            (shell_job("a", "migrate { health_check = \"manual\" }", WAITS), 1, "task_states"),
            (batch_job("a", "migrate { max_parallel = 2 }", WAITS), 0, "no effect in a batch job"),
        ] {
            host.write("a.hcl", job);
            bowline(host, &["job", "validate", "a.hcl"])
                .exits(code)
                .complains(why)
                .complains("a.hcl:");
        }
    });
}

#[test]
fn a_drain_asks_first_only_when_given_the_start_of_an_id() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let nodes = agent.get("/v1/nodes");
        let [id, name] = ["ID", "Name"].map(|key| nodes[0][key].as_str().unwrap());
        agent.cli(&["node", "drain", "-disable", &id[..8]]).exits(1).complains("-yes");
        agent.cli(&["node", "drain", "-disable", name]).succeeds().prints("drain strategy unset");
    });
}
