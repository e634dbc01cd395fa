//! The shim's child: isolates itself step by step, and becomes the task.

mod mount_point;
mod program;
mod root;
mod visitor;

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{env, process};

use linux::cgroup::Group;
use linux::isolation::{Namespace, unshare};
use linux::mount::{self, Attributes, Mount};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::handshake::Failure;
use crate::logs::Pipes;
use crate::spec::{Network, Privileges, Program, Spec};
pub(crate) use visitor::{Place, visit};

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot {action} for the task: {cause}")]
    Isolate { action: String, cause: io::Error },
    #[error(transparent)]
    Cgroup(#[from] linux::cgroup::Error),
    #[error(transparent)]
    Program(#[from] program::Error),
}

/// Names the step of isolation that failed.
trait Step<T> {
    fn step(self, action: impl ToString) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, action: impl ToString) -> Result<T, Error> {
        self.map_err(|cause| Error::Isolate { action: action.to_string(), cause: cause.into() })
    }
}

pub(crate) fn run(
    spec: &Spec,
    cgroups: &Group,
    pipes: Option<&Pipes>,
    template: OwnedFd,
    shim: UnixStream,
) -> ! {
    let Err(error) = become_task(spec, cgroups, pipes, template, &shim);
    give_up(&error, shim)
}

fn give_up(error: &Error, mut shim: UnixStream) -> ! {
    let permanent = matches!(error, Error::Program(error) if error.is_permanent());
    let failure = Failure { message: error.to_string(), permanent };
    let _ = shim.write_all(&serde_json::to_vec(&failure).unwrap_or_default());
    process::exit(1)
}

fn become_task(
    spec: &Spec,
    cgroups: &Group,
    pipes: Option<&Pipes>,
    template: OwnedFd,
    shim: &UnixStream,
) -> Result<Infallible, Error> {
    rustix::process::setsid().step("start a session")?;
    cgroups.join()?;
    set_oom_score(spec.oom_score_adj)?;
    join_network(&spec.network)?;
    separate_mounts(spec, template).step("make a mount namespace")?;
    match &spec.container {
        Some(container) => root::enter(container, &spec.network)?,
        None => cover_name_files(&spec.network)?,
    }
    connect_streams(pipes).step("connect the standard streams")?;
    assume(&spec.privileges)?;
    start_program(&spec.program, spec.container.is_some(), shim)
}

fn assume(privileges: &Privileges) -> Result<(), Error> {
    match privileges {
        Privileges::Inherited => Ok(()),
        Privileges::User(identity) => identity.assume(),
        Privileges::Bounded(identity, mask) => identity.assume_with_capabilities(*mask),
    }
    .step("change the user and capabilities")
}

fn start_program(
    program: &Program,
    is_confined: bool,
    mut shim: &UnixStream,
) -> Result<Infallible, Error> {
    let work_dir = &program.work_dir;
    env::set_current_dir(work_dir)
        .map_err(|cause| program::Error::WorkDir { path: work_dir.clone(), cause })?;
    shim.read_exact(&mut [0; 2]).step("get the shim's leave to start")?;
    linux::signal::reset_all();
    Err(program::exec(program, is_confined).into())
}

/// A task must not inherit the agent's shelter from the OOM killer.
fn set_oom_score(adjustment: u16) -> Result<(), Error> {
    match fs::write("/proc/self/oom_score_adj", adjustment.to_string()) {
        // The agent's is above 0, and lowering it takes CAP_SYS_RESOURCE.
        Err(_) if adjustment == 0 => Ok(()),
        other => other.step(format_args!("set oom_score_adj to {adjustment}")),
    }
}

fn join_network(network: &Network) -> Result<(), Error> {
    if let Some(path) = &network.netns {
        let kind = Some(LinkNameSpaceType::Network);
        File::open(path)
            .and_then(|netns| Ok(move_into_link_name_space(netns.as_fd(), kind)?))
            .step(format_args!("join network namespace {}", path.display()))?;
    }
    if let Some(name) = &network.hostname {
        unshare(Namespace::Uts)
            .and_then(|()| Ok(rustix::system::sethostname(name.as_bytes())?))
            .step(format_args!("set the hostname {name:?}"))?;
    }
    Ok(())
}

/// The files given in place of those in `/etc`, by name.
pub(crate) fn name_files(network: &Network) -> impl Iterator<Item = (&'static str, &Path)> {
    let files = [("hosts", &network.hosts_file), ("resolv.conf", &network.resolv_conf)];
    files.into_iter().filter_map(|(name, file)| Some((name, file.as_deref()?)))
}

pub(crate) fn read_only(source: &Path) -> io::Result<Mount> {
    let mount = Mount::bind(source)?;
    mount.restrict(Attributes::MOUNT_ATTR_RDONLY)?;
    Ok(mount)
}

/// A task with no root of its own still sees the host's mounts as they change.
fn separate_mounts(spec: &Spec, template: OwnedFd) -> io::Result<()> {
    if !spec.has_mounts() {
        return Ok(());
    }
    match &spec.own_mounts {
        Some(own) => linux::crowded::copy(template.as_fd(), own)?,
        None => unshare(Namespace::Mount)?,
    }
    mount::stop_propagation(spec.container.is_none())
}

fn cover_name_files(network: &Network) -> Result<(), Error> {
    for (name, source) in name_files(network) {
        let cover = || mount_point::cover(File::open("/etc")?, name.as_ref(), &read_only(source)?);
        cover().step(format_args!("mount {} on /etc/{name}", source.display()))?;
    }
    Ok(())
}

fn connect_streams(pipes: Option<&Pipes>) -> io::Result<()> {
    // Opened anew: through a descriptor of the host's /dev/null, a task could change its mode.
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null)?;
    dup2_stdout(pipes.map_or(null.as_fd(), |pipes| pipes.stdout.writer.as_fd()))?;
    Ok(dup2_stderr(pipes.map_or(null.as_fd(), |pipes| pipes.stderr.writer.as_fd()))?)
}
