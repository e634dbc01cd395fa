//! Runs a program within limits of time and output.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

/// For standard output. Results are a few hundred bytes.
pub(crate) const LARGEST_OUTPUT: usize = 1 << 20;
/// The end of standard error is kept, where the last words are.
const KEPT_STDERR: usize = 16 << 10;
/// A program that is being replaced is open for writing, and cannot be run meanwhile.
const BUSY_PATIENCE: Duration = Duration::from_secs(5);
const BUSY_PAUSE: Duration = Duration::from_millis(20);
/// How long a killed program gets to die. One stuck in the kernel is left to a thread.
pub(crate) const DYING: Duration = Duration::from_secs(2);

pub(crate) enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Flooded,
}

pub(crate) struct Outcome {
    pub(crate) ending: Ending,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
}

/// With `own_group`, all that the program started is killed with it when it passes a limit.
pub(crate) fn run(mut command: Command, limit: Duration, own_group: bool) -> io::Result<Outcome> {
    let started = Instant::now();
    if own_group {
        command.process_group(0);
    }
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = loop {
        match command.spawn() {
            Err(error)
                if error.kind() == io::ErrorKind::ExecutableFileBusy
                    && started.elapsed() < BUSY_PATIENCE.min(limit) =>
            {
                thread::sleep(BUSY_PAUSE);
            }
            spawned => break spawned?,
        }
    };
    let outcome = watch(&mut child, started, limit);
    if !matches!(outcome, Ok(Outcome { ending: Ending::Exited(_), .. })) {
        kill(child, own_group);
    }
    outcome
}

/// The end is the program's exit, not that of its pipes, which a daemon it started may hold.
fn watch(child: &mut Child, started: Instant, limit: Duration) -> io::Result<Outcome> {
    let exit = pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
    let mut stdout = Stream::new(child.stdout.take().map(OwnedFd::from))?;
    let mut stderr = Stream::new(child.stderr.take().map(OwnedFd::from))?;
    let ending = loop {
        let status = child.try_wait()?;
        stdout.drain()?;
        stderr.drain()?;
        stderr.bytes.drain(..stderr.bytes.len().saturating_sub(KEPT_STDERR));
        let left = limit.saturating_sub(started.elapsed());
        match status {
            _ if stdout.bytes.len() > LARGEST_OUTPUT => break Ending::Flooded,
            Some(status) => break Ending::Exited(status),
            None if left.is_zero() => break Ending::TimedOut,
            None => {}
        }
        let pipes = [&stdout.pipe, &stderr.pipe].into_iter().flatten();
        let mut waits: Vec<_> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        waits.push(PollFd::new(&exit, PollFlags::IN));
        wait(&mut waits, left)?;
    };
    Ok(Outcome { ending, stdout: stdout.bytes, stderr: stderr.bytes })
}

fn wait(waits: &mut [PollFd], limit: Duration) -> io::Result<()> {
    match poll(waits, Timespec::try_from(limit).ok().as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Failures here mean that the program has ended by itself.
fn kill(mut child: Child, own_group: bool) {
    let pid = Pid::from_child(&child);
    if own_group {
        let _ = kill_process_group(pid, Signal::KILL);
    }
    let _ = child.kill();
    if let Ok(exit) = pidfd_open(pid, PidfdFlags::empty()) {
        let _ = wait(&mut [PollFd::new(&exit, PollFlags::IN)], DYING);
    }
    if matches!(child.try_wait(), Ok(None)) {
        let _ = thread::Builder::new().spawn(move || child.wait());
    }
}

struct Stream {
    /// Until its end.
    pipe: Option<File>,
    bytes: Vec<u8>,
}

impl Stream {
    fn new(pipe: Option<OwnedFd>) -> io::Result<Self> {
        pipe.iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        Ok(Self { pipe: pipe.map(File::from), bytes: Vec::new() })
    }

    /// Reads what is there, but not for ever.
    fn drain(&mut self) -> io::Result<()> {
        let Some(pipe) = &self.pipe else { return Ok(()) };
        match pipe.take(LARGEST_OUTPUT as u64 + 1).read_to_end(&mut self.bytes) {
            Ok(read) if read <= LARGEST_OUTPUT => self.pipe = None,
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        Ok(())
    }
}
