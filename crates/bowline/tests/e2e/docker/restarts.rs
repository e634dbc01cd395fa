//! Containers through the ends of the agent, of a shim and of Docker.

use rustix::process::Signal;
use testkit::{eventually, isolated, wait_until};

use super::{Dockerd, IMAGE, SERVES, job, plugin, task, wait_for_page};
use crate::harness::story::with_task;
use crate::harness::{Agent, Alloc, BRIDGE};

const QUICK: &str = "restart {\n attempts = 9\n delay = \"100ms\"\n}\n";

/// Serves its page, and counts from 1.
fn counter() -> String {
    let script = "trap exit TERM; httpd -p 8080 -h /www
        n=0; while true; do echo $((n += 1)); sleep 0.01; done";
    job("web", &format!("{BRIDGE}\n{QUICK}{}", task("t", "", script)))
}

/// Waits for more lines, and checks that none is lost or doubled.
#[track_caller]
fn assert_counts_on(agent: &Agent, alloc: &Alloc) {
    let before = agent.logs(alloc, "t", "stdout").lines().count();
    let log = agent.wait_for_log(alloc, "t", &format!("\n{}\n", before + 20));
    let lines = log.rsplit_once('\n').expect("a line").0.lines();
    assert_eq!((1..).zip(lines).find(|(number, line)| *line != format!("{number}")), None);
}

#[test]
fn a_killed_agent_leaves_the_same_containers_and_loses_no_line() {
    isolated(|host| {
        let docker = Dockerd::start(host);
        let mut agent = Agent::start(host, "");
        let alloc = agent.run_until(&counter(), "running");
        let script = "until [ -e /local/go ]; do sleep 0.05; done; echo last >&2; exit 3";
        let once = agent.run_container("once", "", script, "running");
        let mut before = docker.containers();
        before.retain(|line| !line.contains(&once.id));
        let node = format!("bowline.node_id={}", alloc.node_id);
        let unknown = "com.hashicorp.nomad.alloc_id=00000000-0000-0000-0000-000000000001";

        agent.end(Signal::KILL);
        wait_for_page(host, alloc.port("http"));
        host.write(&format!("data/alloc/{}/t/local/go", once.id), "");
        wait_until("the batch container to go", || docker.containers() == before);
        docker.cli(&["run", "-d", "--net=none", "--name=stray", "-l", unknown, "-l", &node, IMAGE]);
        docker.cli(&[
            "create",
            "--name=zealous",
            "-l",
            unknown,
            "-l",
            "bowline.node_id=other",
            IMAGE,
        ]);
        agent.start_again();

        wait_until("only our stray to go", || docker.containers().len() == before.len() + 1);
        let after = docker.containers();
        assert!(after.starts_with(&before) && after[2].starts_with("zealous"), "{after:?}");
        assert_counts_on(&agent, &alloc);
        let [once] = agent.wait_for("once", "failed");
        once.assert_event("t", "Exit Code: 3");
        assert_eq!(agent.logs(&once, "t", "stderr"), "last\n");

        // A shim that is killed takes its container with it, and the task starts again, once.
        let shim = host.sh(&format!(
            "sed 's/.*shim_pid\":\\([0-9]*\\).*/\\1/' data/client/allocations/{}/t.run0/started",
            alloc.id
        ));
        host.sh(&format!("kill -9 {}", shim.trim()));
        wait_for_restart(&agent, "t");
        wait_for_page(host, alloc.port("http"));
        let anew = docker.containers();
        assert!(anew.len() == 3 && anew[0] == before[0] && anew[1] != before[1], "{anew:?}");
    });
}

#[track_caller]
fn wait_for_restart(agent: &Agent, task: &str) -> Alloc {
    eventually("the task to run again", || {
        let alloc = agent.allocs("web").pop()?;
        let state = &alloc.task_states[task];
        (state.restarts == 1 && state.state == "running").then_some(alloc)
    })
}

#[test]
fn a_job_waits_for_docker_and_comes_through_its_restarts() {
    isolated(|host| {
        let mut docker = Dockerd::start(host);
        docker.stop();
        let mut agent = Agent::start(host, "");
        agent.assert_blocked(&counter(), "Docker does not answer at /var/run/docker.sock");
        docker.start_again(&["--live-restore"]);
        let [alloc] = agent.wait_for("web", "running");
        wait_for_page(host, alloc.port("http"));
        let before = docker.containers();

        // With live-restore the containers stay, and so must all that is ours.
        docker.stop();
        agent.end(Signal::TERM);
        agent.start_again();
        wait_for_page(host, alloc.port("http"));
        docker.start_again(&["--live-restore"]);
        assert_counts_on(&agent, &alloc);
        assert_eq!(docker.containers(), before);
        assert_eq!(agent.allocs("web")[0].event_types("t").last(), Some(&"Started"));

        // Without it they end. The network is the agent's, and the new ones join it.
        docker.stop();
        docker.start_again(&[]);
        let again = wait_for_restart(&agent, "t");
        assert_eq!((&again.id, again.address()), (&alloc.id, alloc.address()));
        wait_for_page(host, alloc.port("http"));
    });
}

#[test]
fn a_stop_uses_the_images_signal_and_ends_without_the_agent() {
    isolated(|host| {
        let docker = Dockerd::start(host);
        docker.cli(&["create", "--name=draft", "--stop-signal=SIGUSR1", IMAGE]);
        docker.cli(&["commit", "draft", "quits:1"]);
        docker.cli(&["rm", "draft"]);
        let mut agent = Agent::start(host, &plugin("gc { container = false }"));
        let script = "trap 'echo asked' USR1; echo ready; while true; do sleep 0.05; done";
        let stubborn =
            with_task(&task("t", "image = \"quits:1\"", script), "kill_timeout = \"2s\"");
        let group = format!("{BRIDGE}\n{stubborn}{}", task("web", "", SERVES));
        let alloc = agent.run_all_tasks(&job("web", &group));
        agent.wait_for_log(&alloc, "t", "ready");

        agent.cli(&["job", "stop", "-detach", "web"]).succeeds();
        agent.wait_for_log(&alloc, "t", "asked");
        agent.end(Signal::KILL);
        wait_until("the kill", || docker.inspect(&alloc, "t")["State"]["ExitCode"] == 137);
        agent.start_again();
        let [alloc] = agent.wait_for("web", "complete");
        assert_eq!(agent.logs(&alloc, "t", "stdout"), "ready\nasked\n");
        let kept = docker.containers();
        assert!(kept.len() == 2 && kept.iter().all(|line| line.ends_with("exited")), "{kept:?}");
    });
}
