//! `/v1/catalog` and `/v1/health`.

use std::collections::BTreeSet;

use acl::Capability::ReadJob;
use acl::Level::Read;
use axum::extract::{FromRequestParts, Path, Query as RawQuery};
use axum::http::request::Parts;
use axum::response::Response;
use model::{CheckStatus, Instance, Word};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::views;
use crate::http::Rule::{Anywhere, Node};
use crate::http::query::Query;
use crate::http::{Api, Failure, Table};
use crate::record::NodeRecord;
use crate::state::State;

type Answer = Result<Response, Failure>;

pub(super) fn routes() -> Table {
    Table::default()
        .get("/v1/catalog/datacenters", Anywhere(ReadJob), datacenters)
        .get("/v1/catalog/nodes", Node(Read), nodes)
        .get("/v1/catalog/node/{name}", Node(Read), node)
        .get("/v1/catalog/services", Anywhere(ReadJob), services)
        .get("/v1/catalog/service/{name}", Anywhere(ReadJob), service)
        .get("/v1/health/service/{name}", Anywhere(ReadJob), service_health)
        .get("/v1/health/checks/{name}", Anywhere(ReadJob), service_checks)
        .get("/v1/health/node/{name}", Anywhere(ReadJob), node_checks)
        .get("/v1/health/state/{status}", Anywhere(ReadJob), checks)
        .get("/v1/catalog/node-services/{name}", Node(Read), node_services)
}

/// A query, with the parameters that choose nodes and instances. Those may be repeated.
struct Search {
    query: Query,
    pairs: Vec<(String, String)>,
}

impl FromRequestParts<Api> for Search {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Failure> {
        let RawQuery(pairs) = RawQuery::try_from_uri(&parts.uri).map_err(Failure::bad_request)?;
        let search = Self { query: Query::from_request_parts(parts, api).await?, pairs };
        search.each("dc").try_for_each(|name| require_datacenter(api, name))?;
        Ok(search)
    }
}

/// An empty answer would have a router drop every route, and say nothing.
fn require_datacenter(api: &Api, name: &str) -> Result<(), Failure> {
    let mut known = datacenters_of(&api.server.read());
    known.insert(api.identity.datacenter.clone());
    if known.contains(name) {
        return Ok(());
    }
    Err(Failure::internal(format!("No path to datacenter {name:?}: the nodes are in {known:?}")))
}

fn datacenters_of(state: &State) -> BTreeSet<String> {
    state.nodes.values().map(|it| it.node.datacenter.clone()).collect()
}

impl Search {
    fn each<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let given = self.pairs.iter().filter(move |(key, value)| key == name && !value.is_empty());
        given.map(|(_, value)| value.as_str())
    }

    fn admits(&self, NodeRecord { node, .. }: &NodeRecord) -> bool {
        let has_meta = |pair: &str| {
            let (key, value) = pair.split_once(':').unwrap_or((pair, ""));
            node.meta.get(key).is_some_and(|found| found == value)
        };
        self.each("dc").all(|name| name == node.datacenter) && self.each("node-meta").all(has_meta)
    }

    fn nodes<'a>(&self, state: &'a State) -> impl Iterator<Item = &'a NodeRecord> {
        state.nodes.values().filter(|node| self.admits(node))
    }

    /// Of the service `name`, or else of all.
    fn instances<'a>(&self, state: &'a State, name: Option<&str>) -> Vec<views::Entry<'a>> {
        let is_wanted = |instance: &&Instance| {
            let service = &instance.service;
            let has_tag = |tag: &str| service.tags.iter().any(|it| it.eq_ignore_ascii_case(tag));
            instance.is_global()
                && self.query.pass.sees(&instance.job.namespace)
                && name.is_none_or(|name| name.eq_ignore_ascii_case(&service.name))
                && self.each("tag").all(has_tag)
        };
        let place = |instance: &'a Instance| {
            let node = state.nodes.get(&instance.node).filter(|node| self.admits(node))?;
            Some(views::Entry { instance, node })
        };
        state.catalog.instances().filter(is_wanted).filter_map(place).collect()
    }

    async fn block<T: Serialize>(&self, view: impl FnOnce(&State) -> T) -> Answer {
        let changed = |state: &State| state.changed.catalog.max(state.changed.nodes);
        self.query.block(changed, |state| Ok(view(state))).await
    }

    async fn checks(
        &self,
        name: Option<&str>,
        is_wanted: impl Fn(&views::Entry, CheckStatus) -> bool,
    ) -> Answer {
        let view = |state: &State| {
            let mut found = Vec::new();
            for entry in self.instances(state, name) {
                let checks = entry.instance.service.checks.iter();
                let checks = checks.filter(|check| is_wanted(&entry, check.health()));
                found.extend(checks.map(|check| entry.check(check)));
            }
            found
        };
        self.block(view).await
    }
}

fn is_called(NodeRecord { node, .. }: &NodeRecord, name: &str) -> bool {
    node.name.eq_ignore_ascii_case(name) || node.id.to_string() == name
}

async fn datacenters(search: Search) -> Answer {
    search.block(datacenters_of).await
}

async fn nodes(search: Search) -> Answer {
    search.block(|state| search.nodes(state).map(views::node).collect::<Vec<_>>()).await
}

async fn node(Path(name): Path<String>, search: Search) -> Answer {
    node_with(&name, &search, Value::Object).await
}

async fn node_services(Path(name): Path<String>, search: Search) -> Answer {
    node_with(&name, &search, |services| services.into_values().collect()).await
}

/// `shape` is given its services, by their ids.
async fn node_with(name: &str, search: &Search, shape: fn(Map<String, Value>) -> Value) -> Answer {
    let view = |state: &State| {
        let node = search.nodes(state).find(|node| is_called(node, name))?;
        let there = search.instances(state, None).into_iter();
        let there = there.filter(|entry| entry.instance.node == node.node.id);
        let services = there.map(|entry| (entry.instance.service.id.clone(), entry.service()));
        Some(json!({"Node": views::node(node), "Services": shape(services.collect())}))
    };
    search.block(view).await
}

async fn services(search: Search) -> Answer {
    let view = |state: &State| {
        model::tags_by_name(search.instances(state, None).iter().map(|entry| entry.instance))
    };
    search.block(view).await
}

async fn service(Path(name): Path<String>, search: Search) -> Answer {
    let view = |state: &State| -> Vec<Value> {
        search.instances(state, Some(&name)).iter().map(views::Entry::flat).collect()
    };
    search.block(view).await
}

async fn service_health(Path(name): Path<String>, search: Search) -> Answer {
    let query = &search.query;
    let only_passing =
        query.flag("passing")? || (query.has("passing") && query.text("passing").is_none());
    let view = |state: &State| -> Vec<Value> {
        let mut found = search.instances(state, Some(&name));
        found.retain(|it| !only_passing || it.instance.service.health() == CheckStatus::Passing);
        found.iter().map(views::Entry::with_checks).collect()
    };
    search.block(view).await
}

async fn service_checks(Path(name): Path<String>, search: Search) -> Answer {
    search.checks(Some(&name), |_, _| true).await
}

async fn node_checks(Path(name): Path<String>, search: Search) -> Answer {
    search.checks(None, |entry, _| is_called(entry.node, &name)).await
}

async fn checks(Path(word): Path<String>, search: Search) -> Answer {
    let wanted = CheckStatus::from_word(&word);
    if wanted.is_none() && word != "any" {
        return Err(Failure::bad_request("the state must be any, passing, warning or critical"));
    }
    search.checks(None, |_, status| wanted.is_none_or(|wanted| wanted == status)).await
}
