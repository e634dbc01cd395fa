//! Calls the agent's HTTP API.

use std::time::Duration;

use serde_json::Value;
use ureq::http::{HeaderMap, Request, Response};

use super::Agent;

pub(super) const ADDRESS: &str = "http://127.0.0.1:4646";
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Answer {
    /// The body of a 200.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).expect("the answer is JSON")
    }
}

impl Agent<'_> {
    /// `path` is such as `/v1/jobs?prefix=web`.
    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.request("GET", path, &[], "").json()
    }

    /// Any answer is returned, whatever its status.
    #[track_caller]
    pub(crate) fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Answer {
        self.try_request(method, path, headers, body).expect("the agent answers")
    }

    pub(crate) fn try_request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Answer, ureq::Error> {
        let token = [("X-Nomad-Token", self.token.as_str())];
        send(&self.address, method, path, &[headers, &token].concat(), body)
    }
}

/// Asks whichever agent is there, ours or Nomad's. A `body` of `null` is none.
#[track_caller]
pub(crate) fn call(method: &str, path: &str, body: &Value) -> Answer {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    send(ADDRESS, method, path, &[], &body).expect("the agent answers")
}

pub(super) fn is_ready(address: &str) -> bool {
    send(address, "GET", "/v1/agent/health", &[], "").is_ok_and(|answer| answer.status == 200)
}

fn send(
    address: &str,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> Result<Answer, ureq::Error> {
    let (parts, mut body) = open(address, method, path, headers, body)?.into_parts();
    let body = body.with_config().limit(u64::MAX).lossy_utf8(true).read_to_string()?;
    Ok(Answer { status: parts.status.as_u16(), headers: parts.headers, body })
}

/// The answer, with its body still to be read.
pub(super) fn open(
    address: &str,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> Result<Response<ureq::Body>, ureq::Error> {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let client = config.timeout_global(Some(TIMEOUT)).build().new_agent();
    let request = Request::builder().method(method).uri(format!("{address}{path}"));
    let request =
        headers.iter().fold(request, |request, (key, value)| request.header(*key, *value));
    match body {
        "" => client.run(request.body(())?),
        _ => client.run(request.body(body)?),
    }
}
