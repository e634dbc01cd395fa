//! A task's `template` block.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Signal, TaskName, Text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    pub source: TemplateSource,
    pub destination: Text,
    pub delimiters: [String; 2],
    pub error_on_missing_key: bool,
    /// Its lines are also the task's environment variables.
    pub env: bool,
    pub perms: u32,
    /// `None` is the agent's own.
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    /// It is not rendered again when what it read changes.
    pub once: bool,
    pub wait: Option<Wait>,
    /// The longest random pause before `on_change`.
    pub splay: Duration,
    pub on_change: OnChange,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TemplateSource {
    Data(String),
    File(Text),
}

/// Render once nothing has changed for `min`, or `max` after the first change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    pub min: Duration,
    pub max: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnChange {
    Noop,
    Restart,
    Signal(Signal),
    Script(ChangeScript),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeScript {
    pub command: Text,
    pub args: Vec<Text>,
    pub timeout: Duration,
    pub fail_on_error: bool,
}

/// A path that a template reads or writes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskPath {
    /// Below the group's shared folder, and not the task's own.
    pub is_shared: bool,
    /// At least one, and none is `.` or `..`.
    pub parts: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a file in the task's own directory, nor in the group's shared one")]
pub struct OutsideTask(String);

impl TaskPath {
    /// `path` starts at the task's directory, even if it is absolute.
    pub fn new(task: &TaskName, path: &str) -> Result<Self, OutsideTask> {
        let outside = || OutsideTask(path.to_owned());
        let mut parts = vec![task.as_str()];
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop().ok_or_else(outside)?,
                _ => parts.push(part),
            }
        }
        match &parts[..] {
            [top, below @ ..] if ["alloc", task.as_str()].contains(top) && !below.is_empty() => {
                let parts = below.iter().map(|part| (*part).to_owned()).collect();
                Ok(Self { is_shared: *top == "alloc", parts })
            }
            _ => Err(outside()),
        }
    }
}
