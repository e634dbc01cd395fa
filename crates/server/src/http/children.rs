//! The routes that launch a child job.

use api::view::{DispatchRequest, DispatchResponse};
use axum::body::Bytes;
use axum::extract::State;
use axum::response::Response;
use model::{Index, Payload};

use super::query::{JobPath, Query};
use super::request::decode_optional;
use super::{Api, Failure};
use crate::decide::children::{self, Dispatch, Launched};

const MAX_TOKEN_BYTES: usize = 1000;

pub(super) async fn dispatch(
    State(api): State<Api>,
    JobPath(parent): JobPath,
    query: Query,
    body: Bytes,
) -> Result<Response, Failure> {
    let DispatchRequest { job_id, payload, meta, id_prefix_template, priority } =
        decode_optional(&api, &body)?;
    let token = query.text("idempotency_token");
    if !job_id.is_empty() && job_id != parent.as_str() {
        return Err(Failure::bad_request("Job ID does not match name"));
    } else if priority > 100 {
        return Err(Failure::bad_request("the priority must be from 1 to 100"));
    } else if token.is_some_and(|token| token.len() > MAX_TOKEN_BYTES) {
        let why = format!("the idempotency token is longer than {MAX_TOKEN_BYTES} bytes");
        return Err(Failure::bad_request(why));
    }
    let request = Dispatch {
        parent,
        meta,
        payload: Payload::from_base64(&payload).map_err(Failure::bad_request)?,
        id_prefix: Some(id_prefix_template).filter(|prefix| !prefix.is_empty()),
        idempotency_token: token.map(str::to_owned),
        priority: Some(priority).filter(|priority| *priority > 0),
    };
    let launched = query.write(|state, chance| children::dispatch(state, request, chance)).await?;
    Ok(answer(&query, launched))
}

pub(super) async fn force(JobPath(id): JobPath, query: Query) -> Result<Response, Failure> {
    let launched = query.write(move |state, chance| children::force(state, &id, chance)).await?;
    Ok(answer(&query, launched))
}

fn answer(query: &Query, ((job, eval_id), index): (Launched, Index)) -> Response {
    let response = DispatchResponse {
        dispatched_job_id: job.to_string(),
        eval_create_index: if eval_id.is_empty() { 0 } else { index },
        eval_id,
        job_create_index: index,
        index,
    };
    query.answer(index, Ok(response))
}
