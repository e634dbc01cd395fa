//! A task's place in its group, and the commands that may be run in it.

use serde::{Deserialize, Serialize};

/// A task with none is a main task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lifecycle {
    pub hook: Hook,
    /// Runs, and is restarted, for as long as the main tasks do. Never with `Poststop`.
    pub sidecar: bool,
}

crate::words! {
    Hook { Prestart = "prestart", Poststart = "poststart", Poststop = "poststop" }
}

/// A command with a name, for `job action`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Action {
    pub name: String,
    pub command: String,
    pub args: Vec<String>,
}
