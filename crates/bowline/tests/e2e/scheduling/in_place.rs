//! An edit in place is at work in the process that was already running.

use testkit::{isolated, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, Alloc, batch_job, shell_job};

impl Agent<'_> {
    /// Kills the newest run of the task `t`, and gives its log once the next has begun.
    #[track_caller]
    fn crash(&self, alloc: &Alloc) -> String {
        let log = || self.logs(alloc, "t", "stdout");
        let before = log();
        let pid = before.lines().rev().find_map(|line| line.strip_prefix("pid ")).expect("a pid");
        self.host.sh(&format!("kill {pid}"));
        wait_until("another run", || log().matches("pid").count() > before.matches("pid").count());
        log()
    }
}

#[test]
fn a_new_restart_mode_and_interval_outlast_the_attempts() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |mode: &str, interval: &str| {
            let policy = format!("attempts = 1\ndelay = \"1ms\"\nmode = {mode:?}");
            shell_job("web", &format!("restart {{\n{policy}\ninterval = {interval:?}\n}}"), WAITS)
        };
        let web = agent.edit_in_place(&job("fail", "1h"), &job("delay", "5s"));
        agent.crash(&web);
        agent.crash(&web);
    });
}

#[test]
fn render_templates_applies_to_the_next_restart() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |renders: bool| {
            let restart = format!("restart {{\ndelay = \"1ms\"\nrender_templates = {renders}\n}}");
            let script = "was=$(cat local/f); echo spoilt > local/f; echo pid $$; echo $was; \
                          exec sleep 600";
            let template = "template {\ndata = \"fresh\"\ndestination = \"local/f\"\n}";
            with_task(&shell_job("web", &restart, script), template)
        };
        let web = agent.edit_in_place(&job(false), &job(true));
        agent.crash(&web);
        wait_until("the file to be fresh again", || {
            agent.logs(&web, "t", "stdout").matches("fresh").count() == 2
        });
    });
}

#[test]
fn a_groups_new_shutdown_delay_holds_the_signal_back() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |group| shell_job("web", group, WAITS);
        let web = agent.edit_in_place(&job(""), &job("shutdown_delay = \"1h\""));
        agent.cli(&["job", "stop", "-detach", "web"]).succeeds();
        wait_until("the wait to begin", || {
            agent.cli(&["alloc", "status", &web.id]).stdout.contains("shutdown_delay of 1h")
        });
        assert!(is_alive(agent.pid(&web)));
    });
}

#[test]
fn a_task_that_was_made_the_leader_takes_the_others_with_it() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        host.sh("mkfifo go");
        let aide = "task \"u\" {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"sleep\"\nargs = [600]\n}\n}";
        let script = format!("echo pid $$; cat {}/go", host.dir().display());
        let job = batch_job("pair", aide, &script);
        agent.edit_in_place(&job, &job.replace("kill_signal", "leader = true\nkill_signal"));
        host.sh("echo > go");
        let [pair] = agent.wait_for("pair", "complete");
        pair.assert_event("u", "Leader Task in Group dead");
    });
}

#[test]
fn a_new_action_runs_beside_the_same_process() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |name: &str, command: &str, word: &str| {
            let action =
                format!("action {name:?} {{\ncommand = {command:?}\nargs = [{word:?}]\n}}");
            with_task(&shell_job("web", "", WAITS), &action)
        };
        agent.edit_in_place(&job("old", "false", "one"), &job("new", "echo", "two"));
        wait_until("the new action", || {
            agent.cli(&["action", "-job=web", "new"]).stdout == "two\n"
        });
        agent.cli(&["action", "-job=web", "old"]).exits(1);
    });
}
