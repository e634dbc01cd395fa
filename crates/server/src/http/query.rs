//! The query parameters that all routes share, and blocking queries.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use axum::extract::{FromRequestParts, Path, Query as RawQuery};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use model::{DEFAULT, Index, JobId, PartitionKind, PartitionName};
use serde::Serialize;

use super::gate::Pass;
use super::{Api, Failure};
use crate::Server;
use crate::decide::{Chance, Refusal, partitions};
use crate::leader::Leader;
use crate::record::Unit;
use crate::state::State;

const DEFAULT_WAIT: Duration = Duration::from_secs(300);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// How the paths start on which `namespace` has a meaning.
const NAMESPACED: [&str; 8] = [
    "/v1/service",
    "/v1/var",
    "/v1/job",
    "/v1/allocation",
    "/v1/evaluation",
    "/v1/deployment",
    "/v1/search",
    "/v1/event",
];

/// The job that a request names, by its path and its `namespace`.
pub(super) struct JobPath(pub JobId);

impl FromRequestParts<Api> for JobPath {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Failure> {
        let Path(id) =
            Path::<String>::from_request_parts(parts, api).await.map_err(Failure::bad_request)?;
        let id: JobId = id.parse().map_err(|_| Refusal::NotFound)?;
        let query = Query::from_request_parts(parts, api).await?;
        if query.text("namespace") != Some("*") {
            return Ok(Self(id.within(query.namespace().unwrap_or_default())));
        }
        let state = api.server.read();
        let mut found: Vec<_> =
            state.jobs.keys().filter(|it| it.as_str() == id.as_str() && query.covers(it)).collect();
        if found.iter().any(|each| state.visible_job(each).is_some()) {
            found.retain(|each| state.visible_job(each).is_some());
        }
        match found[..] {
            [] if query.covers(&id) => Ok(Self(id)),
            [] => Err(Refusal::NotFound.into()),
            [only] => Ok(Self(only.clone())),
            _ => Err(Failure::bad_request(format!(
                "several namespaces have a job \"{id}\"; name one of them"
            ))),
        }
    }
}

pub(super) struct Query {
    server: Server,
    pub pass: Pass,
    parameters: BTreeMap<String, String>,
}

impl FromRequestParts<Api> for Query {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Failure> {
        let RawQuery(parameters) =
            RawQuery::try_from_uri(&parts.uri).map_err(Failure::bad_request)?;
        let query = Self { server: api.server.clone(), pass: Pass::of(parts, api)?, parameters };
        let is_namespaced = NAMESPACED.iter().any(|start| parts.uri.path().starts_with(start));
        check_scope(api, query.text("region"), query.text("namespace").filter(|_| is_namespaced))?;
        Ok(query)
    }
}

/// Refuses a request that is meant for another region, or for an unknown namespace.
pub(super) fn check_scope(
    api: &Api,
    region: Option<&str>,
    namespace: Option<&str>,
) -> Result<(), Failure> {
    let ours = &api.identity.region;
    if let Some(other) = region.filter(|name| ![ours, "global"].contains(name)) {
        return Err(Failure::internal(format!("No path to region {other:?}: this is {ours:?}")));
    }
    if let Some(name) = namespace.filter(|name| *name != "*") {
        partitions::require(&api.server.read(), PartitionKind::Namespace, name)
            .map_err(Refusal::from)?;
    }
    Ok(())
}

impl Query {
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Even with no value.
    pub(super) fn has(&self, name: &str) -> bool {
        self.parameters.contains_key(name)
    }

    pub(super) fn parsed<T: FromStr<Err: Display>>(
        &self,
        name: &str,
    ) -> Result<Option<T>, Failure> {
        let invalid =
            |cause| Failure::bad_request(format!("the parameter `{name}` is invalid: {cause}"));
        self.text(name).map(str::parse).transpose().map_err(invalid)
    }

    /// An empty `cas` comes from a script's unset variable, and must not make a write unconditional.
    pub(super) fn expected_index(&self) -> Result<Option<Index>, Failure> {
        match self.parsed("cas")? {
            None if self.has("cas") => Err(Failure::bad_request("the parameter `cas` is empty")),
            index => Ok(index),
        }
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

    /// The one namespace that is asked for, if one is.
    pub(super) fn namespace(&self) -> Option<PartitionName> {
        self.text("namespace")?.parse().ok()
    }

    /// Whether a list should hold what belongs to this job.
    pub(super) fn covers(&self, job: &JobId) -> bool {
        ["*", job.namespace.as_str()].contains(&self.text("namespace").unwrap_or(DEFAULT))
            && self.pass.sees(&job.namespace)
    }

    /// Has the leader commit what `decide` chooses, and gives its answer with the commit's index.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&State, &mut Chance) -> Result<(Vec<Unit>, T), Refusal> + Send + 'static,
    ) -> Result<(T, Index), Failure> {
        self.on_leader(|leader| leader.write(decide)).await
    }

    pub(super) async fn on_leader<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Leader) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Failure> {
        Ok(self.server.on_leader(work).await?)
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
            if self.has("index") {
                self.pass.renew(&state)?;
            }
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
        (index_headers(index), body).into_response()
    }
}

pub(super) fn index_headers(index: Index) -> [(&'static str, String); 3] {
    [
        ("x-nomad-index", index.to_string()),
        ("x-nomad-knownleader", "true".to_owned()),
        ("x-nomad-lastcontact", "0".to_owned()),
    ]
}
