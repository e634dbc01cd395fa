//! What follows from the end of a run.

use drivers::Exit;
use model::{EventKind, TaskEvent, TaskExit, TaskPhase, TaskState, Timestamp, format_duration};

use super::task::Task;
use super::{bury, event};
use crate::record::Runs;
use crate::restart;

/// How a run ended.
pub(super) enum Ending {
    Exited(Exit),
    /// By the machine, so that it counts against no policy.
    CutShort {
        exit: Exit,
        has_rebooted: bool,
    },
    /// The exit, unless it was stopped before it started.
    Stopped(Option<Exit>),
    NotDownloaded(String),
    /// Its files could not be made.
    Unprepared(String),
    NotLaunched {
        cause: String,
        permanent: bool,
    },
}

impl Task<'_> {
    /// Records the ending together with what follows from it.
    pub(super) fn conclude(&self, ending: Ending) {
        let policy = self.tuning().restart;
        let runs_to_an_end = self.allocation.order(|order| order.runs_to_an_end(self.name));
        let is_halted = self.halt().is_some();
        self.update(|task, runs| {
            let now = Timestamp::now();
            task.withdrawn = None;
            let is_ordered = std::mem::take(&mut runs.restart_ordered) && !is_halted;
            let is_unhealthy = std::mem::take(&mut runs.is_unhealthy);
            let judge = || restart::judge(&policy, *runs, now);
            let verdict = match ending {
                Ending::Stopped(Some(exit)) | Ending::Exited(exit) if is_ordered => {
                    task.record(terminated(exit));
                    if !is_unhealthy {
                        return start_over(task, runs);
                    }
                    judge()
                }
                Ending::Stopped(exit) => {
                    exit.into_iter().for_each(|exit| task.record(terminated(exit)));
                    task.record(event(EventKind::Killed, "Task successfully killed"));
                    return bury(task, false);
                }
                Ending::CutShort { exit, has_rebooted } => {
                    task.record(terminated(exit));
                    let cause =
                        if has_rebooted { "The machine rebooted" } else { "Its shim is gone" };
                    let message = format!("{cause}. Task starting again, using no restart attempt");
                    task.record(event(EventKind::Restarting, &message));
                    task.phase = TaskPhase::Pending;
                    return *runs = Runs { number: runs.number + 1, last_ended: None, ..*runs };
                }
                Ending::Exited(exit) => {
                    task.record(terminated(exit));
                    if runs_to_an_end
                        && exit.status.is_some_and(|status| status.code == 0 && !status.oom_killed)
                    {
                        return bury(task, false);
                    }
                    judge()
                }
                Ending::NotDownloaded(cause) => {
                    task.record(event(EventKind::FailedArtifactDownload, &cause));
                    judge()
                }
                Ending::Unprepared(cause) => {
                    task.record(event(EventKind::SetupFailure, &cause));
                    Err("Error was unrecoverable".to_owned())
                }
                Ending::NotLaunched { cause, permanent } => {
                    task.record(event(EventKind::DriverFailure, &cause));
                    if permanent { Err("Error was unrecoverable".to_owned()) } else { judge() }
                }
            };
            match verdict {
                Err(reason) => {
                    task.record(event(EventKind::NotRestarting, &reason));
                    bury(task, true);
                }
                Ok(next) => {
                    let delay = restart::wait(&policy, next, now);
                    let message = format!("Task restarting in {}", format_duration(delay));
                    task.record(event(EventKind::Restarting, &message));
                    (task.phase, task.last_restart) = (TaskPhase::Pending, Some(now));
                    task.restarts += 1;
                    *runs = next;
                }
            }
        });
    }
}

/// Readies a task for a run that was ordered, and so uses no restart attempt.
pub(super) fn start_over(task: &mut TaskState, runs: &mut Runs) {
    task.record(event(EventKind::Restarting, "Task restarting in 0s"));
    (task.phase, task.finished) = (TaskPhase::Pending, None);
    task.last_restart = Some(Timestamp::now());
    task.restarts += 1;
    *runs = Runs { number: runs.number + 1, last_ended: None, ..*runs };
}

fn terminated(exit: Exit) -> TaskEvent {
    let mut message = match exit.status {
        None => {
            "Exit status unknown: the task's shim was killed, or the machine went down".to_owned()
        }
        Some(TaskExit { code, signal, oom_killed }) => {
            let signal = signal.map(|signal| format!(", Signal: {signal}")).unwrap_or_default();
            let oom = ", Exit Message: \"OOM Killed\"; raise `memory` or `memory_max` in the task's `resources`";
            format!("Exit Code: {code}{signal}{}", if oom_killed { oom } else { "" })
        }
    };
    if exit.dropped_log_bytes > 0 {
        message += &format!("; {} bytes of output could not be written", exit.dropped_log_bytes);
    }
    // An unknown status must not read as success.
    let status = exit.status.unwrap_or(TaskExit { code: 255, signal: None, oom_killed: false });
    TaskEvent { exit: Some(status), time: exit.time, ..event(EventKind::Terminated, &message) }
}
