//! The catalog, on Nomad's routes.

use std::collections::{BTreeMap, BTreeSet};

use acl::Capability::{DeleteServiceRegistration, ReadJob};
use api::view::{ServiceList, ServiceRegistration, ServiceStub};
use axum::extract::Path;
use axum::response::Response;
use model::Instance;
use serde_json::json;

use super::Rule::{Allocation, Job, Namespace};
use super::page::{self, Page};
use super::query::{JobPath, Query};
use super::{Failure, Table};
use crate::decide::Refusal;
use crate::state::State;

pub(super) fn routes() -> Table {
    Table::default()
        .get("/v1/services", Namespace(ReadJob), list)
        .get("/v1/service/{name}", Namespace(ReadJob), read)
        .delete("/v1/service/{name}/{id}", Namespace(DeleteServiceRegistration), refuse_deletion)
        .get("/v1/job/{id}/services", Job(ReadJob), of_job)
        .get("/v1/allocation/{id}/services", Allocation(ReadJob), of_allocation)
}

fn changed(state: &State) -> model::Index {
    state.changed.catalog
}

/// `nomad service info` sends its filter and its page's token here too, before it asks for the
/// instances that they are meant for. So the filter is of instances, and `~` puts every service
/// after an instance's token.
async fn list(query: Query) -> Result<Response, Failure> {
    let view = |state: &State, page: &mut Page| {
        let filter = page.take_filter();
        let mut tags = BTreeMap::<_, BTreeSet<_>>::new();
        for it in state.catalog.instances().filter(|it| query.covers(&it.job)) {
            let verdict =
                filter.as_ref().map(|by| by.passes(&json!(ServiceRegistration::from(it))));
            if verdict.unwrap_or(Ok(true)).map_err(Failure::bad_request)? {
                let name = (format!("~{}", it.job.namespace), it.service.name.as_str());
                tags.entry(name).or_default().extend(&it.service.tags);
            }
        }
        let all = tags.iter().map(|((owner, name), tags)| (owner.as_str(), *name, tags));
        let lines = page.of(all, |(owner, name, tags)| {
            let tags = tags.iter().copied().cloned().collect();
            Some((&owner[1..], ServiceStub { service_name: name.to_owned(), tags }))
        })?;
        let lists = lines.chunk_by(|a, b| a.0 == b.0).map(|lines| ServiceList {
            namespace: lines[0].0.to_owned(),
            services: lines.iter().map(|(_, stub)| stub.clone()).collect(),
        });
        Ok(lists.collect::<Vec<_>>())
    };
    page::list(&query, changed, view).await
}

async fn read(Path(name): Path<String>, query: Query) -> Result<Response, Failure> {
    let choice = query.text("choose").map(|text| {
        let parsed = text.split_once('|').and_then(|(count, key)| Some((count.parse().ok()?, key)));
        parsed.ok_or_else(|| Failure::bad_request("the parameter `choose` must be NUMBER|KEY"))
    });
    let choice = choice.transpose()?;
    let view = |state: &State, page: &mut Page| {
        let found = views(state, page, |it| it.service.name == name && query.covers(&it.job))?;
        let Some((count, key)) = choice else { return Ok(found) };
        let mut chosen = model::choose(found, |it| &it.id, count, key);
        chosen.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(chosen)
    };
    page::list(&query, changed, view).await
}

async fn of_job(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    let view = |state: &State, page: &mut Page| {
        state.visible_job(&id).ok_or(Refusal::NotFound)?;
        views(state, page, |instance| instance.job == id)
    };
    page::list(&query, changed, view).await
}

async fn of_allocation(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    let view = |state: &State, page: &mut Page| {
        let known = id.parse().ok().filter(|id| state.allocations.contains_key(id));
        let id: model::AllocId = known.ok_or_else(|| Failure::not_found("alloc not found"))?;
        views(state, page, |instance| instance.alloc == id)
    };
    page::list(&query, changed, view).await
}

fn views(
    state: &State,
    page: &mut Page,
    is_wanted: impl Fn(&Instance) -> bool,
) -> Result<Vec<ServiceRegistration>, Failure> {
    page.of(state.catalog.instances().filter(|it| is_wanted(it)), |it| Some(it.into()))
}

async fn refuse_deletion() -> Failure {
    Failure::bad_request(
        "a registration cannot be deleted: it lasts as long as its allocation. Stop that, or remove \
         the `service` block",
    )
}
