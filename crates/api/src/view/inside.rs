//! Looking inside an allocation: commands, files, and use of CPU and memory.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use model::Timestamp;
use serde::{Deserialize, Serialize};

use super::UnixNanos;

/// One websocket message of `alloc exec`, in either direction. `{}` is a heartbeat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExecFrame {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<ExecData>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tty_size: Option<TerminalSize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout: Option<ExecData>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<ExecData>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exited: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<ExecResult>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExecData {
    #[serde(with = "in_base64", skip_serializing_if = "Vec::is_empty")]
    pub data: Vec<u8>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub close: bool,
}

impl ExecData {
    pub const END: Self = Self { data: Vec::new(), close: true };

    pub fn of(data: Vec<u8>) -> Self {
        Self { data, close: false }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TerminalSize {
    pub height: u16,
    pub width: u16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExecResult {
    pub exit_code: i32,
}

mod in_base64 {
    use serde::{Deserializer, Serializer};

    use super::*;

    pub(super) fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        let text = Option::<String>::deserialize(from)?.unwrap_or_default();
        BASE64_STANDARD.decode(text).map_err(serde::de::Error::custom)
    }
}

super::views! {
    /// An entry of `GET /v1/job/:id/actions`.
    struct JobAction {
        name: String,
        command: String,
        args: Vec<String>,
        task_name: String,
        task_group_name: String,
    }

    /// `GET /v1/client/fs/stat/:id`, and an entry of `ls`.
    struct FileInfo {
        name: String,
        is_dir: bool,
        size: u64,
        /// Such as `-rw-r--r--`.
        file_mode: String,
        mod_time: Timestamp,
    }

    /// `GET /v1/client/allocation/:id/stats`.
    struct AllocStats {
        /// Of its tasks together.
        resource_usage: ResourceUsage,
        /// Those that are running.
        tasks: BTreeMap<String, TaskStats>,
        timestamp: UnixNanos,
    }

    struct TaskStats {
        resource_usage: ResourceUsage,
        timestamp: UnixNanos,
    }

    struct ResourceUsage {
        cpu_stats: CpuStats,
        memory_stats: MemoryStats,
    }

    struct CpuStats {
        /// Of one core.
        percent: f64,
        /// In MHz.
        total_ticks: f64,
        /// The names of the figures that are known.
        measured: Vec<String>,
    }

    /// In bytes.
    struct MemoryStats {
        rss as "RSS": u64,
        cache: u64,
        /// What counts against the task's limit.
        usage: u64,
        measured: Vec<String>,
    }
}
