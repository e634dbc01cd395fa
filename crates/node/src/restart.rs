//! Whether a task runs again, and when.

use std::time::Duration;

use model::{RestartMode, RestartPolicy, Timestamp, format_duration};

use crate::record::Runs;

/// Judges a run that has ended and is owed a restart. The error says why there is none.
pub(crate) fn judge(policy: &RestartPolicy, runs: Runs, now: Timestamp) -> Result<Runs, String> {
    let current = runs.interval_start.filter(|start| between(*start, now) < policy.interval);
    let (start, attempts) = current.map_or((now, 0), |start| (start, runs.attempts));
    if attempts < policy.attempts || policy.mode == RestartMode::Delay {
        Ok(Runs {
            number: runs.number + 1,
            last_ended: Some(now),
            interval_start: Some(start),
            attempts: attempts + 1,
            restart_ordered: false,
            is_unhealthy: false,
        })
    } else if policy.attempts == 0 {
        Err("Policy allows no restarts".to_owned())
    } else {
        Err(format!(
            "Exceeded allowed attempts {} in interval {} and mode is \"fail\"",
            policy.attempts,
            format_duration(policy.interval)
        ))
    }
}

/// How much longer the next run must wait, under the policy as it is now.
pub(crate) fn wait(policy: &RestartPolicy, runs: Runs, now: Timestamp) -> Duration {
    let Some((ended, start)) = runs.last_ended.zip(runs.interval_start) else {
        return Duration::ZERO;
    };
    if runs.attempts > policy.attempts && policy.mode == RestartMode::Delay {
        return policy.interval.saturating_sub(between(start, now));
    }
    // As good as random among tasks that fail together, and the same each time it is worked out.
    let jitter = f64::from(ended.subsec_microsecond().rem_euclid(1000)) / 1000.0;
    (policy.delay + policy.delay.mul_f64(jitter / 4.0)).saturating_sub(between(ended, now))
}

pub(crate) fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or(Duration::ZERO)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The delay after each failure, in seconds, until the task is given up.
    fn delays(mode: RestartMode, failures: &[i64], nanosecond: i32) -> Vec<u64> {
        let [interval, delay] = [100, 8].map(Duration::from_secs);
        let policy = RestartPolicy { attempts: 2, interval, delay, mode, render_templates: false };
        let mut runs = Runs::default();
        let next = |second: &i64| {
            let now = Timestamp::new(*second, nanosecond).unwrap();
            runs = judge(&policy, runs, now).ok()?;
            Some(wait(&policy, runs, now).as_secs())
        };
        failures.iter().map_while(next).collect()
    }

    #[test]
    fn mode_fail_gives_up_after_the_attempts() {
        assert_eq!(delays(RestartMode::Fail, &[0, 10, 20, 30], 0), [8, 8]);
    }

    #[test]
    fn mode_delay_waits_out_the_interval_and_starts_counting_again() {
        assert_eq!(delays(RestartMode::Delay, &[0, 10, 20, 101, 110], 0), [8, 8, 80, 8, 8]);
    }

    #[test]
    fn failures_in_an_earlier_interval_do_not_count() {
        assert_eq!(delays(RestartMode::Fail, &[0, 10, 100, 110, 120], 0), [8, 8, 8, 8]);
    }

    #[test]
    fn jitter_adds_up_to_a_quarter() {
        assert_eq!(delays(RestartMode::Fail, &[0], 999_000), [9]);
    }
}
