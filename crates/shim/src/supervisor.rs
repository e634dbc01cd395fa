//! The shim's loop, from the moment its task runs until nothing of it is left.

use std::fs::File;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use linux::cgroup::Group;
use linux::{process, signal};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus};
use rustix::process::{getpgid, kill_process, kill_process_group, wait};

use crate::control::Control;
use crate::logs::Output;
use crate::name_files::NameFiles;
use crate::protocol::{self, Exited, Request, Status, VERSION};

/// For a task whose handler of `SIGTERM` has run and removed itself.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Supervisor {
    pid: Pid,
    /// Whether the task is pid 1 of its own namespace.
    is_init: bool,
    cgroups: Group,
    outputs: Vec<Output>,
    names: Option<NameFiles>,
    child_events: File,
    stopping: bool,
    kill_at: Option<Instant>,
    /// The signal that our `SIGKILL` stood in for.
    delivered_by_kill: Option<i32>,
}

impl Supervisor {
    pub(crate) fn new(
        pid: Pid,
        is_init: bool,
        cgroups: Group,
        outputs: Vec<Output>,
        names: Option<NameFiles>,
        child_events: File,
    ) -> Self {
        Self {
            pid,
            is_init,
            cgroups,
            outputs,
            names,
            child_events,
            stopping: false,
            kill_at: None,
            delivered_by_kill: None,
        }
    }

    pub(crate) fn run(mut self, control: &mut Control) -> Exited {
        // Pages of this that are never filled cost no memory.
        let mut buffer = Vec::with_capacity(64 * 1024);
        let status = loop {
            let mounts_changed = self.sleep(control);
            self.names.iter_mut().for_each(|names| names.keep(mounts_changed));
            for output in &mut self.outputs {
                output.copy_some(&mut buffer);
            }
            if let Some(status) = self.reap() {
                break status;
            }
            control.requests().into_iter().for_each(|request| self.obey(request));
            if self.kill_at.take_if(|time| *time <= Instant::now()).is_some() {
                let _ = kill_process(self.pid, Signal::KILL);
            }
        };
        let unix_nanos = protocol::now();
        let oom = status != Status::Code(0) && !self.stopping && self.cgroups.saw_oom_kill();
        self.kill_the_rest();
        let dropped_log_bytes = self.outputs.into_iter().map(|it| it.drain(&mut buffer)).sum();
        let stopped = self.stopping;
        Exited { version: VERSION, status, oom, stopped, unix_nanos, dropped_log_bytes }
    }

    /// Tells whether the task's mounts have changed.
    fn sleep(&self, control: &Control) -> bool {
        let pipes = self.outputs.iter().filter_map(Output::pipe);
        let all = pipes.chain(control.sockets()).chain([self.child_events.as_fd()]);
        let mut watched: Vec<_> =
            all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let mounts = self.names.as_ref().map(NameFiles::changes);
        watched.extend(mounts.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::PRI)));
        let left = self.kill_at.map(|time| time.saturating_duration_since(Instant::now()));
        let left = left.into_iter().chain(self.names.as_ref().and_then(NameFiles::patience)).min();
        // Waking for nothing is harmless.
        let _ = poll(&mut watched, left.and_then(|left| Timespec::try_from(left).ok()).as_ref());
        watched.last().is_some_and(|last| last.revents().contains(PollFlags::PRI))
    }

    /// Reaps every child that has ended, and gives the main process's status if it is one.
    fn reap(&mut self) -> Option<Status> {
        if signal::next_event(&self.child_events)? == signal::Event::Shutdown {
            self.heed_shutdown();
        }
        let mut main = None;
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == self.pid {
                main = Some(self.describe(status));
            }
        }
        main
    }

    fn describe(&self, status: WaitStatus) -> Status {
        match status.terminating_signal() {
            Some(signal) => Status::Signal(self.delivered_by_kill.unwrap_or(signal)),
            None => status.exit_status().map_or(Status::Unknown, Status::Code),
        }
    }

    fn obey(&mut self, request: Request) {
        match request {
            Request::Stop { signal, timeout_ms } => {
                // An agent that restarts asks again. That must not put the deadline off, nor repeat
                // the signal, which many programs take as an order to quit at once.
                if !std::mem::replace(&mut self.stopping, true) {
                    self.deliver(signal);
                }
                let asked = Instant::now().checked_add(Duration::from_millis(timeout_ms));
                self.kill_at = self.kill_at.into_iter().chain(asked).min();
            }
            Request::LogLimits(limits) => {
                self.outputs.iter_mut().for_each(|output| output.set_limits(limits));
            }
        }
    }

    /// The kernel drops a signal that a namespace's pid 1 has no handler for. Such a task would
    /// sit out its whole timeout, so end it as the signal would have ended any other process.
    fn deliver(&mut self, signal: i32) {
        let unheeded = || self.is_init && signal::would_die_of(self.pid, signal);
        let before = unheeded();
        let _ = signal::send(self.pid, signal);
        // Looking on both sides spares a task that was just setting up, or using, its handler.
        if before && unheeded() {
            self.delivered_by_kill.get_or_insert(signal);
            let _ = kill_process(self.pid, Signal::KILL);
        }
    }

    /// Init has sent the task `SIGTERM` too. If the kernel dropped it, init would wait for minutes.
    fn heed_shutdown(&mut self) {
        let term = Signal::TERM.as_raw();
        if self.is_init && self.kill_at.is_none() && signal::would_die_of(self.pid, term) {
            self.delivered_by_kill.get_or_insert(term);
            self.kill_at = Some(Instant::now() + SHUTDOWN_GRACE);
        }
    }

    fn kill_the_rest(&self) {
        // A process stuck in the kernel keeps its cgroup, but must not keep the task from ending.
        let _ = self.cgroups.destroy();
        // As the subreaper we inherit every orphan, so with no children left nothing is left.
        process::persist(|| {
            let childless = loop {
                match wait(WaitOptions::NOHANG) {
                    Ok(Some(_)) => {}
                    other => break other.is_err(),
                }
            };
            childless || !self.cgroups.is_absent() || {
                process::children().into_iter().for_each(kill_with_group);
                false
            }
        });
    }
}

/// The task has a session of its own, so the group is never ours.
fn kill_with_group(child: Pid) {
    let _ = getpgid(Some(child)).and_then(|group| kill_process_group(group, Signal::KILL));
}
