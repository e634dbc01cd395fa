//! Each kind of check, against a real server.

use std::fs;

use rustix::process::Signal;
use testkit::{isolated, require, wait_until};

use super::{SERVES, check, service};
use crate::harness::Agent;
use crate::harness::story::*;

const PID: &str = "echo pid $$; ";

#[test]
fn an_http_check_follows_its_server_and_shows_why_it_fails() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let echo = "#!/bin/sh\nprintf 'HTTP/1.0 429 Busy\\r\\n\\r\\n'\n\
                    echo $REQUEST_METHOD $HTTP_HOST $HTTP_X_PORT $(head -c $CONTENT_LENGTH)";
        host.sh(&format!("chmod +x {}", host.write("www/cgi-bin/echo", echo).display()));
        let post = r#"path = "/cgi-bin/echo"
            method = "POST"
            body   = "ping"
            header {
              Host   = ["example.test"]
              X-Port = ["${NOMAD_PORT_http}"]
            }"#;
        let checks = check("ready", "http", "path = \"/ready\"") + &check("post", "http", post);
        let job = |checks: &str| agent.web(&service("web", checks), &format!("{PID}{SERVES}"));
        let web = agent.edit_in_place(&job(&check("post", "tcp", "")), &job(&checks));

        let sent = format!("POST example.test {} ping", web.port("http").port());
        agent.await_check(&web, "post", "warning", &sent);
        assert_eq!(agent.await_check(&web, "ready", "failure", "404 Not Found")["StatusCode"], 404);
        agent.await_health("web", "critical");
        agent.cli(&["alloc", "checks", &web.id]).succeeds().prints("/ready: 404 Not Found");
        agent.cli(&["alloc", "status", &web.id]).succeeds().prints("/ready: 404 Not Found");
        host.write("www/ready", "");
        agent.await_health("web", "warning");
    });
}

#[test]
fn a_script_runs_inside_its_task_and_is_killed_at_its_timeout() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let script = |name, text: &str| {
            check(name, "script", &format!("command = \"/bin/sh\"\nargs = [\"-c\", {text:?}]"))
        };
        let checks = [
            script("good", "echo $NOMAD_TASK_NAME in $NOMAD_TASK_DIR"),
            script("warns", "echo low >&2; exit 1"),
            script("bad", "exit 2"),
            script("slow", "exec sleep 600").replace("20s", "1s"),
        ];
        let job = with_task(&agent.web("", WAITS), &service("web", &checks.concat()));
        let web = agent.run_until(&under_exec(&job), "running");
        agent.await_check(&web, "good", "success", "t in /local");
        agent.await_check(&web, "warns", "warning", "low");
        agent.await_check(&web, "bad", "failure", "exit code 2");
        agent.await_check(&web, "slow", "failure", "timeout of 1s");
    });
}

const GRPC_SERVER: &str = r#"
import concurrent.futures, grpc, os, sys

def answer(request, context):
    known = {b"": b"\x08\x01", b"down": b"\x08\x02"}
    return known.get(request[2:]) or context.abort(grpc.StatusCode.NOT_FOUND, "unheard")

methods = {"Check": grpc.unary_unary_rpc_method_handler(answer)}
handler = grpc.method_handlers_generic_handler("grpc.health.v1.Health", methods)
server = grpc.server(concurrent.futures.ThreadPoolExecutor(2), [handler])
pair = [open(f"{sys.argv[1]}/{name}.pem", "rb").read() for name in ("key", "cert")]
server.add_insecure_port(os.environ["NOMAD_ADDR_http"])
server.add_secure_port(os.environ["NOMAD_ADDR_tls"], grpc.ssl_server_credentials([pair]))
server.start()
server.wait_for_termination()
"#;

/// Writes `key.pem` and `cert.pem`, for the name `web.test`, into the folder `www`.
fn make_certificate(agent: &Agent) {
    require("openssl", "openssl");
    agent.host.sh(&format!(
        "cd {} && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
         -subj /CN=web.test -addext subjectAltName=DNS:web.test \
         -addext basicConstraints=CA:FALSE -keyout key.pem -out cert.pem 2>&1",
        agent.host.write("www/index.html", "").with_file_name("").display()
    ));
}

#[test]
fn a_grpc_check_asks_the_standard_health_service() {
    isolated(|host| {
        host.sh("/usr/bin/python3 -c 'import grpc' || { echo 'run: make tools' >&2; exit 1; }");
        let agent = Agent::start(host, "");
        make_certificate(&agent);
        host.write("www/server.py", GRPC_SERVER);
        let checks = [
            check("plain", "grpc", ""),
            check("down", "grpc", "grpc_service = \"down\""),
            check("other", "grpc", "grpc_service = \"other\""),
            check("tls", "grpc", "port = \"tls\"\ngrpc_use_tls = true\ntls_skip_verify = true"),
        ];
        let script = format!("{PID}exec /usr/bin/python3 $WWW/server.py $WWW");
        let job = |checks: [String; 4]| {
            let job = agent.web(&service("web", &checks.concat()), &script);
            job.replace("port \"http\" {}", "port \"http\" {}\nport \"tls\" {}")
        };
        let bare = ["plain", "down", "other", "tls"].map(|name| check(name, "grpc", ""));
        let web = agent.edit_in_place(&job(bare), &job(checks));
        agent.await_check(&web, "plain", "success", ": SERVING");
        agent.await_check(&web, "tls", "success", ": SERVING");
        agent.await_check(&web, "down", "failure", "NOT_SERVING");
        agent.await_check(&web, "other", "failure", "status 5 unheard");
    });
}

#[test]
fn an_https_check_verifies_the_name_unless_told_not_to() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        make_certificate(&agent);
        let www = host.dir().join("www");
        host.sh(&format!(
            "mount -t tmpfs none /etc/ssl/certs && \
             cp {}/cert.pem /etc/ssl/certs/ca-certificates.crt",
            www.display()
        ));
        let https = |name, body| {
            check(name, "http", &format!("path = \"/\"\nprotocol = \"https\"\n{body}"))
        };
        let checks = [
            https("named", "tls_server_name = \"web.test\""),
            https("unnamed", ""),
            https("trusting", "tls_skip_verify = true"),
        ];
        let script = "cd $WWW; exec openssl s_server -www -key key.pem -cert cert.pem \
                      -accept $NOMAD_PORT_http";
        let job = |checks: [String; 3]| {
            agent.web(&service("web", &checks.concat()), &format!("{PID}{script}"))
        };
        let bare = ["named", "unnamed", "trusting"].map(|name| check(name, "http", "path = \"/\""));
        let web = agent.edit_in_place(&job(bare), &job(checks));
        agent.await_check(&web, "named", "success", "200 OK");
        agent.await_check(&web, "trusting", "success", "200 OK");
        agent.await_check(&web, "unnamed", "failure", "not valid for name");
    });
}

#[test]
fn check_restart_uses_up_the_restart_policy() {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let restart = "check_restart {\n limit = 1\n grace = \"100ms\"\n}\n";
        let policy = "restart {\n attempts = 1\n delay = \"10ms\"\n mode = \"fail\"\n}";
        let group = service("web", &(check("open", "tcp", "") + restart)) + policy;
        let web = agent.run_until(&agent.web(&group, WAITS), "failed");
        assert_eq!(web.task_states["t"].restarts, 1);
        web.assert_event("t", "check \"open\" unhealthy: TCP connect");
        web.assert_event("t", "Exceeded allowed attempts 1");
    });
}

#[test]
fn health_holds_through_an_edit_and_a_restart_of_the_agent() {
    isolated(|host| {
        let mut agent = Agent::start(host, "");
        let gate = host.write("gate", "");
        let waits = format!("until [ -e {} ]; do sleep 0.05; done", gate.display());
        let body = format!("task = \"t\"\ncommand = \"/bin/sh\"\nargs = [\"-c\", {waits:?}]");
        let [first, second] = ["first", "second"].map(|name| check(name, "script", &body));
        let web = agent.run_until(&agent.web(&service("web", &first), WAITS), "running");
        agent.await_health("web", "passing");

        // From here on no check ends, so all that is known is what was saved.
        fs::remove_file(&gate).unwrap();
        agent.end(Signal::KILL);
        agent.start_again();
        agent.submit(&agent.web(&service("web", &(first + &second + "tags = [\"new\"]")), WAITS));
        agent.await_check(&web, "second", "pending", "");
        agent.await_check(&web, "first", "success", "");
        wait_until("the edit to be reported", || {
            let [now] = agent.instances("web");
            assert_eq!(now["Health"], "passing");
            now["Tags"][0] == "new"
        });

        agent.cli(&["alloc", "stop", "-detach", &web.id]).succeeds();
        wait_until("a new allocation to be down until it is checked", || {
            let [now] = agent.instances("web");
            now["AllocID"] != web.id && now["Health"] == "critical"
        });
    });
}
