//! Runs one more command inside a task that is running.
//!
//! This is a short-lived process of the agent's, not a request to the task's shim, so it works with
//! a shim of any version. It ends with the command's exit code, and kills the command if the agent
//! hangs up first.

use std::fs::File;
use std::io::{self, ErrorKind, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};

use linux::{process, signal};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::{DumpableBehavior, Pid, Signal, WaitOptions};
use rustix::process::{kill_process_group, set_dumpable_behavior, setsid, waitpid};
use serde::{Deserialize, Serialize};

use crate::handshake::{Failure, await_exec, read_spec};
use crate::protocol::{self, Started};
use crate::spec::{Privileges, Program};
use crate::task::{self, Place};

pub(crate) const PROGRAM_NAME: &str = "bowline-exec";

#[derive(Debug, Serialize, Deserialize)]
pub struct Visit {
    pub task: Started,
    pub program: Program,
    pub privileges: Privileges,
    /// Whether the task has a root of its own.
    pub is_confined: bool,
    pub terminal: bool,
}

impl Visit {
    /// The command that makes a visit, and the connection for [`Self::begin`]. Drop the command
    /// once it has been spawned.
    pub fn prepare() -> io::Result<(Command, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0(PROGRAM_NAME).env_clear();
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        Ok((command, ours))
    }

    /// Blocks until the command has been executed. Gives the far ends of its standard input,
    /// output and error; with a terminal, of only the first two.
    pub fn begin(&self, mut connection: &UnixStream) -> io::Result<Vec<OwnedFd>> {
        connection.write_all(&protocol::line(self)?)?;
        let (mut report, mut streams) = (Vec::new(), Vec::new());
        while !report.ends_with(b"\n") {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
            let (mut bytes, mut extras) = ([0; 512], RecvAncillaryBuffer::new(&mut space));
            let into = &mut [IoSliceMut::new(&mut bytes)];
            // With a timeout set, the kernel does not repeat a call that a signal interrupts.
            let receive = || recvmsg(connection, into, &mut extras, RecvFlags::CMSG_CLOEXEC);
            let length = rustix::io::retry_on_intr(receive)?.bytes;
            if length == 0 {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "it ended without a word"));
            }
            report.extend(&bytes[..length]);
            for extra in extras.drain() {
                if let RecvAncillaryMessage::ScmRights(received) = extra {
                    streams.extend(received);
                }
            }
        }
        match serde_json::from_slice::<Option<Failure>>(&report)? {
            Some(failure) => Err(io::Error::other(failure.message)),
            None => Ok(streams),
        }
    }
}

pub(crate) fn main() -> ExitCode {
    run().map_or(ExitCode::FAILURE, ExitCode::from)
}

fn run() -> io::Result<u8> {
    setsid()?;
    signal::reset_all();
    signal::ignore_interruptions();
    // The child is among the task's processes while it still holds the host's files.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    rustix::thread::set_name(c"bowline-exec")?;
    let child_events = signal::child_events()?;
    let mut agent = UnixStream::from(process::take_standard_streams()?.0);
    let started = start(&read_spec(&agent)?, &agent);
    // If the agent has gone, the wait below finds that out.
    let _ = agent.write_all(&protocol::line(&started.as_ref().err())?);
    started.map_or(Ok(1), |command| wait(command, &agent, child_events))
}

fn start(visit: &Visit, agent: &UnixStream) -> Result<Pid, Failure> {
    let cannot = |cause| Failure::passing(format_args!("cannot enter the task: {cause}"));
    let place = Place::of(&visit.task).map_err(cannot)?;
    let (child, parent) = UnixStream::pair().map_err(cannot)?;
    place.take_in_children().map_err(cannot)?;
    let Some(pid) = process::fork().map_err(cannot)? else {
        drop(child);
        task::visit(visit, place, agent, parent)
    };
    drop(parent);
    await_exec(child).map(|()| pid).inspect_err(|_| {
        let _ = waitpid(Some(pid), WaitOptions::empty());
    })
}

fn wait(command: Pid, agent: &UnixStream, child_events: File) -> io::Result<u8> {
    let mut patience = WaitOptions::NOHANG;
    loop {
        if let Some((_, status)) = waitpid(Some(command), patience)? {
            let code = status.exit_status().or(status.terminating_signal().map(|it| it + 128));
            return Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX));
        }
        let mut watched =
            [PollFd::new(agent, PollFlags::IN), PollFd::new(&child_events, PollFlags::IN)];
        // Waking for nothing is harmless.
        let _ = poll(&mut watched, None);
        if !watched[0].revents().is_empty() {
            let _ = kill_process_group(command, Signal::KILL);
            patience = WaitOptions::empty();
        }
        signal::next_event(&child_events);
    }
}
