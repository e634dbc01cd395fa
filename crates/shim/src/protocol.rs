//! What a shim writes and what it is told, as JSON, one message to a line.
//!
//! A shim outlives upgrades, so these only ever grow: a new field needs a default, and a new
//! request needs a new [`VERSION`], by which the agent knows which shims understand it.

use std::time::{SystemTime, UNIX_EPOCH};

use engine::Engine;
use linux::cgroup::Group;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

/// The `started` file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Started {
    pub version: u32,
    pub pid: i32,
    pub unix_nanos: u64,
    pub(crate) boot_id: String,
    pub(crate) start_ticks: Option<u64>,
    pub(crate) cgroups: Group,
    #[serde(default)]
    pub(crate) shim_pid: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub docker: Option<InDocker>,
}

/// The container that a run is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InDocker {
    pub engine: Engine,
    pub id: String,
    /// The image's `STOPSIGNAL`.
    pub stop_signal: Option<String>,
    /// On Docker's own networks, each with its network's name.
    #[serde(default)]
    pub addresses: Vec<(String, std::net::IpAddr)>,
}

/// The `exit` file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exited {
    pub version: u32,
    pub status: Status,
    pub oom: bool,
    /// Whether it had been asked to stop.
    #[serde(default)]
    pub stopped: bool,
    pub unix_nanos: u64,
    pub dropped_log_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Code(i32),
    Signal(i32),
    /// The shim died before the task's end was recorded.
    Unknown,
}

/// What a shim says to each connection. It says nothing more, and closes it only by ending.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Greeting {
    Started(Started),
    /// The task never ran.
    Failed {
        message: String,
        permanent: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Signals the main process, and kills the task if it has not ended in time. A second
    /// request can only bring that deadline closer.
    Stop {
        signal: i32,
        timeout_ms: u64,
    },
    LogLimits(LogLimits),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLimits {
    pub max_files: u64,
    pub max_file_bytes: u64,
}

/// A message as it is sent.
pub fn line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec(message)?;
    bytes.push(b'\n');
    Ok(bytes)
}

pub(crate) fn now() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    u64::try_from(elapsed.as_nanos()).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;

    use super::*;

    /// Every line must be understood, and be spelt the same when it is written again.
    fn reads_whole<T: Serialize + DeserializeOwned>(fixture: &str) {
        for text in fixture.lines() {
            let again = line(&serde_json::from_str::<T>(text).unwrap()).unwrap();
            assert_eq!(String::from_utf8(again).unwrap().trim(), text);
        }
    }

    #[test]
    fn the_files_and_messages_of_version_one_are_read_whole() {
        reads_whole::<Started>(include_str!("../fixtures/v1/started.jsonl"));
        reads_whole::<Exited>(include_str!("../fixtures/v1/exit.jsonl"));
        reads_whole::<Greeting>(include_str!("../fixtures/v1/greetings.jsonl"));
        reads_whole::<Request>(include_str!("../fixtures/v1/requests.jsonl"));
    }
}
