//! Follows a deployment until it is over, and says why it failed.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use api::view::{AllocationStub, Deployment, Evaluation};
use model::{JobKind, Timestamp};

use super::ended;
use super::progress::{Progress, Told};
use super::startup::{self, Startup};
use super::waiting::Waiting;
use crate::alloc::status::port_advice;
use crate::client::{Client, Route, Watch};
use crate::flags::Following;
use crate::show::{deployment, placement};
use crate::terminal::{self, say};

/// Nomad does not wake a watcher of allocations when only the deployment changes.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// With an allocation unhealthy and nothing to roll back, a later deadline is not waited for.
const PATIENCE: Duration = Duration::from_secs(60);

/// Follows a change's evaluation, if it has one, and then the deployment that it is part of.
pub(crate) fn follow_change(flags: &Following, client: &Client, eval: &str) -> Result<ExitCode> {
    if eval.is_empty() {
        return Ok(ExitCode::SUCCESS);
    } else if flags.detach {
        say(format_args!("Evaluation ID: {eval}"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let progress = Progress { client, style: flags.style };
    let outcome = progress.follow_evaluation(eval)?;
    match &outcome.deployment {
        Some(deployment) if deployment.create_index < outcome.index => {
            let told = old_news(client, deployment, outcome.index)?;
            follow_from(&progress, deployment, told)
        }
        Some(deployment) => follow(&progress, deployment),
        None => Ok(outcome.code),
    }
}

/// What whoever steers a deployment at the commit `index` knows: that its canaries, say, are healthy.
fn old_news(client: &Client, deployment: &Deployment, index: u64) -> Result<Told> {
    let mut allocs: Vec<AllocationStub> =
        client.get(Route::new(&["deployment", "allocations", &deployment.id]))?;
    allocs.retain(|alloc| alloc.create_index < index && deployment::health(alloc) == "healthy");
    let news =
        |alloc: AllocationStub| ["started", "healthy"].map(|it| (alloc.id.clone(), it.into()));
    Ok(allocs.into_iter().flat_map(news).collect())
}

/// If it fails and the job is rolled back, that is followed too.
pub(crate) fn follow(progress: &Progress, deployment: &Deployment) -> Result<ExitCode> {
    follow_from(progress, deployment, Told::new())
}

fn follow_from(progress: &Progress, deployment: &Deployment, told: Told) -> Result<ExitCode> {
    let ended = Follower { progress, told }.run(deployment)?;
    if ended.status_description.contains("- rolling back") {
        let route = Route::new(&["job", &ended.job_id, "deployment"]);
        let latest: Option<Deployment> = progress.client.get(route)?;
        if let Some(rollback) = latest.filter(|latest| latest.id != ended.id) {
            Follower { progress, told: Told::new() }.run(&rollback)?;
        }
    }
    Ok(u8::from(ended.status != "successful").into())
}

struct Follower<'a> {
    progress: &'a Progress<'a>,
    told: Told,
}

impl Follower<'_> {
    fn run(&mut self, first: &Deployment) -> Result<Deployment> {
        let Progress { client, style } = *self.progress;
        let name = style.id(&first.id);
        self.progress.stage(&format!("Monitoring deployment {name:?}"))?;
        let route = Route::new(&["job", &first.job_id, "allocations"]);
        let job = client.find(Route::new(&["job", &first.job_id]))?;
        let job = job.and_then(|job| api::convert::to_model(&job).ok()).map(|it| it.job);
        let mut watch = Watch::new(client, route.clone());
        let mut waiting = Waiting::default();
        loop {
            let mut allocs: Vec<AllocationStub> = watch.next_within(LONGEST_WAIT)?;
            let now: Option<Deployment> = client.find(Route::new(&["deployment", &first.id]))?;
            let now =
                now.with_context(|| format!("job {:?} was purged meanwhile", first.job_id))?;
            if now.is_over() {
                // They may have changed between the two reads.
                allocs = client.get(route.clone())?;
            }
            allocs.retain(|alloc| alloc.deployment_id == now.id);
            if let Some(job) = &job {
                allocs.iter_mut().for_each(|alloc| startup::overlook_short_tasks(alloc, job));
            }
            allocs.sort_by_key(|alloc| alloc.create_index);
            allocs.iter().try_for_each(|alloc| self.report(alloc, &now))?;
            let is_hopeless = allocs.iter().any(|alloc| is_hopeless(alloc, &now));
            if now.status == "successful" {
                // With no check, a port that leads nowhere does not fail it.
                let mut groups = BTreeSet::new();
                let mut samples = allocs.iter().filter(|alloc| groups.insert(&alloc.task_group));
                samples.try_for_each(|alloc| self.report_ports(alloc))?;
            }
            if now.is_over() || is_hopeless {
                self.conclude(&now, &allocs)?;
                return Ok(now);
            }
            self.report_standing(&now)?;
            for (alloc, check) in waiting.news(client, &allocs) {
                let (name, service) = (self.progress.allocation(&alloc.id), &check.service);
                let output = check.output.lines().next().unwrap_or_default();
                self.progress
                    .step(&format!("{name} waits for a check of {service:?}: {output}"))?;
                self.report_ports(alloc)?;
            }
        }
    }

    fn is_news(&mut self, id: &str, what: &str) -> bool {
        self.told.insert((id.to_owned(), what.to_owned()))
    }

    fn report(&mut self, alloc: &AllocationStub, deployment: &Deployment) -> Result<()> {
        let name = self.progress.allocation(&alloc.id);
        // One that was updated in place has a past that is not this deployment's.
        if alloc.create_index >= deployment.create_index {
            match startup::judge(alloc, JobKind::Service) {
                Startup::Started if self.is_news(&alloc.id, "started") => {
                    startup::announce(self.progress, alloc)?;
                }
                Startup::Waiting => {
                    startup::say_what_is_missing(self.progress, alloc, &mut self.told)?;
                }
                Startup::TaskFailed { task, event } if self.is_news(&alloc.id, "fault") => {
                    let (kind, message) = (&event.r#type, &event.display_message);
                    let mut text = format!("{name} task {task:?}: {kind}: {message}");
                    // The deployment may go on for minutes, so this does not wait for its end.
                    if self.is_news(&alloc.task_group, task) {
                        text += &ended::details(self.progress.client, alloc, task, event);
                        text += "\n  Its `restart` and `reschedule` blocks decide what comes next. Ctrl-C ends only this command.";
                    }
                    self.progress.step(&text)?;
                }
                _ => {}
            }
        }
        let word = deployment::health(alloc);
        if word != "unset" && self.is_news(&alloc.id, word) {
            self.progress.step(&format!("{name} is {word}"))?;
        }
        Ok(())
    }

    fn report_ports(&self, alloc: &AllocationStub) -> Result<()> {
        let advice = port_advice(self.progress.client, alloc).join("\n  ");
        if !advice.is_empty() {
            self.progress.step(&format!("{}: {advice}", self.progress.allocation(&alloc.id)))?;
        }
        Ok(())
    }

    fn report_standing(&mut self, now: &Deployment) -> Result<()> {
        if self.is_news(&now.id, &now.status_description) {
            self.progress.step(&now.status_description)?;
        }
        let groups = now.task_groups.values();
        let waiting: Vec<_> = groups.filter(|it| it.desired_canaries > 0 && !it.promoted).collect();
        let is_ready = waiting.iter().all(|it| it.healthy_allocs >= it.desired_canaries);
        if is_ready && waiting.iter().any(|it| !it.auto_promote) && self.is_news(&now.id, "ready") {
            let id = self.progress.style.id(&now.id);
            self.progress.step(&format!(
                "The canaries are healthy. To go on, run \"bowline deployment promote {id}\""
            ))?;
        }
        for failure in self.unplaced(now)? {
            if self.is_news(&now.id, &failure) {
                self.progress.step(&failure)?;
            }
        }
        Ok(())
    }

    fn unplaced(&self, deployment: &Deployment) -> Result<Vec<String>> {
        let route = Route::new(&["job", &deployment.job_id, "evaluations"]);
        let evals: Vec<Evaluation> = self.progress.client.get(route)?;
        let blocked = evals.iter().filter(|eval| eval.status == "blocked");
        Ok(blocked.flat_map(|eval| placement::failures(&eval.failed_groups)).collect())
    }

    fn conclude(&self, ended: &Deployment, allocs: &[AllocationStub]) -> Result<()> {
        let name = self.progress.style.id(&ended.id);
        self.progress.stage(&format!("Deployment {name:?} {}", ended.status))?;
        say(format_args!("\n{}\n", deployment::describe(ended, self.progress.style)))?;
        if ended.status == "successful" {
            return Ok(());
        }
        if let Some(alloc) = allocs.iter().find(|alloc| deployment::health(alloc) == "unhealthy") {
            let cause = alloc.deployment_status.as_ref().map_or("", |status| &status.cause);
            if !cause.is_empty() {
                let name = self.progress.allocation(&alloc.id);
                terminal::error(format_args!("Error: {name} is unhealthy: {cause}"));
            }
        }
        let faults = allocs.iter().filter_map(|alloc| Some((alloc, startup::last_fault(alloc)?)));
        if let Some((alloc, fault)) =
            faults.min_by_key(|(it, _)| deployment::health(it) == "healthy")
        {
            startup::explain(self.progress, alloc, &fault);
        }
        let verdict = match ended.is_over() {
            true if ended.status == "failed" => format!("has ended: {}", ended.status_description),
            true => format!("is {}: {}", ended.status, ended.status_description),
            false => "has an unhealthy allocation. It goes on until its progress deadline".into(),
        };
        terminal::error(format_args!("Error: deployment {name:?} {verdict}"));
        Ok(())
    }
}

fn is_hopeless(alloc: &AllocationStub, deployment: &Deployment) -> bool {
    let is_far = |time: Timestamp| time > Timestamp::now() + PATIENCE;
    let group = deployment.task_groups.get(&alloc.task_group);
    deployment::health(alloc) == "unhealthy"
        && alloc.next_allocation.is_empty()
        && group.is_some_and(|it| !it.auto_revert && it.require_progress_by.is_some_and(is_far))
}
