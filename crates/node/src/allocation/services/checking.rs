//! Runs one check again and again, and acts on what it finds.

use std::time::Duration;

use model::{
    AllocStatus, CheckRestart, CheckState, CheckStatus, Probe, TaskName, TaskPhase, Thresholds,
    Timestamp, format_duration,
};
use tokio::time::{Instant, sleep_until, timeout};

use super::Trial;
use crate::allocation::Allocation;
use crate::probe::{self, MAX_OUTPUT, Outcome};
use crate::restart::between;

/// A task that is starting is tried after this, then after twice as long, up to the `interval`.
const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// A failure whose words keep changing costs the server one commit in this time.
const OUTPUT_PAUSE: Duration = Duration::from_secs(30);

impl Allocation {
    /// Never returns.
    pub(super) async fn keep_checking(&self, trial: Trial) {
        let check = &trial.check;
        let mut streak = Streak::default();
        let mut pause = FIRST_PAUSE;
        let mut told = (String::new(), Instant::now());
        let mut unwell_since = None;
        loop {
            let began = Instant::now();
            let outcome = timeout(check.timeout, self.probe(&trial)).await.unwrap_or_else(|_| {
                let limit = format_duration(check.timeout);
                Outcome::critical(format!("no answer within the timeout of {limit}"))
            });
            streak.add(outcome.status);
            let status = self.record_outcome(&trial, &outcome, streak, &mut told);
            if let Some(policy) = check.restart {
                let counts = self.counts_against(policy, check.task.as_ref(), status);
                unwell_since = counts.then(|| unwell_since.unwrap_or(began));
                let patience = check.interval.saturating_mul(policy.limit.saturating_sub(1));
                if unwell_since.take_if(|since| began - *since >= patience).is_some() {
                    let (name, output) = (check.name.raw(), &outcome.output);
                    let reason = format!("healthcheck: check {name:?} unhealthy: {output}");
                    self.restart_unhealthy(check.task.as_ref(), &reason);
                }
            }
            let is_starting = status == CheckStatus::Critical && streak.successes == 0;
            pause = if is_starting { pause.min(check.interval) } else { check.interval };
            sleep_until(began + pause).await;
            pause *= 2;
        }
    }

    async fn probe(&self, Trial { check, host, port, .. }: &Trial) -> Outcome {
        let (command, args) = match &check.probe {
            Probe::Tcp => return probe::tcp(host, *port).await,
            Probe::Http { tls, request } => {
                return probe::http(host, *port, tls.as_ref(), request).await;
            }
            Probe::Grpc { tls, service } => {
                return probe::grpc(host, *port, tls.as_ref(), service.raw()).await;
            }
            Probe::Script { command, args } => (command, args),
        };
        let Some(task) = &check.task else { return Outcome::critical("it names no task") };
        let command = (command.to_string(), args.iter().map(ToString::to_string).collect());
        let finished = match self.exec_in(task, command, false).await {
            Ok(session) => session.finish(MAX_OUTPUT).await,
            Err(error) => return Outcome::critical(error),
        };
        let status = match finished.code {
            Some(0) => CheckStatus::Passing,
            Some(1) => CheckStatus::Warning,
            _ => CheckStatus::Critical,
        };
        match (String::from_utf8_lossy(&finished.output).trim_end(), finished.code) {
            ("", Some(code)) => Outcome::new(status, format!("exit code {code}")),
            (output, _) => Outcome::new(status, output),
        }
    }

    /// Gives the check's status. `told` is the output that was last reported, and when.
    fn record_outcome(
        &self,
        trial: &Trial,
        outcome: &Outcome,
        streak: Streak,
        told: &mut (String, Instant),
    ) -> CheckStatus {
        let (mut status, mut is_news) = (CheckStatus::Pending, false);
        // Without waking anyone: most runs find what the last one did.
        self.progress.send_if_modified(|progress| {
            let Some(state) = state_of(&mut progress.status, &trial.id) else { return false };
            status = streak.judge(state.status, outcome.status, trial.check.thresholds);
            let has_other_words = told.0 != outcome.output
                && (state.http_status != outcome.http_status || told.1.elapsed() >= OUTPUT_PAUSE);
            is_news = status != state.status || (status != CheckStatus::Passing && has_other_words);
            state.checked = Timestamp::now();
            if status != state.status {
                let alloc = self.id.short();
                tracing::info!(%alloc, check = state.name, "{status}: {:?}", outcome.output);
                (state.status, state.since) = (status, state.checked);
            }
            (state.output, state.http_status) = (outcome.output.clone(), outcome.http_status);
            false
        });
        if is_news {
            *told = (outcome.output.clone(), Instant::now());
            self.update(|_| {});
        }
        status
    }

    /// Whether a check with this status speaks for restarting `task`, or else all tasks.
    fn counts_against(
        &self,
        policy: CheckRestart,
        task: Option<&TaskName>,
        status: CheckStatus,
    ) -> bool {
        let is_unwell = status == CheckStatus::Critical
            || (status == CheckStatus::Warning && !policy.ignore_warnings);
        let progress = self.progress.borrow();
        let mut concerned = progress.status.tasks.iter().filter(|(name, state)| {
            task.is_none_or(|task| task == *name) && state.phase != TaskPhase::Dead
        });
        is_unwell
            && concerned.all(|(_, state)| {
                state.started.is_none_or(|started| {
                    state.phase == TaskPhase::Running
                        && state.withdrawn.is_none()
                        && between(started, Timestamp::now()) >= policy.grace
                })
            })
    }
}

fn state_of<'a>(status: &'a mut AllocStatus, id: &str) -> Option<&'a mut CheckState> {
    status.services.iter_mut().flat_map(|service| &mut service.checks).find(|it| it.id == id)
}

/// Results in a row. As in Consul, a warning is a success.
#[derive(Clone, Copy, Default)]
struct Streak {
    successes: u32,
    failures: u32,
}

impl Streak {
    fn add(&mut self, result: CheckStatus) {
        *self = match result {
            CheckStatus::Critical => {
                Self { successes: 0, failures: self.failures.saturating_add(1) }
            }
            _ => Self { successes: self.successes.saturating_add(1), failures: 0 },
        };
    }

    /// The status after `result`, which is the last of this streak. No failure improves it.
    fn judge(self, status: CheckStatus, result: CheckStatus, needs: Thresholds) -> CheckStatus {
        if result != CheckStatus::Critical {
            if self.successes >= needs.passing { result } else { status }
        } else if self.failures >= needs.critical || status == CheckStatus::Pending {
            CheckStatus::Critical
        } else if status == CheckStatus::Passing && (1..=self.failures).contains(&needs.warning) {
            CheckStatus::Warning
        } else {
            status
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Results and statuses by their first letters, with `?` for pending.
    fn statuses(results: &str, needs: Thresholds) -> String {
        use CheckStatus::*;
        let letters = [('p', Passing), ('w', Warning), ('c', Critical), ('?', Pending)];
        let (mut streak, mut status) = (Streak::default(), Pending);
        let next = |letter| {
            let (_, result) = *letters.iter().find(|it| it.0 == letter).unwrap();
            streak.add(result);
            status = streak.judge(status, result, needs);
            letters.iter().find(|it| it.1 == status).unwrap().0
        };
        results.chars().map(next).collect()
    }

    #[test]
    fn with_no_thresholds_each_result_counts() {
        assert_eq!(statuses("cpwcp", Thresholds::default()), "cpwcp");
    }

    #[test]
    fn thresholds_need_results_in_a_row() {
        let needs = Thresholds { passing: 2, warning: 2, critical: 3 };
        assert_eq!(statuses("ppcpcccpccpp", needs), "?ppppwcccccp");
    }
}
