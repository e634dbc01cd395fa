//! An agent with a durable folder, on 127.0.0.1:4646 or on a machine of a cluster.

use std::ffi::OsStr;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use testkit::{Host, wait_until};

use super::api::ADDRESS;
use super::cluster::{child_of, signal};
use super::{AT_ONCE, Background, Outcome, command};

/// Below the host's folder. The agent dies at the step that it names.
pub(crate) const FAILPOINT_FILE: &str = "failpoint";

const BASE: &str = r#"
server {
  enabled = true
}
client {
  enabled           = true
  cpu_total_compute = 100000
  memory_total_mb   = 100000
}
"#;

pub(super) const RAW_EXEC: &str = r#"
plugin "raw_exec" {
  config {
    enabled = true
  }
}
"#;

pub(crate) struct Agent<'a> {
    pub(crate) host: &'a Host,
    /// Of its API.
    pub(crate) address: String,
    /// Holds its configuration, below the host's folder.
    folder: String,
    /// A process in whose namespaces it runs, if they are not the test's.
    pub(super) inside: Option<u32>,
    /// Every run of it, so that a failing test shows all their logs. The last is the present one.
    runs: Vec<Background>,
    /// Sent with each command and request. Empty for none.
    pub(crate) token: String,
}

impl<'a> Agent<'a> {
    /// Returns once its node is ready. `config` is merged over the basic configuration; it is kept
    /// in `agent/extra.hcl`, and the data in `data`, below the host's folder.
    #[track_caller]
    pub(crate) fn start(host: &'a Host, config: &str) -> Self {
        let mut agent = Self::configure(host, config);
        agent.start_again();
        agent
    }

    /// The same, and does not start it.
    pub(crate) fn configure(host: &'a Host, config: &str) -> Self {
        let data_dir = host.dir().join("data");
        host.write("agent/base.hcl", format!("data_dir = {data_dir:?}\n{BASE}{RAW_EXEC}"));
        host.write("agent/extra.hcl", config);
        Self::new(host, "agent", ADDRESS)
    }

    pub(super) fn new(host: &'a Host, folder: &str, address: &str) -> Self {
        Self {
            host,
            address: address.into(),
            folder: folder.into(),
            inside: None,
            token: String::new(),
            runs: Vec::new(),
        }
    }

    /// A program that runs where the agent does.
    pub(crate) fn enter(&self, program: impl AsRef<OsStr>) -> Command {
        let Some(pid) = self.inside else { return Command::new(program) };
        let mut command = Command::new("nsenter");
        command.args(["--net", "--mount", "--uts", "--pid", "--target", &pid.to_string()]);
        command.arg(format!("--wdns={}", self.host.dir().display())).arg(program);
        command
    }

    #[track_caller]
    pub(crate) fn signal(&mut self, sent: Signal) {
        let started = self.process().id();
        if self.inside.is_some() {
            signal(child_of(started), sent);
        }
        // `nsenter` stops and ends with its child, but does not wake with it.
        if self.inside.is_none() || sent == Signal::CONT {
            signal(started, sent);
        }
    }

    /// Sends SIGTERM or SIGKILL, say, and waits for the agent to end.
    #[track_caller]
    pub(crate) fn end(&mut self, signal: Signal) -> Outcome {
        self.signal(signal);
        self.process().wait()
    }

    /// After [`Agent::end`].
    #[track_caller]
    pub(crate) fn start_again(&mut self) {
        self.launch();
        self.wait_until_ready();
    }

    #[track_caller]
    pub(crate) fn wait_until_ready(&mut self) {
        wait_until("the agent's node to be ready", || {
            assert!(!self.process().has_ended(), "the agent ended");
            super::api::is_ready(&self.address)
        });
    }

    /// Like [`Agent::start_again`], without waiting.
    pub(crate) fn launch(&mut self) {
        let [base, extra] = ["base", "extra"].map(|name| format!("{}/{name}.hcl", self.folder));
        let plain = command(self.host, &["agent", "-config", &base, "-config", &extra]);
        let mut command = self.enter(plain.get_program());
        command.args(plain.get_args()).current_dir(self.host.dir()).stdin(Stdio::null());
        command.env_clear().envs(plain.get_envs().filter_map(|(key, value)| Some((key, value?))));
        command.env(failpoint::VARIABLE, self.host.dir().join(FAILPOINT_FILE));
        self.runs.push(Background::start(self.host, &mut command));
    }

    /// The present run, with its log.
    pub(crate) fn process(&mut self) -> &mut Background {
        self.runs.last_mut().expect("it was started")
    }

    #[track_caller]
    pub(crate) fn cli(&self, args: &[&str]) -> Outcome {
        let environment = [("NOMAD_ADDR", &self.address), ("NOMAD_TOKEN", &self.token)];
        Background::start(self.host, command(self.host, args).envs(environment)).wait()
    }

    /// `job run`, with the job in `job.nomad.hcl`.
    #[track_caller]
    pub(crate) fn run(&self, job: &str) -> Outcome {
        self.host.write("job.nomad.hcl", at_once(job));
        self.cli(&["job", "run", "job.nomad.hcl"])
    }

    /// `job run -detach`, which must succeed.
    #[track_caller]
    pub(crate) fn submit(&self, job: &str) {
        self.host.write("job.nomad.hcl", at_once(job));
        self.cli(&["job", "run", "-detach", "job.nomad.hcl"]).succeeds();
    }
}

/// A job that says nothing of `update` gets [`AT_ONCE`], at its end so that no line moves.
fn at_once(job: &str) -> String {
    match job.trim_end().strip_suffix("\n}") {
        Some(open) if job.starts_with("job ") && !job.contains("update {") => {
            format!("{open}\n  {AT_ONCE}\n}}\n")
        }
        _ => job.to_owned(),
    }
}
