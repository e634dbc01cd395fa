//! What to say of a task that ended when it should have gone on.

use api::view::{AllocationStub, TaskEvent};
use model::{EventKind, Word};

use crate::alloc::logs::{Log, Stream};
use crate::client::Client;

const LINES: u64 = 10;

/// Lines to follow the event's own, each indented: the task's last words, and the likely mistake.
pub(super) fn details(
    client: &Client,
    alloc: &AllocationStub,
    task: &str,
    event: &TaskEvent,
) -> String {
    // A task that never ran has no log, and its event has the cause.
    if event.r#type != EventKind::Terminated.word() {
        return String::new();
    }
    let read = |stream| Log { client, alloc: &alloc.id, task, stream }.last_lines(LINES);
    let last = read(Stream::Stderr)
        .and_then(|lines| if lines.is_empty() { read(Stream::Stdout) } else { Ok(lines) });
    let mut text = match last {
        Ok(lines) if lines.is_empty() => "\n  It printed nothing.".to_owned(),
        Ok(lines) => {
            String::from_utf8_lossy(&lines).lines().map(|it| format!("\n  | {it}")).collect()
        }
        Err(cause) => format!("\n  Its output cannot be read: {cause:#}"),
    };
    if !has_failed(event) {
        text += "\n  It must keep running, in the foreground. For work that ends, set type = \"batch\".";
    }
    text
}

pub(super) fn has_failed(event: &TaskEvent) -> bool {
    event.exit_code != 0 || event.signal != 0
}
