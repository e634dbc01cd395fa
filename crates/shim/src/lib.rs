//! Supervises one task process. Internal to Bowline.
//!
//! A shim is this same program, started under another name by [`RunDir::prepare_shim`]. It
//! isolates the task, keeps its logs, stops it on request and records how it ended, all without
//! the agent.

mod control;
mod docker;
mod handshake;
mod launch;
mod logs;
mod name_files;
mod process;
pub mod protocol;
mod run_dir;
pub mod spec;
mod supervisor;
mod task;
mod visit;

use std::env;
use std::process::ExitCode;

pub use run_dir::{Error, RunDir, State};
pub use visit::Visit;

const PROGRAM_NAME: &str = "bowline-shim";

/// Runs the shim, or a visit, if this process was started as one. Call it first thing in `main`.
pub fn dispatch() -> Option<ExitCode> {
    match env::args_os().next()?.to_str()? {
        PROGRAM_NAME => Some(launch::main()),
        visit::PROGRAM_NAME => Some(visit::main()),
        _ => None,
    }
}
