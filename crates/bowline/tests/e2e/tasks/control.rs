//! Restarting, signalling and stopping by command.

use rustix::process::Signal;
use testkit::{eventually, isolated, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, Alloc, FAILPOINT_FILE, NO_RETRY, shell_job};

const LISTENS: &str =
    "trap 'echo hup' HUP; trap 'echo term; exit' TERM; echo up; while :; do sleep 600 & wait; done";

fn wait_for_event(agent: &Agent, text: &str) -> Alloc {
    let has = |alloc: &Alloc| {
        alloc.task_states.get("t").is_some_and(|task| {
            task.events.iter().any(|event| event.display_message.contains(text))
        })
    };
    eventually(text, || agent.allocs("web").into_iter().find(has))
}

#[test]
fn a_restart_uses_no_attempt_and_a_signal_reaches_the_task() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let web = agent.run_until(&under_exec(&shell_job("web", NO_RETRY, LISTENS)), "running");
        agent.wait_for_log(&web, "t", "up\n");
        agent.cli(&["alloc", "signal", "-s", "SIGHUP", &web.id]).succeeds();
        agent.wait_for_log(&web, "t", "up\nhup\n");
        agent.cli(&["alloc", "restart", &web.id, "t"]).succeeds();
        agent.wait_for_log(&web, "t", "up\nhup\nterm\nup\n");
        let events = ["Signaling", "Restart Signaled", "Terminated", "Restarting", "Started"];
        wait_until("the events", || agent.allocs("web")[0].event_types("t").ends_with(&events));

        agent.cli(&["alloc", "signal", "-s", "HUP", &web.id]).exits(1).complains("\"SIGHUP\"?");
        agent.cli(&["alloc", "restart", &web.id, "u"]).exits(1).complains("has no task \"u\"");
        agent.cli(&["alloc", "signal", &web.id]).succeeds();
        let [web] = agent.wait_for("web", "failed");
        web.assert_event("t", "Exit Code: 137");
        agent.cli(&["alloc", "restart", &web.id]).exits(1).complains("the allocation is failed");
    });
}

#[test]
fn nomads_own_command_signals_restarts_and_stops() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let web = agent.run_until(&shell_job("web", NO_RETRY, LISTENS), "running");
        agent.wait_for_log(&web, "t", "up\n");
        agent.nomad(&["alloc", "signal", "-s", "SIGHUP", &web.id[..8]]).succeeds();
        agent.wait_for_log(&web, "t", "up\nhup\n");
        agent.nomad(&["alloc", "restart", &web.id[..8], "t"]).succeeds();
        agent.wait_for_log(&web, "t", "up\nhup\nterm\nup\n");
        agent.nomad(&["alloc", "stop", &web.id[..8]]).succeeds();
        let ([old], [new]) = (agent.wait_for("web", "complete"), agent.wait_for("web", "running"));
        assert_eq!(old.next_allocation, new.id);

        // Its `job restart` takes in allocations that have yet to start, and ends at any error.
        let waits = "artifact { source = \"http://127.0.0.1:9/late\" }";
        let late = with_task(&shell_job("late", "restart { delay = \"10m\" }", WAITS), waits);
        agent.submit(&late);
        wait_until("its node to have it", || {
            agent.allocs("late").iter().any(|it| !it.task_states.is_empty())
        });
        agent.nomad(&["job", "restart", "-yes", "-on-error=fail", "late"]).succeeds();
    });
}

#[test]
fn an_ordered_restart_is_made_once_wherever_the_agent_is_killed() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let web = agent.run_until(&shell_job("web", NO_RETRY, LISTENS), "running");
        let mut log = agent.wait_for_log(&web, "t", "up\n");
        for step in ["StopSent", "TaskEnded", "EndSaved", "ShimSpawned", "TaskStarted"] {
            host.write(FAILPOINT_FILE, step);
            agent.cli(&["alloc", "restart", &web.id]);
            agent.process().wait();
            agent.start_again();
            log += "term\nup\n";
            assert_eq!(agent.wait_for_log(&web, "t", &log), log, "{step}");
            wait_until("the task", || {
                agent.cli(&["alloc", "signal", "-s=SIGCONT", &web.id]).status.success()
            });
        }
    });
}

#[test]
fn a_stopped_allocation_is_replaced() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let old = agent.run_until(&shell_job("web", "shutdown_delay = \"1h\"", WAITS), "running");
        agent.cli(&["alloc", "stop", "-no-shutdown-delay", &old.id]).succeeds().prints("created");
        let ([old], [new]) = (agent.wait_for("web", "complete"), agent.wait_for("web", "running"));
        assert_eq!(old.next_allocation, new.id);
    });
}

#[test]
fn a_job_restarts_in_batches_in_place_or_on_new_allocations() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        agent.submit(&shell_job("web", "count = 3", WAITS));
        let old: [_; 3] = agent.wait_for("web", "running");
        agent.cli(&["job", "restart", "-batch-size=50%", "web"]).succeeds().prints("Restarting 3");
        let tasks: Vec<_> =
            agent.allocs("web").iter().map(|it| it.task_states["t"].clone()).collect();
        assert!(tasks.iter().all(|task| task.restarts == 1 && task.state == "running"));
        assert!(tasks[2].last_restart > tasks[0].started_at.max(tasks[1].started_at));

        agent.cli(&["job", "restart", "-reschedule", "web"]).succeeds();
        let new: [_; 3] = agent.wait_for("web", "running");
        assert!(new.iter().all(|new| old.iter().all(|old| old.id != new.id)));
        agent.cli(&["job", "restart", "-task=u", "web"]).exits(1).complains("a task \"u\"");
    });
}

#[test]
fn shutdown_delay_holds_the_signal_back_until_it_is_edited_or_waived() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let job = |delay| {
            with_task(&shell_job("web", "", LISTENS), &format!("shutdown_delay = {delay:?}"))
        };
        let web = agent.run_until(&job("1h"), "running");
        agent.wait_for_log(&web, "t", "up\n");
        let mut command = crate::harness::command(host, &["alloc", "restart", &web.id]);
        let mut restart = crate::harness::Background::start(host, &mut command);
        wait_for_event(&agent, "shutdown_delay of 1h");
        assert_eq!(agent.logs(&web, "t", "stdout"), "up\n");
        agent.submit(&job("10ms"));
        restart.wait().succeeds();
        agent.wait_for_log(&web, "t", "up\nterm\nup\n");

        agent.submit(&job("2h"));
        agent.settle("web");
        agent.cli(&["job", "stop", "-detach", "web"]).succeeds();
        wait_for_event(&agent, "shutdown_delay of 2h");
        agent.end(Signal::KILL);
        agent.start_again();
        agent.cli(&["alloc", "signal", "-s", "SIGHUP", &web.id]).succeeds();
        assert_eq!(agent.wait_for_log(&web, "t", "hup\n"), "up\nterm\nup\nhup\n");
        agent.cli(&["job", "stop", "-no-shutdown-delay", "web"]).succeeds();
        assert_eq!(agent.logs(&web, "t", "stdout"), "up\nterm\nup\nhup\nterm\n");
    });
}
