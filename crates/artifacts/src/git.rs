//! A repository, through the node's `git`.

use std::env;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use model::artifact::Git;

pub(crate) fn clone(source: &Git, insecure: bool, folder: &Path) -> Result<(), String> {
    let home = env::current_dir().map_err(|cause| cause.to_string())?;
    let mut ssh = "ssh -o BatchMode=yes".to_owned();
    if let Some(key) = &source.ssh_key {
        let key = BASE64_STANDARD.decode(key.trim()).map_err(|_| "`sshkey` is not in base 64")?;
        let saved = linux::fs::write_atomic_unsynced(&home.join("key"), &key, 0o600);
        saved.map_err(|cause| format!("cannot save `sshkey`: {cause}"))?;
        ssh += " -o IdentitiesOnly=yes -i \"$HOME/key\"";
    }
    let git = |args: &[&str]| {
        let mut command = Command::new("git");
        command.args(args).current_dir(folder).stdin(Stdio::null()).env("HOME", &home);
        command.env("GIT_ALLOW_PROTOCOL", "http:https:ssh:git").env("GIT_TERMINAL_PROMPT", "0");
        command.env("GIT_SSH_COMMAND", &ssh).envs(insecure.then_some(("GIT_SSL_NO_VERIFY", "1")));
        run(&mut command)
    };
    std::fs::create_dir(folder).map_err(|cause| cause.to_string())?;
    let depth = source.depth.map(|depth| format!("--depth={depth}"));
    let (depth, url) = (depth.as_deref(), source.url.as_str());
    let clone = |more: &[&str]| git(&[&["clone", "--quiet"], more, &["--", url, "."]].concat());
    match (source.reference.as_deref(), depth) {
        (None, _) => clone(depth.as_slice())?,
        (Some(reference), None) => {
            clone(&[])?;
            git(&["checkout", "--quiet", reference, "--"])?;
        }
        // Unlike a shallow clone, a fetch can also name a commit.
        (Some(reference), Some(depth)) => {
            git(&["init", "--quiet"])?;
            git(&["remote", "add", "--", "origin", url])?;
            git(&["fetch", "--quiet", depth, "origin", reference])?;
            git(&["checkout", "--quiet", "FETCH_HEAD", "--"])?;
        }
    }
    git(&["submodule", "--quiet", "update", "--init", "--recursive"])
}

fn run(git: &mut Command) -> Result<(), String> {
    let output = git.output().map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => "this node has no `git` program; install it".to_owned(),
        _ => format!("cannot run git: {cause}"),
    })?;
    let said = String::from_utf8_lossy(&output.stderr);
    let cure = match said.contains("Host key verification failed") {
        true => " Add the server's key to /etc/ssh/ssh_known_hosts on the node.",
        false => "",
    };
    if output.status.success() { Ok(()) } else { Err(format!("git said: {}{cure}", said.trim())) }
}
