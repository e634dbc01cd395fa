//! `PUT /v1/search`, which finds ids of any kind by their start.

use std::collections::BTreeMap;
use std::fmt::Display;

use acl::Level::Read;
use api::view::{SearchRequest, SearchResponse};
use axum::body::Bytes;
use axum::response::Response;
use model::PartitionKind::{Namespace, NodePool};

use super::Failure;
use super::partitions::is_visible;
use super::query::Query;
use crate::decide::partitions;
use crate::state::State;

/// For each context, as in Nomad.
const MAX_MATCHES: usize = 20;

/// The last four are of things that Bowline never has.
const CONTEXTS: &str = "allocs deployment evals jobs namespaces node_pools nodes vars \
                        host_volumes plugins scaling_policy volumes";

pub(super) async fn by_prefix(query: Query, body: Bytes) -> Result<Response, Failure> {
    let SearchRequest { prefix, context, filter } = serde_json::from_slice(&body)
        .map_err(|cause| Failure::bad_request(format!("the request is no search: {cause}")))?;
    let contexts: Vec<_> =
        CONTEXTS.split(' ').filter(|it| [it, &"all"].contains(&&&*context)).collect();
    if contexts.is_empty() {
        let why = format!("`Context` must be all or one of {CONTEXTS}; it is {context:?}");
        return Err(Failure::bad_request(why));
    } else if !filter.is_empty() {
        return Err(Failure::bad_request("a search takes no `Filter`"));
    }
    let view = |state: &State| {
        let (mut matches, mut truncations) = (BTreeMap::new(), BTreeMap::new());
        for context in contexts {
            let mut ids = find(state, &query, context, &prefix);
            truncations.insert(context.to_owned(), ids.len() > MAX_MATCHES);
            ids.truncate(MAX_MATCHES);
            matches.insert(context.to_owned(), ids);
        }
        Ok(SearchResponse { matches, truncations, index: state.index })
    };
    query.block(|state| state.index, view).await
}

/// Up to one more than an answer holds.
fn find(state: &State, query: &Query, context: &str, prefix: &str) -> Vec<String> {
    let jobs = || state.jobs.iter().filter(|(id, _)| query.covers(id));
    let partitions = |kind| {
        let all = partitions::all(state, kind).into_keys();
        first(all.filter(|name| is_visible(query, kind, name.as_str())), prefix)
    };
    match context {
        "allocs" => first(jobs().flat_map(|(_, job)| &job.allocations), prefix),
        "deployment" => first(jobs().flat_map(|(_, job)| job.deployments.values()), prefix),
        "evals" => first(jobs().flat_map(|(_, job)| &job.evaluations), prefix),
        "jobs" => first(jobs().map(|it| it.0).filter(|id| state.visible_job(id).is_some()), prefix),
        "namespaces" => partitions(Namespace),
        "node_pools" => partitions(NodePool),
        "nodes" if query.pass.may(|rules| rules.node(Read)) => first(state.nodes.keys(), prefix),
        "vars" => {
            first(super::variables::listed(state, query).map(|it| &it.header.id.path), prefix)
        }
        _ => Vec::new(),
    }
}

fn first(ids: impl Iterator<Item = impl Display>, prefix: &str) -> Vec<String> {
    ids.map(|id| id.to_string()).filter(|id| id.starts_with(prefix)).take(MAX_MATCHES + 1).collect()
}
