//! What `job run` says of a task that ends at once.

use testkit::{Host, isolated};

use crate::harness::{AT_ONCE, Agent, Background, batch_job, command, shell_job};

const SLOW_RESTART: &str = "restart { delay = \"10m\" }";

fn run(host: &Host, job: &str) -> Background {
    host.write("job.hcl", job);
    Background::start(host, &mut command(host, &["job", "run", "job.hcl"]))
}

#[test]
fn a_deployment_shows_the_last_words_without_waiting_for_its_end() {
    isolated(|host| {
        let _agent = Agent::start(host, "");
        for (id, script, said) in [
            ("loud", "echo noise; echo no such setting >&2; exit 3", "| no such setting"),
            ("plain", "echo usage: web; exit 3", "| usage: web"),
            ("mute", "exit 3", "It printed nothing"),
            ("done", "true", "set type = \"batch\""),
        ] {
            let job = shell_job(id, &format!("count = 2\n{SLOW_RESTART}"), script);
            let mut run = run(host, &job.replace(AT_ONCE, ""));
            run.wait_for_line("blocks decide what comes next");
            assert!(!run.has_ended());
            assert_eq!(run.stdout().matches(said).count(), 1, "{}", run.stdout());
            assert_eq!(run.stdout().contains("batch"), id == "done");
        }
    });
}

#[test]
fn a_batch_task_that_fails_is_warned_of() {
    isolated(|host| {
        let _agent = Agent::start(host, "");
        // It never starts, so the command is still watching however late the other task ends.
        let waiting = r#"task "waiting" {
            driver = "raw_exec"
            config { command = "/bin/true" }
            template {
              data        = "{{ key \"absent\" }}"
              destination = "local/value"
            }
        }"#;
        let group = format!("{SLOW_RESTART}\n{waiting}");
        let mut run = run(host, &batch_job("work", &group, "echo no input >&2; exit 3"));
        run.wait_for_line("| no input");
        assert!(run.stderr().contains("task \"t\": Terminated: Exit Code: 3"), "{}", run.stderr());
    });
}
