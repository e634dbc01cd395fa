//! Reading, draining and purging nodes.

use std::time::Duration;

use api::view::{DrainRequest, EligibilityRequest, Node, NodeUpdateResponse};
use axum::body::Bytes;
use axum::extract::{Path, State as Shared};
use axum::response::Response;
use model::{ALL_POOLS, EvalId, Index, NodeId};
use serde_json::json;

use super::page::{self, Page};
use super::query::Query;
use super::request::decode;
use super::{Api, Failure};
use crate::decide::drain::{self, Order};
use crate::decide::{self, Refusal};
use crate::record::NodeRecord;
use crate::state::State;

pub(super) async fn list(query: Query) -> Result<Response, Failure> {
    list_of(&query, ALL_POOLS).await
}

pub(super) async fn list_of(query: &Query, pool: &str) -> Result<Response, Failure> {
    let (with_os, with_resources) = (query.flag("os")?, query.flag("resources")?);
    let line = |state: &State, record: &NodeRecord| {
        let Node { stub, details } = state.show_node(record);
        let mut line = json!(stub);
        if with_os {
            line["Attributes"] = json!({"os.name": details.attributes.get("os.name")});
        }
        if with_resources {
            line["NodeResources"] = json!(details.node_resources);
            line["ReservedResources"] = json!(details.reserved_resources);
        }
        Some(line)
    };
    let view = |state: &State, page: &mut Page| {
        let found = state.nodes.values().filter(|it| pool == ALL_POOLS || it.node.pool == pool);
        page.of_stubs(found, |it| line(state, it), |it| state.show_node(it))
    };
    page::list(query, |state| state.changed.nodes, view).await
}

pub(super) async fn read(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    let view = |state: &State| match id.parse().ok().and_then(|id| state.nodes.get(&id)) {
        Some(record) => Ok(state.show_node(record)),
        None => Err(Failure::not_found("node not found")),
    };
    query.block(|state| state.changed.nodes, view).await
}

pub(super) async fn drain(
    Shared(api): Shared<Api>,
    Path(id): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let DrainRequest { node_id, drain_spec, mark_eligible, meta } = decode(&api, &body)?;
    let id = named(&id, &node_id)?;
    let order = drain_spec.map_or(Order::Cancel { mark_eligible }, |spec| Order::Drain {
        deadline: (spec.deadline != 0)
            .then(|| Duration::from_nanos(spec.deadline.try_into().unwrap_or(0))),
        spares_system_jobs: spec.ignore_system_jobs,
    });
    let written = query.write(move |state, chance| drain::order(state, id, order, meta, chance));
    Ok(updated(&query, written.await?))
}

pub(super) async fn set_eligibility(
    Shared(api): Shared<Api>,
    Path(id): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let EligibilityRequest { node_id, eligibility } = decode(&api, &body)?;
    let id = named(&id, &node_id)?;
    let order = match eligibility.as_str() {
        "eligible" => Order::SetEligible(true),
        "ineligible" => Order::SetEligible(false),
        other => {
            return Err(Failure::bad_request(format!(
                "`Eligibility` is {other:?}; it must be \"eligible\" or \"ineligible\""
            )));
        }
    };
    let written =
        query.write(move |state, chance| drain::order(state, id, order, [].into(), chance));
    Ok(updated(&query, written.await?))
}

pub(super) async fn purge(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    let id = named(&id, "")?;
    let written = query.write(move |state, chance| decide::purge(state, id, chance));
    Ok(updated(&query, written.await?))
}

/// The body need not name the node too.
fn named(in_path: &str, in_body: &str) -> Result<NodeId, Failure> {
    if !in_body.is_empty() && in_body != in_path {
        return Err(Failure::bad_request("`NodeID` is not the node in the request's path"));
    }
    Ok(in_path.parse().map_err(|_| Refusal::Unknown("node".into()))?)
}

fn updated(query: &Query, (evaluations, index): (Vec<EvalId>, Index)) -> Response {
    let answer = NodeUpdateResponse {
        eval_create_index: if evaluations.is_empty() { 0 } else { index },
        eval_ids: evaluations.iter().map(EvalId::to_string).collect(),
        node_modify_index: index,
        index,
    };
    query.answer(index, Ok(answer))
}
