//! The node's DNS server. Internal to Bowline.
//!
//! It is this same program, started under another name by a [`Keeper`]. It answers from a [`Zone`]
//! in a file, and so needs no agent.

mod answer;
mod clients;
mod forward;
mod handover;
mod keeper;
mod pending;
mod process;
mod serve;
mod sockets;
mod stream;
mod wire;
mod zone;

use std::env;
use std::process::ExitCode;

pub use keeper::{Keeper, Settings};
pub use zone::{Instance, Zone};

const PROGRAM_NAME: &str = "bowline-dns";
/// Where resolvers send their queries.
const PORT: u16 = 53;

/// Runs the server, if this process was started as one. Call it first thing in `main`.
pub fn dispatch() -> Option<ExitCode> {
    (env::args_os().next()? == PROGRAM_NAME).then(process::main)
}
