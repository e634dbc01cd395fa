//! State outlives the agent, and so do tasks.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::Signal;
use testkit::{Host, eventually, in_namespace, isolated, require, wait_until};

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, NO_RETRY, batch_job, bowline, shell_job};

/// Whether a byte that is sent comes back.
fn echoes(mut stream: &TcpStream) -> bool {
    stream.set_read_timeout(Some(Duration::from_secs(20))).expect("set a timeout");
    stream.write_all(b"?").and_then(|()| stream.read_exact(&mut [0])).is_ok()
}

fn workloads_outlive(host: &Host, signal: Signal) {
    require("socat", "socat");
    let mut agent = Agent::start(host, "");
    let script = "echo pid $$; exec socat TCP-LISTEN:8080,fork,reuseaddr PIPE";
    let jobs = [shell_job("raw", BRIDGE, script), under_exec(&shell_job("boxed", BRIDGE, script))];
    let allocs = jobs.map(|job| agent.run_until(&job, "running"));
    let connect = |port| {
        let dial = || TcpStream::connect(port).ok().filter(echoes);
        in_namespace("peer", || eventually("the task to answer", dial))
    };
    let connections = allocs.each_ref().map(|alloc| connect(alloc.port("http")));
    let pid = agent.pid(&allocs[0]);
    let node = agent.get("/v1/nodes")[0]["ID"].clone();

    agent.end(signal);
    assert!(connections.iter().all(echoes));
    agent.start_again();
    assert_eq!(agent.get("/v1/nodes")[0]["ID"], node);
    let newcomer = agent.run_until(&shell_job("new", BRIDGE, WAITS), "running");
    assert!(connections.iter().all(echoes) && is_alive(pid));

    for before in &allocs {
        let [after] = agent.wait_for(&before.job_id, "running");
        assert_eq!((&after.id, &after.task_states), (&before.id, &before.task_states));
        assert_eq!(after.address(), before.address());
        assert_ne!(after.address(), newcomer.address());
        connect(after.port("http"));
        agent.cli(&["job", "stop", &after.job_id]).succeeds();
        assert!(peer_cannot_reach(after.port("http")));
    }
    assert!(!is_alive(pid));
}

#[test]
fn tasks_and_their_connections_outlive_sigterm() {
    isolated(|host| workloads_outlive(host, Signal::TERM));
}

#[test]
fn tasks_and_their_connections_outlive_sigkill() {
    isolated(|host| workloads_outlive(host, Signal::KILL));
}

#[test]
fn an_exit_and_its_last_lines_wait_for_the_next_agent() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        host.sh("mkfifo go");
        let script = format!("echo pid $$; cat {}/go; exit 7", host.dir().display());
        let job = batch_job("work", &format!("{BRIDGE}\n{NO_RETRY}"), &script);
        let pid = agent.pid(&agent.run_until(&job, "running"));
        agent.end(Signal::KILL);
        host.sh("echo unobserved > go");
        wait_until("the task to end", || !is_alive(pid));

        agent.start_again();
        let [work] = agent.wait_for("work", "failed");
        work.assert_event("t", "Exit Code: 7");
        assert_eq!(agent.logs(&work, "t", "stdout"), format!("pid {pid}\nunobserved\n"));
        assert_eq!(host.sh("ls /run/netns"), "peer\n");
    });
}

#[test]
fn finished_work_stays_finished_and_a_blocked_job_keeps_waiting() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let script = format!("echo ran >> {}/runs", host.dir().display());
        agent.run_until(&batch_job("once", "", &script), "complete");
        let port = network("bridge", &http_port(80, "default"));
        agent.run_until(&shell_job("holder", &port, WAITS), "running");
        agent.assert_blocked(&shell_job("waiter", &port, WAITS), "held by job holder");

        agent.end(Signal::KILL);
        agent.start_again();
        agent.cli(&["job", "stop", "holder"]).succeeds();
        let [_] = agent.wait_for("waiter", "running");
        assert_eq!((agent.allocs("once").len(), host.sh("cat runs").as_str()), (1, "ran\n"));
    });
}

#[test]
fn an_agent_killed_while_allocations_start_runs_each_of_them_once() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let script = format!("echo $NOMAD_ALLOC_INDEX >> {}/runs; {WAITS}", host.dir().display());
        agent.submit(&shell_job("many", &format!("count = 8\n{BRIDGE}"), &script));
        agent.end(Signal::KILL);
        agent.start_again();
        let allocs: [_; 8] = agent.wait_for("many", "running");
        assert!(allocs.iter().all(|alloc| is_alive(agent.pid(alloc))));
        assert_eq!(host.sh("sort runs | xargs"), "0 1 2 3 4 5 6 7\n");
        assert_eq!(host.sh("ls /run/cni/nomad | grep -c ^172"), "8\n");
    });
}

#[test]
fn a_second_agent_on_the_directory_is_refused() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        host.write("port.hcl", "ports { http = 5656 }");
        let second = bowline(host, &["agent", "-config", "agent", "-config", "port.hcl"]).exits(1);
        second.complains("another agent (pid ").complains("/data");
        agent.run_until(&batch_job("work", "", "true"), "complete");
    });
}

#[test]
fn state_in_a_newer_format_is_refused_untouched() {
    /// Where an SQLite file keeps `user_version`.
    const FORMAT: std::ops::Range<usize> = 60..64;
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        agent.end(Signal::TERM).succeeds();
        host.sh("cp -a data saved");
        for folder in ["server", "client"] {
            // The log may hold a later copy of the header.
            host.sh(&format!("rm -r data; cp -a saved data; rm -f data/{folder}/*.db-*"));
            let path = host.dir().join(host.sh(&format!("ls data/{folder}/*.db")).trim());
            let mut bytes = fs::read(&path).unwrap();
            bytes[FORMAT].copy_from_slice(&999_u32.to_be_bytes());
            fs::write(&path, &bytes).unwrap();
            bowline(host, &["agent", "-config", "agent"]).exits(1).complains("has format 999");
            assert!(fs::read(&path).unwrap() == bytes);
        }
    });
}
