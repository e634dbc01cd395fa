//! Copies a container's output, and waits for its end.

use std::os::unix::net::UnixStream;
use std::sync::PoisonError;
use std::thread::sleep;
use std::time::Duration;

use engine::Frames;
use rustix::buffer::spare_capacity;
use rustix::io::{read, retry_on_intr};

use super::{Logs, RETRY};
use crate::protocol;
use crate::spec::DockerSpec;

#[derive(Clone, Copy)]
pub(super) struct End {
    pub code: i32,
    pub saw_oom_kill: bool,
}

/// `None` if someone removed the container unseen. While Docker does not answer, it counts as running.
pub(super) fn to_its_end(
    spec: &DockerSpec,
    mut output: Option<UnixStream>,
    logs: &Logs,
) -> Option<End> {
    let DockerSpec { engine, id, .. } = spec;
    let mut copied_until = None;
    loop {
        if let Some(output) = output {
            copy(&output, Frames::new(spec.tty), logs);
            copied_until = Some(Duration::from_nanos(protocol::now()));
        }
        // A daemon that is going down may end the wait, and leave the container running.
        match engine.wait(id).and_then(|code| Ok((code, engine.inspect(id)?))) {
            Ok((code, None)) => return code.map(|code| End { code, saw_oom_kill: false }),
            Ok((Some(code), Some(found))) if !found.state.running => {
                return Some(End { code, saw_oom_kill: found.state.oom_killed });
            }
            _ => {}
        }
        // What it wrote meanwhile is stamped by the next daemon, and so comes after that time.
        output = loop {
            sleep(RETRY);
            match copied_until.map(|since| engine.logs(id, since)) {
                Some(Err(error)) if error.is_unreachable() => {}
                answer => break answer.and_then(Result::ok),
            }
        };
    }
}

fn copy(output: &UnixStream, mut frames: Frames, logs: &Logs) {
    // Pages of this that are never filled cost no memory.
    let mut buffer = Vec::with_capacity(64 * 1024);
    while let Ok(1..) = retry_on_intr(|| read(output, spare_capacity(&mut buffer))) {
        let mut logs = logs.lock().unwrap_or_else(PoisonError::into_inner);
        frames.split(&buffer, |channel, bytes| logs[channel as usize].write(bytes));
        buffer.clear();
    }
}
