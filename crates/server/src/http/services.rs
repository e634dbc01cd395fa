//! The catalog, on Nomad's routes.

use std::collections::BTreeSet;

use acl::Capability::{DeleteServiceRegistration, ReadJob};
use api::view::{ServiceList, ServiceRegistration, ServiceStub};
use axum::extract::Path;
use axum::response::Response;
use model::Instance;

use super::Rule::{Allocation, Job, Namespace};
use super::query::{JobPath, Query};
use super::{Failure, Table, page};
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

async fn list(query: Query) -> Result<Response, Failure> {
    let view = |state: &State| {
        let seen = || state.catalog.instances().filter(|it| query.covers(&it.job));
        let namespaces: BTreeSet<_> = seen().map(|it| &it.job.namespace).collect();
        let stub = |(service_name, tags)| ServiceStub { service_name, tags: Vec::from_iter(tags) };
        let lists = namespaces.into_iter().map(|name| {
            let services = model::tags_by_name(seen().filter(|it| it.job.namespace == *name));
            let services = services.into_iter().map(stub).collect();
            ServiceList { namespace: name.to_string(), services }
        });
        Ok(lists.collect::<Vec<_>>())
    };
    query.block(changed, view).await
}

async fn read(Path(name): Path<String>, query: Query) -> Result<Response, Failure> {
    let choice = query.text("choose").map(|text| {
        let parsed = text.split_once('|').and_then(|(count, key)| Some((count.parse().ok()?, key)));
        parsed.ok_or_else(|| Failure::bad_request("the parameter `choose` must be NUMBER|KEY"))
    });
    let choice = choice.transpose()?;
    let tag = query.text("filter").map(wanted_tag).transpose()?;
    let keyed = |state: &State| {
        let all = state.catalog.instances();
        let all = all.filter(|it| it.service.name == name && query.covers(&it.job));
        let all = all.filter(|it| tag.iter().all(|tag| it.service.tags.contains(tag))).collect();
        let chosen = match choice {
            Some((count, key)) => model::choose(all, |it: &&Instance| &it.service.id, count, key),
            None => all,
        };
        let keyed = |it: &Instance| {
            (format!("{}.{}", it.job.namespace, it.service.id), ServiceRegistration::from(it))
        };
        chosen.into_iter().map(keyed).collect()
    };
    page::list(&query, changed, keyed).await
}

/// The one filter that routers send.
fn wanted_tag(filter: &str) -> Result<String, Failure> {
    let quoted = filter.strip_prefix("Tags contains ").or_else(|| filter.strip_suffix(" in Tags"));
    let tag = quoted.and_then(|quoted| serde_json::from_str(quoted).ok());
    tag.ok_or_else(|| Failure::bad_request("the only `filter` here is: Tags contains \"TAG\""))
}

async fn of_job(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    let view = |state: &State| {
        state.visible_job(&id).ok_or(Refusal::NotFound)?;
        Ok(views(state, |instance| instance.job == id))
    };
    query.block(changed, view).await
}

async fn of_allocation(Path(id): Path<String>, query: Query) -> Result<Response, Failure> {
    let view = |state: &State| {
        let known = id.parse().ok().filter(|id| state.allocations.contains_key(id));
        let id: model::AllocId = known.ok_or_else(|| Failure::not_found("alloc not found"))?;
        Ok(views(state, |instance| instance.alloc == id))
    };
    query.block(changed, view).await
}

fn views(state: &State, is_wanted: impl Fn(&Instance) -> bool) -> Vec<ServiceRegistration> {
    state.catalog.instances().filter(|it| is_wanted(it)).map(Into::into).collect()
}

async fn refuse_deletion() -> Failure {
    Failure::bad_request(
        "a registration cannot be deleted: it lasts as long as its allocation. Stop that, or remove \
         the `service` block",
    )
}
