//! The `/v1/client` routes, which only the node that runs an allocation can answer.

mod checks;
mod control;
mod exec;
mod files;
mod log_files;
mod logs;
mod stats;

use std::sync::Arc;
use std::time::Duration;

use api::view::Listener;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use model::{AllocId, TaskName};

use crate::allocation::Allocation;
use crate::{Node, Shared, blocking};
pub(crate) use stats::usage_of;

/// A caller may hear of an allocation from the server a moment before the node does.
const ASSIGNMENT_LAG: Duration = Duration::from_secs(1);

type Failure = (StatusCode, String);

impl Node {
    pub fn router(&self) -> Router {
        Router::new()
            .route("/v1/client/stats", get(stats::host))
            .route("/v1/client/fs/logs/{id}", get(logs::stream))
            .route("/v1/client/fs/ls/{id}", get(files::list))
            .route("/v1/client/fs/stat/{id}", get(files::stat))
            .route("/v1/client/fs/cat/{id}", get(files::read))
            .route("/v1/client/fs/readat/{id}", get(files::read))
            .route("/v1/client/fs/stream/{id}", get(files::stream))
            .route("/v1/client/allocation/{id}/stats", get(stats::read))
            .route("/v1/client/allocation/{id}/checks", get(checks::results))
            .route("/v1/client/allocation/{id}/listeners", get(listeners))
            .route(
                "/v1/client/allocation/{id}/restart",
                put(control::restart).post(control::restart),
            )
            .route("/v1/client/allocation/{id}/signal", put(control::signal).post(control::signal))
            .route("/v1/client/allocation/{id}/exec", get(exec::exec))
            .route("/v1/job/{id}/action", get(exec::action))
            .with_state(self.0.clone())
    }
}

async fn find(node: &Shared, id: &str) -> Result<Arc<Allocation>, Failure> {
    let hint = "if it has finished, its files may have been collected: see gc_max_allocs";
    let unknown = || (StatusCode::NOT_FOUND, format!("Unknown allocation {id:?}; {hint}"));
    let id: AllocId = id.parse().map_err(|_| unknown())?;
    let mut all = node.allocations.subscribe();
    let _ = tokio::time::timeout(ASSIGNMENT_LAG, all.wait_for(|all| all.contains_key(&id))).await;
    node.allocation(id).ok_or_else(unknown)
}

fn task_named(allocation: &Allocation, name: &str) -> Result<TaskName, Failure> {
    let spec = allocation.wanted.borrow().spec.clone();
    let found = spec.replace.tasks.get_key_value(name).map(|(name, _)| name.clone());
    found.ok_or_else(|| bad_request(format!("unknown task name {name:?}")))
}

fn bad_request(why: impl ToString) -> Failure {
    (StatusCode::BAD_REQUEST, why.to_string())
}

fn internal(error: impl ToString) -> Failure {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}

async fn listeners(
    State(node): State<Arc<Shared>>,
    Path(id): Path<String>,
) -> Result<Json<Vec<Listener>>, Failure> {
    let none = || (StatusCode::NOT_FOUND, "the allocation has no network namespace".to_owned());
    let allocation = find(&node, &id).await?;
    let of_group = allocation.namespace().map(|it| vec![it]);
    let namespaces = of_group.or_else(|| allocation.container_namespaces()).ok_or_else(none)?;
    let read =
        move || namespaces.iter().map(|it| network::listeners(it)).collect::<Result<Vec<_>, _>>();
    let found = blocking(read).await.map_err(internal)?.concat();
    let view = |found: network::Listener| Listener {
        protocol: found.protocol.to_string(),
        address: found.address.to_string(),
        port: found.port,
    };
    Ok(Json(found.into_iter().map(view).collect()))
}
