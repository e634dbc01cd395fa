//! The agent dies at each step of a start, a stop and a replacement.

use failpoint::{OF_A_PURGE, OF_A_START, OF_A_STOP, OF_ANY_CHANGE, Step};
use rustix::process::Signal;
use testkit::{Host, isolated, wait_until};

use super::machine::{counted, leaseholders};
use crate::harness::story::*;
use crate::harness::{Agent, FAILPOINT_FILE, NO_RETRY, Snapshot, batch_job, shell_job};

/// Does `change` with `step` armed. The agent must die there, and is started again.
fn crash_at(agent: &mut Agent, step: Step, change: impl FnOnce(&Agent)) {
    eprintln!("crashing at {step:?}");
    let armed = agent.host.write(FAILPOINT_FILE, format!("{step:?}"));
    change(agent);
    wait_until(&format!("the agent to reach {step:?}"), || agent.process().has_ended());
    assert!(!armed.exists(), "the agent ended before {step:?}");
    agent.start_again();
}

/// The command's own fate does not matter, since the agent dies under it.
fn try_to_run(agent: &Agent, job: &str) {
    agent.host.write("job.nomad.hcl", job);
    agent.cli(&["job", "run", "-detach", "job.nomad.hcl"]);
}

fn purge(agent: &Agent) {
    agent.cli(&["job", "stop", "-purge", "-detach", "web"]);
}

fn web(host: &Host, edition: usize) -> String {
    let group = format!("{}\n{NO_RETRY}", network("bridge", &http_port(80, "default")));
    let script = counted(host, &format!("exec sleep 600 # {edition}"));
    shell_job("web", &group, &script)
}

/// Waits until version `version` runs, for the first time and alone, and answers on its port.
fn assert_serves(agent: &Agent, version: u64) {
    let alloc = testkit::eventually("the new version", || {
        let [alloc] = agent.wait_for("web", "running");
        (alloc.job_version == version).then_some(alloc)
    });
    let [pid] = agent.runs("web");
    agent.host.sh("rm runs.web");
    assert!(is_alive(pid));
    assert_eq!(alloc.event_types("t"), ["Received", "Task Setup", "Started"]);
    assert_eq!(leaseholders(agent.host), [alloc.id.as_str()]);
    let _server = alloc.serve();
    assert_eq!(peer_asks(alloc.port("http")).label, alloc.id);
}

fn assert_gone(agent: &Agent) {
    let files = "find data/alloc data/client/allocations -mindepth 1 -maxdepth 1";
    wait_until("the job and its files to go", || {
        agent.get("/v1/allocations") == serde_json::json!([]) && agent.host.finds_nothing(files)
    });
}

/// An agent, and the host as it is with `web` running and with it gone, when nothing crashes.
fn rehearse(host: &Host) -> (Agent<'_>, Snapshot, Snapshot) {
    let agent = Agent::start(host, "");
    agent.submit(&web(host, 0));
    assert_serves(&agent, 0);
    let running = Snapshot::take(host);
    purge(&agent);
    assert_gone(&agent);
    wait_until("the link to go", || host.sh("ip link show master nomad").is_empty());
    (agent, running, Snapshot::take(host))
}

#[test]
fn a_start_is_finished_whichever_step_the_agent_dies_at() {
    isolated(|host| {
        let (mut agent, running, _) = rehearse(host);
        for step in [OF_ANY_CHANGE, OF_A_START].concat() {
            crash_at(&mut agent, step, |agent| try_to_run(agent, &web(host, 0)));
            assert_serves(&agent, 0);
            running.assert_alike(host);
            purge(&agent);
            assert_gone(&agent);
        }
    });
}

#[test]
fn a_stop_is_finished_whichever_step_the_agent_dies_at() {
    isolated(|host| {
        let (mut agent, _, idle) = rehearse(host);
        for step in [OF_ANY_CHANGE, OF_A_STOP, OF_A_PURGE].concat() {
            agent.submit(&web(host, 0));
            assert_serves(&agent, 0);
            crash_at(&mut agent, step, purge);
            assert_gone(&agent);
            idle.assert_alike(host);
            assert!(!host.dir().join("runs.web").exists(), "it ran again");
        }
    });
}

#[test]
fn a_replacement_is_finished_whichever_step_the_agent_dies_at() {
    isolated(|host| {
        let (mut agent, running, _) = rehearse(host);
        agent.submit(&web(host, 0));
        assert_serves(&agent, 0);
        for (done, step) in [OF_ANY_CHANGE, OF_A_STOP, OF_A_START].concat().into_iter().enumerate()
        {
            crash_at(&mut agent, step, |agent| try_to_run(agent, &web(host, done + 1)));
            assert_serves(&agent, done as u64 + 1);
            running.assert_alike(host);
            let allocs = agent.allocs("web");
            let replaced = allocs.iter().filter(|alloc| alloc.client_status == "complete");
            assert_eq!((replaced.count(), allocs.len()), (done + 1, done + 2));
        }
    });
}

#[test]
fn a_batch_task_runs_once_whichever_step_the_agent_dies_at() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let steps = [OF_ANY_CHANGE, OF_A_START, OF_A_STOP].concat();
        for step in steps.into_iter().filter(|step| !matches!(step, Step::StopSent)) {
            let id = format!("{step:?}");
            let job = batch_job(&id, &network("bridge", ""), &counted(host, "echo done"));
            crash_at(&mut agent, step, |agent| try_to_run(agent, &job));
            let [work] = agent.wait_for(&id, "complete");
            assert_eq!(agent.logs(&work, "t", "stdout"), "done\n");
            assert_eq!(work.event_types("t"), ["Received", "Task Setup", "Started", "Terminated"]);
            let [_] = agent.runs(&id);
        }
        assert!(leaseholders(host).is_empty());
    });
}

#[test]
fn an_acknowledged_job_survives_sigkill() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.submit(&shell_job("web", "", WAITS));
        agent.end(Signal::KILL);
        agent.start_again();
        let [_] = agent.wait_for("web", "running");
    });
}
