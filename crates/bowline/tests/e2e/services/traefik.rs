//! The real Traefik in front of a rolling update.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::thread;

use testkit::{isolated, wait_until};

use super::{check, service};
use crate::harness::{AT_ONCE, Agent, Background};

const ENTRY: &str = "127.0.0.1:8080";
const MOST_REQUESTS: usize = 100_000;

/// The body of a 200, or else all that came.
fn fetch() -> Result<String, String> {
    let exchange = || {
        let (mut stream, mut answer) = (TcpStream::connect(ENTRY)?, String::new());
        stream.write_all(b"GET / HTTP/1.0\r\nHost: web.test\r\n\r\n")?;
        stream.read_to_string(&mut answer).map(|_| answer)
    };
    let answer = exchange().map_err(|error| error.to_string())?;
    match answer.split_once("\r\n\r\n") {
        Some((head, body)) if head.starts_with("HTTP/1.0 200") => Ok(body.trim().to_owned()),
        _ => Err(answer),
    }
}

/// `provider` is Traefik's name for it. `update` and `fields` go into the job's blocks.
fn roll_behind_traefik(provider: &str, address: &str, update: &str, fields: &str) {
    isolated(|host| {
        let agent = Agent::start(host, "");
        let job = |version: &str| {
            let tags =
                r#"["traefik.enable=true", "traefik.http.routers.web.rule=Host(`web.test`)"]"#;
            let body = format!("tags = {tags}\n{fields}\n{}", check("c", "http", "path = \"/\""));
            let update = format!("update {{\n min_healthy_time = \"1s\"\n {update}\n}}");
            let group =
                format!("count = 2\nshutdown_delay = \"2s\"\n{update}\n{}", service("web", &body));
            // It is slow to listen, so an instance that is used too early loses requests.
            let script = format!(
                "cd $NOMAD_TASK_DIR; echo {version} > index.html; sleep 0.5; \
                 exec busybox httpd -f -p $NOMAD_PORT_http"
            );
            agent.web(&group, &script).replace(AT_ONCE, "")
        };
        agent.run(&job("one")).succeeds();

        let mut command = Command::new(testkit::traefik());
        command.env_clear().args([
            "--global.checkNewVersion=false",
            "--global.sendAnonymousUsage=false",
            &format!("--entryPoints.web.address={ENTRY}"),
            "--providers.providersThrottleDuration=10ms",
            &format!("--providers.{provider}.endpoint.address={address}"),
            &format!("--providers.{provider}.exposedByDefault=false"),
            &format!("--providers.{provider}.refreshInterval=100ms"),
        ]);
        let _traefik = Background::start(host, &mut command);
        wait_until("Traefik to route", || fetch().is_ok());

        let mut answers = BTreeSet::new();
        thread::scope(|scope| {
            let rollout = scope.spawn(|| {
                agent.run(&job("two")).succeeds();
                let [_, _] = agent.wait_for("web", "complete");
            });
            for _ in (0..MOST_REQUESTS).take_while(|_| !rollout.is_finished()) {
                answers.insert(fetch());
            }
        });
        assert_eq!(answers, ["one", "two"].map(|body| Ok(body.to_owned())).into());
    });
}

#[test]
fn with_consuls_catalog_a_rolling_update_loses_no_request() {
    roll_behind_traefik("consulCatalog", "127.0.0.1:8500", "max_parallel = 1", "");
}

/// This provider of Traefik's does not look at health, so new instances are hidden as canaries.
#[test]
fn with_nomads_services_a_rolling_update_loses_no_request() {
    let update = "canary = 2\nauto_promote = true";
    let fields = "provider = \"nomad\"\ncanary_tags = [\"traefik.enable=false\"]";
    roll_behind_traefik("nomad", "http://127.0.0.1:4646", update, fields);
}
