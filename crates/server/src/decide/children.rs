//! The jobs that periodic and parameterized jobs launch.

use std::collections::BTreeMap;

use model::{InvalidName, Job, JobId, Origin, Parameterized, Payload, PayloadRule, Trigger};

use super::submit::register_child;
use super::timers::Tick;
use super::{Chance, Refusal};
use crate::record::{Change, JobRecord, Record, Unit};
use crate::state::{JobRef, State};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "cannot add or remove `{0}` in an existing job; remove it first, with `job stop -purge`"
    )]
    Changed(&'static str),
    #[error(
        "`ParentID`, `Dispatched`, `Payload` and the idempotency token are set by a launch, and \
         cannot be given or changed"
    )]
    Origin,
    #[error("job \"{0}\" is not {1}")]
    IsNot(JobId, &'static str),
    #[error("job \"{0}\" is stopped; run it again first")]
    Stopped(JobId),
    #[error("job \"{0}\" is parameterized, so its children are periodic; dispatch it instead")]
    NeedsDispatch(JobId),
    #[error("the job's `parameterized` block says that a payload is {0}")]
    Payload(PayloadRule),
    #[error("the dispatch lacks required meta keys: {}", .0.join(", "))]
    MissingMeta(Vec<String>),
    #[error("the job does not allow these meta keys: {}", .0.join(", "))]
    UnknownMeta(Vec<String>),
    #[error("the value of the meta key {0:?} holds a NUL character")]
    Nul(String),
    #[error("the new job's ID {0}")]
    Id(#[from] InvalidName),
}

pub(crate) struct Dispatch {
    pub parent: JobId,
    pub meta: BTreeMap<String, String>,
    pub payload: Payload,
    pub id_prefix: Option<String>,
    pub idempotency_token: Option<String>,
    pub priority: Option<u8>,
}

/// A child, and its evaluation's id, or nothing in its place.
pub(crate) type Launched = (JobId, String);

/// Whether `new` may be submitted where `old` is stored.
pub(super) fn admit(old: Option<&Job>, new: &Job) -> Result<(), Error> {
    match old {
        _ if old.and_then(|old| old.origin.as_ref()) != new.origin.as_ref() => Err(Error::Origin),
        Some(old) if old.periodic.is_some() != new.periodic.is_some() => {
            Err(Error::Changed("periodic"))
        }
        Some(old) if old.parameterized.is_some() != new.parameterized.is_some() => {
            Err(Error::Changed("parameterized"))
        }
        _ => Ok(()),
    }
}

pub(crate) fn dispatch(
    state: &State,
    request: Dispatch,
    chance: &mut Chance,
) -> Result<(Vec<Unit>, Launched), Refusal> {
    let id = &request.parent;
    let parent = &running(state, id)?.current.job;
    let not_one = || Error::IsNot(id.clone(), "parameterized");
    let rules = parent.parameterized.as_ref().ok_or_else(not_one)?;
    check(rules, &request)?;
    let Dispatch { meta, payload, id_prefix, idempotency_token, priority, .. } = request;
    let has_token = |child: &JobRef| {
        child
            .current
            .job
            .origin
            .as_ref()
            .is_some_and(|it| it.idempotency_token == idempotency_token)
    };
    let earlier = idempotency_token.as_ref().and_then(|_| state.children_of(id).find(has_token));
    if let Some(earlier) = earlier {
        return Ok((Vec::new(), (earlier.record.id.clone(), String::new())));
    }

    let prefix = id_prefix.map(|prefix| prefix + "-").unwrap_or_default();
    let second = chance.now.as_second();
    let suffix = || format!("dispatch-{prefix}{second}-{:08x}", chance.random.u32(..));
    let mut child = copy(state, parent, std::iter::repeat_with(suffix))?;
    child.parameterized = None;
    child.priority = priority.unwrap_or(child.priority);
    for key in &rules.meta_optional {
        child.meta.entry(key.clone()).or_default();
    }
    child.meta.extend(meta.into_iter().map(|(key, value)| (key, value.into())));
    child.origin = Some(Origin {
        parent: parent.id.to_string(),
        dispatched: true,
        idempotency_token,
        payload,
    });
    store(state, child, Trigger::JobRegister, chance)
}

fn check(rules: &Parameterized, request: &Dispatch) -> Result<(), Error> {
    if let (PayloadRule::Required, None) | (PayloadRule::Forbidden, Some(_)) =
        (rules.payload, request.payload.base64())
    {
        return Err(Error::Payload(rules.payload));
    }
    let unknown = request.meta.keys().filter(|key| !rules.meta_keys().any(|known| known == *key));
    let unknown: Vec<_> = unknown.cloned().collect();
    let missing = rules.meta_required.iter().filter(|key| !request.meta.contains_key(*key));
    let missing: Vec<_> = missing.cloned().collect();
    match request.meta.iter().find(|(_, value)| value.contains('\0')) {
        _ if !unknown.is_empty() => Err(Error::UnknownMeta(unknown)),
        _ if !missing.is_empty() => Err(Error::MissingMeta(missing)),
        Some((key, _)) => Err(Error::Nul(key.clone())),
        None => Ok(()),
    }
}

/// Launches a periodic job now, whatever its schedule and `prohibit_overlap` say.
pub(crate) fn force(
    state: &State,
    id: &JobId,
    chance: &mut Chance,
) -> Result<(Vec<Unit>, Launched), Refusal> {
    let parent = &running(state, id)?.current.job;
    match parent.schedule() {
        Some(_) => launch(state, parent, chance),
        None if parent.periodic.is_some() => Err(Error::NeedsDispatch(id.clone()).into()),
        None => Err(Error::IsNot(id.clone(), "periodic").into()),
    }
}

/// Launches the job that has been due longest: once, however many of its times have passed.
pub(super) fn periodic_launches(state: &State, chance: &mut Chance) -> Tick {
    let first = state.launches.iter().min_by_key(|(_, due)| **due);
    let next = first.map(|(_, due)| *due);
    let due = first.filter(|(_, due)| **due <= chance.now);
    let Some(JobRef { record, current, .. }) = due.and_then(|(id, _)| state.job(id)) else {
        return Tick { units: Vec::new(), next };
    };
    let id = &record.id;
    let alone = current.job.schedule().is_some_and(|schedule| schedule.prohibit_overlap);
    let mut unit = Vec::new();
    if alone && state.children_of(id).any(|child| !state.is_over(child)) {
        tracing::debug!(job = %id, "launch skipped, since the last one has not ended");
    } else {
        match launch(state, &current.job, chance) {
            Ok((units, _)) => unit = units.concat(),
            Err(error) => tracing::error!(job = %id, "cannot launch the periodic job: {error}"),
        }
    }
    let record = JobRecord { launched: Some(chance.now), ..record.clone() };
    unit.push(Change::Put(Record::Job(record)));
    Tick { units: vec![unit], next }
}

fn launch(
    state: &State,
    parent: &Job,
    chance: &mut Chance,
) -> Result<(Vec<Unit>, Launched), Refusal> {
    let suffixes = (chance.now.as_second()..).map(|second| format!("periodic-{second}"));
    let mut child = copy(state, parent, suffixes)?;
    let payload = child.origin.map(|origin| origin.payload).unwrap_or_default();
    child.periodic = None;
    child.origin = Some(Origin {
        parent: parent.id.to_string(),
        dispatched: false,
        idempotency_token: None,
        payload,
    });
    store(state, child, Trigger::PeriodicJob, chance)
}

fn running<'a>(state: &'a State, id: &JobId) -> Result<JobRef<'a>, Refusal> {
    let job = state.visible_job(id).ok_or(Refusal::NotFound)?;
    if job.current.job.stop { Err(Error::Stopped(id.clone()).into()) } else { Ok(job) }
}

/// The parent under the first of these suffixes that no job has.
fn copy(state: &State, parent: &Job, suffixes: impl Iterator<Item = String>) -> Result<Job, Error> {
    let mut ids = suffixes.map(|suffix| parent.id.child(&suffix));
    let id = ids.find(|id| !id.as_ref().is_ok_and(|id| state.jobs.contains_key(id)));
    let id = id.unwrap_or(Err(InvalidName::Empty))?;
    Ok(Job { name: id.to_string(), id, ..parent.clone() })
}

fn store(
    state: &State,
    child: Job,
    trigger: Trigger,
    chance: &mut Chance,
) -> Result<(Vec<Unit>, Launched), Refusal> {
    let id = child.id.clone();
    let (unit, receipt) = register_child(state, child, trigger, chance)?;
    Ok((vec![unit], (id, receipt.eval_id())))
}
