//! What a new agent finds.

use std::time::Duration;

use drivers::{Exit, Recovered};
use model::Signal;
use testkit::wait_until;
use tokio::runtime::Builder;

use crate::harness::{BOTH, Kind, Node, code, count, killed_by, shim_of};
use crate::lifecycle::FOREVER;

/// Drops all that the agent holds in memory.
fn restart_agent(node: &mut Node) {
    node.runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
}

fn a_running_task_is_adopted_and_can_be_stopped(node: &mut Node) {
    for kind in BOTH {
        let task = node.program(kind, "sleep", &["999"]);
        assert!(matches!(node.recover(&task), Recovered::NotStarted));
        let first = node.try_start(&task).unwrap();
        restart_agent(node);
        let Recovered::Running(run) = node.recover(&task) else { panic!("not adopted") };
        assert_eq!((run.pid(), run.started_at()), (first.pid(), first.started_at()));
        run.stop(Signal::INT, FOREVER);
        assert_eq!(node.wait(&run).status, killed_by(2));
    }
}

fn an_end_that_no_agent_saw_is_reported_with_its_logs(node: &mut Node) {
    node.host.sh("mkfifo /run/go");
    let task = node.task(Kind::RawExec, "cat /run/go; exit 4");
    node.try_start(&task).unwrap();
    restart_agent(node);
    node.host.sh("echo meanwhile > /run/go");
    wait_until("the task to end", || node.run_dir(&task).join("exit").exists());
    assert!(matches!(node.recover(&task), Recovered::Exited(exit) if exit.status == code(4)));
    assert_eq!(node.log(&task, "stdout.0"), "meanwhile\n");
}

fn a_stop_completes_without_the_agent(node: &mut Node) {
    let task = node.task(
        Kind::Exec,
        "trap 'echo asked' INT; echo ready; while :; do sleep 999 & wait || :; done",
    );
    node.start_until_ready(&task).stop(Signal::INT, Duration::from_millis(500));
    wait_until("the signal", || node.log(&task, "stdout.0").contains("asked"));
    restart_agent(node);
    wait_until("the task to end", || node.run_dir(&task).join("exit").exists());
    assert!(matches!(node.recover(&task), Recovered::Exited(exit) if exit.status == killed_by(9)));
}

fn a_run_is_never_started_twice(node: &mut Node) {
    let task = node.task(Kind::RawExec, "echo ready; exec sleep 999");
    let run = node.start_until_ready(&task);
    assert!(node.try_start(&task).unwrap_err().to_string().contains("already started"));
    run.stop(Signal::KILL, FOREVER);
    node.wait(&run);
    assert!(node.try_start(&task).unwrap_err().to_string().contains("already started"));
    assert_eq!(node.log(&task, "stdout.0"), "ready\n");
}

fn a_killed_shim_ends_its_task_with_an_unknown_status(node: &mut Node) {
    for kind in BOTH {
        let run = node.start_until_ready(&node.task(kind, "setsid sleep 999 & echo ready; wait"));
        node.host.sh(&format!("kill -KILL {}", shim_of(&run)));
        assert_eq!(node.wait(&run).status, None);
        node.assert_nothing_left();
    }
}

fn a_shim_killed_while_no_agent_ran_is_cleaned_up_after(node: &mut Node) {
    let task = node.program(Kind::Exec, "sleep", &["999"]);
    let shim = shim_of(&node.try_start(&task).unwrap());
    restart_agent(node);
    node.host.sh(&format!("kill -KILL {shim}"));
    assert!(matches!(node.recover(&task), Recovered::Exited(Exit { status: None, .. })));
    wait_until("the task to go", || count("sleep") == 0);
}

fn a_shim_outlasts_the_signals_meant_for_the_agent(node: &mut Node) {
    let run = node.try_start(&node.program(Kind::RawExec, "sleep", &["999"])).unwrap();
    node.host.sh(&format!("for signal in HUP INT TERM; do kill -$signal {}; done", shim_of(&run)));
    run.stop(Signal::INT, FOREVER);
    assert_eq!(node.wait(&run).status, killed_by(2));
}

crate::stories![
    a_running_task_is_adopted_and_can_be_stopped,
    an_end_that_no_agent_saw_is_reported_with_its_logs,
    a_stop_completes_without_the_agent,
    a_run_is_never_started_twice,
    a_killed_shim_ends_its_task_with_an_unknown_status,
    a_shim_killed_while_no_agent_ran_is_cleaned_up_after,
    a_shim_outlasts_the_signals_meant_for_the_agent,
];
