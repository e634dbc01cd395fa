//! Nomad's HTTP API.

mod actions;
mod agent;
mod allocations;
mod children;
mod consul;
mod deployments;
mod error;
mod evaluations;
mod guard;
mod intentions;
mod jobs;
mod keys;
mod nodes;
mod page;
mod partitions;
mod query;
mod services;
mod submit;
mod system;
mod variables;
mod versions;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, FromRef};
use axum::http::{Method, StatusCode, Uri};
use axum::routing::{get, put};
use model::NodeId;

use crate::Server;
use error::Failure;
pub use guard::guard;

/// The largest request body.
const MAX_BODY_BYTES: usize = 8 << 20;

/// Who this agent is.
#[derive(Clone)]
pub struct Identity {
    pub name: String,
    pub region: String,
    pub datacenter: String,
    /// Its advertised HTTP address.
    pub address: String,
    /// `None` if it runs no tasks.
    pub node: Option<NodeId>,
}

#[derive(Clone)]
struct Api {
    server: Server,
    identity: Arc<Identity>,
}

impl FromRef<Api> for Server {
    fn from_ref(api: &Api) -> Self {
        api.server.clone()
    }
}

impl Server {
    /// Every route that the server answers. Pass the agent's whole router through [`guard`].
    pub fn router(&self, identity: Identity) -> Router {
        Router::new()
            .route("/v1/jobs", get(jobs::list).put(submit::register).post(submit::register))
            .route("/v1/jobs/parse", put(submit::parse).post(submit::parse))
            .route("/v1/validate/job", put(submit::validate).post(submit::validate))
            .route(
                "/v1/job/{id}",
                get(jobs::read).put(submit::update).post(submit::update).delete(submit::deregister),
            )
            .route("/v1/job/{id}/plan", put(submit::plan).post(submit::plan))
            .route("/v1/job/{id}/dispatch", put(children::dispatch).post(children::dispatch))
            .route("/v1/job/{id}/periodic/force", put(children::force).post(children::force))
            .route("/v1/job/{id}/actions", get(actions::list))
            .route("/v1/job/{id}/summary", get(jobs::summary))
            .route("/v1/job/{id}/submission", get(jobs::submission))
            .route("/v1/job/{id}/allocations", get(allocations::of_job))
            .route("/v1/job/{id}/evaluations", get(evaluations::of_job))
            .route("/v1/allocations", get(allocations::list))
            .route("/v1/allocation/{id}", get(allocations::read))
            .route("/v1/allocation/{id}/stop", put(allocations::stop).post(allocations::stop))
            .route("/v1/evaluations", get(evaluations::list))
            .route("/v1/evaluation/{id}", get(evaluations::read))
            .route("/v1/evaluation/{id}/allocations", get(allocations::of_evaluation))
            .route("/v1/nodes", get(nodes::list))
            .route("/v1/node/{id}", get(nodes::read))
            .route("/v1/node/{id}/allocations", get(allocations::of_node))
            .route("/v1/agent/self", get(agent::describe))
            .route("/v1/agent/health", get(agent::health))
            .route("/v1/system/gc", put(system::collect).post(system::collect))
            .route("/v1/status/leader", get(agent::leader))
            .merge(deployments::routes())
            .merge(intentions::routes())
            .merge(versions::routes())
            .merge(partitions::routes())
            .merge(keys::routes())
            .merge(services::routes())
            .merge(variables::routes())
            .fallback(unknown_route)
            .method_not_allowed_fallback(unknown_method)
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .with_state(Api { server: self.clone(), identity: Arc::new(identity) })
    }
}

async fn unknown_method(method: Method, uri: Uri) -> Failure {
    Failure(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
}

async fn unknown_route(method: Method, uri: Uri) -> Failure {
    Failure::not_found(format!(
        "{method} {} is not supported by this version of Bowline",
        uri.path()
    ))
}
