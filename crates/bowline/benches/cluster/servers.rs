//! Three real servers on loopback. They lead in the order of their numbers.

use std::process::{Child, Command};

use serde_json::Value;
use testkit::{Etcd, Host};

use crate::wait;

pub(crate) const SECRET: &str = "known-to-every-machine-of-the-run";
const BOWLINE: &str = env!("CARGO_BIN_EXE_bowline");

pub(crate) struct Servers<'a> {
    host: &'a Host,
    etcd: &'a Etcd,
    processes: Vec<Child>,
    pub http: ureq::Agent,
}

impl<'a> Servers<'a> {
    pub(crate) fn start(host: &'a Host, etcd: &'a Etcd) -> Self {
        let http = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let mut servers = Self { host, etcd, processes: Vec::new(), http };
        let server =
            format!("server {{\nenabled = true\netcd {{ endpoints = {:?} }}\n}}", etcd.endpoints());
        for number in 0..3 {
            servers.processes.push(servers.start_agent(number, &server));
        }
        servers
    }

    pub(crate) fn cluster_ports() -> Vec<String> {
        (0..3).map(|number| format!("{}:4647", ip(number))).collect()
    }

    /// What a real client says of this machine.
    pub(crate) fn real_node(&self) -> model::Node {
        let client = format!("client {{\nenabled = true\nservers = [\"{}\"]\n}}", ip(0));
        let mut client = self.start_agent(3, &client);
        wait("the real node", || !self.list("/v1/nodes").is_empty());
        client.kill().and_then(|()| client.wait()).expect("end the client");
        let stored =
            self.etcd.ctl(&["get", "--prefix", "/bowline/records/0/node/", "--print-value-only"]);
        let record: Value = serde_json::from_slice(&stored.stdout).expect("one record");
        serde_json::from_value(record["node"]["node"].clone()).expect("a node")
    }

    pub(crate) fn job_json(&self, text: &str) -> String {
        let file = self.host.write("job.nomad.hcl", text);
        self.host.sh(&format!("{BOWLINE} job run -output {}", file.display()))
    }

    /// Through the server that never leads.
    pub(crate) fn list(&self, path: &str) -> Vec<Value> {
        let answer = self.http.get(format!("http://{}:4646{path}", ip(2))).call();
        serde_json::from_reader(answer.expect("an answer").into_body().into_reader())
            .expect("a list")
    }

    pub(crate) fn peak_mib(&self, number: usize) -> u64 {
        let status = format!("/proc/{}/status", self.processes[number].id());
        let peak = self.host.sh(&format!("awk '/^VmHWM/ {{ print $2 }}' {status}"));
        peak.trim().parse::<u64>().expect("a number") >> 10
    }

    pub(crate) fn kill(&mut self, number: usize) {
        self.processes[number].kill().expect("kill the server");
    }

    fn start_agent(&self, number: usize, role: &str) -> Child {
        let dir = self.host.dir().join(format!("agent{number}"));
        let ip = ip(number);
        let config = format!(
            "data_dir = {dir:?}\nbind_addr = {ip:?}\naddresses {{ consul = {ip:?} }}\n\
             cluster_secret = {SECRET:?}\nlog_level = \"warn\"\n{role}"
        );
        let config = self.host.write(&format!("agent{number}.hcl"), config);
        let mut command = Command::new(BOWLINE);
        command.args(["agent", "-config"]).arg(config);
        let child = command.spawn().expect("start an agent");
        wait("an agent", || {
            self.http.get(format!("http://{ip}:4646/v1/agent/health")).call().is_ok()
        });
        child
    }
}

/// Whether that server acknowledged it.
pub(crate) fn put(http: &ureq::Agent, server: usize, path: &str, body: &str) -> bool {
    let answer = http.put(format!("http://{}:4646{path}", ip(server))).send(body);
    answer.and_then(|mut answer| answer.body_mut().read_to_vec()).is_ok()
}

fn ip(number: usize) -> String {
    format!("127.0.0.{}", number + 1)
}
