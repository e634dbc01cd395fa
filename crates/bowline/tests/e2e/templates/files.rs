//! What is refused at submission, and where rendered files and secrets are kept.

use rustix::process::Signal;
use testkit::{isolated, wait_until};

use super::{ITEM, task_dir, template, web};
use crate::harness::story::{WAITS, under_exec};
use crate::harness::{Agent, bowline};

#[test]
fn a_mistake_is_shown_in_its_line_of_the_job_file() {
    isolated(|host| {
        let validate = |block: &str| {
            host.write("job.hcl", web(block, WAITS));
            bowline(host, &["job", "validate", "job.hcl"])
        };
        for (line, complaint) in [
            ("{{ evn \"A\" }}", "Did you mean \"env\"?"),
            ("{{ end }}", "in line 2 of the template"),
            ("{{ with secret \"a\" }}{{ end }}", "`secret` is not supported"),
        ] {
            let block = format!(
                "template {{\ndestination = \"a\"\ndata = <<-EOT\n  fine\n  {line}\n  EOT\n}}"
            );
            let number = web(&block, WAITS).lines().position(|it| it.contains(line)).unwrap() + 1;
            validate(&block).exits(1).complains(complaint).complains(&format!("job.hcl:{number}:"));
        }
        for (block, complaint) in [
            (template("../../x", "a", ""), "not a file in the task's own directory"),
            (template("../other/secrets/x", "a", ""), "not a file in the task's own directory"),
            (template("x", "a", "") + &template("./x", "b", ""), "same `destination`"),
            (template("x", "a", "source = \"y\""), "not both"),
            (template("x", "a", "perms = \"4755\""), "`perms`"),
            (template("x", "a", "change_mode = \"signal\""), "needs a `change_signal`"),
            (template("x", "a", "change_mode = \"restrat\""), "Did you mean \"restart\"?"),
        ] {
            validate(&block).exits(1).complains(complaint);
        }
        validate(&template("x", &ITEM.replace("web", "db"), ""))
            .succeeds()
            .complains("will be refused");
    });
}

#[test]
fn every_key_comes_back_from_the_api_and_an_edit_replaces() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let keys = r#"perms = "600"
            uid = 5
            once = true
            left_delimiter = "<<"
            error_on_missing_key = true
            wait { min = "1s" }
            change_mode = "script"
            change_script { command = "/bin/true" }"#;
        let job = web(&template("local/a", "one", keys), WAITS);
        let first = agent.run_until(&job, "running");
        host.write("again.json", agent.cli(&["job", "inspect", "web"]).succeeds().stdout);
        agent.cli(&["job", "plan", "again.json"]).succeeds().never_says("Template");

        agent.submit(&job.replace("\"one\"", "\"two\""));
        agent.wait_for::<1>("web", "complete");
        let [second] = agent.wait_for("web", "running");
        assert_ne!(first.id, second.id);
        agent.wait_for_file(&second, "local/a", "two");
    });
}

#[test]
fn a_source_is_read_on_the_node_and_a_missing_key_can_be_fatal() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.set("one");
        let source = template("local/in", ITEM, "left_delimiter = \"[[\"")
            + "template {\n source = \"local/in\"\n destination = \"alloc/data/out\"\n}";
        let alloc = agent.run_until(
            &under_exec(&web(&source, "cat /alloc/data/out; exec sleep 600")),
            "running",
        );
        agent.wait_for_log(&alloc, "t", "one");

        let strict = template("x", &ITEM.replace(".v", ".typo"), "error_on_missing_key = true");
        agent.submit(&web(&strict, WAITS));
        let [failed] = agent.wait_for("web", "failed");
        failed
            .assert_event("t", "Template \"x\" failed: line 1: map has no entry for key \"typo\"");
    });
}

#[test]
fn secrets_stay_in_memory_and_go_with_the_allocation() {
    isolated(|host| {
        let mut agent = Agent::start(host, "log_level = \"debug\"");
        agent.set("hunter2");
        let env = template("secrets/env", &format!("V={ITEM}"), "env = true");
        let script = "stat -f -c %T /secrets; grep -c $V /secrets/env; exec sleep 600";
        let alloc = agent
            .run_until(&under_exec(&web(&env, script)).replace("SIGTERM", "SIGKILL"), "running");
        agent.wait_for_log(&alloc, "t", "tmpfs\n1\n");

        agent.end(Signal::KILL).never_says("hunter2");
        let secret = task_dir(host, &alloc).join("secrets/env");
        assert_eq!(host.sh("grep -rl hunter2 $PWD/data").trim(), secret.to_str().unwrap());

        agent.start_again();
        agent.cli(&["job", "stop", "web"]).succeeds();
        agent.wait_for::<1>("web", "complete");
        assert!(!secret.exists() && !host.sh("cat /proc/mounts").contains(&alloc.id));
        agent.cli(&["job", "stop", "-purge", "web"]).succeeds();
        wait_until("its files to go", || !task_dir(host, &alloc).exists());
    });
}
