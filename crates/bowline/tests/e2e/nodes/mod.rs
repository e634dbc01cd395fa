//! Machines that are drained, go away and come back.

mod alone;
mod away;
mod commands;
mod moves;

use serde_json::Value;
use testkit::{Host, wait_until};

use crate::harness::cluster::{Machine, client_of};
use crate::harness::story::WAITS;
use crate::harness::{Agent, shell_job};

/// Machine 1, which runs no tasks. `more` is more text for its `server` block.
fn server<'a>(host: &'a Host, more: &str) -> Machine<'a> {
    Machine::start(host, 1, &format!("server {{\nenabled = true\n{more}\n}}"))
}

fn client(host: &Host, number: u8) -> Machine<'_> {
    Machine::start(host, number, &client_of(&[1]))
}

/// A script whose process can be told from others by its number.
fn sleeper(number: u8) -> String {
    format!("exec sleep 600.{number}")
}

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

    #[track_caller]
    fn await_node(&self, id: &str, status: &str) {
        wait_until(&format!("the node to be {status}"), || self.node(id)["Status"] == status);
    }
}
