//! Restarts, stops, siblings and logs.

use testkit::isolated;

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, NO_RETRY, batch_job, shell_job};

#[test]
fn a_task_restarts_with_its_files_and_address_until_its_attempts_are_spent() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let policy =
            NO_RETRY.replacen("{ attempts = 0 }", "{\n attempts = 2\n delay = \"10ms\"\n}", 1);
        let script = "echo >> local/runs; echo $(wc -l < local/runs) $NOMAD_ALLOC_IP_http";
        let job = shell_job("web", &format!("{policy}\n{BRIDGE}"), script);
        let web = agent.run_until(&under_exec(&job), "failed");
        let own = web.address();
        assert_eq!(agent.logs(&web, "t", "stdout"), format!("1 {own}\n2 {own}\n3 {own}\n"));
        assert_eq!(web.task_states["t"].restarts, 2);
        let last = ["Restarting", "Started", "Terminated", "Not Restarting"];
        assert!(web.event_types("t").ends_with(&last), "{:?}", web.event_types("t"));
        web.assert_event("t", "Exceeded allowed attempts 2");
    });
}

#[test]
fn a_task_that_ignores_its_kill_signal_is_killed_after_kill_timeout() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = "trap 'echo no' HUP; echo pid $$; while :; do sleep 600 & wait; done";
        let job = shell_job("web", "", script).replace("SIGTERM", "SIGHUP");
        agent.pid(&agent.run_until(&with_task(&job, "kill_timeout = \"1s\""), "running"));
        agent.cli(&["job", "stop", "web"]).succeeds();
        let [web] = agent.wait_for("web", "complete");
        assert!(agent.logs(&web, "t", "stdout").ends_with("\nno\n"));
        web.assert_event("t", "Sent SIGHUP. Waiting 1s");
        web.assert_event("t", "Exit Code: 137, Signal: 9");
        let events = ["Received", "Task Setup", "Started", "Killing", "Terminated", "Killed"];
        assert_eq!(web.event_types("t"), events);
    });
}

#[test]
fn tasks_share_a_directory_and_one_failure_ends_them_all() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let sibling = r#"task "quitter" {
          driver = "exec"
          config {
            command = "sh"
            args    = ["-c", "until cat /alloc/data/note; do sleep 0.02; done; exit 3"]
          }
        }"#;
        let script = "echo ahoy > note; mv note $NOMAD_ALLOC_DIR/data; exec sleep 600";
        let job = shell_job("pair", &format!("{NO_RETRY}\n{sibling}"), script);
        let pair = agent.run_until(&job, "failed");
        assert_eq!(agent.logs(&pair, "quitter", "stdout"), "ahoy\n");
        pair.assert_event("quitter", "Exit Code: 3");
        pair.assert_event("t", "sibling \"quitter\" failed");
    });
}

#[test]
fn logs_rotate_and_what_is_kept_reads_as_one_stream() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let logs = "logs {\n max_files = 2\n max_file_size = 1\n}";
        let job = with_task(&batch_job("talker", "", "seq 500000; echo aside >&2"), logs);
        let talker = agent.run_until(&job, "complete");
        let files = host.sh("cd data/alloc/*/alloc/logs; find * -size -1025k | xargs");
        assert_eq!(files, "t.stderr.0 t.stdout.2 t.stdout.3\n");
        let log = agent.logs(&talker, "t", "stdout");
        let numbers: Vec<u32> = log.lines().map(|line| line.parse().unwrap()).collect();
        assert!(log.len() > 1 << 20 && numbers.iter().copied().eq(numbers[0]..=500_000));
        assert_eq!(agent.logs(&talker, "t", "stderr"), "aside\n");
    });
}
