//! System and sysbatch jobs. What takes several nodes is among the scheduler's own tests.

use rustix::process::Signal;
use testkit::isolated;

use super::{children, with};
use crate::harness::story::{WAITS, client, is_alive};
use crate::harness::{AT_ONCE, Agent, bowline, shell_job};

fn job(kind: &str, group: &str, script: &str) -> String {
    with(&shell_job("each", group, script), &format!("type = {kind:?}"))
}

#[test]
fn a_system_job_starts_once_its_node_qualifies_and_takes_edits() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let edge = "constraint {\n attribute = \"${node.class}\"\n value = \"edge\"\n }";
        let first = job("system", edge, WAITS).replace(AT_ONCE, "update { max_parallel = 1 }");
        agent.assert_blocked(&first, "${node.class} = edge");
        agent.end(Signal::TERM);
        host.write("agent/extra.hcl", client("node_class = \"edge\""));
        agent.start_again();
        let [alloc] = agent.wait_for("each", "running");
        let pid = agent.pid(&alloc);

        agent.end(Signal::KILL);
        agent.start_again();
        agent.run(&first).succeeds();
        assert!(is_alive(pid) && agent.allocs("each").len() == 1);

        host.write("edit.hcl", first.replace("600", "601"));
        agent.cli(&["plan", "edit.hcl"]).exits(1).prints("1 create/destroy update");
        agent.nomad(&["run", "edit.hcl"]).succeeds();
        let [new] = agent.wait_for("each", "running");
        assert!(new.id != alloc.id && !is_alive(pid));
        agent.nomad(&["job", "status", "each"]).prints("Type = system").prints("g 0 0 1 0 1");
        agent.cli(&["stop", "each"]).succeeds();
        agent.wait_for::<2>("each", "complete");
    });
}

#[test]
fn a_sysbatch_job_runs_once_and_can_be_dispatched() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let once = job("sysbatch", "", "true");
        agent.run_until(&once, "complete");
        agent.end(Signal::KILL);
        agent.start_again();
        agent.run(&once).succeeds().prints("nothing new to run");
        assert_eq!(agent.allocs("each").len(), 1);

        agent.cli(&["stop", "-purge", "each"]).succeeds();
        agent.submit(&with(&once, "parameterized {}"));
        agent.cli(&["job", "dispatch", "each"]).succeeds();
        agent.wait_for::<1>(&children(&agent, "each")[0], "complete");
    });
}

#[test]
fn what_means_nothing_on_every_node_is_named() {
    isolated(|host| {
        let validate = |kind, group| {
            host.write("each.hcl", job(kind, group, "true"));
            bowline(host, &["validate", "each.hcl"])
        };
        let spread = "spread { attribute = \"${node.class}\" }";
        let affinity = "affinity {\n attribute = \"${node.class}\"\n value = \"a\"\n }";
        for (group, name) in [
            ("count = 2", "`count`"),
            (spread, "`spread`"),
            (affinity, "`affinity`"),
            ("reschedule { attempts = 1 }", "cannot have a `reschedule`"),
            ("update { canary = 1 }", "`canary` in a system job"),
        ] {
            validate("system", group).exits(1).complains(name).complains("each.hcl:4:");
        }
        validate("system", "update { min_healthy_time = \"1s\" }")
            .succeeds()
            .complains("no effect");
        validate("sysbatch", spread).succeeds().complains("`spread` has no effect");
        validate("sysbatch", "update { max_parallel = 1 }").exits(1).complains("`update`");
    });
}
