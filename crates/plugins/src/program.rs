//! Runs the programs of other firewalls.

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// What a program prints, if it succeeds.
pub(crate) fn output(command: &mut Command, input: &str) -> io::Result<String> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // A program that ends without reading says why itself.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output()?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!("{} ({})", complaint.trim(), output.status)))
}

/// A service's PATH often lacks the sbin folders.
pub(crate) fn locate(program: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin", "/sbin", "/usr/bin"].map(Into::into));
    let mut candidates = folders.filter(|it| it.is_absolute()).map(|it| it.join(program));
    candidates.find(|candidate| candidate.is_file()).unwrap_or_else(|| program.into())
}
