//! Access control and HTTPS.

mod cluster;
mod https;
mod peers;
mod scopes;
mod sight;
mod tokens;
mod walk;

use std::time::Duration;

use serde_json::{Value, json};
use testkit::Host;
use ureq::Body;
use ureq::http::{Request, Response};

use crate::harness::{Agent, Background, Outcome, command};

const NOMAD: &str = "http://127.0.0.1:4646";
const CONSUL: &str = "http://127.0.0.1:8500";
const WRONG: &str = "11111111-2222-4333-8444-555555555555";

/// An agent with access control, whose own commands and requests have the management token.
fn guarded<'a>(host: &'a Host, config: &str) -> Agent<'a> {
    let mut agent = Agent::start(host, &format!("acl {{ enabled = true }}\n{config}"));
    agent.token = secret_of(&agent.cli(&["acl", "bootstrap", "-json"]).json());
    agent
}

#[track_caller]
fn secret_of(token: &Value) -> String {
    token["SecretID"].as_str().expect("a secret").to_owned()
}

fn in_namespace(job: &str, namespace: &str) -> String {
    job.replacen('{', &format!("{{\n  namespace = {namespace:?}"), 1)
}

impl Agent<'_> {
    #[track_caller]
    fn put(&self, path: &str, body: &Value) -> Value {
        self.request("PUT", path, &[], &body.to_string()).json()
    }

    /// The secret of a new token, whose one policy this is.
    #[track_caller]
    fn grant(&self, policy: &str, rules: &str) -> String {
        self.put(&format!("/v1/acl/policy/{policy}"), &json!({"Rules": rules}));
        secret_of(&self.put("/v1/acl/token", &json!({"Type": "client", "Policies": [policy]})))
    }

    /// `line` is split at its spaces.
    #[track_caller]
    fn cli_as(&self, token: &str, line: &str) -> Outcome {
        let mut command = command(self.host, &Vec::from_iter(line.split(' ')));
        Background::start(self.host, command.env("NOMAD_TOKEN", token)).wait()
    }
}

/// Returns as soon as the answer has begun.
#[track_caller]
fn open(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Response<Body> {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let client = config.timeout_global(Some(Duration::from_secs(60))).build().new_agent();
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |it, (key, value)| it.header(*key, *value));
    let sent = match body {
        "" => client.run(request.body(()).expect("a request")),
        _ => client.run(request.body(body).expect("a request")),
    };
    sent.unwrap_or_else(|fault| panic!("{method} {url}: {fault}"))
}

/// The status and the body. A `target` that starts with `/` is on Nomad's port.
#[track_caller]
fn ask(token: &str, method: &str, target: &str, body: &str) -> (u16, String) {
    let url = if target.starts_with('/') { format!("{NOMAD}{target}") } else { target.to_owned() };
    let mut answer = open(method, &url, &[("X-Nomad-Token", token)], body);
    (answer.status().as_u16(), answer.body_mut().read_to_string().expect("a whole answer"))
}

#[track_caller]
fn read(token: &str, target: &str) -> String {
    let (status, body) = ask(token, "GET", target, "");
    assert_eq!(status, 200, "{target}: {body}");
    body
}
