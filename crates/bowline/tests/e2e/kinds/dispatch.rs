//! Parameterized jobs.

use rustix::process::Signal;
use testkit::{eventually, isolated};

use super::{children, with};
use crate::harness::story::{under_exec, with_task};
use crate::harness::{Agent, batch_job, bowline};

const RULES: &str = r#"meta { size = "small" }
  parameterized {
    payload       = "required"
    meta_required = ["who"]
    meta_optional = ["size", "note"]
  }"#;

fn greeter() -> String {
    let script = "echo $NOMAD_META_who $NOMAD_META_size [${NOMAD_META_note}]; cat local/in/put";
    with_task(
        &with(&batch_job("greet", "", script), RULES),
        "dispatch_payload { file = \"in/put\" }",
    )
}

#[test]
fn a_dispatched_job_gets_its_meta_and_payload_once_for_each_token() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.run(&under_exec(&greeter())).succeeds();
        host.write("input", "café\0\n");
        let flags = ["-meta=who=ann=1", "-idempotency-token=a&b", "-id-prefix-template=first"];
        let dispatch = [&["job", "dispatch"], &flags[..], &["greet", "input"]].concat();
        agent.cli(&dispatch).succeeds().prints("Dispatched Job ID = greet/dispatch-first-");
        let [child] = children(&agent, "greet").try_into().unwrap();
        let [alloc] = agent.wait_for(&child, "complete");
        assert_eq!(agent.logs(&alloc, "t", "stdout"), "ann=1 small []\ncafé\0\n");

        agent.end(Signal::KILL);
        agent.start_again();
        let id = child.replace("%2F", "/");
        agent.cli(&dispatch).succeeds().prints(&id).never_says("Evaluation");
        agent.cli(&["status", "greet"]).prints("0 0 1").prints(&format!("{id} dead"));

        let inspected = agent.cli(&["inspect", &id]).succeeds().stdout;
        assert_eq!(agent.request("PUT", "/v1/jobs", &[], &inspected).status, 200);
        assert_eq!(agent.get(&format!("/v1/job/{child}"))["Version"], 0);
        let forged = agent.request("PUT", "/v1/jobs", &[], &inspected.replace(&id, "greet/x"));
        assert!(forged.body.contains("set by a launch"), "{forged:?}");
    });
}

#[test]
fn nomad_dispatches_and_shows_the_children() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        host.write("greet.hcl", greeter());
        agent.nomad(&["run", "greet.hcl"]).succeeds();
        let args = ["job", "dispatch", "-meta=who=bo", "-meta=size=big", "greet", "-"];
        agent.nomad_with(&args, "hello").succeeds().prints("greet/dispatch-");
        let [alloc] = agent.wait_for(&children(&agent, "greet")[0], "complete");
        assert_eq!(agent.logs(&alloc, "t", "stdout"), "bo big []\nhello");
        agent.nomad(&["job", "status", "greet"]).prints("0 0 1").prints("greet/dispatch-");
        agent.nomad(&["job", "status", &alloc.job_id]).prints("g 0 0 0 0 1");

        agent.nomad(&["system", "gc"]).succeeds();
        assert!(children(&agent, "greet").is_empty());
    });
}

#[test]
fn a_dispatch_that_breaks_the_rules_launches_nothing() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.submit(&greeter());
        host.write("small", "x");
        host.write("large", "x".repeat(16385));
        let refuses =
            |args: &[&str]| agent.cli(&[&["job", "dispatch", "greet"], args].concat()).exits(1);
        refuses(&["-meta=who=a"]).complains("a payload is required");
        refuses(&["small"]).complains("required meta keys: who");
        refuses(&["small", "-meta=who=a", "-meta=what=b"]).complains("these meta keys: what");
        refuses(&["large", "-meta=who=a"]).complains("16384 bytes");
        refuses(&["small", "-meta=who=a", "-id-prefix-template=a b"]).complains("cannot contain");
        agent.cli(&["stop", "greet"]).succeeds();
        refuses(&["small", "-meta=who=a"]).complains("is stopped");
        assert!(children(&agent, "greet").is_empty());

        host.write("out.hcl", greeter().replace("in/put\" }", "../../x\" }"));
        bowline(host, &["validate", "out.hcl"]).exits(1).complains("`local` directory");
    });
}

#[test]
fn a_job_that_is_also_periodic_dispatches_periodic_children() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.submit(&with(&greeter(), r#"periodic { crons = ["* * * * * * *"] }"#));
        host.write("input", "again");
        agent.cli(&["job", "dispatch", "-meta=who=cy", "greet", "input"]).succeeds();
        let [child] = children(&agent, "greet").try_into().unwrap();
        let launch = eventually("a launch", || children(&agent, &child.replace("%2F", "/")).pop());
        let [alloc] = agent.wait_for(&launch, "complete");
        assert_eq!(agent.logs(&alloc, "t", "stdout"), "cy small []\nagain");
        assert_eq!(children(&agent, "greet"), [child]);
    });
}
