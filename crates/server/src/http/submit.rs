//! The routes that take a job, or stop one.

use acl::Capability::{PlanJob, PurgeJob, RegisterJob};
use api::convert::{Accepted, to_model};
use api::view::{
    DeregisterResponse, ParseRequest, PlanRequest, RegisterRequest, RegisterResponse,
    ValidateRequest, ValidateResponse,
};
use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::response::Response;
use model::{JobVersion, PartitionName, Timestamp};
use serde_json::Value;

use super::query::{JobPath, Query};
use super::request::{decode, decode_scoped, refuse_option};
use super::{Api, Failure, rule};
use crate::decide::{self, Chance, Submission};
use crate::leader::Leader;
use crate::record::SourceRecord;

pub(super) async fn register(
    State(api): State<Api>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    submit(&api, None, &query, &body).await
}

pub(super) async fn update(
    State(api): State<Api>,
    Path(id): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    submit(&api, Some(&id), &query, &body).await
}

async fn submit(
    api: &Api,
    id: Option<&str>,
    query: &Query,
    body: &[u8],
) -> Result<Response, Failure> {
    let (request, namespace) = decode_scoped(api, body)?;
    let RegisterRequest {
        job,
        submission,
        enforce_index,
        job_modify_index,
        preserve_counts,
        preserve_resources,
        eval_priority,
        // There are no policies to override.
        policy_override: _,
    } = request;
    refuse_option(preserve_resources, "PreserveResources")?;
    refuse_option(eval_priority != 0, "EvalPriority")?;
    let Accepted { mut job, warnings } = accept(job, &api.identity.region).map_err(invalid)?;
    settle_namespace(&mut job, query, namespace);
    query.pass.require(|rules| rule::on_job(rules, &job, RegisterJob))?;
    if id.is_some_and(|id| id != job.id.as_str()) {
        return Err(Failure::bad_request("Job ID does not match name"));
    }
    let source = submission.map(|submission| SourceRecord {
        version: 0,
        text: submission.source,
        format: submission.format,
        variable_flags: submission.variable_flags,
        variable_files: submission.variables,
    });
    let check_index = enforce_index.then_some(job_modify_index);
    let (id, submission) =
        (job.id.clone(), Submission { job, source, check_index, preserve_counts });
    let work = |leader: &mut Leader| {
        leader.write_job(id, |state, chance| decide::register(state, submission, chance))
    };
    let receipt = query.on_leader(work).await?;

    let warnings: Vec<_> =
        warnings.iter().map(ToString::to_string).chain(receipt.warning.clone()).collect();
    let response = RegisterResponse {
        eval_id: receipt.eval_id(),
        eval_create_index: receipt.index,
        job_modify_index: receipt.job_index,
        warnings: warnings.join("\n"),
        index: receipt.index,
    };
    Ok(query.answer(receipt.index, Ok(response)))
}

pub(super) async fn plan(
    State(api): State<Api>,
    Path(id): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let (PlanRequest { job, diff }, namespace) = decode_scoped(&api, &body)?;
    let Accepted { mut job, warnings } = accept(job, &api.identity.region).map_err(invalid)?;
    settle_namespace(&mut job, &query, namespace);
    query.pass.require(|rules| rule::on_job(rules, &job, PlanJob))?;
    if id != job.id.as_str() {
        return Err(Failure::bad_request("Job ID does not match name"));
    }
    let planning = tokio::task::spawn_blocking(move || {
        let state = api.server.read().clone();
        decide::plan(&state, &job, &mut Chance::new(Timestamp::now(), model::random_seed()))
    });
    let mut plan = planning.await.map_err(Failure::internal)??;
    plan.diff.take_if(|_| !diff);
    plan.warnings = lines(&warnings).join("\n");
    Ok(query.answer(plan.index, Ok(plan)))
}

pub(super) async fn deregister(JobPath(job): JobPath, query: Query) -> Result<Response, Failure> {
    refuse_option(query.parsed::<i64>("eval_priority")?.is_some_and(|n| n != 0), "eval_priority")?;
    let purge = query.flag("purge")?;
    if purge {
        query.pass.require(|rules| rule::in_namespace(rules, job.namespace.as_str(), PurgeJob))?;
    }
    if query.flag("no_shutdown_delay")? {
        let job = job.clone();
        query.write(move |state, _| Ok((decide::skip_shutdown_delay(state, &job), ()))).await?;
    }
    let work = move |leader: &mut Leader| {
        leader
            .write_job(job.clone(), |state, chance| decide::deregister(state, &job, purge, chance))
    };
    let receipt = query.on_leader(work).await?;
    let response = DeregisterResponse {
        eval_id: receipt.eval_id(),
        eval_create_index: receipt.index,
        job_modify_index: receipt.job_index,
        index: receipt.index,
    };
    Ok(query.answer(receipt.index, Ok(response)))
}

pub(super) async fn validate(
    State(api): State<Api>,
    body: Bytes,
) -> Result<Json<ValidateResponse>, Failure> {
    let ValidateRequest { job } = decode(&api, &body)?;
    Ok(Json(match accept(job, &api.identity.region) {
        Ok(accepted) => ValidateResponse::new(Vec::new(), &lines(&accepted.warnings)),
        Err(errors) => ValidateResponse::new(errors, &[]),
    }))
}

pub(super) async fn parse(
    State(api): State<Api>,
    body: Bytes,
) -> Result<Json<api::job::Job>, Failure> {
    let ParseRequest { job_hcl, variables, canonicalize } = decode(&api, &body)?;
    // With no `base_dir`, the text cannot read this machine's files.
    let options = jobspec::Options {
        var_files: vec![("variables.hcl".to_owned(), variables)],
        ..Default::default()
    };
    let parsing =
        tokio::task::spawn_blocking(move || jobspec::parse("input.hcl", &job_hcl, &options));
    let job =
        parsing.await.map_err(Failure::internal)?.map_err(|found| invalid(lines(&found)))?.job;
    if !canonicalize {
        return Ok(Json(job));
    }
    let job = to_model(&job).map_err(|problems| invalid(lines(&problems)))?.job;
    let version = JobVersion { job, number: 0, index: 0, submitted: Timestamp::UNIX_EPOCH };
    Ok(Json(api::convert::from_model(&version)))
}

/// The parameter overrides the job, and the request's own key fills in for it.
fn settle_namespace(job: &mut model::Job, query: &Query, in_body: Option<PartitionName>) {
    let in_body = in_body.filter(|_| job.id.namespace == PartitionName::default());
    if let Some(namespace) = query.namespace().or(in_body) {
        job.id.namespace = namespace;
    }
}

fn accept(job: Value, region: &str) -> Result<Accepted, Vec<String>> {
    if job.is_null() {
        return Err(vec!["Job must be specified: send {\"Job\": {...}}".to_owned()]);
    }
    let job = api::job::from_json(job).map_err(|error| vec![error.to_string()])?;
    let mut accepted = to_model(&job).map_err(|problems| lines(&problems))?;
    // As in Nomad, "global" stands for whichever region this is.
    match accepted.job.region.as_str() {
        "global" => region.clone_into(&mut accepted.job.region),
        asked if asked == region => {}
        asked => {
            return Err(vec![format!("Region: the job is for {asked:?}, and this is {region:?}")]);
        }
    }
    Ok(accepted)
}

fn lines(problems: &[impl ToString]) -> Vec<String> {
    problems.iter().map(ToString::to_string).collect()
}

fn invalid(problems: Vec<String>) -> Failure {
    Failure::bad_request(problems.join("\n"))
}
