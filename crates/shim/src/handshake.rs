//! How a shim or a visit learns what to run, and whether its child could run it.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;

/// Why a task never ran.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Failure {
    pub(crate) message: String,
    /// Whether the same job would fail the same way again.
    pub(crate) permanent: bool,
}

impl Failure {
    pub(crate) fn passing(error: impl Display) -> Self {
        Self { message: error.to_string(), permanent: false }
    }
}

pub(crate) fn cannot(action: &str) -> impl FnOnce(io::Error) -> Failure {
    move |cause| Failure::passing(format_args!("the shim cannot {action}: {cause}"))
}

pub(crate) fn read_spec<T: DeserializeOwned>(agent: &UnixStream) -> io::Result<T> {
    let mut line = Vec::new();
    BufReader::new(agent).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

/// A successful exec closes the socket in silence.
pub(crate) fn await_exec(mut task: UnixStream) -> Result<(), Failure> {
    let mut report = Vec::new();
    // Both calls fail if the child has given up already, and its report is read all the same.
    let _ = task.write_all(b"go");
    let _ = task.read_to_end(&mut report);
    if report.is_empty() {
        return Ok(());
    }
    Err(serde_json::from_slice(&report).unwrap_or_else(Failure::passing))
}
