//! The part of Consul's HTTP API that reads the catalog, and its key-value store.

mod catalog;
mod views;

use std::sync::Arc;

use acl::Capability::ReadJob;
use axum::Router;
use axum::extract::{DefaultBodyLimit, Query, Request};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{map_request, map_response};
use axum::response::Response;
use model::DEFAULT;

use super::{
    Api, Failure, Identity, MAX_BODY_BYTES, Route, Rule, Table, agent, keys, unknown_method,
};
use crate::Server;

fn table() -> Table {
    Table::default()
        .get("/v1/agent/self", Rule::Anywhere(ReadJob), agent::permit)
        .get("/v1/status/leader", Rule::Open, agent::leader)
        .merge(catalog::routes())
        .merge(keys::routes())
}

/// All that [`Server::consul_router`] answers.
pub fn consul_routes() -> Vec<Route> {
    table().routes()
}

impl Server {
    /// For a port of its own. Pass it through [`super::guard`].
    pub fn consul_router(&self, identity: Identity) -> Router {
        table()
            .into_router(self, &identity)
            .fallback(unknown_route)
            .method_not_allowed_fallback(unknown_method)
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(map_request(refuse_other_scopes))
            .layer(map_response(rename_headers))
            .with_state(Api { server: self.clone(), identity: Arc::new(identity) })
    }
}

/// There is one catalog and one store, which must not pass for another.
async fn refuse_other_scopes(request: Request) -> Result<Request, Failure> {
    let Query(pairs) = Query::<Vec<(String, String)>>::try_from_uri(request.uri())
        .map_err(Failure::bad_request)?;
    let is_other = |(name, value): &&(String, String)| {
        ["ns", "partition", "peer"].contains(&name.as_str())
            && !["", DEFAULT].contains(&value.as_str())
    };
    match pairs.iter().find(is_other) {
        Some((name, _)) => Err(Failure::bad_request(format!(
            "the parameter `{name}` is not supported: Bowline has one catalog and one store of keys"
        ))),
        None => Ok(request),
    }
}

async fn rename_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (nomads, consuls) in [
        ("x-nomad-index", "x-consul-index"),
        ("x-nomad-knownleader", "x-consul-knownleader"),
        ("x-nomad-lastcontact", "x-consul-lastcontact"),
    ] {
        if let Some(value) = headers.remove(nomads) {
            headers.insert(consuls, value);
        }
    }
    response
}

/// Not a 404, which Consul's clients take for an empty answer.
async fn unknown_route(method: Method, uri: Uri) -> Failure {
    let path = uri.path();
    let cure = if path.starts_with("/v1/connect/intentions") {
        ". Use `bowline intention`"
    } else if path.contains("/connect/") {
        ". Only sidecars join its mesh, so turn off Traefik's `connectAware`, or the like"
    } else if path.contains("register") {
        ". Only a job's `service` block registers a service"
    } else {
        ""
    };
    let why = format!(
        "{method} {path} is not supported: this is Bowline, which answers Consul's catalog, health \
         and KV routes{cure}"
    );
    Failure(StatusCode::NOT_IMPLEMENTED, why)
}
