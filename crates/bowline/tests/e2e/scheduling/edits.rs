//! No edit is silently ignored, and none disturbs more than it must.

use testkit::{HOST_IP, endpoint, isolated};

use crate::harness::story::*;
use crate::harness::{Agent, Alloc, BRIDGE, NO_RETRY, batch_job, shell_job};

#[test]
fn an_unchanged_file_makes_no_new_version_and_runs_nothing_again() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let jobs = [
            (shell_job("web", BRIDGE, WAITS), "running"),
            (batch_job("work", "", "true"), "complete"),
        ];
        for (job, status) in jobs {
            let id = agent.run_until(&job, status).job_id.clone();
            agent.run(&format!("# Only a comment is new.\n{job}")).succeeds();
            assert_eq!(agent.get(&format!("/v1/job/{id}"))["Version"], 0);
            assert_eq!(agent.allocs(&id).len(), 1);
        }
    });
}

#[test]
fn each_edit_to_what_a_task_is_built_from_replaces_it() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = "echo pid $$; echo $WORD $NOMAD_META_k $NOMAD_MEMORY_LIMIT $NOMAD_PORT_http \
                      $(hostname) $(id -un); exec sleep 600";
        let group = network("bridge", "hostname = \"fore\"\n port \"http\" { to = 8080 }");
        let task = "env { WORD = \"one\" }\n meta { k = \"red\" }\n user = \"root\"";
        let mut job = with_task(&shell_job("web", &group, script), task);
        let mut old = agent.run_until(&job, "running");
        let mut said = "one red 64 8080 fore root".to_owned();
        for (from, to) in [
            ("one", "two"),
            ("red", "blue"),
            ("64", "96"),
            ("8080", "9090"),
            ("fore", "aft"),
            ("root", "nobody"),
        ] {
            let pid = agent.pid(&old);
            (job, said) = (job.replace(from, to), said.replace(from, to));
            agent.run(&job).succeeds();
            let [new] = agent.wait_for("web", "running");
            agent.wait_for_log(&new, "t", &said);
            assert!(new.previous_allocation == old.id && !is_alive(pid), "{to}");
            old = new;
        }
    });
}

#[test]
fn a_new_kill_signal_takes_effect_on_the_same_process() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = "trap 'echo got USR1; exit' USR1; echo pid $$; sleep 600 & wait";
        let job = shell_job("web", BRIDGE, script);
        let before = agent.run_until(&job, "running");
        let pid = agent.pid(&before);
        agent.run(&job.replace("SIGTERM", "SIGUSR1")).succeeds();
        let [after] = agent.wait_for("web", "running");
        assert_eq!((&after.id, after.job_version, is_alive(pid)), (&before.id, 1, true));
        agent.cli(&["job", "stop", "web"]).succeeds();
        assert_eq!(agent.logs(&after, "t", "stdout"), format!("pid {pid}\ngot USR1\n"));
    });
}

#[test]
fn an_edit_in_place_holds_although_the_agent_is_killed_at_once() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let script = "trap 'echo got USR1; exit' USR1; echo pid $$; sleep 600 & wait";
        let job = shell_job("web", "", script);
        let web = agent.run_until(&job, "running");
        agent.pid(&web);
        agent.submit(&job.replace("SIGTERM", "SIGUSR1"));
        agent.settle("web");
        agent.end(rustix::process::Signal::KILL);
        agent.start_again();
        agent.cli(&["job", "stop", "web"]).succeeds();
        assert!(agent.logs(&web, "t", "stdout").ends_with("got USR1\n"));
    });
}

#[test]
fn count_adds_and_removes_only_the_highest_allocations() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |count| shell_job("web", &format!("count = {count}\n{BRIDGE}"), WAITS);
        let first = agent.run_until(&job(1), "running");
        let pid = agent.pid(&first);
        agent.submit(&job(3));
        let all: [_; 3] = agent.wait_for("web", "running");
        assert_eq!(all.each_ref().map(|alloc| &alloc.name), ["web.g[0]", "web.g[1]", "web.g[2]"]);
        assert_eq!(agent.run_until(&job(1), "running").id, first.id);
        let [_, _] = agent.wait_for("web", "complete");
        assert!(is_alive(pid));
    });
}

#[test]
fn a_static_port_passes_to_the_replacement_between_modes_although_the_old_task_lingers() {
    isolated(|host| {
        testkit::require("socat", "socat");
        let agent = Agent::start(host, "");
        let script = "trap '' TERM; socat TCP-LISTEN:$NOMAD_PORT_www,fork,reuseaddr \
                      SYSTEM:\"echo $NOMAD_ALLOC_ID $NOMAD_IP_www\"";
        for mode in ["host", "bridge", "host"] {
            let group = network(mode, "port \"www\" { static = 80 }") + NO_RETRY;
            let job = with_task(&shell_job("web", &group, script), "kill_timeout = \"300ms\"");
            agent.run(&job).succeeds();
            let [web] = agent.wait_for("web", "running");
            testkit::wait_until("the new task to answer", || {
                let answer =
                    testkit::in_namespace("peer", || testkit::ask_tcp(endpoint(HOST_IP, 80)));
                answer.is_ok_and(|answer| answer.label == web.id)
            });
        }
        let [_, _] = agent.wait_for("web", "complete");
    });
}

#[test]
fn an_edit_that_cannot_be_placed_leaves_the_old_allocation_serving() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let on = |id, port| shell_job(id, &network("bridge", &http_port(port, "default")), WAITS);
        agent.run_until(&on("holder", 81), "running");
        let old = agent.run_until(&on("web", 80), "running");
        let _server = old.serve();
        agent.assert_blocked(&on("web", 81), "http=81 (held by job holder)");
        assert_eq!(peer_asks(endpoint(HOST_IP, 80)).label, old.id);
        assert!(is_alive(agent.pid(&old)));

        agent.cli(&["job", "stop", "holder"]).succeeds();
        let [_] = agent.wait_for("web", "complete");
        let [new] = agent.wait_for("web", "running");
        let _server = new.serve();
        assert_eq!(peer_asks(endpoint(HOST_IP, 81)).label, new.id);
        assert!(peer_cannot_reach(endpoint(HOST_IP, 80)));
    });
}

#[test]
fn a_shorter_restart_delay_reaches_a_task_that_is_already_waiting() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = format!("test -e local/tried || {{ touch local/tried; exit 1; }}; {WAITS}");
        let job = shell_job("web", "restart { delay = \"10m\" }", &script);
        agent.submit(&job);
        let waiting = testkit::eventually("the first run to fail", || {
            let has_failed = |web: &Alloc| web.task_states.values().any(|task| task.restarts == 1);
            agent.allocs("web").into_iter().find(has_failed)
        });
        assert_eq!(agent.run_until(&job.replace("10m", "10ms"), "running").id, waiting.id);
    });
}

#[test]
fn after_two_quick_edits_the_newest_task_still_waits_for_the_oldest_to_end() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let dir = host.dir().display();
        host.sh("mkfifo go");
        let slow = format!("trap 'cat {dir}/go; exit' TERM; echo pid $$; sleep 600 & wait");
        let slow = with_task(&shell_job("web", "", &slow), "kill_timeout = \"30s\"");
        let oldest = agent.pid(&agent.run_until(&slow, "running"));
        for edit in ["second", "third"] {
            let script = format!("kill -0 {oldest} && echo overlap; echo {edit}; exec sleep 600");
            agent.submit(&shell_job("web", "", &script));
            agent.settle("web");
        }
        // Time enough for the newest to start, were it not held back.
        agent.run_until(&batch_job("other", BRIDGE, "true"), "complete");
        host.sh("echo > go");
        let [newest] = agent.wait_for("web", "running");
        assert_eq!(agent.wait_for_log(&newest, "t", "third\n"), "third\n");
    });
}
