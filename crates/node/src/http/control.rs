//! `PUT /v1/client/allocation/:id/restart` and `/signal`.

use std::sync::Arc;

use api::view::{RestartRequest, SignalRequest};
use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use model::{ClientStatus, Signal, TaskName, TaskPhase, Word};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Failure, bad_request, find, task_named};
use crate::Shared;
use crate::allocation::{Allocation, ControlError};

impl From<ControlError> for Failure {
    fn from(error: ControlError) -> Self {
        let status = match error {
            ControlError::NotRunning(_) | ControlError::Ending => StatusCode::CONFLICT,
            ControlError::Exec(_) => StatusCode::BAD_REQUEST,
            ControlError::Signal { .. } => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, error.to_string())
    }
}

/// Answers once the old runs have ended.
pub(super) async fn restart(
    State(node): State<Arc<Shared>>,
    Path(id): Path<String>,
    body: Bytes,
) -> Result<Json<Value>, Failure> {
    let RestartRequest { task_name, all_tasks } = decode(&body)?;
    let allocation = find(&node, &id).await?;
    match (task_name.as_str(), all_tasks) {
        ("", true) => {
            allocation.restart_tasks(|_, _| true, "User requested all tasks to restart").await?;
        }
        ("", false) => {
            // What has yet to start will start afresh anyway.
            if allocation.progress.borrow().status.client != ClientStatus::Pending {
                require_running(&allocation)?;
            }
            let reason = "User requested running tasks to restart";
            allocation.restart_tasks(|_, phase| phase == TaskPhase::Running, reason).await?;
        }
        (name, false) => {
            let task = task_named(&allocation, name)?;
            allocation.restart_task(&task, "User requested task to restart").await?;
        }
        (_, true) => return Err(bad_request("give TaskName or AllTasks, not both")),
    }
    allocation.restarts_made().await;
    Ok(Json(json!({})))
}

pub(super) async fn signal(
    State(node): State<Arc<Shared>>,
    Path(id): Path<String>,
    body: Bytes,
) -> Result<Json<Value>, Failure> {
    let SignalRequest { task, signal } = decode(&body)?;
    let signal = parse_signal(&signal)?;
    let allocation = find(&node, &id).await?;
    let tasks = match task.as_str() {
        "" => own_running_tasks(&allocation)?,
        name => vec![task_named(&allocation, name)?],
    };
    let reason = format!("Task being sent signal {signal}");
    for name in &tasks {
        match allocation.signal_task(name, signal, &reason).await {
            // The end of one task may have ended another.
            Err(ControlError::NotRunning(_)) if tasks.len() > 1 => {}
            outcome => outcome?,
        }
    }
    Ok(Json(json!({})))
}

/// Those that the job names. A signal that makes one reload, or dump its threads, would end a proxy.
fn own_running_tasks(allocation: &Allocation) -> Result<Vec<TaskName>, Failure> {
    let mut tasks = allocation.running_tasks();
    tasks.retain(|name| !allocation.is_proxy(name));
    if tasks.is_empty() { Err(nothing_runs(allocation)) } else { Ok(tasks) }
}

fn require_running(allocation: &Allocation) -> Result<(), Failure> {
    if allocation.running_tasks().is_empty() { Err(nothing_runs(allocation)) } else { Ok(()) }
}

fn nothing_runs(allocation: &Allocation) -> Failure {
    let status = allocation.progress.borrow().status.client.word();
    (StatusCode::CONFLICT, format!("none of its tasks is running: the allocation is {status}"))
}

fn parse_signal(name: &str) -> Result<Signal, Failure> {
    let found = if name.is_empty() { Some(Signal::KILL) } else { Signal::from_name(name) };
    found.ok_or_else(|| {
        let prefixed = Signal::from_name(&format!("SIG{name}"));
        let hint = (prefixed.map(|meant| format!("Did you mean \"{meant}\"?")))
            .or_else(|| diagnostic::did_you_mean(name, Signal::names()))
            .unwrap_or_else(|| "Give a name such as SIGHUP".to_owned());
        bad_request(format!("unknown signal {name:?}. {hint}"))
    })
}

fn decode<T: DeserializeOwned + Default>(body: &[u8]) -> Result<T, Failure> {
    if body.trim_ascii().is_empty() {
        return Ok(T::default());
    }
    serde_json::from_slice(body)
        .map_err(|cause| bad_request(format!("cannot read the body: {cause}")))
}
