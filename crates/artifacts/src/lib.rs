//! Downloads and unpacks a task's artifacts. Internal to Bowline.
//!
//! What a server sends is handled only by a child process, which has no privileges and can write
//! only to a staging folder. The agent then moves the result into place, following no link.

mod checksum;
mod downloader;
mod git;
mod http;
mod install;
mod unpack;

use std::collections::BTreeMap;
use std::env;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::{DirBuilderExt, chown};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use model::artifact::{Limits, Mode, Source};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

pub use install::install;

const PROGRAM_NAME: &str = "bowline-download";
const NOBODY: u32 = 65534;
/// In the staging folder: a file in mode `file`, and otherwise a folder.
const RESULT: &str = "result";
const INHERITED: [&str; 3] = ["PATH", "SSL_CERT_FILE", "SSL_CERT_DIR"];

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub source: Source,
    pub mode: Mode,
    pub headers: BTreeMap<String, String>,
    pub insecure: bool,
    pub limits: Limits,
    /// Absolute, on the destination's file system, and used by nothing else.
    pub staging: PathBuf,
}

/// Runs the downloader if this process was started as one. Call it first thing in `main`.
pub fn dispatch() -> Option<ExitCode> {
    (env::args_os().next()? == PROGRAM_NAME).then(downloader::main)
}

/// Fills the staging folder, for [`install`]. The download ends if this future or the agent does.
pub async fn download(request: &Request) -> Result<(), String> {
    let staging = request.staging.clone();
    let made = tokio::task::spawn_blocking(move || make_staging(&staging)).await;
    let made = made.map_err(io::Error::from).flatten();
    made.map_err(|cause| format!("cannot make {}: {cause}", request.staging.display()))?;
    run_downloader(request).await.map_err(|cause| format!("cannot run the downloader: {cause}"))?
}

fn make_staging(path: &Path) -> io::Result<()> {
    linux::tree::remove(path)?;
    DirBuilder::new().mode(0o700).create(path)?;
    let nobody = rustix::process::geteuid().is_root().then_some(NOBODY);
    chown(path, nobody, nobody)
}

async fn run_downloader(request: &Request) -> io::Result<Result<(), String>> {
    let names = request.limits.variables.iter().map(String::as_str).chain(INHERITED);
    let mut child = tokio::process::Command::new("/proc/self/exe")
        .arg0(PROGRAM_NAME)
        .env_clear()
        .envs(names.filter_map(|name| Some((name, env::var_os(name)?))))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut lifeline = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    lifeline.write_all((serde_json::to_string(request)? + "\n").as_bytes()).await?;
    let output = child.wait_with_output().await?;
    let said = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    Ok(match output.status {
        status if status.success() => Ok(()),
        status if said.is_empty() => Err(format!("the downloader ended with {status}")),
        _ => Err(said),
    })
}
