//! Namespaces and node pools.

use acl::PoolCapability::{Delete, Read, Write};
use api::view;
use axum::body::Bytes;
use axum::extract::{Path, State as Shared};
use axum::response::Response;
use model::PartitionKind::{Namespace, NodePool};
use model::{Index, Partition, PartitionKind, PartitionName, Stamps};
use serde_json::Value;

use super::Rule::{self, Filtered, Management};
use super::page::{self, Page};
use super::query::Query;
use super::{Api, Failure, Table, jobs, nodes, request, rule};
use crate::Server;
use crate::decide::{Refusal, partitions};
use crate::state::State;

const MAX_DESCRIPTION_BYTES: usize = 256;
const MAX_REQUEST_BYTES: usize = 64 << 10;

pub(super) fn routes() -> Table {
    let unnamed = |kind| move |api, query, body| apply(kind, None, api, query, body);
    let named =
        |kind| move |Path(name), api, query, body| apply(kind, Some(name), api, query, body);
    let read = |kind| move |name, query| read(kind, name, query);
    let delete = |kind| move |name, query| delete(kind, name, query);
    Table::default()
        .get("/v1/namespaces", Filtered, |query| list(Namespace, query))
        .put("/v1/namespace", Management, unnamed(Namespace))
        .get("/v1/namespace/{name}", Filtered, read(Namespace))
        .put("/v1/namespace/{name}", Management, named(Namespace))
        .delete("/v1/namespace/{name}", Management, delete(Namespace))
        .get("/v1/node/pools", Filtered, |query| list(NodePool, query))
        .put("/v1/node/pools", Rule::NodePool(Write), unnamed(NodePool))
        .get("/v1/node/pool/{name}", Rule::NodePool(Read), read(NodePool))
        .put("/v1/node/pool/{name}", Rule::NodePool(Write), named(NodePool))
        .delete("/v1/node/pool/{name}", Rule::NodePool(Delete), delete(NodePool))
        .get("/v1/node/pool/{name}/nodes", Rule::NodePool(Read), nodes_in_pool)
        .get("/v1/node/pool/{name}/jobs", Rule::NodePool(Read), jobs_in_pool)
}

fn changed(state: &State) -> Index {
    state.changed.partitions.max(state.changed.nodes)
}

pub(super) fn is_visible(query: &Query, kind: PartitionKind, name: &str) -> bool {
    query.pass.may(|rules| match kind {
        Namespace => rules.knows_namespace(name),
        NodePool => rules.node_pool(name, Read),
    })
}

async fn list(kind: PartitionKind, query: Query) -> Result<Response, Failure> {
    let view = |state: &State, page: &mut Page| {
        let all = partitions::all(state, kind);
        let found = all.values().filter(|it| is_visible(&query, kind, it.name.as_str()));
        page.of(found, |it| Some(view::Partition::from(it)))
    };
    page::list(&query, changed, view).await
}

async fn read(kind: PartitionKind, name: Path<String>, query: Query) -> Result<Response, Failure> {
    let view = |state: &State| {
        rule::need(is_visible(&query, kind, &name), format_args!("a capability in that {kind}"))?;
        let found = partitions::all(state, kind).get(name.as_str()).map(view::Partition::from);
        found.ok_or_else(|| Failure::not_found(format!("{kind} not found")))
    };
    query.block(changed, view).await
}

async fn apply(
    kind: PartitionKind,
    in_path: Option<String>,
    Shared(api): Shared<Api>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let refuse = |why: String| Err(Failure::bad_request(why));
    if body.len() > MAX_REQUEST_BYTES {
        return refuse(format!("a {kind} may take at most {MAX_REQUEST_BYTES} bytes"));
    }
    let mut fields: api::job::Object = request::decode(&api, &body)?;
    fields.retain(|key, value| key != "Hash" && !is_empty(value));
    let view::Partition { name, description, meta, .. } =
        api::job::strictly(Value::Object(fields)).map_err(Failure::bad_request)?;
    let name = match in_path {
        Some(in_path) if name.is_empty() => in_path,
        Some(in_path) if in_path != name => {
            return refuse(format!("the path names {in_path:?}, and the body {name:?}"));
        }
        _ => name,
    };
    if description.len() > MAX_DESCRIPTION_BYTES {
        return refuse(format!("the description is longer than {MAX_DESCRIPTION_BYTES} bytes"));
    }
    let name = parse_name(kind, &name)?;
    if kind == NodePool {
        query.pass.require(|rules| rule::on_pool(rules, name.as_str(), Write))?;
    }
    let partition = Partition { kind, name, description, meta, stamps: Stamps::default() };
    let written = query.write(|state, _| Ok((vec![partitions::apply(state, partition)?], ())));
    Ok(query.answer(written.await?.1, Ok(())))
}

async fn delete(
    kind: PartitionKind,
    name: Path<String>,
    query: Query,
) -> Result<Response, Failure> {
    let name = parse_name(kind, &name)?;
    let written =
        query.write(move |state, _| Ok((vec![partitions::delete(state, kind, name)?], ())));
    Ok(query.answer(written.await?.1, Ok(())))
}

async fn nodes_in_pool(
    Shared(server): Shared<Server>,
    Path(pool): Path<String>,
    query: Query,
) -> Result<Response, Failure> {
    partitions::require(&server.read(), NodePool, &pool).map_err(Refusal::from)?;
    rule::need(query.pass.may(|rules| rules.node(acl::Level::Read)), "node:read")?;
    nodes::list_of(&query, &pool).await
}

async fn jobs_in_pool(
    Shared(server): Shared<Server>,
    Path(pool): Path<String>,
    query: Query,
) -> Result<Response, Failure> {
    partitions::require(&server.read(), NodePool, &pool).map_err(Refusal::from)?;
    jobs::list_of(&query, |job| query.covers(&job.id) && job.node_pool == pool).await
}

fn parse_name(kind: PartitionKind, name: &str) -> Result<PartitionName, Failure> {
    name.parse().map_err(|cause| Failure::bad_request(format!("the {kind} name {name:?} {cause}")))
}

/// Go clients send every field.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
