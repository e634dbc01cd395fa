//! The query parameters that all routes share, and blocking queries.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use axum::extract::{FromRequestParts, Query as RawQuery};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use model::{DEFAULT, Index};
use serde::Serialize;

use super::{Api, Failure};
use crate::Server;
use crate::state::State;

const DEFAULT_WAIT: Duration = Duration::from_secs(300);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub(super) struct Query {
    server: Server,
    parameters: BTreeMap<String, String>,
}

impl FromRequestParts<Api> for Query {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Failure> {
        let RawQuery(parameters) =
            RawQuery::try_from_uri(&parts.uri).map_err(Failure::bad_request)?;
        let query = Self { server: api.server.clone(), parameters };
        check_scope(api, query.text("region"), query.text("namespace"))?;
        // Answering as if it were not there would give a wrong list.
        if query.text("filter").is_some() {
            let why = "the parameter `filter` is not supported by this version of Bowline";
            return Err(Failure::bad_request(why));
        }
        Ok(query)
    }
}

/// Refuses a request that is meant for another region or namespace.
pub(super) fn check_scope(
    api: &Api,
    region: Option<&str>,
    namespace: Option<&str>,
) -> Result<(), Failure> {
    let ours = &api.identity.region;
    if let Some(other) = region.filter(|name| ![ours, "global"].contains(name)) {
        return Err(Failure::internal(format!("No path to region {other:?}: this is {ours:?}")));
    }
    if let Some(other) = namespace.filter(|name| ![DEFAULT, "*"].contains(name)) {
        let why = format!("namespace {other:?} not found: there is only \"default\"");
        return Err(Failure::not_found(why));
    }
    Ok(())
}

impl Query {
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn parsed<T: FromStr<Err: Display>>(
        &self,
        name: &str,
    ) -> Result<Option<T>, Failure> {
        let invalid =
            |cause| Failure::bad_request(format!("the parameter `{name}` is invalid: {cause}"));
        self.text(name).map(str::parse).transpose().map_err(invalid)
    }

    /// Go's spellings of true and false.
    pub(super) fn flag(&self, name: &str) -> Result<bool, Failure> {
        match self.text(name).map(str::to_ascii_lowercase).as_deref() {
            Some("1" | "t" | "true") => Ok(true),
            None | Some("0" | "f" | "false") => Ok(false),
            Some(_) => {
                Err(Failure::bad_request(format!("the parameter `{name}` must be true or false")))
            }
        }
    }

    pub(super) fn matches_prefix(&self, id: impl Display) -> bool {
        self.text("prefix").is_none_or(|prefix| id.to_string().starts_with(prefix))
    }

    /// Waits until `changed` passes the caller's `index`, or for `wait`, then answers with `view`.
    pub(super) async fn block<T: Serialize>(
        &self,
        changed: impl Fn(&State) -> Index,
        view: impl FnOnce(&State) -> Result<T, Failure>,
    ) -> Result<Response, Failure> {
        // Callers take 0 for "no index", and would never block.
        let changed = |state: &State| changed(state).max(1);
        let wait = self.text("wait").map(model::parse_duration).transpose();
        let wait = wait.map_err(Failure::bad_request)?.filter(|wait| !wait.is_zero());
        if let Some(seen) = self.parsed::<Index>("index")? {
            let news = self.server.wait_until(|state| changed(state) > seen);
            // Running out of time is an ordinary end to a blocking query.
            let _ =
                tokio::time::timeout(wait.unwrap_or(DEFAULT_WAIT).min(LONGEST_WAIT), news).await;
        }
        let (index, view) = {
            let state = self.server.read();
            (changed(&state), view(&state))
        };
        Ok(self.answer(index, view))
    }

    pub(super) fn answer<T: Serialize>(&self, index: Index, view: Result<T, Failure>) -> Response {
        let body = view.and_then(|view| {
            let is_pretty = self.parameters.get("pretty").is_some_and(|value| value != "0");
            let write = if is_pretty { serde_json::to_vec_pretty } else { serde_json::to_vec };
            let json = write(&view).map_err(Failure::internal)?;
            Ok(([(CONTENT_TYPE, "application/json")], json))
        });
        let headers = [
            ("x-nomad-index", index.to_string()),
            ("x-nomad-knownleader", "true".to_owned()),
            ("x-nomad-lastcontact", "0".to_owned()),
        ];
        (headers, body).into_response()
    }
}
