//! The service mesh's proxy and certificates. Internal to Bowline.
//!
//! A proxy is this same program. All that it knows is one file, its [`Snapshot`], so it needs no
//! agent. It outlives upgrades: only ever add to that file, and to what proxies say to each other.

mod admission;
mod authority;
mod buffer;
mod expose;
mod inbound;
mod log;
mod outbound;
mod process;
mod relay;
mod security;
mod snapshot;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

pub use authority::{Authority, Key};
pub use snapshot::{
    Callers, Credentials, Endpoint, Exposed, Folder, Inbound, Listeners, Snapshot, Upstream,
};

/// The first argument of a proxy.
pub const PROXY_ARGUMENT: &str = "bowline-proxy";
/// Names a proxy's [`Folder`].
pub const FOLDER_VARIABLE: &str = "BOWLINE_PROXY_FOLDER";

/// Runs a proxy, if this process was started as one.
pub fn dispatch() -> Option<ExitCode> {
    env::args_os().nth(1).filter(|argument| argument == PROXY_ARGUMENT)?;
    let folder = Folder(PathBuf::from(env::var_os(FOLDER_VARIABLE)?));
    Some(process::run(&folder).map_or_else(
        |error| {
            log::line(format_args!("{error}"));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}
