//! Judges an allocation for its deployment or migration, once, and reports that in its status.

use std::time::Duration;

use model::{AllocStatus, Health, HealthTest, Hook, Shape, TaskPhase, Timestamp, format_duration};

use super::Allocation;
use crate::record::Wanted;

#[derive(Debug, PartialEq)]
enum Verdict {
    Healthy,
    Unhealthy(String),
    /// Unless something changes, there is none for this long.
    Wait(Duration),
}

impl Allocation {
    /// Never returns. A restart of the agent starts the clocks again, so it fails nothing.
    pub(super) async fn judge_health(&self) {
        let (mut wanted, mut progress) = (self.wanted.subscribe(), self.progress.subscribe());
        let mut began: Option<(HealthTest, Timestamp)> = None;
        loop {
            let Wanted { assigned, spec, .. } = wanted.borrow_and_update().clone();
            let judged = progress.borrow().status.health.as_ref().map(|health| health.deployment);
            let is_open = |test: &HealthTest| Some(test.deployment) != judged && !assigned.stop;
            let Some(test) = assigned.health_test.filter(is_open) else {
                // These waits fail only without a sender, and we hold both.
                let _ = wanted.changed().await;
                continue;
            };
            let now = Timestamp::now();
            began.take_if(|(earlier, _)| *earlier != test);
            let (_, since) = *began.get_or_insert((test, now));
            let mut well = well_since(&spec.replace, &progress.borrow_and_update().status);
            if test.with_checks {
                well = well.and_then(|since| Ok(since.max(self.services_well_since()?)));
            }
            let fault = match judge(&test, since, well, now) {
                Verdict::Healthy => None,
                Verdict::Unhealthy(why) => Some(why),
                Verdict::Wait(pause) => {
                    tokio::select! {
                        _ = wanted.changed() => {}
                        _ = progress.changed() => {}
                        () = tokio::time::sleep(pause) => {}
                    }
                    continue;
                }
            };
            let health = Health { deployment: test.deployment, time: now, fault };
            self.update(|progress| progress.status.health = Some(health));
        }
    }
}

/// Since when nothing has been wrong, or else what is.
fn well_since(shape: &Shape, status: &AllocStatus) -> Result<Timestamp, String> {
    let mut since = Timestamp::MIN;
    for (name, task) in &status.tasks {
        let brief = shape.tasks.get(name).and_then(|it| it.lifecycle).filter(|it| !it.sidecar);
        let is_done = task.phase == TaskPhase::Dead && !task.failed;
        if brief.is_some_and(|lifecycle| is_done || lifecycle.hook == Hook::Poststop) {
            continue;
        }
        match task.started.filter(|_| task.phase == TaskPhase::Running) {
            Some(started) => since = since.max(started),
            None => return Err(format!("task {:?} is not running", name.as_str())),
        }
    }
    Ok(since)
}

fn judge(
    test: &HealthTest,
    began: Timestamp,
    well_since: Result<Timestamp, String>,
    now: Timestamp,
) -> Verdict {
    let left = |of: Duration, from: Timestamp| {
        of.saturating_sub(now.duration_since(from).try_into().unwrap_or_default())
    };
    let to_deadline = left(test.deadline, began);
    let (to_health, fault) = match well_since {
        Ok(since) => {
            let least = format_duration(test.min_healthy_time);
            let fault = format!("it has not been well for the min_healthy_time of {least}");
            (left(test.min_healthy_time, since.max(began)), fault)
        }
        Err(fault) => (Duration::MAX, fault),
    };
    if to_health.is_zero() {
        Verdict::Healthy
    } else if to_deadline.is_zero() {
        let deadline = format_duration(test.deadline);
        Verdict::Unhealthy(format!("at the healthy_deadline of {deadline}, {fault}"))
    } else {
        Verdict::Wait(to_health.min(to_deadline))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn health_takes_an_unbroken_run_that_ends_before_the_deadline() {
        let seconds = Duration::from_secs;
        let at = |second| Timestamp::UNIX_EPOCH + seconds(second);
        let test = HealthTest {
            deployment: None,
            with_checks: false,
            min_healthy_time: seconds(10),
            deadline: seconds(60),
        };
        let verdict = |well, now| judge(&test, at(100), well, at(now));
        assert_eq!(verdict(Ok(at(0)), 104), Verdict::Wait(seconds(6)));
        assert_eq!(verdict(Ok(at(105)), 115), Verdict::Healthy);
        assert_eq!(verdict(Ok(at(155)), 157), Verdict::Wait(seconds(3)));
        assert!(matches!(verdict(Ok(at(155)), 160), Verdict::Unhealthy(_)));
        assert_eq!(verdict(Err("down".into()), 130), Verdict::Wait(seconds(30)));
        let late = Verdict::Unhealthy("at the healthy_deadline of 1m0s, down".into());
        assert_eq!(verdict(Err("down".into()), 160), late);
    }
}
