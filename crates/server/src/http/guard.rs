//! What every route refuses: a request that is too large, a filter that would be passed over, and
//! web pages in the operator's browser.
//!
//! A page on another site is known by its `Origin`. A page whose own name was made to resolve to
//! this machine has no foreign origin, and is known by its `Host`.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, Request, State};
use axum::http::header::{CONTENT_LENGTH, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;

use super::{Failure, MAX_BODY_BYTES, page};

/// Marks a request that came over TLS. It may use any name, since a browser has checked that
/// against the certificate.
#[derive(Clone, Copy)]
pub struct OverTls;

/// `names` are those, beside `localhost` and any address, by which the agent may be called.
pub fn guard(router: Router, names: Vec<String>) -> Router {
    router.layer(from_fn_with_state(Arc::new(names), screen))
}

async fn screen(
    State(names): State<Arc<Vec<String>>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let names = Some(&names[..]).filter(|_| request.extensions().get::<OverTls>().is_none());
    if let Some(why) = objection(request.headers(), names) {
        return Err(Failure(StatusCode::FORBIDDEN, why));
    }
    check_filter(&request)?;
    let length = request.headers().get(CONTENT_LENGTH).and_then(|n| n.to_str().ok()?.parse().ok());
    let has_own_limit = request.uri().path() == super::operator::SNAPSHOT;
    if length.is_some_and(|length: usize| length > MAX_BODY_BYTES) && !has_own_limit {
        return Err(too_large());
    }
    let mut response = next.run(request).await;
    // A body that gave no length is found out only as it is read.
    if response.status() == StatusCode::PAYLOAD_TOO_LARGE {
        return Err(too_large());
    }
    // Logs and errors hold users' text, which a browser must not take for a page.
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

/// Answering as if it were not there would give a wrong list.
fn check_filter(request: &Request) -> Result<(), Failure> {
    let Query::<Vec<(String, String)>>(mut given) =
        Query::try_from_uri(request.uri()).map_err(Failure::bad_request)?;
    given.retain(|(name, _)| name == "filter");
    let (method, path) = (request.method(), request.uri().path());
    match &given[..] {
        [] => Ok(()),
        [(_, text)] if text.is_empty() || (method == Method::GET && page::is_list(path)) => Ok(()),
        [_] => Err(Failure::bad_request(format!(
            "the parameter `filter` is not supported by {method} {path}"
        ))),
        _ => Err(Failure::bad_request("give one `filter`, and join its parts with `and`")),
    }
}

fn too_large() -> Failure {
    let why = format!("the request is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20);
    Failure(StatusCode::PAYLOAD_TOO_LARGE, why)
}

fn objection(headers: &HeaderMap, names: Option<&[String]>) -> Option<String> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    // The API serves no pages, so there is no origin that is its own.
    if let Some(origin) = headers.get(ORIGIN).map(text) {
        return Some(format!("a web page (Origin {origin:?}) may not call this API"));
    }
    if headers.get("sec-fetch-site").is_some_and(|site| site != "none") {
        return Some("a web page may not call this API".to_owned());
    }
    let (host, names) = headers.get(HOST).map(text).zip(names)?;
    let is_ours = host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_end_matches('.');
        let mut known = names.iter().map(String::as_str).chain(["localhost"]);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || known.any(|known| known.eq_ignore_ascii_case(name))
    });
    (!is_ours).then(|| {
        format!(
            "this agent is not called {host:?} (the Host header); use its address, or give that \
             name as `advertise {{ http = \"NAME\" }}` in its configuration"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(pairs: &[(&'static str, &'static str)]) -> bool {
        let pairs = pairs.iter().map(|(k, v)| (k.parse().unwrap(), HeaderValue::from_static(v)));
        objection(&pairs.collect(), Some(&["node1".to_owned()])).is_none()
    }

    #[test]
    fn programs_may_call_by_address_or_known_name() {
        for host in ["127.0.0.1:4646", "[::1]:4646", "localhost", "NODE1.:4646", "192.0.2.10"] {
            assert!(allowed(&[("host", host)]), "{host}");
        }
        assert!(allowed(&[("host", "localhost"), ("sec-fetch-site", "none")]));
    }

    #[test]
    fn pages_may_not() {
        for host in ["pages.example:4646", "localhost.pages.example", "127.0.0.1.example", ""] {
            assert!(!allowed(&[("host", host)]), "{host}");
        }
        assert!(!allowed(&[("host", "localhost"), ("origin", "null")]));
        assert!(!allowed(&[("host", "localhost"), ("origin", "http://localhost:3000")]));
        assert!(!allowed(&[("host", "localhost"), ("sec-fetch-site", "cross-site")]));
    }
}
