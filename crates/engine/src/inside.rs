//! Looks inside a running container: other commands, and what it uses.

use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;

use serde::Deserialize;
use serde_json::json;

use crate::containers::{Created, path};
use crate::{Engine, Error};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Exec {
    pub pid: i32,
    /// `None` until it has ended.
    pub exit_code: Option<i32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Stats {
    pub cpu_stats: CpuStats,
    pub memory_stats: MemoryStats,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct CpuStats {
    pub cpu_usage: CpuUsage,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct CpuUsage {
    /// In nanoseconds.
    pub total_usage: u64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct MemoryStats {
    pub usage: Option<u64>,
    /// The cgroup's `memory.stat`.
    pub stats: BTreeMap<String, u64>,
}

impl Engine {
    /// Starts a command. Gives its id, and a connection that takes its input and carries its output.
    pub fn exec(
        &self,
        container: &str,
        command: &[String],
        terminal: bool,
    ) -> Result<(String, UnixStream), Error> {
        let body = json!({
            "Cmd": command,
            "Tty": terminal,
            "AttachStdin": true,
            "AttachStdout": true,
            "AttachStderr": true,
        });
        let Created { id } =
            self.decode(self.request("POST", &path(container, "/exec")).send_json(&body)?)?;
        let streams = self
            .request("POST", &format!("/exec/{id}/start"))
            .send_json(&json!({"Tty": terminal}))?;
        Ok((id, streams))
    }

    pub fn resize_exec(&self, id: &str, rows: u16, columns: u16) -> Result<(), Error> {
        self.request("POST", &format!("/exec/{id}/resize?h={rows}&w={columns}")).send().map(drop)
    }

    pub fn inspect_exec(&self, id: &str) -> Result<Exec, Error> {
        self.get(&format!("/exec/{id}/json"))
    }

    /// Docker 20.10 takes up to a second over it.
    pub fn stats(&self, container: &str) -> Result<Stats, Error> {
        self.get(&path(container, "/stats?stream=0&one-shot=1"))
    }
}
