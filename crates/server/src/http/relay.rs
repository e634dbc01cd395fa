//! The routes that only the node which runs an allocation can answer.

use acl::Capability::{AllocLifecycle, ReadFs, ReadJob, ReadLogs};
use acl::Level::Read;
use axum::extract::{RawPathParams, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use model::NodeId;

use super::Rule::{Action, Allocation, Exec, Node};
use super::query::Query;
use super::{Api, Failure, Table};

/// The header in which an agent names its own node, for a request that names none.
pub const CALLERS_NODE: &str = "x-bowline-node";

pub(super) fn routes() -> Table {
    Table::default()
        .get("/v1/client/stats", Node(Read), relay)
        .get("/v1/client/fs/logs/{id}", Allocation(ReadLogs), relay)
        .get("/v1/client/fs/ls/{id}", Allocation(ReadFs), relay)
        .get("/v1/client/fs/stat/{id}", Allocation(ReadFs), relay)
        .get("/v1/client/fs/cat/{id}", Allocation(ReadFs), relay)
        .get("/v1/client/fs/readat/{id}", Allocation(ReadFs), relay)
        .get("/v1/client/fs/stream/{id}", Allocation(ReadFs), relay)
        .get("/v1/client/allocation/{id}/stats", Allocation(ReadJob), relay)
        .get("/v1/client/allocation/{id}/checks", Allocation(ReadJob), relay)
        .get("/v1/client/allocation/{id}/listeners", Allocation(ReadJob), relay)
        .put("/v1/client/allocation/{id}/restart", Allocation(AllocLifecycle), relay)
        .put("/v1/client/allocation/{id}/signal", Allocation(AllocLifecycle), relay)
        .get("/v1/client/allocation/{id}/exec", Exec, relay)
        .get("/v1/job/{id}/action", Action, relay)
}

async fn relay(
    State(api): State<Api>,
    query: Query,
    path: RawPathParams,
    mut request: Request,
) -> Result<Response, Failure> {
    super::gate::forget_secret(request.headers_mut());
    let in_path = path.iter().next().map(|(_, id)| id);
    let allocation = match request.uri().path().starts_with("/v1/job/") {
        true => Some(query.text("allocID").unwrap_or_default()),
        false => in_path,
    };
    let node = match allocation {
        Some(id) => node_of(&api, id)?,
        None => {
            let callers = request.headers().get(CALLERS_NODE).and_then(|id| id.to_str().ok());
            let none = || Failure::bad_request("this agent runs no tasks, so give `node_id`");
            let id = query.text("node_id").or(callers).ok_or_else(none)?.parse().ok();
            let known = id.filter(|id| api.server.read().nodes.contains_key(id));
            known.ok_or_else(|| Failure::not_found("node not found"))?
        }
    };
    let name = api.server.read().nodes.get(&node).map(|known| known.node.name.clone());
    let lost = |why: &str| {
        let node = format!("{} ({})", name.as_deref().unwrap_or("the node"), node.short());
        Failure(StatusCode::BAD_GATEWAY, format!("{node} {why}; see that its agent is running"))
    };
    let channel = api.server.reach(node).await.ok_or_else(|| lost("is not connected"))?;
    let abandoned = async move { api.server.unlinked(node).await };
    cluster::http::pass(request, channel, abandoned).await.map_err(|_| lost("did not answer"))
}

fn node_of(api: &Api, allocation: &str) -> Result<NodeId, Failure> {
    let state = api.server.read();
    let found = allocation.parse().ok().and_then(|id| state.allocation(id));
    found.map(|found| found.node_id).ok_or_else(|| {
        let hint = "if it has finished, it may have been collected";
        Failure::not_found(format!("Unknown allocation {allocation:?}; {hint}"))
    })
}
