//! Machines that are drained, go away and come back.

mod alone;
mod commands;

use serde_json::Value;

use crate::harness::story::WAITS;
use crate::harness::{Agent, shell_job};

fn system_job(id: &str, script: &str) -> String {
    shell_job(id, "", script).replacen('{', "{\n  type = \"system\"", 1)
}

/// A service that says its pid, with this in its `disconnect` block.
fn with_disconnect(id: &str, lines: &[&str]) -> String {
    shell_job(id, &format!("disconnect {{\n{}\n}}", lines.join("\n")), WAITS)
}

impl Agent<'_> {
    #[track_caller]
    fn node(&self, id: &str) -> Value {
        self.get(&format!("/v1/node/{id}"))
    }
}
