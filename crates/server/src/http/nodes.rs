//! Reading nodes.

use api::view::{Node, NodeStub};
use axum::extract::Path;
use axum::response::Response;
use model::ALL_POOLS;

use super::query::Query;
use super::{Failure, page};
use crate::record::NodeRecord;
use crate::state::State;

pub(super) async fn list(query: Query) -> Result<Response, Failure> {
    list_of(&query, ALL_POOLS).await
}

pub(super) async fn list_of(query: &Query, pool: &str) -> Result<Response, Failure> {
    let view = |state: &State| {
        let found = state.nodes.values().filter(|record| query.matches_prefix(record.node.id));
        let found = found.filter(|record| pool == ALL_POOLS || record.node.pool == pool);
        let stub = |NodeRecord { node, ready, stamps }: &_| {
            (node.id.to_string(), NodeStub::new(node, *ready, stamps))
        };
        found.map(stub).collect()
    };
    page::list(query, |state| state.changed.nodes, view).await
}

pub(super) async fn read(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    let view = |state: &State| match id.parse().ok().and_then(|id| state.nodes.get(&id)) {
        Some(NodeRecord { node, ready, stamps }) => Ok(Node::new(node, *ready, stamps)),
        None => Err(Failure::not_found("node not found")),
    };
    query.block(|state| state.changed.nodes, view).await
}
