//! Ends a run, for a stop or for a restart: withdraw, wait `shutdown_delay`, signal, kill.

use std::time::Duration;

use drivers::Run;
use failpoint::Step;
use model::{EventKind, Signal, TaskTuning, Timestamp, format_duration};

use super::event;
use super::order::Halt;
use super::task::Task;
use crate::restart::between;

impl Task<'_> {
    /// Withdraws the task if it is to end, and says how long until its signal is due. `None` is
    /// not until something changes.
    pub(super) fn wind_down(&self) -> Option<Duration> {
        let withdrawn = self.state().withdrawn.or_else(|| self.withdraw())?;
        let left = self.shutdown_delay().saturating_sub(between(withdrawn, Timestamp::now()));
        self.allocation.order(|order| order.may_be_killed(self.name)).then_some(left)
    }

    fn withdraw(&self) -> Option<Timestamp> {
        match self.halt() {
            Some(halt) => self.blame(&halt),
            None if self.runs().restart_ordered => {}
            None => return None,
        }
        let (now, delay) = (Timestamp::now(), self.shutdown_delay());
        self.update(|task, _| {
            task.withdrawn = Some(now);
            if !delay.is_zero() {
                let delay = format_duration(delay);
                let message =
                    format!("Waiting for shutdown_delay of {delay} before killing the task.");
                task.record(event(EventKind::ShutdownDelay, &message));
            }
        });
        Some(now)
    }

    fn shutdown_delay(&self) -> Duration {
        let TaskTuning { group_shutdown_delay, shutdown_delay, .. } = self.tuning();
        let assigned = &self.allocation.wanted.borrow().assigned;
        let is_skipped = assigned.stop && assigned.no_shutdown_delay;
        if is_skipped { Duration::ZERO } else { group_shutdown_delay + shutdown_delay }
    }

    pub(super) async fn kill(&self, run: &Run) {
        let is_last = self.halt().is_some();
        if !is_last {
            // With no order on disk, the next agent would take the task for stopped.
            self.allocation.node.database.flush().await;
        }
        let TaskTuning { kill_signal, kill_timeout, .. } = self.tuning();
        let signal = kill_signal.unwrap_or(run.usual_stop_signal());
        let timeout = kill_timeout.min(self.allocation.node.settings.client.max_kill_timeout);
        run.stop(signal, timeout);
        let capped = if timeout < kill_timeout { " (the node's max_kill_timeout)" } else { "" };
        let sent = if signal == Signal::INT { "interrupt".to_owned() } else { signal.to_string() };
        let wait = format_duration(timeout);
        let message = format!("Sent {sent}. Waiting {wait}{capped} before force killing");
        failpoint::reach(Step::StopSent);
        if is_last {
            self.record_once(EventKind::Killing, &message);
        }
    }

    pub(super) fn blame(&self, halt: &Halt) {
        match halt {
            Halt::Stopped => {}
            Halt::SiblingFailed(sibling) if sibling == self.name => {}
            Halt::SiblingFailed(sibling) => {
                let message = format!("Task's sibling {:?} failed", sibling.as_str());
                self.record_once(EventKind::SiblingFailed, &message);
            }
            Halt::LeaderDead => {
                self.record_once(EventKind::LeaderDead, "Leader Task in Group dead");
            }
            Halt::MainTasksDead => {
                self.record_once(EventKind::MainTasksDead, "Main tasks in the group died");
            }
        }
    }

    /// For the steps of a task's last stop, which an agent that restarts takes again.
    fn record_once(&self, kind: EventKind, message: &str) {
        if self.state().events.iter().all(|event| event.kind != kind) {
            self.update(|task, _| task.record(event(kind, message)));
        }
    }
}
