//! Sees a container's stop through: the signal, the deadline, the kill.

use std::time::{Duration, Instant};

use linux::signal::would_die_of;
use rustix::process::{Pid, Signal};

use super::RETRY;
use crate::protocol::Status;
use crate::spec::DockerSpec;

const KILL: i32 = Signal::KILL.as_raw();

pub(super) struct Stop {
    /// The main process, if it can be seen from here.
    pid: Option<Pid>,
    is_asked: bool,
    /// The signal and the timeout, until Docker has taken the signal.
    unsent: Option<(i32, Duration)>,
    kill_at: Option<Instant>,
    /// The signal that our `SIGKILL` stood in for.
    delivered_by_kill: Option<i32>,
}

impl Stop {
    pub(super) fn new(pid: Option<Pid>) -> Self {
        Self { pid, is_asked: false, unsent: None, kill_at: None, delivered_by_kill: None }
    }

    pub(super) fn is_asked(&self) -> bool {
        self.is_asked
    }

    /// Asking again repeats no signal, and can only bring the deadline closer.
    pub(super) fn ask(&mut self, signal: i32, timeout_ms: u64) {
        let timeout = Duration::from_millis(timeout_ms);
        if !std::mem::replace(&mut self.is_asked, true) {
            self.unsent = Some((signal, timeout));
        } else if let Some((_, earlier)) = &mut self.unsent {
            *earlier = timeout.min(*earlier);
        } else {
            self.kill_within(timeout);
        }
    }

    /// How soon to call [`Self::advance`].
    pub(super) fn patience(&self) -> Option<Duration> {
        let until_kill = self.kill_at.map(|time| time.saturating_duration_since(Instant::now()));
        self.unsent.map(|_| RETRY).or(until_kill)
    }

    pub(super) fn advance(&mut self, spec: &DockerSpec) {
        let send =
            |signal| !spec.engine.signal(&spec.id, signal).is_err_and(|it| it.is_unreachable());
        if let Some((signal, timeout)) = self.unsent {
            // As under `exec`: pid 1 gets no signal that it has no handler for.
            let unheeded = || self.pid.is_some_and(|pid| would_die_of(pid, signal));
            let before = unheeded();
            if !send(signal) {
                return;
            }
            self.delivered_by_kill = (before && unheeded()).then_some(signal);
            self.unsent = None;
            self.kill_within(self.delivered_by_kill.map_or(timeout, |_| Duration::ZERO));
        }
        if self.kill_at.take_if(|time| *time <= Instant::now()).is_some() && !send(KILL) {
            self.kill_within(RETRY);
        }
    }

    /// Docker reports a fatal signal as a shell does.
    pub(super) fn describe(&self, code: i32) -> Status {
        let signal = self.delivered_by_kill.filter(|_| code == 128 + KILL);
        signal.map_or(Status::Code(code), Status::Signal)
    }

    fn kill_within(&mut self, time: Duration) {
        self.kill_at = self.kill_at.into_iter().chain(Instant::now().checked_add(time)).min();
    }
}
