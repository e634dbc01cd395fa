//! The order in which a group's tasks start and stop.

use std::fs;

use testkit::{Host, isolated, wait_until};

use crate::harness::{Agent, BRIDGE, FAILPOINT_FILE, NO_RETRY};

/// Says that it is up, and later that it was stopped.
const STAYS: &str = "trap 'say down; exit' TERM; say up; while :; do sleep 600 & wait; done";

/// In `script`, `say WORD` adds the task's name and the word to the host's `diary`.
fn task(host: &Host, name: &str, more: &str, script: &str) -> String {
    let diary = host.dir().join("diary");
    let script = format!("say() {{ echo {name} $1 >> {}; }}; {script}", diary.display());
    format!(
        "task {name:?} {{\n driver = \"raw_exec\"\n kill_signal = \"SIGTERM\"\n {more}
         config {{\n command = \"/bin/sh\"\n args = [\"-c\", {script:?}]\n}}\n}}"
    )
}

fn hook(name: &str, sidecar: bool) -> String {
    format!("lifecycle {{\n hook = {name:?}\n sidecar = {sidecar}\n}}")
}

fn job(id: &str, kind: &str, tasks: &[String]) -> String {
    let tasks = tasks.join("\n");
    format!(
        "job {id:?} {{\n type = {kind:?}\n group \"g\" {{\n{NO_RETRY}\n{BRIDGE}\n{tasks}\n}}\n}}\n"
    )
}

fn diary(host: &Host) -> String {
    fs::read_to_string(host.dir().join("diary")).unwrap_or_default().trim().replace('\n', ", ")
}

/// Waits for a line of the diary.
fn after(host: &Host, line: &str) -> String {
    format!("until grep -qs '{line}' {}/diary; do sleep 0.01; done", host.dir().display())
}

#[test]
fn tasks_start_in_order_and_stop_with_sidecars_last() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let tasks = [
            task(host, "proxy", &hook("prestart", true), STAYS),
            task(host, "init", &hook("prestart", false), &(after(host, "proxy up") + "; say ran")),
            task(host, "main", "", &STAYS.replace("say down", "sleep 0.1; say down")),
            task(host, "warm", &hook("poststart", false), &(after(host, "main up") + "; say ran")),
            task(host, "tidy", &hook("poststop", false), "say ran"),
        ];
        agent.run(&job("web", "service", &tasks)).succeeds().prints("has started");
        wait_until("the poststart task", || {
            agent.allocs("web")[0].task_states["warm"].state == "dead"
        });
        let [web] = agent.wait_for("web", "running");
        assert!(web.task_states["warm"].started_at > web.task_states["main"].started_at);
        assert_eq!(diary(host), "proxy up, init ran, main up, warm ran");

        host.write("diary", "");
        agent.cli(&["job", "stop", "web"]).succeeds();
        assert_eq!(diary(host), "main down, proxy down, tidy ran");
        agent.wait_for::<1>("web", "complete");
    });
}

#[test]
fn only_a_restart_of_all_tasks_runs_a_prestart_task_again() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let tasks = [
            task(host, "init", &hook("prestart", false), "say ran"),
            task(host, "main", "", STAYS),
        ];
        let web = agent.run_until(&job("web", "service", &tasks), "running");
        let mut expected = "init ran, main up".to_owned();
        wait_until("the start", || diary(host) == expected);
        for (flag, more) in [("false", "main down"), ("true", "main down, init ran")] {
            agent.cli(&["alloc", "restart", &format!("-all-tasks={flag}"), &web.id]).succeeds();
            expected += &format!(", {more}, main up");
            wait_until(&expected, || diary(host) == expected);
        }
    });
}

#[test]
fn a_failed_prestart_task_keeps_the_main_one_from_starting_but_not_the_poststop_one() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let tasks = [
            task(host, "init", &hook("prestart", false), "echo no database >&2; exit 3"),
            task(host, "main", "", STAYS),
            task(host, "tidy", &hook("poststop", false), "say ran"),
        ];
        agent.run(&job("web", "service", &tasks)).exits(1).complains("no database");
        let [web] = agent.wait_for("web", "failed");
        web.assert_event("main", "sibling \"init\" failed");
        assert_eq!(diary(host), "tidy ran");
    });
}

#[test]
fn the_end_of_the_leader_stops_the_others() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let tasks = [
            task(host, "boss", "leader = true", &after(host, "aide up")),
            task(host, "aide", "", STAYS),
        ];
        let pair = agent.run_until(&job("pair", "batch", &tasks), "complete");
        pair.assert_event("aide", "Leader Task in Group dead");
        assert_eq!(diary(host), "aide up, aide down");
    });
}

#[test]
fn each_task_runs_once_however_often_the_agent_is_killed() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let tasks = [
            task(host, "proxy", &hook("prestart", true), STAYS),
            task(host, "init", &hook("prestart", false), &(after(host, "proxy up") + "; say ran")),
            task(host, "main", "", "say ran"),
            task(host, "tidy", &hook("poststop", false), "say ran"),
        ];
        // Each of these is passed once by every task, so the agent dies beside each.
        for step in ["TaskStarted", "EndSaved"] {
            host.write("diary", "");
            host.write(FAILPOINT_FILE, step);
            host.write("job.nomad.hcl", job(step, "batch", &tasks));
            agent.cli(&["job", "run", "-detach", "job.nomad.hcl"]);
            for _ in 0..2 {
                agent.process().wait();
                host.write(FAILPOINT_FILE, step);
                agent.launch();
            }
            agent.process().wait();
            agent.start_again();
            let [alloc] = agent.wait_for(step, "complete");
            assert_eq!(diary(host), "proxy up, init ran, main ran, proxy down, tidy ran", "{step}");
            alloc.assert_event("proxy", "Main tasks in the group died");
        }
    });
}

#[test]
fn a_poststop_task_outlives_the_agent_and_runs_once() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let tidy = format!("say began; {}; say ended", after(host, "go"));
        let tasks =
            [task(host, "main", "", STAYS), task(host, "tidy", &hook("poststop", false), &tidy)];
        agent.run_until(&job("web", "service", &tasks), "running");
        wait_until("the start", || diary(host) == "main up");
        host.write(FAILPOINT_FILE, "EndSaved");
        agent.cli(&["job", "stop", "-detach", "web"]);
        agent.process().wait();
        agent.start_again();
        wait_until("the poststop task", || diary(host).ends_with("tidy began"));
        agent.end(rustix::process::Signal::KILL);
        agent.start_again();
        host.sh("echo go >> diary");
        let [web] = agent.wait_for("web", "complete");
        assert_eq!(diary(host), "main up, main down, tidy began, go, tidy ended");
        assert_eq!(web.event_types("tidy").last(), Some(&"Terminated"));
    });
}

#[test]
fn a_group_needs_a_main_task_and_at_most_one_leader() {
    isolated(|host| {
        let refuses = |more: &str, why: &str| {
            let tasks = ["a", "b"].map(|name| task(host, name, more, "true"));
            host.write("job.nomad.hcl", job("web", "service", &tasks));
            let outcome = crate::harness::bowline(host, &["job", "validate", "job.nomad.hcl"]);
            outcome.exits(1).complains(why).complains("job.nomad.hcl:");
        };
        refuses(&hook("prestart", false), "the group has no main task");
        refuses(&hook("prestrat", false), "Did you mean \"prestart\"?");
        refuses("leader = true", "only one task of a group may be the leader");
        refuses("action \"a b\" {\n command = \"ls\"\n}", "cannot be the name of an action");
    });
}
