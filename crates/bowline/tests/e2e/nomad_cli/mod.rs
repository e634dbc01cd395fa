//! Nomad's own command line against Bowline.
//!
//! Its commands that deploy, dispatch, enter a task or write a variable are beside those stories.

mod jobs;
mod looking;
mod partitions;

use crate::harness::{AT_ONCE, Agent, Alloc, Outcome, shell_job};

const GROUP: &str = r#"network {
      mode = "bridge"
      port "http" { to = 8080 }
    }
    update { min_healthy_time = "1ms" }
    service {
      name     = "front"
      provider = "nomad"
      port     = "http"
      tags     = ["a"]
      check {
        name     = "up"
        type     = "tcp"
        interval = "1s"
        timeout  = "1s"
        on_update = "ignore"
      }
    }"#;

fn web() -> String {
    shell_job("web", GROUP, "echo started; echo oops >&2; exec sleep 600").replace(AT_ONCE, "")
}

impl Agent<'_> {
    /// `line` is split at its spaces.
    #[track_caller]
    fn nomad_line(&self, line: &str) -> Outcome {
        self.nomad(&Vec::from_iter(line.split(' ')))
    }

    /// The command succeeds, prints each text, and reports no error on the way.
    #[track_caller]
    fn nomad_prints(&self, line: &str, texts: &[&str]) -> Outcome {
        let outcome = self
            .nomad_line(line)
            .succeeds()
            .never_says("Error ")
            .never_says("error fetching")
            .never_says("Couldn't");
        texts.iter().fold(outcome, |outcome, text| outcome.prints(text))
    }

    #[track_caller]
    fn deploy_web(&self) -> Alloc {
        self.run(&web()).succeeds();
        let [alloc] = self.wait_for("web", "running");
        self.wait_for_log(&alloc, "t", "started");
        alloc
    }
}
