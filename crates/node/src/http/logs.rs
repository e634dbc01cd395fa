//! `GET /v1/client/fs/logs/:id`.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use api::view::LogFrame;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::stream::try_unfold;
use model::{TaskPhase, TaskState};
use serde::Deserialize;
use tokio::sync::watch;

use super::log_files::{LogReader, Position};
use super::{Failure, find, internal};
use crate::record::Progress;
use crate::{Shared, blocking};

/// How often an idle stream shows that it is alive.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
pub(super) struct Parameters {
    task: String,
    r#type: String,
    #[serde(default)]
    follow: bool,
    #[serde(default)]
    plain: bool,
    #[serde(default)]
    origin: Origin,
    #[serde(default)]
    offset: u64,
    /// Our own: start this many lines before the end, whatever `origin` and `offset` say.
    lines: Option<u64>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Origin {
    #[default]
    #[serde(alias = "")]
    Start,
    End,
}

pub(super) async fn stream(
    State(node): State<Arc<Shared>>,
    Path(id): Path<String>,
    Query(parameters): Query<Parameters>,
) -> Result<Response, Failure> {
    let Parameters { task, r#type, follow, plain, origin, offset, lines } = parameters;
    let refuse = |status, why| Err((status, why));
    if !["stdout", "stderr"].contains(&r#type.as_str()) {
        return refuse(StatusCode::BAD_REQUEST, "the log type must be stdout or stderr".to_owned());
    }
    let allocation = find(&node, &id).await?;
    let spec = allocation.wanted.borrow().spec.clone();
    let Some(shape) = spec.replace.tasks.get(task.as_str()) else {
        return refuse(StatusCode::BAD_REQUEST, format!("unknown task name {task:?}"));
    };
    let progress = allocation.progress.subscribe();
    if shape.logs_disabled {
        return refuse(
            StatusCode::NOT_FOUND,
            format!("task {task:?} has `logs {{ disabled = true }}`"),
        );
    } else if !follow && !is(&progress.borrow(), &task, has_run) {
        return refuse(
            StatusCode::NOT_FOUND,
            format!("task {task:?} not started yet. No logs available"),
        );
    }

    let mut reader = LogReader::new(allocation.dir.clone(), &task, &r#type);
    let seek = move || {
        let end = match lines {
            Some(count) => reader.seek_lines(count),
            None => reader.seek(offset, origin == Origin::End),
        };
        end.map(|end| (reader, end))
    };
    let (reader, end) = blocking(seek).await.map_err(internal)?;
    let log_dir = allocation.dir.log_dir();
    let end = (!follow).then_some(end);
    let tail = Tail { node, task, log_dir, progress, changes: None, end, plain };
    let body = Body::from_stream(try_unfold((tail, reader), |(tail, reader)| tail.next(reader)));
    let kind = if plain { "text/plain; charset=utf-8" } else { "application/json" };
    Ok(([(CONTENT_TYPE, kind)], body).into_response())
}

fn is(progress: &Progress, task: &str, holds: impl Fn(&TaskState) -> bool) -> bool {
    progress.status.tasks.get(task).is_some_and(holds)
}

fn has_run(task: &TaskState) -> bool {
    task.started.is_some()
}

struct Tail {
    node: Arc<Shared>,
    task: String,
    log_dir: std::path::PathBuf,
    progress: watch::Receiver<Progress>,
    changes: Option<watch::Receiver<()>>,
    /// Where to stop; `None` follows until the task is dead for good.
    end: Option<Position>,
    plain: bool,
}

impl Tail {
    async fn next(
        mut self,
        mut reader: LogReader,
    ) -> io::Result<Option<(Vec<u8>, (Self, LogReader))>> {
        while self.end.is_none_or(|end| reader.position < end) {
            // Both are looked at before reading, so that nothing written later is missed.
            let is_dead = is(&self.progress.borrow_and_update(), &self.task, |task| {
                task.phase == TaskPhase::Dead
            });
            let is_last = is_dead || self.end.is_some();
            if !is_last && self.changes.is_none() {
                // The directory appears with the task, which is news of its own.
                self.changes = self.node.changes.watch(&self.log_dir).ok();
            }
            let bytes;
            (bytes, reader) = blocking(move || reader.read().map(|bytes| (bytes, reader))).await?;
            let piece = if !bytes.is_empty() {
                self.frame(bytes, &reader)?
            } else if is_last {
                break;
            } else if self.wait_for_news().await || self.plain {
                continue;
            } else {
                b"{}".to_vec()
            };
            return Ok(Some((piece, (self, reader))));
        }
        Ok(None)
    }

    fn frame(&self, bytes: Vec<u8>, reader: &LogReader) -> io::Result<Vec<u8>> {
        if self.plain {
            return Ok(bytes);
        }
        let file = format!("alloc/logs/{}", reader.file_name());
        Ok(serde_json::to_vec(&LogFrame::new(file, &bytes, reader.position.offset))?)
    }

    /// False if it is time for a heartbeat instead.
    async fn wait_for_news(&mut self) -> bool {
        let written = async { Some(self.changes.as_mut()?.changed().await) };
        let is_unwatched = tokio::select! {
            Some(written) = written => written.is_err(),
            Ok(()) = self.progress.changed() => false,
            () = tokio::time::sleep(HEARTBEAT) => return false,
        };
        self.changes.take_if(|_| is_unwatched);
        true
    }
}
