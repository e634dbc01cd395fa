//! A shim's life, from leaving the agent to the moment its task runs.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::ExitCode;

use linux::cgroup::Group;
use linux::isolation::{Namespace, unshare};
use linux::{process, signal};
use rustix::fs::Mode;
use rustix::process::{Pid, WaitOptions, getpid, set_child_subreaper, setsid, umask, waitpid};

use crate::control::Control;
use crate::handshake::{Failure, await_exec, cannot, read_spec};
use crate::logs::{Output, Pipes};
use crate::name_files::NameFiles;
use crate::protocol::{self, Greeting, Started, VERSION};
use crate::spec::{Spec, Work};
use crate::supervisor::Supervisor;
use crate::{RunDir, docker, task};

pub(crate) fn main() -> ExitCode {
    // There is nobody to tell more: the agent sees the connection close.
    run().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> io::Result<()> {
    let child_events = leave_agent()?;
    let (listener, lock, template) = process::take_standard_streams()?;
    let listener = UnixListener::from(listener);
    let dir = RunDir::inherited(lock, env::args_os().nth(1).unwrap_or_default().into());
    let (mut agent, _) = listener.accept()?;
    let spec = match read_spec(&agent)? {
        Work::Process(spec) => spec,
        Work::Docker(spec) => {
            drop(template);
            return docker::run(&spec, &dir, listener, agent);
        }
    };
    let launched = match fork(&spec) {
        Ok(Side::Task { cgroups, pipes, shim }) => {
            // Through /proc/self/fd, an open folder would be a way out of the task's root.
            drop((dir, listener, agent));
            task::run(&spec, &cgroups, pipes.as_ref(), template, shim)
        }
        Ok(Side::Shim(held)) => held.release(&spec, &dir, child_events),
        Err(failure) => Err(failure),
    };
    drop((spec, template));
    match launched {
        Ok((started, supervisor)) => {
            let mut control = Control::new(listener, &Greeting::Started(started), agent)?;
            dir.write_exit(&supervisor.run(&mut control)).map_err(io::Error::other)
        }
        Err(Failure { message, permanent }) => {
            dir.abandon();
            agent.write_all(&protocol::line(&Greeting::Failed { message, permanent })?)
        }
    }
}

fn leave_agent() -> io::Result<File> {
    setsid()?;
    signal::reset_all();
    signal::ignore_interruptions();
    umask(Mode::from_raw_mode(0o022));
    env::set_current_dir("/")?;
    // Having come from /proc/self/exe, it would be listed as "exe".
    rustix::thread::set_name(c"bowline-shim")?;
    set_child_subreaper(Some(getpid()))?;
    signal::child_events()
}

enum Side {
    Shim(HeldTask),
    Task { cgroups: Group, pipes: Option<Pipes>, shim: UnixStream },
}

fn fork(spec: &Spec) -> Result<Side, Failure> {
    spec.cgroups.join_shims().map_err(Failure::passing)?;
    let pipes =
        spec.logs.as_ref().map(|_| Pipes::new()).transpose().map_err(cannot("make pipes"))?;
    let (task, shim) = UnixStream::pair().map_err(cannot("make a socket pair"))?;
    if spec.container.as_ref().is_some_and(|container| container.private_pid) {
        unshare(Namespace::Pid).map_err(cannot("make a pid namespace"))?;
    }
    let cgroups = spec
        .cgroups
        .create(&spec.cgroup_name, spec.limits, spec.cores.as_deref())
        .map_err(Failure::passing)?;
    match process::fork() {
        Ok(Some(pid)) => Ok(Side::Shim(HeldTask { pid, cgroups, pipes, task })),
        Ok(None) => Ok(Side::Task { cgroups, pipes, shim }),
        Err(cause) => {
            let _ = cgroups.destroy();
            Err(cannot("fork")(cause))
        }
    }
}

/// A child that isolates itself, and then waits for leave to run the task.
struct HeldTask {
    pid: Pid,
    cgroups: Group,
    pipes: Option<Pipes>,
    task: UnixStream,
}

impl HeldTask {
    fn release(
        self,
        spec: &Spec,
        dir: &RunDir,
        child_events: File,
    ) -> Result<(Started, Supervisor), Failure> {
        let Self { pid, cgroups, pipes, task } = self;
        let launch = || {
            let outputs = match spec.logs.as_ref().zip(pipes) {
                Some((logs, pipes)) => {
                    Output::both(logs, pipes).map_err(cannot("open the log folder"))?
                }
                None => Vec::new(),
            };
            let started = Started {
                version: VERSION,
                pid: pid.as_raw_pid(),
                unix_nanos: protocol::now(),
                boot_id: process::boot_id().map_err(cannot("read the boot id"))?,
                start_ticks: process::start_ticks(pid),
                cgroups: cgroups.clone(),
                shim_pid: getpid().as_raw_pid(),
                docker: None,
            };
            dir.write_started(&started).map_err(Failure::passing)?;
            await_exec(task).map(|()| (started, outputs))
        };
        match launch() {
            Ok((started, outputs)) => {
                let is_init = spec.container.as_ref().is_some_and(|it| it.private_pid);
                let names = NameFiles::of(pid, &spec.network);
                Ok((started, Supervisor::new(pid, is_init, cgroups, outputs, names, child_events)))
            }
            Err(failure) => {
                // The child ends by itself, now that its socket is closed.
                let _ = waitpid(Some(pid), WaitOptions::empty());
                let _ = cgroups.destroy();
                Err(failure)
            }
        }
    }
}
