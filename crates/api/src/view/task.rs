//! A task's state, events and output.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use model::{EventKind, Timestamp, Word};

use super::{UnixNanos, unix_nanos};

super::views! {
    struct TaskState {
        /// `pending`, `running` or `dead`.
        state: String,
        failed: bool,
        restarts: u32,
        last_restart: Option<Timestamp>,
        started_at: Option<Timestamp>,
        finished_at: Option<Timestamp>,
        /// Oldest first.
        events: Vec<TaskEvent>,
    }

    struct TaskEvent {
        r#type: String,
        time: UnixNanos,
        display_message: String,
        details: BTreeMap<String, String>,
        exit_code: i32,
        signal: i32,
    }

    /// One piece of a log stream. The default, written `{}`, is a heartbeat.
    struct LogFrame {
        /// In base64.
        #[serde(skip_serializing_if = "String::is_empty")]
        data: String,
        #[serde(skip_serializing_if = "String::is_empty")]
        file: String,
        /// Where in `file` the data ends.
        #[serde(skip_serializing_if = "Option::is_none")]
        offset: Option<u64>,
        /// `file truncated` or `file deleted`.
        #[serde(skip_serializing_if = "String::is_empty")]
        file_event: String,
    }

    /// A socket that waits for callers inside an allocation's network namespace.
    struct Listener {
        /// `tcp` or `udp`.
        protocol: String,
        address: String,
        port: u16,
    }
}

impl TaskState {
    /// Whether it has ever run.
    pub fn has_started(&self) -> bool {
        self.started_at.is_some_and(|time| time.as_second() > 0)
            || self.events.iter().any(|event| event.r#type == EventKind::Started.word())
    }
}

impl From<&model::TaskState> for TaskState {
    fn from(task: &model::TaskState) -> Self {
        Self {
            state: task.phase.to_string(),
            failed: task.failed,
            restarts: task.restarts,
            last_restart: task.last_restart,
            started_at: task.started,
            finished_at: task.finished,
            events: task.events.iter().map(TaskEvent::from).collect(),
        }
    }
}

impl From<&model::TaskEvent> for TaskEvent {
    fn from(event: &model::TaskEvent) -> Self {
        let mut view = Self {
            r#type: event.kind.to_string(),
            time: unix_nanos(event.time),
            display_message: event.message.clone(),
            ..Self::default()
        };
        if let Some(exit) = event.exit {
            view.exit_code = exit.code;
            view.signal = exit.signal.unwrap_or(0);
            view.details = BTreeMap::from([
                ("exit_code".into(), view.exit_code.to_string()),
                ("signal".into(), view.signal.to_string()),
                ("oom_killed".into(), exit.oom_killed.to_string()),
            ]);
        }
        view
    }
}

impl LogFrame {
    /// `file` is such as `alloc/logs/web.stdout.0`, and `end` is the offset just after `bytes`.
    pub fn new(file: impl Into<String>, bytes: &[u8], end: u64) -> Self {
        Self {
            data: BASE64_STANDARD.encode(bytes),
            file: file.into(),
            offset: Some(end),
            ..Self::default()
        }
    }

    pub fn event(file: &str, event: &str) -> Self {
        Self { file: file.to_owned(), file_event: event.to_owned(), ..Self::default() }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, base64::DecodeError> {
        BASE64_STANDARD.decode(&self.data)
    }
}
