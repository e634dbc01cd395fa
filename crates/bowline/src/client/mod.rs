//! A blocking client of the HTTP API.

mod connection;
mod lookup;
mod paging;
mod secure;
mod socket;
mod watch;

pub(crate) use connection::Connection;
pub(crate) use lookup::only;
pub(crate) use paging::Paging;
pub(crate) use watch::Watch;

use std::fmt::Display;
use std::io::{self, Read};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::Body;
use ureq::http::{Method, Request, Response};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an agent may take to answer, beyond the time that it was asked to wait.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: u64 = 1 << 30;
const MAX_REFUSAL_BYTES: u64 = 1 << 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the address {0:?} is not of the form http://HOST:PORT")]
    Address(String),
    #[error("cannot use {0}: an address starts with http:// or https://")]
    Scheme(String),
    #[error("the token in -token or NOMAD_TOKEN must be one line, with only the secret")]
    Token,
    #[error("{0}")]
    Settings(io::Error),
    #[error("no secure connection to {address}: {cause}\n  {cure}")]
    Insecure { address: String, cause: String, cure: &'static str },
    #[error("no agent answers at {address}: {cause}\n  {cure}")]
    Unreachable { address: String, cause: String, cure: &'static str },
    #[error("lost the agent at {address}: {cause}")]
    Interrupted { address: String, cause: io::Error },
    #[error("the agent answered {status}: {message}")]
    Refused { status: u16, message: String },
    #[error(
        "{address} answered {status}, and not as an agent does\n  Check the host and the port in \
         -address or NOMAD_ADDR, and any proxy on the way. An agent's port is 4646 by default."
    )]
    Stranger { address: String, status: u16 },
    #[error("the answer from {url} is not what an agent sends: {cause}")]
    Answer { url: String, cause: serde_json::Error },
}

/// A path below `/v1`, with its query.
#[derive(Clone)]
pub(crate) struct Route(String);

impl Route {
    /// Each segment stays one segment, whatever it holds.
    pub(crate) fn new(segments: &[&str]) -> Self {
        let escaped =
            segments.iter().map(|part| format!("/{}", utf8_percent_encode(part, ESCAPED)));
        Self(format!("/v1{}", escaped.collect::<String>()))
    }

    pub(crate) fn with(self, key: &str, value: impl Display) -> Self {
        let joint = if self.0.contains('?') { '&' } else { '?' };
        Self(format!("{}{joint}{key}={}", self.0, utf8_percent_encode(&value.to_string(), ESCAPED)))
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    http: ureq::Agent,
    /// `None` for plain HTTP.
    secure: Option<secure::Secure>,
    connection: Connection,
}

impl Client {
    pub(crate) fn get<T: DeserializeOwned>(&self, route: Route) -> Result<T, Error> {
        self.exchange(Method::GET, route, Vec::new())
    }

    /// The same agent, in another namespace.
    pub(crate) fn within(&self, namespace: impl Display) -> Self {
        let mut client = self.clone();
        client.connection.namespace = Some(namespace.to_string());
        client
    }

    /// `None` when the agent has no such thing.
    pub(crate) fn find<T: DeserializeOwned>(&self, route: Route) -> Result<Option<T>, Error> {
        match self.get(route) {
            Err(Error::Refused { status: 404, .. }) => Ok(None),
            other => other,
        }
    }

    pub(crate) fn put<T: DeserializeOwned>(
        &self,
        route: Route,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.exchange(Method::PUT, route, serde_json::json!(body).to_string().into_bytes())
    }

    pub(crate) fn put_bytes<T: DeserializeOwned>(
        &self,
        route: Route,
        body: Vec<u8>,
    ) -> Result<T, Error> {
        self.exchange(Method::PUT, route, body)
    }

    /// For a write that is answered only when its work is done.
    pub(crate) fn put_patiently(&self, route: Route, body: &impl Serialize) -> Result<(), Error> {
        let body = serde_json::json!(body).to_string().into_bytes();
        self.send(Method::PUT, route, body, None).map(drop)
    }

    pub(crate) fn delete<T: DeserializeOwned>(&self, route: Route) -> Result<T, Error> {
        self.exchange(Method::DELETE, route, Vec::new())
    }

    /// A body that may take for ever to end.
    pub(crate) fn stream(&self, route: Route) -> Result<impl Read + use<>, Error> {
        Ok(self.send(Method::GET, route, Vec::new(), None)?.into_body().into_reader())
    }

    /// For a body that broke off.
    pub(crate) fn interrupted(&self, cause: io::Error) -> Error {
        Error::Interrupted { address: self.connection.address.clone(), cause }
    }

    fn unreachable(&self, failure: &io::Error) -> Error {
        let (address, cause) = (self.connection.address.clone(), failure.to_string());
        match secure::cure(failure) {
            Some(cure) => Error::Insecure { address, cause, cure },
            None => Error::Unreachable { cure: connection::cure(&address), address, cause },
        }
    }

    fn exchange<T: DeserializeOwned>(
        &self,
        method: Method,
        route: Route,
        body: Vec<u8>,
    ) -> Result<T, Error> {
        self.decode(&route, self.send(method, route.clone(), body, Some(ANSWER_TIMEOUT))?)
    }

    fn url(&self, mut route: Route) -> String {
        let Connection { address, namespace, region, .. } = &self.connection;
        for (key, value) in [("namespace", namespace), ("region", region)] {
            if let Some(value) = value.as_ref().filter(|value| !value.is_empty()) {
                route = route.with(key, value);
            }
        }
        format!("{address}{}", route.0)
    }

    fn send(
        &self,
        method: Method,
        route: Route,
        body: Vec<u8>,
        timeout: Option<Duration>,
    ) -> Result<Response<Body>, Error> {
        let mut request = Request::builder().method(method).uri(self.url(route));
        if let Some(token) = &self.connection.token {
            request = request.header("X-Nomad-Token", token);
        }
        let sent = if body.is_empty() {
            self.run(request.body(()), timeout)
        } else {
            self.run(request.header("Content-Type", "application/json").body(body), timeout)
        };
        let response = sent.map_err(|cause| self.unreachable(&cause.into_io()))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status().as_u16();
        Err(self.refusal(status, &self.read(response, MAX_REFUSAL_BYTES)?))
    }

    fn refusal(&self, status: u16, body: &[u8]) -> Error {
        let message = String::from_utf8_lossy(body).trim().to_owned();
        // A web server's page, or what any server in Go says of a path that it lacks.
        if message.starts_with('<') || message == "404 page not found" {
            return Error::Stranger { address: self.connection.address.clone(), status };
        }
        Error::Refused { status, message }
    }

    fn run(
        &self,
        request: ureq::http::Result<Request<impl ureq::AsSendBody>>,
        timeout: Option<Duration>,
    ) -> Result<Response<Body>, ureq::Error> {
        self.http.run(self.http.configure_request(request?).timeout_global(timeout).build())
    }

    fn read(&self, response: Response<Body>, limit: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        let mut body = response.into_body().into_reader().take(limit);
        body.read_to_end(&mut bytes).map_err(|cause| self.interrupted(cause))?;
        Ok(bytes)
    }

    fn decode<T: DeserializeOwned>(&self, route: &Route, from: Response<Body>) -> Result<T, Error> {
        let body = self.read(from, MAX_ANSWER_BYTES)?;
        // Nomad answers some writes with no body.
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body }).map_err(|cause| {
            Error::Answer { url: format!("{}{}", self.connection.address, route.0), cause }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_change_the_route() {
        let route = Route::new(&["job", "a/b?c#é"]).with("prefix", "x&purge=true").with("n", 1);
        assert_eq!(route.0, "/v1/job/a%2Fb%3Fc%23%C3%A9?prefix=x%26purge%3Dtrue&n=1");
    }
}
