//! The server's part of `/v1/metrics`.

use std::collections::BTreeMap;

use api::view::GroupSummary;
use metrics::{Counter, Report, Timer};
use model::{ClientStatus, EvalId, EvalStatus, JobKind, Timestamp, Word};

use crate::Server;
use crate::decide::{self, Chance};
use crate::record::{Change, Record, Unit};
use crate::state::{JobRef, State};

const KINDS: [JobKind; 4] = [JobKind::Service, JobKind::Batch, JobKind::System, JobKind::SysBatch];

static SCHEDULING: [Timer; KINDS.len()] = [const { Timer::new() }; KINDS.len()];
static PLACED: Counter = Counter::new();
pub(crate) static PLAN_APPLY: Timer = Timer::new();
pub(crate) static COMMIT: Timer = Timer::new();

/// [`decide::evaluate`], timed and counted.
pub(crate) fn evaluate(state: &State, id: EvalId, chance: &mut Chance) -> Vec<Unit> {
    let kind = state.evaluations.get(&id).map(|evaluation| evaluation.kind);
    let timer = &SCHEDULING[KINDS.iter().position(|it| Some(*it) == kind).unwrap_or(0)];
    let units = timer.time(|| decide::evaluate(state, id, chance));
    let is_new = |change: &&Change| matches!(change, Change::Put(Record::Allocation(it)) if it.stamps.create_index == 0);
    PLACED.add(units.iter().flatten().filter(is_new).count());
    units
}

/// For an agent that is a server. `leading` is its present term, if it has one.
pub fn measure(leading: Option<&Server>, report: &mut Report) {
    report.gauge("bowline.server.leader", &[], leading.is_some().into());
    for (kind, timer) in KINDS.iter().zip(&SCHEDULING) {
        report.timer(&format!("nomad.nomad.worker.invoke_scheduler.{kind}"), &[], timer);
    }
    report.timer("nomad.nomad.plan.apply", &[], &PLAN_APPLY);
    report.timer("bowline.server.commit", &[], &COMMIT);
    report.counter("bowline.server.placed", &[], PLACED.total());
    if let Some(server) = leading {
        let state = server.read();
        totals(&state, report);
        jobs(&state, report);
    }
}

fn totals(state: &State, report: &mut Report) {
    let now = Timestamp::now();
    let (blocked, pending): (Vec<_>, Vec<_>) =
        state.open_evaluations().partition(|it| it.status == EvalStatus::Blocked);
    let waiting = pending.iter().filter(|it| it.wait_until.is_some_and(|time| time > now)).count();
    let ready = state.nodes.keys().filter(|id| state.presence.is_connected(**id)).count();
    for (name, count) in [
        ("nomad.nomad.blocked_evals.total_blocked", blocked.len()),
        ("nomad.nomad.broker.total_ready", pending.len() - waiting),
        ("nomad.nomad.broker.total_waiting", waiting),
        ("nomad.nomad.heartbeat.active", ready),
        ("bowline.server.nodes", state.nodes.len()),
        ("bowline.server.deployments", state.deploying.len()),
        ("bowline.server.event_listeners", state.events.listeners()),
    ] {
        report.gauge(name, &[], count as f64);
    }
    let mut statuses: BTreeMap<_, _> = ClientStatus::words().map(|word| (word, 0.0)).collect();
    for allocation in state.all_allocations() {
        *statuses.entry(allocation.status.client.word()).or_default() += 1.0;
    }
    for (status, count) in statuses {
        report.gauge("bowline.server.allocations", &[("status", status)], count);
    }
}

fn jobs(state: &State, report: &mut Report) {
    let mut statuses = BTreeMap::from(["pending", "running", "dead"].map(|word| (word, 0.0)));
    for job in state.jobs.keys().filter_map(|id| state.visible_job(id)) {
        *statuses.entry(state.status_of(job)).or_default() += 1.0;
        let is_dispatched = job.current.job.origin.as_ref().is_some_and(|it| it.dispatched);
        if report.settings.dispatched_jobs || !is_dispatched {
            summary(state, job, report);
        }
    }
    for (status, count) in statuses {
        report.gauge(&format!("nomad.nomad.job_status.{status}"), &[], count);
    }
}

fn summary(state: &State, job: JobRef, report: &mut Report) {
    let id = &job.record.id;
    for (group, counts) in state.summary_of(job).summary {
        let mut labels = vec![
            ("job", id.as_str()),
            ("namespace", id.namespace.as_str()),
            ("task_group", group.as_str()),
        ];
        labels.extend(job.current.job.origin.as_ref().map(|it| ("parent_id", it.parent.as_str())));
        let GroupSummary { queued, starting, running, failed, complete, lost, unknown } = counts;
        for (name, count) in [
            ("queued", queued),
            ("starting", starting),
            ("running", running),
            ("failed", failed),
            ("complete", complete),
            ("lost", lost),
            ("unknown", unknown),
        ] {
            report.gauge(&format!("nomad.nomad.job_summary.{name}"), &labels, count.into());
        }
    }
}
