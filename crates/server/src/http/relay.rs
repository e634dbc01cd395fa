//! The routes that only the node which runs an allocation can answer.

use acl::Capability::{AllocLifecycle, ReadFs, ReadJob, ReadLogs};
use axum::extract::{Request, State};
use axum::response::Response;
use hyper::upgrade::OnUpgrade;
use tower_service::Service;

use super::Rule::{Action, Allocation, Exec};
use super::{Api, Failure, Table};

pub(super) fn routes() -> Table {
    Table::default()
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

async fn relay(State(api): State<Api>, mut request: Request) -> Result<Response, Failure> {
    let mut node = api.node.ok_or_else(|| Failure::not_found("this agent runs no tasks"))?;
    // The node's router would add its path's parameters to ours.
    let upgrade = std::mem::take(request.extensions_mut()).remove::<OnUpgrade>();
    if let Some(upgrade) = upgrade {
        request.extensions_mut().insert(upgrade);
    }
    let Ok(response) = node.call(request).await;
    Ok(response)
}
