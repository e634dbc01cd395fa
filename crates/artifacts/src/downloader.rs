//! The child process that makes one download. It says on standard output why it failed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use linux::isolation::{self, Identity, Namespace};
use linux::mount::{self, Attributes, Mount};
use model::artifact::{Archive, Mode, Origin};
use rustix::fs::CWD;
use rustix::process::{self, Resource, Rlimit, Signal};

use crate::unpack::{self, Budget};
use crate::{NOBODY, RESULT, Request, git, http};

const MAX_MESSAGE_CHARS: usize = 1000;
/// Bounds what a compressed file can make its decoder allocate.
const MAX_MEMORY: u64 = 4 << 30;

pub(crate) fn main() -> ExitCode {
    let Err(cause) = run() else { return ExitCode::SUCCESS };
    // Part of it may be a server's text.
    let plain = cause.chars().map(|c| if c.is_control() { ' ' } else { c });
    println!("{}", plain.take(MAX_MESSAGE_CHARS).collect::<String>());
    ExitCode::FAILURE
}

fn run() -> Result<(), String> {
    let mut line = String::new();
    io::stdin().read_line(&mut line).map_err(|cause| cause.to_string())?;
    let request: Request = serde_json::from_str(&line).map_err(|cause| cause.to_string())?;
    // Before the folders that they may be in are hidden or closed.
    let roots = rustls_native_certs::load_native_certs().certs;
    confine(&request.staging).map_err(|cause| format!("cannot confine the download: {cause}"))?;

    let (limits, tree) = (&request.limits, Path::new("tree"));
    let mut budget = Budget::new(limits);
    match &request.source.origin {
        Origin::Http(source) => {
            end_with_agent_or_after(limits.http_timeout, "http_read_timeout");
            let file = Path::new("download");
            http::download(&request, source, &roots, file)?;
            let file = match source.archive {
                None => file.to_owned(),
                Some(archive) => {
                    set_limit(Resource::Data, MAX_MEMORY);
                    let unpacked = File::open(file)
                        .and_then(|it| unpack::unpack(archive, it, tree, &mut budget));
                    unpacked.map_err(|cause| format!("cannot unpack it: {cause}"))?;
                    tree.to_owned()
                }
            };
            let is_tree = matches!(source.archive, Some(Archive::Zip | Archive::Tar(_)));
            if !is_tree {
                return keep(&request, &file);
            }
        }
        Origin::Git(source) => {
            end_with_agent_or_after(limits.git_timeout, "git_timeout");
            if limits.unpacked_bytes > 0 {
                set_limit(Resource::Fsize, limits.unpacked_bytes);
            }
            let cloned = git::clone(source, request.insecure, tree);
            budget.charge_tree(tree).map_err(|cause| cause.to_string()).and(cloned)?;
        }
    }
    keep(&request, &find_part(tree, &request.source.part)?)
}

/// Leaves the process as `nobody` in the staging folder, with every other folder read-only.
fn confine(staging: &Path) -> io::Result<()> {
    process::setsid()?;
    process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    process::chdir(staging)?;
    if isolation::may_isolate() {
        isolation::unshare(Namespace::Mount)?;
        mount::stop_propagation(false)?;
        let (root, own) = (Mount::bind(Path::new("/"))?, Mount::bind(staging)?);
        root.restrict(Attributes::MOUNT_ATTR_RDONLY | Attributes::MOUNT_ATTR_NOSUID)?;
        root.attach(CWD, "/")?;
        own.attach(&root, "tmp")?;
        process::fchdir(&root)?;
        process::chroot(".")?;
        process::chdir("/tmp")?;
    }
    if process::geteuid().is_root() {
        Identity { uid: NOBODY, gid: NOBODY, groups: Vec::new() }.assume()?;
    }
    Ok(rustix::thread::set_no_new_privs(true)?)
}

/// It fails only where a lower limit is in force.
fn set_limit(resource: Resource, most: u64) {
    let _ = process::setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
}

/// The agent holds standard input open for as long as it wants the download. Zero is no limit.
fn end_with_agent_or_after(limit: Duration, key: &'static str) {
    let (agent, agent_gone) = mpsc::channel::<()>();
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        drop(agent);
    });
    thread::spawn(move || {
        let wait = if limit.is_zero() { Duration::MAX } else { limit };
        if agent_gone.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
            let limit = model::format_duration(limit);
            println!("it took more than {limit}; raise `{key}` in the agent's `artifact` block");
        }
        // With git and what that has started.
        let _ = process::kill_current_process_group(Signal::KILL);
    });
}

fn find_part(tree: &Path, part: &[String]) -> Result<PathBuf, String> {
    let mut path = tree.to_owned();
    for name in part {
        let names = names_in(&path);
        let matches = |it: &&String| match name.split_once('*') {
            Some((start, end)) => it.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => *it == name,
        };
        let mut found = names.iter().filter(matches);
        match (found.next(), found.next()) {
            (Some(only), None) => path.push(only),
            _ => return Err(format!("{name:?} must match just one of what is there: {names:?}")),
        }
    }
    Ok(path)
}

/// None for a link, so that no part is looked for beyond one.
fn names_in(path: &Path) -> Vec<String> {
    let entries = is_folder(path).then(|| fs::read_dir(path).ok()).flatten().into_iter().flatten();
    let mut names: Vec<_> =
        entries.flatten().filter_map(|it| it.file_name().into_string().ok()).collect();
    names.sort();
    names
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}

/// Gives `path` the name and the shape that the agent expects.
fn keep(request: &Request, path: &Path) -> Result<(), String> {
    let kept = match (request.mode, is_folder(path)) {
        (Mode::File, true) => match &names_in(path)[..] {
            [only] => return keep(request, &path.join(only)),
            names => {
                let count = names.len();
                return Err(format!(
                    "mode is \"file\", but it holds {count} entries; remove `mode`"
                ));
            }
        },
        (Mode::File, false) | (_, true) => fs::rename(path, RESULT),
        (_, false) => fs::create_dir(RESULT)
            .and_then(|()| fs::rename(path, Path::new(RESULT).join(request.source.file_name()))),
    };
    kept.map_err(|cause| format!("cannot keep it: {cause}"))
}
