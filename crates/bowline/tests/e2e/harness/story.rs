//! Pieces of jobs, and the questions that many stories ask.

use std::fs;
use std::net::SocketAddr;

use serde_json::Value;
use testkit::{Answer, Echo, ask, eventually, in_namespace, is_silent};

use super::{Agent, Alloc};

/// A script that says its pid and then waits.
pub(crate) const WAITS: &str = "echo pid $$; exec sleep 600";

/// For a group: a `network` block.
pub(crate) fn network(mode: &str, body: &str) -> String {
    format!("network {{\n mode = {mode:?}\n {body}\n}}\n")
}

/// For a `network` block: the port `http`, which leads to 8080.
pub(crate) fn http_port(number: u16, host_network: &str) -> String {
    format!(
        "port \"http\" {{\n static = {number}\n to = 8080\n host_network = {host_network:?}\n}}"
    )
}

/// For an agent: a `client` block.
pub(crate) fn client(body: &str) -> String {
    format!("client {{\n{body}\n}}\n")
}

/// Adds `text` to the job's first task.
pub(crate) fn with_task(job: &str, text: &str) -> String {
    job.replacen("config {", &format!("{text}\n      config {{"), 1)
}

pub(crate) fn under_exec(job: &str) -> String {
    job.replace("\"raw_exec\"", "\"exec\"")
}

pub(crate) fn peer_asks(server: SocketAddr) -> Answer {
    in_namespace("peer", || ask(server))
}

pub(crate) fn peer_cannot_reach(server: SocketAddr) -> bool {
    in_namespace("peer", || is_silent(server))
}

impl Alloc {
    /// Answers with the allocation's id, on port 8080 of its namespace.
    pub(crate) fn serve(&self) -> Echo {
        in_namespace(&self.id, || Echo::start(&self.id, 8080))
    }

    pub(crate) fn asks(&self, server: SocketAddr) -> Answer {
        in_namespace(&self.id, || ask(server))
    }

    pub(crate) fn cannot_reach(&self, server: SocketAddr) -> bool {
        in_namespace(&self.id, || is_silent(server))
    }

    pub(crate) fn event_types(&self, task: &str) -> Vec<&str> {
        self.task_states[task].events.iter().map(|event| event.r#type.as_str()).collect()
    }

    #[track_caller]
    pub(crate) fn assert_event(&self, task: &str, text: &str) {
        let events = &self.task_states[task].events;
        let is_there = events.iter().any(|event| event.display_message.contains(text));
        assert!(is_there, "no {text:?} in {events:#?}");
    }
}

impl Agent<'_> {
    /// Submits a job of one allocation, and waits for that to have `status`.
    #[track_caller]
    pub(crate) fn run_until(&self, job: &str, status: &str) -> Alloc {
        self.submit(job);
        let [alloc] = self.wait_for(job.split('"').nth(1).expect("the job's id"), status);
        alloc
    }

    /// Runs a job and then its edit, which must leave the task `t` as it is.
    #[track_caller]
    pub(crate) fn edit_in_place(&self, before: &str, after: &str) -> Alloc {
        let old = self.run_until(before, "running");
        let pid = self.pid(&old);
        self.submit(after);
        self.settle(&old.job_id);
        let [new] = self.wait_for(&old.job_id, "running");
        assert_eq!((&new.id, new.job_version, is_alive(pid)), (&old.id, old.job_version + 1, true));
        new
    }

    /// Of the task `t`, whose first line is `pid $$`.
    #[track_caller]
    pub(crate) fn pid(&self, alloc: &Alloc) -> u32 {
        let log = self.wait_for_log(alloc, "t", "\n");
        let pid = log.lines().next().and_then(|line| line.strip_prefix("pid ")?.parse().ok());
        pid.expect("a pid")
    }

    /// Waits until the server has acted on all that it was told about a job.
    #[track_caller]
    pub(crate) fn settle(&self, job: &str) {
        eventually("the job's evaluations to be done", || {
            let evaluations = self.get(&format!("/v1/job/{job}/evaluations"));
            let is_done = |evaluation: &Value| evaluation["Status"] != "pending";
            evaluations.as_array()?.iter().all(is_done).then_some(())
        });
    }

    /// `job run` and `job status` both give `reason`.
    #[track_caller]
    pub(crate) fn assert_blocked(&self, job: &str, reason: &str) {
        self.run(job).exits(2).prints(reason);
        self.cli(&["job", "status", job.split('"').nth(1).expect("the job's id")]).prints(reason);
    }
}

pub(crate) fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// The pids of every `sleep SECONDS`.
pub(crate) fn sleepers(seconds: &str) -> Vec<String> {
    let wanted = format!("sleep\0{seconds}\0").into_bytes();
    let processes = fs::read_dir("/proc").expect("list /proc").flatten();
    let found =
        processes.filter(|it| fs::read(it.path().join("cmdline")).is_ok_and(|it| it == wanted));
    found.map(|it| it.file_name().to_string_lossy().into_owned()).collect()
}
