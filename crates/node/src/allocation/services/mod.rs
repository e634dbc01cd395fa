//! Keeps the registrations in an allocation's status true, and runs their checks.

mod checking;
mod resolve;
mod standing;

use std::collections::BTreeSet;

use futures_util::future::{BoxFuture, select_all};
use model::{
    AllocSpec, CheckState, CheckStatus, EventKind, OnUpdate, Registration, Service, TaskName,
    TaskPhase, TaskState, Timestamp,
};

use super::task::Task;
use super::{Allocation, event};
use resolve::{Offer, Site, Trial};
use standing::Standing;

/// Of one allocation's registrations as JSON. With its checks' output, a status still fits a commit.
const MAX_BYTES: usize = 256 << 10;
const MAX_CHECKS: usize = 100;

impl Allocation {
    /// Never returns.
    pub(super) async fn keep_services(&self) {
        let mut news = self.news();
        let mut running: Vec<((Trial, Timestamp), BoxFuture<()>)> = Vec::new();
        loop {
            let due = self.register_services();
            running.retain(|(trial, _)| due.contains(trial));
            for trial in due {
                if running.iter().all(|(other, _)| *other != trial) {
                    running.push((trial.clone(), Box::pin(self.keep_checking(trial.0))));
                }
            }
            let checks = async {
                match running.len() {
                    0 => std::future::pending().await,
                    _ => drop(select_all(running.iter_mut().map(|(_, check)| check)).await),
                }
            };
            tokio::select! {
                biased;
                () = news.next(None) => {}
                () = checks => {}
            }
        }
    }

    /// For when no task runs: what earlier checks found says nothing of the next run.
    pub(super) fn forget_services(&self) {
        if !self.progress.borrow().status.services.is_empty() {
            self.update(|progress| progress.status.services.clear());
        }
    }

    /// Fails if a service that is due cannot be registered.
    pub(super) fn require_services(&self) -> Result<(), String> {
        self.offers().into_iter().try_for_each(|(offer, _)| offer.map(drop))
    }

    /// Since when every check that a deployment heeds has been well, or else what is wrong.
    pub(super) fn services_well_since(&self) -> Result<Timestamp, String> {
        self.require_services()?;
        self.register_services();
        let mut since = Timestamp::MIN;
        for service in &self.progress.borrow().status.services {
            for check in service.checks.iter().filter(|it| it.on_update != OnUpdate::Ignore) {
                let CheckState { name, status, output, on_update, .. } = check;
                let is_excused =
                    (*status, *on_update) == (CheckStatus::Warning, OnUpdate::IgnoreWarnings);
                if *status != CheckStatus::Passing && !is_excused {
                    let service = &service.name;
                    return Err(format!("check {name:?} of {service:?} is {status}: {output}"));
                }
                since = since.max(check.since);
            }
        }
        Ok(since)
    }

    /// Gives the checks that should run, each with the start of the run that it examines.
    fn register_services(&self) -> Vec<(Trial, Timestamp)> {
        let (mut services, mut due, mut fault) = (Vec::new(), Vec::new(), None);
        let old = self.progress.borrow().status.services.clone();
        for (offer, standing) in self.offers() {
            match offer {
                Ok(Offer { mut registration, trials }) => {
                    registration.is_draining = standing == Standing::Draining;
                    services.push(carry_over(registration, &old));
                    if let Standing::Started(time) = standing {
                        due.extend(trials.into_iter().map(|trial| (trial, time)));
                    }
                }
                Err(why) => fault = fault.or(Some(why)),
            }
        }
        fault.iter().for_each(|why| self.complain(why));
        if services != old {
            self.update(|progress| progress.status.services = services);
        }
        due
    }

    /// The services that should be registered now.
    fn offers(&self) -> Vec<(Result<Offer, String>, Standing)> {
        let spec = self.wanted.borrow().spec.clone();
        let (mut bytes, mut checks, mut ids) = (0, 0, BTreeSet::new());
        let mut bound = |offer: Offer| {
            if !ids.insert(offer.registration.id.clone()) {
                let name = &offer.registration.name;
                return Err(format!("the service {name:?} is given twice for one port"));
            }
            bytes += serde_json::to_vec(&offer.registration).map_or(0, |json| json.len());
            checks += offer.trials.len();
            if bytes <= MAX_BYTES && checks <= MAX_CHECKS {
                return Ok(offer);
            }
            Err(format!(
                "service {:?} cannot be registered: an allocation's services may have {MAX_CHECKS} \
                 checks, and take {} KiB",
                offer.registration.name,
                MAX_BYTES >> 10
            ))
        };
        let offer = |(owner, service): &(Option<TaskName>, Service)| {
            let standing = self.order(|order| Standing::of(order, owner.as_ref(), service))?;
            Some((self.offer(&spec, owner.as_ref(), service).and_then(&mut bound), standing))
        };
        spec.services.all.iter().filter_map(offer).collect()
    }

    fn offer(
        &self,
        spec: &AllocSpec,
        owner: Option<&TaskName>,
        service: &Service,
    ) -> Result<Offer, String> {
        let scope = match owner.and_then(|name| spec.replace.tasks.get_key_value(name)) {
            None => self.scope().with_meta(&spec.services.meta),
            Some((name, task)) => {
                let rendered = Task::new(self, name).template_env().unwrap_or_default();
                self.task_scope(name, task).with(rendered)
            }
        };
        let own = self.progress.borrow().status.address.clone();
        let container = owner.and_then(|task| self.progress.borrow().containers.get(task).cloned());
        let wanted = &self.wanted.borrow();
        Site { wanted, owner, scope, own: own.as_ref(), container }.offer(service)
    }

    /// Tells each running task once.
    fn complain(&self, why: &str) {
        let event = event(EventKind::Service, why);
        let is_untold = |task: &TaskState| {
            task.phase == TaskPhase::Running
                && task.events.iter().all(|told| told.message != event.message)
        };
        let is_news = self.progress.borrow().status.tasks.values().any(is_untold);
        if is_news {
            tracing::warn!(alloc = %self.id.short(), "{why}");
            self.update(|progress| {
                let tasks = progress.status.tasks.values_mut().filter(|task| is_untold(task));
                tasks.for_each(|task| task.record(event.clone()));
            });
        }
    }
}

/// A check keeps its result through an edit, and through a restart of the agent.
fn carry_over(mut new: Registration, old: &[Registration]) -> Registration {
    let is_new_run = |old: &Registration| old.is_draining && !new.is_draining;
    let Some(old) = old.iter().find(|old| old.id == new.id && !is_new_run(old)) else { return new };
    for check in &mut new.checks {
        match old.checks.iter().find(|old| old.id == check.id) {
            None => check.is_added = true,
            Some(old) => {
                let CheckState { kind, notes, on_update, .. } = check.clone();
                *check = CheckState { kind, notes, on_update, ..old.clone() };
            }
        }
    }
    new
}
