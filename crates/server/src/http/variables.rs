//! Variables. No error quotes a request's body, which holds secrets.

use acl::VariableCapability::{Destroy, List, Read, Write};
use api::view;
use axum::body::Bytes;
use axum::extract::{Path, State as Shared};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use model::PartitionKind::Namespace;
use model::{DEFAULT, Index, Items, Stamps, VariableHeader, VariableId};
use serde_json::Value;

use super::Rule::{Filtered, Variable};
use super::page::{self, Page};
use super::query::Query;
use super::{Failure, Table};
use crate::Server;
use crate::decide::partitions;
use crate::decide::variables::{self, Outcome};
use crate::leader::Leader;
use crate::record::VariableRecord;
use crate::state::State;

/// Of a variable's keys and values together, as in Nomad.
const MAX_ITEM_BYTES: usize = 64 << 10;

const LOCK_PARAMETERS: [&str; 3] = ["lock-acquire", "lock-renew", "lock-release"];
const NO_LOCKS: &str = "variable locks are not supported by this version of Bowline";

pub(super) fn routes() -> Table {
    Table::default()
        .get("/v1/vars", Filtered, list)
        .get("/v1/var/{*path}", Variable(Read), read)
        .put("/v1/var/{*path}", Variable(Write), put)
        .delete("/v1/var/{*path}", Variable(Destroy), delete)
}

fn changed(state: &State) -> Index {
    state.changed.variables
}

/// Those that the caller may be told of.
pub(super) fn listed<'a>(
    state: &'a State,
    query: &Query,
) -> impl Iterator<Item = &'a VariableRecord> {
    let namespace = query.text("namespace").unwrap_or(DEFAULT);
    let found = state.variables.iter().filter(move |(id, _)| {
        ["*", id.namespace.as_str()].contains(&namespace)
            && query.pass.may(|rules| rules.variable(id.namespace.as_str(), &id.path, List))
    });
    found.map(|(_, record)| record)
}

async fn list(query: Query) -> Result<Response, Failure> {
    let view = |state: &State, page: &mut Page| {
        page.of(listed(state, &query), |it| Some(view::VariableStub::from(&it.header)))
    };
    page::list(&query, changed, view).await
}

async fn read(
    Shared(server): Shared<Server>,
    Path(path): Path<String>,
    query: Query,
) -> Result<Response, Failure> {
    let id = identify(path, &query)?;
    let view = |state: &State| {
        let found = state.variables.get(&id);
        show(&server, found.ok_or_else(|| Failure::not_found("variable not found"))?)
    };
    query.block(changed, view).await
}

async fn put(
    Shared(server): Shared<Server>,
    Path(path): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    if LOCK_PARAMETERS.iter().any(|name| query.has(name)) {
        return Err(Failure::bad_request(NO_LOCKS));
    }
    let id = identify(path, &query)?;
    id.check().map_err(Failure::bad_request)?;
    let items = read_items(&body).map_err(Failure::bad_request)?;
    let sealed = server.cipher.seal(&id, &items).map_err(Failure::internal)?;
    write(&server, id, Some(sealed), &query).await
}

async fn delete(
    Shared(server): Shared<Server>,
    Path(path): Path<String>,
    query: Query,
) -> Result<Response, Failure> {
    write(&server, identify(path, &query)?, None, &query).await
}

async fn write(
    server: &Server,
    id: VariableId,
    sealed: Option<String>,
    query: &Query,
) -> Result<Response, Failure> {
    let (expected, target) = (query.expected_index()?, id.clone());
    // The record is read back by the leader, before any other write can replace it.
    let work = move |leader: &mut Leader| {
        let (outcome, index) = leader.write(|state, _| {
            partitions::require(state, Namespace, target.namespace.as_str())?;
            Ok(variables::write(state, target.clone(), sealed, expected))
        })?;
        Ok((outcome, index, leader.decide(|state, _| state.variables.get(&target).cloned())))
    };
    let (outcome, index, now) = query.on_leader(work).await?;
    let status = match (outcome, &now) {
        (Outcome::Conflict, _) => StatusCode::CONFLICT,
        (Outcome::Done, Some(_)) => StatusCode::OK,
        (Outcome::Done, None) => {
            let headers = [("x-nomad-index", index.to_string())];
            return Ok((StatusCode::NO_CONTENT, headers).into_response());
        }
    };
    let may_read = query.pass.may(|rules| rules.variable(id.namespace.as_str(), &id.path, Read));
    let variable = match now {
        // A conflict would otherwise show the items to one who may only write them.
        Some(record) if status == StatusCode::CONFLICT && !may_read => {
            view::Variable { stub: (&record.header).into(), items: Items::default() }
        }
        Some(record) => show(server, &record)?,
        None => {
            let blank = VariableHeader { id, stamps: Stamps::default() };
            view::Variable { stub: (&blank).into(), items: Items::default() }
        }
    };
    Ok((status, query.answer(index, Ok(variable))).into_response())
}

fn identify(path: String, query: &Query) -> Result<VariableId, Failure> {
    if query.text("namespace") == Some("*") {
        return Err(Failure::bad_request("a variable is in one namespace; name it in place of *"));
    }
    Ok(VariableId { namespace: query.namespace().unwrap_or_default(), path })
}

fn show(server: &Server, record: &VariableRecord) -> Result<view::Variable, Failure> {
    let items = server.cipher.open(record).map_err(Failure::internal)?;
    Ok(view::Variable { stub: (&record.header).into(), items })
}

/// As in Nomad, the route says which variable is meant, whatever the body says.
fn read_items(body: &[u8]) -> Result<Items, String> {
    let fields: api::job::Object = serde_json::from_slice(body).map_err(|cause| {
        format!(
            "the request is no JSON object: see line {}, column {}",
            cause.line(),
            cause.column()
        )
    })?;
    let field = |name| fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|it| it.1);
    if field("Lock").is_some_and(|lock| !lock.is_null()) {
        return Err(NO_LOCKS.to_owned());
    }
    let given = field("Items").and_then(Value::as_object).filter(|items| !items.is_empty());
    let mut items = Items::default();
    for (key, value) in given.ok_or("variable missing required Items object")? {
        let value = value.as_str().ok_or_else(|| format!("the item {key:?} is not a string"))?;
        items.0.insert(key.clone(), value.to_owned());
    }
    match items.0.iter().map(|(key, value)| key.len() + value.len()).sum() {
        ..=MAX_ITEM_BYTES => Ok(items),
        size => Err(format!("the items take {size} bytes; the limit is {MAX_ITEM_BYTES}")),
    }
}
