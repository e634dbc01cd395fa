//! Who may call whom in the mesh.

use acl::Level::{Read, Write};
use api::view;
use axum::body::Bytes;
use axum::extract::State as Shared;
use axum::response::Response;
use model::{ANY_SERVICE, Index, Intention, SERVICE_NAME_RULE, Verdict, is_service_name};

use super::Rule::Operator;
use super::page::{self, Page};
use super::query::Query;
use super::{Failure, Table};
use crate::Server;
use crate::decide::Refusal;
use crate::record::{Change, Key, Record};
use crate::state::State;

const MAX_INTENTIONS: usize = 10_000;

pub(super) fn routes() -> Table {
    Table::default()
        .get("/v1/connect/intentions", Operator(Read), list)
        .put("/v1/connect/intentions", Operator(Write), put)
        .delete("/v1/connect/intentions", Operator(Write), delete)
        .get("/v1/connect/intentions/check", Operator(Read), check)
}

fn changed(state: &State) -> Index {
    state.changed.intentions
}

async fn list(query: Query) -> Result<Response, Failure> {
    let show = |(source, destination, action): (&str, &str, Verdict)| view::Intention {
        source_name: source.to_owned(),
        destination_name: destination.to_owned(),
        action,
    };
    let view = |state: &State, page: &mut Page| {
        let all = state.intentions.all().map(|it| (it.1, it.0, it));
        page.of(all, |(_, _, it)| Some(show(it)))
    };
    page::list(&query, changed, view).await
}

async fn check(Shared(server): Shared<Server>, query: Query) -> Result<Response, Failure> {
    let (source, destination) = ends(query.text("source"), query.text("destination"))?;
    let judge = |state: &State| {
        let verdict = state.intentions.judge(&source, &destination, server.mesh.default_verdict);
        Ok(view::IntentionCheck { allowed: verdict == Verdict::Allow })
    };
    query.block(changed, judge).await
}

async fn put(query: Query, body: Bytes) -> Result<Response, Failure> {
    let given: view::Intention = serde_json::from_slice(&body)
        .map_err(|cause| Failure::bad_request(format!("the request is no intention: {cause}")))?;
    let (source, destination) = ends(Some(&given.source_name), Some(&given.destination_name))?;
    let (verdict, may_replace) = (given.action, query.flag("replace")?);
    let written = query.write(move |state, _| match state.intentions.get(&source, &destination) {
        Some(old) if old != verdict && !may_replace => Err(Refusal::Invalid(format!(
            "the intention {source} => {destination} exists, and says {old}; use -replace"
        ))),
        None if state.intentions.all().count() >= MAX_INTENTIONS => {
            Err(Refusal::Invalid(format!("there may be at most {MAX_INTENTIONS} intentions")))
        }
        _ => {
            let record = Record::Intention(Intention { source, destination, verdict });
            Ok((vec![vec![Change::Put(record)]], ()))
        }
    });
    let ((), index) = written.await?;
    Ok(query.answer(index, Ok(true)))
}

async fn delete(query: Query) -> Result<Response, Failure> {
    let (source, destination) = ends(query.text("source"), query.text("destination"))?;
    let missing = Failure::not_found(format!("there is no intention {source} => {destination}"));
    let written = query.write(move |state, _| {
        Ok(match state.intentions.get(&source, &destination) {
            Some(_) => (vec![vec![Change::Delete(Key::Intention(source, destination))]], true),
            None => (Vec::new(), false),
        })
    });
    match written.await? {
        (true, index) => Ok(query.answer(index, Ok(true))),
        (false, _) => Err(missing),
    }
}

fn ends(source: Option<&str>, destination: Option<&str>) -> Result<(String, String), Failure> {
    let name = |what, name: Option<&str>| match name.unwrap_or_default() {
        name if name == ANY_SERVICE || is_service_name(name) => Ok(name.to_owned()),
        name => Err(Failure::bad_request(format!(
            "the {what} {name:?} is neither a service's name nor *. {SERVICE_NAME_RULE}"
        ))),
    };
    Ok((name("source", source)?, name("destination", destination)?))
}
