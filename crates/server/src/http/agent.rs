//! What the leader says of the agents.

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;

use super::Api;

/// The header by which a permit says that access control is off.
pub const UNGUARDED: &str = "x-bowline-unguarded";

/// Each agent answers for itself, once the leader has said that the caller may ask.
pub(super) async fn permit(State(api): State<Api>) -> impl IntoResponse {
    (api.identity.access.is_none().then_some([(UNGUARDED, "1")]), ())
}

pub(super) async fn leader(State(api): State<Api>) -> Json<String> {
    Json(api.identity.servers.borrow().first().map(|it| it.address.clone()).unwrap_or_default())
}

pub(super) async fn regions(State(api): State<Api>) -> Json<[String; 1]> {
    Json([api.identity.region.clone()])
}
