//! What the agent says of itself.

use api::view::{AgentHealth, AgentSelf};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;

use super::{Api, Identity};

pub(super) async fn describe(State(api): State<Api>) -> Json<AgentSelf> {
    let Identity { name, region, datacenter, node, .. } = &*api.identity;
    Json(AgentSelf::new(name, region, datacenter, *node))
}

pub(super) async fn health(State(api): State<Api>) -> (StatusCode, Json<AgentHealth>) {
    let is_ready = |id| api.server.read().presence.is_connected(id);
    let ready = api.identity.node.map(is_ready);
    let status =
        if ready == Some(false) { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK };
    (status, Json(AgentHealth::new(ready)))
}

pub(super) async fn leader(State(api): State<Api>) -> Json<String> {
    Json(api.identity.address.clone())
}
