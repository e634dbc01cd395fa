//! An agent with a durable folder, on 127.0.0.1:4646.

use rustix::process::Signal;
use testkit::{Host, wait_until};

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
plugin "raw_exec" {
  config {
    enabled = true
  }
}
"#;

pub(crate) struct Agent<'a> {
    pub(crate) host: &'a Host,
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
        host.write("agent/base.hcl", format!("data_dir = {data_dir:?}\n{BASE}"));
        host.write("agent/extra.hcl", config);
        Self { host, runs: Vec::new(), token: String::new() }
    }

    /// Sends SIGTERM or SIGKILL, say, and waits for the agent to end.
    #[track_caller]
    pub(crate) fn end(&mut self, signal: Signal) -> Outcome {
        let process = self.process();
        process.signal(signal);
        process.wait()
    }

    /// After [`Agent::end`].
    #[track_caller]
    pub(crate) fn start_again(&mut self) {
        self.launch();
        wait_until("the agent's node to be ready", || {
            assert!(!self.process().has_ended(), "the agent ended");
            super::api::is_ready()
        });
    }

    /// Like [`Agent::start_again`], without waiting.
    pub(crate) fn launch(&mut self) {
        let args = ["agent", "-config", "agent/base.hcl", "-config", "agent/extra.hcl"];
        let mut command = command(self.host, &args);
        command.env(failpoint::VARIABLE, self.host.dir().join(FAILPOINT_FILE));
        self.runs.push(Background::start(self.host, &mut command));
    }

    /// The present run, with its log.
    pub(crate) fn process(&mut self) -> &mut Background {
        self.runs.last_mut().expect("it was started")
    }

    #[track_caller]
    pub(crate) fn cli(&self, args: &[&str]) -> Outcome {
        Background::start(self.host, command(self.host, args).env("NOMAD_TOKEN", &self.token))
            .wait()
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
