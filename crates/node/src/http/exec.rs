//! `GET /v1/client/allocation/:id/exec` and `/v1/job/:id/action`, which become websockets.

use std::sync::Arc;
use std::time::Duration;

use api::view::{ExecData, ExecFrame, ExecResult};
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use drivers::{Input, Output, Session};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::{Failure, bad_request, find, task_named};
use crate::Shared;
use crate::allocation::Allocation;

const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// How often a silent command's caller is checked for, and proxies are shown that it lives.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// How long the caller gets to hang up after the last message.
const FAREWELL: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
pub(super) struct OfExec {
    task: String,
    /// A JSON list.
    command: String,
    #[serde(default)]
    tty: bool,
}

#[derive(Deserialize)]
pub(super) struct OfAction {
    #[serde(rename = "allocID")]
    allocation: String,
    task: String,
    action: String,
    #[serde(default)]
    tty: bool,
}

pub(super) async fn exec(
    State(node): State<Arc<Shared>>,
    Path(id): Path<String>,
    Query(OfExec { task, command, tty }): Query<OfExec>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Failure> {
    let words: Vec<String> = serde_json::from_str(&command).unwrap_or_default();
    let malformed = || bad_request(r#"`command` must be a JSON list, such as ["ls", "-l"]"#);
    let (program, args) = words.split_first().ok_or_else(malformed)?;
    let allocation = find_open(&node, &id).await?;
    let task = task_named(&allocation, &task)?;
    Ok(serve(upgrade, allocation.exec_in(&task, (program.clone(), args.to_vec()), tty).await?))
}

pub(super) async fn action(
    State(node): State<Arc<Shared>>,
    Path(job): Path<String>,
    Query(OfAction { allocation: id, task, action, tty }): Query<OfAction>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Failure> {
    let allocation = find_open(&node, &id).await?;
    let spec = allocation.wanted.borrow().spec.clone();
    if spec.replace.job_id.as_str() != job {
        return Err(bad_request(format!("the allocation {id} is not of the job {job:?}")));
    }
    let task = task_named(&allocation, &task)?;
    let actions = &spec.in_place[&task].actions;
    let Some(found) = actions.iter().find(|known| known.name == action) else {
        let names: Vec<_> = actions.iter().map(|known| known.name.as_str()).collect();
        let why = format!("task {:?} has no action {action:?}; it has {names:?}", task.as_str());
        return Err((StatusCode::NOT_FOUND, why));
    };
    let command = (found.command.clone(), found.args.clone());
    Ok(serve(upgrade, allocation.exec_in(&task, command, tty).await?))
}

async fn find_open(node: &Shared, id: &str) -> Result<Arc<Allocation>, Failure> {
    if node.settings.client.disable_remote_exec {
        let why = "this node runs no commands on request: its agent sets disable_remote_exec";
        return Err((StatusCode::FORBIDDEN, why.to_owned()));
    }
    find(node, id).await
}

fn serve(upgrade: WebSocketUpgrade, session: Session) -> Response {
    let upgrade = upgrade.max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES);
    upgrade.on_upgrade(|socket| converse(socket, session))
}

async fn converse(socket: WebSocket, Session { input, output }: Session) {
    let (mut to_caller, mut from_caller) = socket.split();
    let outcome = tokio::select! {
        outcome = pass_input(&mut from_caller, input) => outcome,
        outcome = pass_output(output, &mut to_caller) => outcome,
    };
    let code = if outcome.is_ok() { close_code::NORMAL } else { close_code::ERROR };
    let close = CloseFrame { code, reason: outcome.err().unwrap_or_default().into() };
    let farewell = async {
        let _ = to_caller.send(Message::Close(Some(close))).await;
        // Closing with input unread would reset the connection, and could lose the exit code.
        while let Some(Ok(_)) = from_caller.next().await {}
    };
    let _ = timeout(FAREWELL, farewell).await;
}

async fn pass_input(
    from_caller: &mut SplitStream<WebSocket>,
    input: mpsc::Sender<Input>,
) -> Result<(), &'static str> {
    while let Some(message) = from_caller.next().await {
        let message = message.map_err(|_| "a message is malformed, or larger than 1 MiB")?;
        if !matches!(message, Message::Text(_) | Message::Binary(_)) {
            continue;
        }
        let frame: ExecFrame = serde_json::from_slice(&message.into_data())
            .map_err(|_| "a message is not the JSON of an exec frame")?;
        let ExecData { data, close } = frame.stdin.unwrap_or_default();
        let inputs = [
            frame.tty_size.map(|size| Input::Resize { rows: size.height, columns: size.width }),
            (!data.is_empty()).then_some(Input::Bytes(data)),
            close.then_some(Input::End),
        ];
        for each in inputs.into_iter().flatten() {
            // It fails once the command has ended, whose last output is still to be sent.
            let _ = input.send(each).await;
        }
    }
    Ok(())
}

async fn pass_output(
    mut output: mpsc::Receiver<Output>,
    to_caller: &mut SplitSink<WebSocket, Message>,
) -> Result<(), &'static str> {
    const GONE: &str = "the caller has gone";
    let stdout = |data| text(&ExecFrame { stdout: Some(data), ..ExecFrame::default() });
    let stderr = |data| text(&ExecFrame { stderr: Some(data), ..ExecFrame::default() });
    let exit_code = loop {
        let message = match timeout(HEARTBEAT, output.recv()).await {
            Ok(Some(Output::Stdout(bytes))) => stdout(ExecData::of(bytes)),
            Ok(Some(Output::Stderr(bytes))) => stderr(ExecData::of(bytes)),
            Ok(Some(Output::Exited(code))) => break code,
            Ok(None) => return Err("the agent lost track of the command"),
            Err(_) => Message::Ping(Default::default()),
        };
        to_caller.send(message).await.map_err(|_| GONE)?;
    };
    let end =
        ExecFrame { exited: true, result: Some(ExecResult { exit_code }), ..ExecFrame::default() };
    for message in [stdout(ExecData::END), stderr(ExecData::END), text(&end)] {
        to_caller.send(message).await.map_err(|_| GONE)?;
    }
    Ok(())
}

fn text(frame: &ExecFrame) -> Message {
    Message::text(serde_json::to_string(frame).unwrap_or_default())
}
