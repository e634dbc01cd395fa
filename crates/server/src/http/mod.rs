//! Nomad's HTTP API.

mod actions;
mod agent;
mod allocations;
mod children;
mod consul;
mod deployments;
mod entry;
mod error;
mod evaluations;
mod events;
mod gate;
mod guard;
mod intentions;
mod jobs;
mod keys;
mod nodes;
mod operator;
mod page;
mod partitions;
mod policies;
mod query;
mod relay;
mod request;
mod rule;
mod search;
mod services;
mod submit;
mod system;
mod table;
mod tokens;
mod variables;
mod versions;

use std::sync::Arc;

use acl::Capability::*;
use acl::Level::*;
use api::view::Peer;
use axum::Router;
use axum::extract::{DefaultBodyLimit, FromRef};
use axum::http::{Method, StatusCode, Uri};
use tokio::sync::watch;

use crate::Server;
use Rule::*;
pub use agent::UNGUARDED;
pub use consul::consul_routes;
use error::Failure;
pub use gate::EXPECTS_RULES;
pub use guard::{OverTls, guard};
pub use relay::CALLERS_NODE;
pub use rule::Rule;
pub use table::Route;
use table::Table;

/// The largest request body.
const MAX_BODY_BYTES: usize = 8 << 20;

/// Who this agent is.
#[derive(Clone)]
pub struct Identity {
    pub name: String,
    pub region: String,
    pub datacenter: String,
    /// The living servers, with the leader first.
    pub servers: watch::Receiver<Vec<Peer>>,
    /// `None` if anyone may do anything.
    pub access: Option<crate::AccessControl>,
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

fn table() -> Table {
    Table::default()
        .get("/v1/jobs", Namespace(ListJobs), jobs::list)
        .put("/v1/jobs", Submission(RegisterJob), submit::register)
        .put("/v1/jobs/parse", Namespace(ParseJob), submit::parse)
        .put("/v1/validate/job", Anywhere(ReadJob), submit::validate)
        .get("/v1/job/{id}", Job(ReadJob), jobs::read)
        .put("/v1/job/{id}", Submission(RegisterJob), submit::update)
        .delete("/v1/job/{id}", Job(DeregisterJob), submit::deregister)
        .put("/v1/job/{id}/plan", Submission(PlanJob), submit::plan)
        .put("/v1/job/{id}/dispatch", Job(DispatchJob), children::dispatch)
        .put("/v1/job/{id}/periodic/force", Job(ForcePeriodicJob), children::force)
        .get("/v1/job/{id}/actions", Job(ReadJob), actions::list)
        .get("/v1/job/{id}/summary", Job(ReadJob), jobs::summary)
        .get("/v1/job/{id}/submission", Job(ReadJob), jobs::submission)
        .get("/v1/job/{id}/allocations", Job(ReadJob), allocations::of_job)
        .get("/v1/job/{id}/evaluations", Job(ReadJob), evaluations::of_job)
        .put("/v1/job/{id}/evaluate", Job(EvaluateJob), evaluations::create)
        .get("/v1/allocations", Namespace(ReadJob), allocations::list)
        .get("/v1/allocation/{id}", Allocation(ReadJob), allocations::read)
        .put("/v1/allocation/{id}/stop", Allocation(AllocLifecycle), allocations::stop)
        .get("/v1/evaluations", Namespace(ReadJob), evaluations::list)
        .get("/v1/evaluation/{id}", Evaluation(ReadJob), evaluations::read)
        .get("/v1/evaluation/{id}/allocations", Evaluation(ReadJob), allocations::of_evaluation)
        .get("/v1/nodes", Node(Read), nodes::list)
        .get("/v1/node/{id}", Node(Read), nodes::read)
        .get("/v1/node/{id}/allocations", Node(Read), allocations::of_node)
        .put("/v1/node/{id}/drain", Node(Write), nodes::drain)
        .put("/v1/node/{id}/eligibility", Node(Write), nodes::set_eligibility)
        .put("/v1/node/{id}/purge", Node(Write), nodes::purge)
        .get("/v1/agent/self", Agent(Read), agent::permit)
        .get("/v1/agent/health", Open, agent::permit)
        .get("/v1/metrics", Agent(Read), agent::permit)
        .get("/v1/regions", Open, agent::regions)
        .put("/v1/search", Filtered, search::by_prefix)
        .get("/v1/event/stream", Filtered, events::stream)
        .put("/v1/system/gc", Management, system::collect)
        .get("/v1/status/leader", Open, agent::leader)
        .merge(deployments::routes())
        .merge(intentions::routes())
        .merge(versions::routes())
        .merge(partitions::routes())
        .merge(policies::routes())
        .merge(tokens::routes())
        .merge(keys::routes())
        .merge(operator::routes())
        .merge(relay::routes())
        .merge(services::routes())
        .merge(variables::routes())
}

/// All that [`Server::router`] answers.
pub fn routes() -> Vec<Route> {
    table().routes()
}

impl Server {
    /// Pass it through [`guard`].
    pub fn router(&self, identity: Identity) -> Router {
        table()
            .into_router(self, &identity)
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
