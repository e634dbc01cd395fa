//! What the leader says of the agents.

use axum::Json;
use axum::extract::State;

use super::Api;

/// Each agent answers for itself, once the leader has said that the caller may ask.
pub(super) async fn permit() {}

pub(super) async fn leader(State(api): State<Api>) -> Json<String> {
    Json(api.identity.servers.borrow().first().map(|it| it.address.clone()).unwrap_or_default())
}

pub(super) async fn regions(State(api): State<Api>) -> Json<[String; 1]> {
    Json([api.identity.region.clone()])
}
