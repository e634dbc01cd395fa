//! `/v1/acl/policy`.

use api::view::{AclPolicy, JobAcl};
use axum::body::Bytes;
use axum::extract::{Path, State as Shared};
use axum::response::Response;
use model::{PartitionName, Stamps};
use serde_json::json;

use super::Rule::{Filtered, Management};
use super::query::Query;
use super::request::decode;
use super::{Api, Failure, Table, page};
use crate::access::{AccessKey, Policy};
use crate::decide::access;
use crate::state::State;

const MAX_DESCRIPTION_BYTES: usize = 256;

pub(super) fn routes() -> Table {
    Table::default()
        .get("/v1/acl/policies", Filtered, list)
        .get("/v1/acl/policy/self", Filtered, list)
        .get("/v1/acl/policy/{name}", Filtered, read)
        .put("/v1/acl/policy/{name}", Management, apply)
        .delete("/v1/acl/policy/{name}", Management, delete)
}

fn stub(policy: &Policy) -> AclPolicy {
    AclPolicy {
        name: policy.name.clone(),
        description: policy.description.clone(),
        create_index: policy.stamps.create_index,
        modify_index: policy.stamps.modify_index,
        ..AclPolicy::default()
    }
}

async fn list(query: Query) -> Result<Response, Failure> {
    query.pass.caller()?;
    let view = |state: &State, page: &mut page::Page| {
        let caller = query.pass.caller()?;
        let found = state.access.policies.values().filter(|it| caller.may_read_policy(&it.name));
        page.of(found, |policy| Some(stub(policy)))
    };
    page::list(&query, |state| state.changed.access, view).await
}

async fn read(Path(name): Path<String>, query: Query) -> Result<Response, Failure> {
    let view = |state: &State| {
        let is_own = query.pass.caller()?.may_read_policy(&name);
        super::rule::need(is_own, "a management token, or one that has the policy")?;
        let policy = state.access.policies.get(&name).ok_or_else(access::no_policy)?;
        Ok(AclPolicy { rules: policy.text.clone(), ..stub(policy) })
    };
    query.block(|state| state.changed.access, view).await
}

async fn apply(
    Shared(api): Shared<Api>,
    Path(name): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    query.pass.caller()?;
    let AclPolicy { name: in_body, description, rules: text, job_acl, .. } = decode(&api, &body)?;
    check_name(&name)?;
    if !in_body.is_empty() && in_body != name {
        return Err(Failure::bad_request(format!(
            "the path names {name:?}, and the body {in_body:?}"
        )));
    } else if description.len() > MAX_DESCRIPTION_BYTES {
        let why = format!("the description is longer than {MAX_DESCRIPTION_BYTES} bytes");
        return Err(Failure::bad_request(why));
    } else if job_acl.is_some_and(|workload| workload != JobAcl::default()) {
        return Err(Failure::bad_request(
            "attaching a policy to a job (`JobACL`) is not supported by this version of Bowline: \
             a task reads the variables under nomad/jobs, and has no token of its own",
        ));
    }
    let warnings = acl::read(&name, &text).map_err(Failure::bad_request)?.warnings;
    let warnings: Vec<_> = warnings.into_iter().map(|warning| warning.message).collect();
    let policy = Policy { name: name.clone(), description, text, stamps: Stamps::default() };
    let ((), index) =
        query.write(|state, _| Ok((vec![access::put_policy(state, policy)?], ()))).await?;
    tracing::info!("applied the ACL policy {name}");
    // Nomad's command shows nothing of the answer.
    warnings.iter().for_each(|warning| tracing::warn!("ACL policy {name}: {warning}"));
    Ok(query.answer(index, Ok(json!({"Warnings": warnings.join("\n")}))))
}

async fn delete(Path(name): Path<String>, query: Query) -> Result<Response, Failure> {
    query.pass.caller()?;
    let key = AccessKey::Policy(name.clone());
    let ((), index) = query.write(|state, _| Ok((vec![access::delete(state, key)?], ()))).await?;
    tracing::info!("deleted the ACL policy {name}");
    Ok(query.answer(index, Ok(())))
}

pub(super) fn check_name(name: &str) -> Result<(), Failure> {
    let refuse = |why: String| Failure::bad_request(format!("the policy name {name:?} {why}"));
    name.parse::<PartitionName>().map_err(|cause| refuse(cause.to_string()))?;
    if name == "self" { Err(refuse("is that of a route".into())) } else { Ok(()) }
}
