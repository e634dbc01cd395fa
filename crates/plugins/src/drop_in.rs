//! The plugins as executables, for other runtimes.

use std::env;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use crate::{Host, runtime};

/// The release of the reference plugins whose keys and defaults these follow.
pub const REFERENCE_VERSION: &str = "1.9.1";

fn standalone() -> cni::Runtime {
    runtime(&Arc::new(Host::drop_in()))
}

/// The names that the program answers to as a plugin.
pub fn kinds() -> Vec<String> {
    standalone().built_in().map(str::to_owned).collect()
}

/// Serves one call, if the program was started under a plugin's name. Call it before any thread
/// starts.
pub fn dispatch() -> Option<ExitCode> {
    let program = env::args_os().next()?;
    let kind = Path::new(&program).file_name()?.to_str()?;
    let runtime = standalone();
    runtime.built_in().find(|known| *known == kind)?;
    // Nomad takes the first version that it finds.
    let own = env!("CARGO_PKG_VERSION");
    let banner = format!("CNI {kind} plugin v{REFERENCE_VERSION} (Bowline v{own})");
    let serve = || cni::serve(&runtime, kind, &banner);

    let deletes = env::var_os("CNI_COMMAND").is_some_and(|command| command == "DEL");
    if !deletes || kind == "loopback" {
        return Some(serve());
    }
    let status = linux::linger::in_child(|| u8::from(serve() != ExitCode::SUCCESS));
    Some(status.into())
}
