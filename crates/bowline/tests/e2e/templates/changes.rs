//! What happens when the data changes, or the agent does.

use rustix::process::Signal;
use testkit::isolated;

use super::{ITEM, template, web};
use crate::harness::story::{WAITS, is_alive, under_exec};
use crate::harness::{Agent, Background, command};

const NOOP: &str = "change_mode = \"noop\"";

#[test]
fn a_task_waits_for_its_variable_and_restarts_with_each_new_value() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let env = template("secrets/env", &format!("V={ITEM}"), "env = true");
        host.write("web.hcl", web(&env, "echo got $V; exec sleep 600"));
        let mut run = Background::start(host, &mut command(host, &["job", "run", "web.hcl"]));
        run.wait_for_line("Missing: the variable nomad/jobs/web@default");
        let alloc = agent.wait_until_told("web", "Missing");
        assert_eq!(alloc.client_status, "pending");

        // With no restart attempts, each of these would be the end if it counted as one.
        for value in ["one", "two", "three"] {
            agent.set(value);
            agent.wait_until_told("web", "Task started");
            agent.wait_for_log(&alloc, "t", &format!("got {value}"));
        }
        assert_eq!(agent.logs(&alloc, "t", "stdout"), "got one\ngot two\ngot three\n");
    });
}

#[test]
fn a_signal_and_a_script_follow_the_new_files() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.set("one");
        let signal = "change_mode = \"signal\"\nchange_signal = \"SIGHUP\"";
        let script = r#"change_mode = "script"
            change_script {
              command = "/bin/sh"
              args    = ["-c", "cp /local/c /local/by-script; ! grep -q bad /local/c"]
              fail_on_error = true
            }"#;
        let templates = [("a", signal), ("b", signal), ("c", script)]
            .map(|(name, more)| template(&format!("local/{name}"), ITEM, more));
        let once = template("local/once", ITEM, "once = true");
        let shell = "trap 'echo hup $(cat local/a local/b local/once)' HUP; trap exit TERM
                     echo ready; while :; do sleep 600 & wait; done";
        let alloc =
            agent.run_until(&under_exec(&web(&(templates.concat() + &once), shell)), "running");
        agent.wait_for_log(&alloc, "t", "ready");

        agent.set("two");
        agent.wait_for_file(&alloc, "local/by-script", "two");
        assert_eq!(agent.wait_for_log(&alloc, "t", "hup"), "ready\nhup twotwoone\n");
        agent.set("bad");
        let [alloc] = agent.wait_for("web", "failed");
        alloc.assert_event("t", "failed: exit code 1");
    });
}

#[test]
fn an_agent_that_restarts_disturbs_nothing_and_still_follows() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.set("one");
        let clock =
            template("secrets/clock", &format!("{ITEM} {{{{ timestamp \"05.000000\" }}}}"), "");
        let other = r#"{{ nomadVarExists "nomad/jobs/web/g" }}"#;
        let alloc = agent
            .run_until(&web(&(clock + &template("local/other", other, NOOP)), WAITS), "running");
        let pid = agent.pid(&alloc);
        let read_clock = || host.sh("cat data/alloc/*/t/secrets/clock");
        let before = read_clock();

        agent.end(Signal::KILL);
        agent.start_again();
        agent.cli(&["var", "put", "nomad/jobs/web/g", "k=v"]).succeeds();
        agent.wait_for_file(&alloc, "local/other", "true");
        assert!(read_clock() == before && is_alive(pid));

        agent.set("two");
        agent.wait_until_told("web", "change_mode restart");
        assert!(read_clock().starts_with("two"));
    });
}

#[test]
fn a_restart_that_was_owed_when_the_agent_died_is_made_by_the_next() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.set("one");
        let job = web(&template("local/v", ITEM, ""), "cat local/v; exec sleep 600");
        let alloc = agent.run_until(&job, "running");
        agent.wait_for_log(&alloc, "t", "one");
        host.write(crate::harness::FAILPOINT_FILE, "TemplateChanged");
        agent.cli(&["var", "put", "-force", "nomad/jobs/web", "v=two"]);
        agent.process().wait();
        agent.start_again();
        assert_eq!(agent.wait_for_log(&alloc, "t", "two"), "onetwo");
    });
}

#[test]
fn bad_or_missing_data_leaves_the_last_file_and_the_task() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.set("1");
        let data = ITEM.replace(".v", ".v.Value | parseInt");
        let alloc = agent.run_until(&web(&template("local/v", &data, ""), WAITS), "running");
        let pid = agent.pid(&alloc);
        agent.set("hunter2");
        let failed = agent.wait_until_told("web", "line 1: parseInt");
        assert!(!format!("{failed:?}").contains("hunter2"));
        agent.cli(&["var", "purge", "nomad/jobs/web"]).succeeds();
        agent.wait_until_told("web", "Missing");
        agent.wait_for_file(&alloc, "local/v", "1");
        assert!(is_alive(pid));
    });
}

#[test]
fn wait_holds_a_change_back_and_a_file_is_followed_too() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.set("one");
        let wait = |min, max| format!("{NOOP}\nwait {{\n min = {min:?}\n max = {max:?}\n}}");
        let templates = [
            template("local/slow", ITEM, &wait("1h", "2h")),
            template("local/quick", ITEM, &wait("20ms", "1h")),
            template("copy", r#"{{ file "local/quick" }}!"#, NOOP),
        ];
        let alloc = agent.run_until(&web(&templates.concat(), WAITS), "running");
        agent.wait_for_file(&alloc, "copy", "one!");
        agent.set("two");
        agent.wait_for_file(&alloc, "copy", "two!");
        agent.wait_for_file(&alloc, "local/slow", "one");
    });
}
