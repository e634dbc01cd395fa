//! A bad job is refused with its place and a cure, and nothing is stored.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::json;
use testkit::isolated;

use crate::harness::story::*;
use crate::harness::{Agent, BRIDGE, batch_job, shell_job};

#[track_caller]
fn assert_nothing_stored(agent: &Agent) {
    for list in ["jobs", "evaluations", "allocations"] {
        assert_eq!(agent.get(&format!("/v1/{list}")), json!([]));
    }
}

/// Runs a good job with `from` changed to `to`; the refusal must show that line, and `help`.
#[track_caller]
fn assert_refused(agent: &Agent, from: &str, to: &str, help: &str) {
    let job = shell_job("web", BRIDGE, WAITS);
    let number = job.lines().position(|line| line.contains(from)).expect("text of the job");
    let job = job.replacen(from, to, 1);
    let refusal = agent.run(&job).exits(1).complains(&format!("job.nomad.hcl:{}:", number + 1));
    refusal.complains(job.lines().nth(number).expect("that line").trim()).complains(help);
    assert_nothing_stored(agent);
}

#[test]
fn a_slip_is_shown_in_its_line_with_the_nearest_word() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        for (right, slip) in [
            ("bridge", "brigde"),
            ("command", "comand"),
            ("raw_exec", "rawexec"),
            ("resources", "resuorces"),
            ("memory", "memroy"),
            ("SIGTERM", "SIGTREM"),
        ] {
            assert_refused(&agent, right, slip, &format!("Did you mean \"{right}\"?"));
        }
        assert_refused(&agent, "8080", "80800", "65535");
    });
}

#[test]
fn what_is_not_built_is_refused_by_name() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        assert_refused(&agent, "raw_exec", "podman", "\"podman\" is not supported");
        let service = "service { kind = \"mesh-gateway\" }\n network {";
        assert_refused(&agent, "network {", service, "`kind` is not supported");
    });
}

#[test]
fn no_name_leads_out_of_its_folder() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        for name in ["\"web\"", "\"g\"", "\"t\""] {
            for path in ["\"..\"", "\"../up\"", "\"/top\""] {
                assert_refused(&agent, name, path, "cannot");
            }
        }
        assert_refused(&agent, "\"t\"", "\"alloc\"", "alloc");

        let task = json!({"Name": "../up", "Driver": "exec", "Config": {"command": "true"}});
        let job = json!({"Job": {"ID": "web", "TaskGroups": [{"Name": "g", "Tasks": [task]}]}});
        let answer = agent.request("PUT", "/v1/jobs", &[], &job.to_string());
        assert!(answer.status == 400 && answer.body.contains("Tasks[0].Name"), "{answer:?}");
        assert_nothing_stored(&agent);
    });
}

#[test]
fn an_odd_but_harmless_name_runs() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = under_exec(&batch_job("work", BRIDGE, "echo $NOMAD_TASK_NAME"));
        let job = job.replace("\"t\"", "\"caf\u{e9}-1.0\"").replace("\"g\"", "\"my group\"");
        let work = agent.run_until(&job, "complete");
        agent.cli(&["alloc", "logs", &work.id]).succeeds().prints("caf\u{e9}-1.0\n");
    });
}

#[test]
fn a_file_beyond_a_limit_is_refused_with_that_limit() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        assert_refused(&agent, "network {", "count = 1000000000\n network {", "50000");
        let deep = format!("count = {}1{}", "(".repeat(50_000), ")".repeat(50_000));
        let refusal = agent.run(&shell_job("web", &deep, WAITS)).exits(1).complains("64 levels");
        assert!(refusal.stderr.len() < 5000, "{} bytes of complaint", refusal.stderr.len());
        agent.run(&"# padding\n".repeat(500_000)).exits(1).complains("4 MiB");
        assert_nothing_stored(&agent);
    });
}

#[test]
fn a_job_whose_reasons_for_failing_cannot_be_stored_holds_up_no_other() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let task = "task \"t\" {\n driver = \"raw_exec\"\n config { command = \"true\" }\n}";
        let groups: String =
            (0..200).map(|it| format!("group \"g{it}\" {{\n{task}\n}}\n")).collect();
        let value = "x".repeat(4000);
        let unmet =
            format!("constraint {{\n attribute = \"${{node.class}}\"\n value = {value:?}\n}}");
        let wide = agent.run(&format!("job \"wide\" {{\n{unmet}\n{groups}}}"));
        wide.exits(1).prints("too much to store at once");
        agent.run_until(&shell_job("web", "", WAITS), "running");
    });
}

#[test]
fn a_malformed_or_oversized_request_is_refused() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let deep = format!("{{\"Job\": {}", "[".repeat(100_000));
        for body in ["", "{", "[]", "{}", "{\"Job\": 1}", &deep] {
            assert_eq!(agent.request("PUT", "/v1/jobs", &[], body).status, 400);
        }
        let nested = json!({"JobHCL": format!("locals {{ a = {} }}", "[".repeat(100_000))});
        assert_eq!(agent.request("PUT", "/v1/jobs/parse", &[], &nested.to_string()).status, 400);

        // The answer comes before any of the body is sent.
        let mut stream = TcpStream::connect("127.0.0.1:4646").unwrap();
        let head = "PUT /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n";
        stream.write_all(head.as_bytes()).unwrap();
        let status = BufReader::new(stream).lines().next().unwrap().unwrap();
        assert!(status.contains(" 413 "), "{status}");
        testkit::require("curl", "curl");
        // Just over the limit, so that all of it is sent before the refusal comes.
        let unannounced = "head -c 8388609 /dev/zero | curl -s -T - 127.0.0.1:4646/v1/jobs || true";
        assert!(host.sh(unannounced).contains("limit of 8 MiB"));
        assert_nothing_stored(&agent);
    });
}
