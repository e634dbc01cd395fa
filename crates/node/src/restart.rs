//! Whether a task runs again, and when.

use std::time::Duration;

use model::{RestartMode, RestartPolicy, Timestamp, format_duration};

use crate::record::Runs;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Restart {
        runs: Runs,
        delay: Duration,
    },
    /// With the reason.
    GiveUp(String),
}

/// Judges a run that has ended and is owed a restart. `jitter` is from 0 to 1.
pub(crate) fn judge(policy: &RestartPolicy, runs: Runs, now: Timestamp, jitter: f64) -> Verdict {
    let elapsed = |start| now.duration_since(start).try_into().unwrap_or(Duration::ZERO);
    let current = runs.interval_start.filter(|start| elapsed(*start) < policy.interval);
    let (start, attempts) = current.map_or((now, 0), |start| (start, runs.attempts));
    let delay = if attempts < policy.attempts {
        policy.delay + policy.delay.mul_f64(jitter / 4.0)
    } else if policy.mode == RestartMode::Delay {
        policy.interval - elapsed(start)
    } else if policy.attempts == 0 {
        return Verdict::GiveUp("Policy allows no restarts".to_owned());
    } else {
        return Verdict::GiveUp(format!(
            "Exceeded allowed attempts {} in interval {} and mode is \"fail\"",
            policy.attempts,
            format_duration(policy.interval)
        ));
    };
    let runs = Runs {
        number: runs.number + 1,
        not_before: now.checked_add(delay).ok(),
        interval_start: Some(start),
        attempts: attempts + 1,
    };
    Verdict::Restart { runs, delay }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The delay after each failure, in seconds, until the task is given up.
    fn delays(mode: RestartMode, failures: &[i64], jitter: f64) -> Vec<u64> {
        let [interval, delay] = [100, 8].map(Duration::from_secs);
        let policy = RestartPolicy { attempts: 2, interval, delay, mode };
        let mut state = Runs::default();
        let next = |second: &i64| match judge(
            &policy,
            state,
            Timestamp::from_second(*second).unwrap(),
            jitter,
        ) {
            Verdict::Restart { runs, delay } => {
                state = runs;
                Some(delay.as_secs())
            }
            Verdict::GiveUp(_) => None,
        };
        failures.iter().map_while(next).collect()
    }

    #[test]
    fn mode_fail_gives_up_after_the_attempts() {
        assert_eq!(delays(RestartMode::Fail, &[0, 10, 20, 30], 0.0), [8, 8]);
    }

    #[test]
    fn mode_delay_waits_out_the_interval_and_starts_counting_again() {
        assert_eq!(delays(RestartMode::Delay, &[0, 10, 20, 101, 110], 0.0), [8, 8, 80, 8, 8]);
    }

    #[test]
    fn failures_in_an_earlier_interval_do_not_count() {
        assert_eq!(delays(RestartMode::Fail, &[0, 10, 100, 110, 120], 0.0), [8, 8, 8, 8]);
    }

    #[test]
    fn jitter_adds_up_to_a_quarter() {
        assert_eq!(delays(RestartMode::Fail, &[0], 1.0), [10]);
    }
}
