//! What a shim writes and what it is told, as JSON, one message to a line.
//!
//! A shim outlives upgrades, so these only ever grow: a new field needs a default, and a new
//! request needs a new [`VERSION`], by which the agent knows which shims understand it.

use std::time::{SystemTime, UNIX_EPOCH};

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
}

/// The `exit` file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exited {
    pub version: u32,
    pub status: Status,
    pub oom: bool,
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
    /// Signals the main process, and kills the task if it has not ended in time.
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
    use super::*;

    #[test]
    fn version_one_requests_keep_their_spelling() {
        let stop = Request::Stop { signal: 2, timeout_ms: 5000 };
        assert_eq!(line(&stop).unwrap(), b"{\"stop\":{\"signal\":2,\"timeout_ms\":5000}}\n");
        let limits = Request::LogLimits(LogLimits { max_files: 3, max_file_bytes: 9 });
        let spelling = b"{\"log_limits\":{\"max_files\":3,\"max_file_bytes\":9}}\n";
        assert_eq!(line(&limits).unwrap(), spelling);
    }

    #[test]
    fn version_one_records_are_read() {
        let greeting = r#"{"started":{"version":1,"pid":7,"unix_nanos":8,"boot_id":"b",
            "start_ticks":9,"cgroups":["/sys/fs/cgroup/nomad.slice/a.web.scope"]}}"#;
        let greeting = serde_json::from_str(greeting).unwrap();
        assert!(matches!(greeting, Greeting::Started(Started { pid: 7, .. })));
        let exit = r#"{"version":1,"status":{"signal":9},"oom":true,"unix_nanos":8,"dropped_log_bytes":0}"#;
        assert_eq!(serde_json::from_str::<Exited>(exit).unwrap().status, Status::Signal(9));
    }
}
