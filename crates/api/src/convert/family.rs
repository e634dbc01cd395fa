//! The `periodic`, `parameterized` and `dispatch_payload` blocks, and the marks of a child job.

use std::collections::BTreeSet;

use model::{Job, Origin, Parameterized, Payload, PayloadRule, Periodic, Timestamp};

use super::field::{Field, given};
use crate::job as wire;

const MAX_CRONS: usize = 50;
const MAX_CRON_BYTES: usize = 1000;
const MAX_META_KEYS: usize = 1000;

/// Leaves room in an id for what a dispatch and then a periodic launch add.
const MAX_PARENT_ID_BYTES: usize = 150;

const CRON_FORM: &str = "Write minute, hour, day of month, month and day of week, as in \
    \"30 2 * * MON-FRI\". A sixth field is the year; with seven, seconds come first.";

pub(super) fn read_periodic(block: &wire::Periodic, at: &Field) -> Periodic {
    let wire::Periodic { enabled, spec, specs, spec_type, prohibit_overlap, time_zone } = block;
    if let Some(other) = given(spec_type).filter(|word| *word != "cron") {
        at.key("SpecType").unknown("kind of schedule", other, ["cron"].into_iter());
    }
    let mut lines = at.key("Specs").items("cron lines", specs, MAX_CRONS);
    lines.extend(given(spec).map(|line| (line, at.key("Spec"))));
    let periodic = Periodic {
        enabled: enabled.unwrap_or(true),
        crons: lines.iter().map(|(line, _)| (*line).clone()).collect(),
        time_zone: given(time_zone).map_or("UTC", String::as_str).to_owned(),
        prohibit_overlap: prohibit_overlap.unwrap_or(false),
    };
    lines.iter().for_each(|(line, at)| check_cron(line, at));
    if given(spec).is_some() && !specs.is_empty() {
        at.error("`periodic` has both `cron` and `crons`", "Put every line in `crons`.".to_owned());
    } else if periodic.enabled && given(spec).is_none() && specs.is_empty() {
        at.error("`periodic` has no `crons`", CRON_FORM.to_owned());
    }
    if !Periodic::is_time_zone(&periodic.time_zone) {
        at.key("TimeZone").error(
            format!("unknown time zone {:?}", periodic.time_zone),
            "Use a name such as \"Europe/Paris\". If it is one, install tzdata.".to_owned(),
        );
    }
    periodic
}

fn check_cron(line: &str, at: &Field) {
    let alone = || Periodic {
        enabled: true,
        crons: vec![line.to_owned()],
        time_zone: "UTC".to_owned(),
        prohibit_overlap: false,
    };
    if line.len() > MAX_CRON_BYTES {
        at.error(format!("the cron line is longer than {MAX_CRON_BYTES} bytes"), None);
    } else if let Some(fault) = Periodic::fault_in(line) {
        at.error(format!("the cron line {line:?} is invalid: {fault}"), CRON_FORM.to_owned());
    } else if alone().next(Timestamp::UNIX_EPOCH).is_none() {
        at.warn(format!("the cron line {line:?} names a time that never comes"), None);
    }
}

pub(super) fn read_parameterized(block: &wire::Parameterized, at: &Field) -> Parameterized {
    let wire::Parameterized { payload, meta_required, meta_optional } = block;
    let mut seen = BTreeSet::new();
    for (list, keys) in [("MetaRequired", meta_required), ("MetaOptional", meta_optional)] {
        for (key, at) in at.key(list).items("meta keys", keys, MAX_META_KEYS) {
            at.unique("meta key", key, &mut seen);
            at.variables(&[(key.clone(), String::new())].into());
        }
    }
    Parameterized {
        payload: match payload.as_str() {
            "" => PayloadRule::Optional,
            word => at.key("Payload").word("payload rule", word),
        },
        meta_required: meta_required.clone(),
        meta_optional: meta_optional.clone(),
    }
}

/// The server takes these only on a job that already has them.
pub(super) fn read_origin(
    parent: Option<&String>,
    dispatched: bool,
    token: Option<&String>,
    payload: Option<&String>,
    job: &Field,
) -> Option<Origin> {
    let Some(parent) = parent else {
        if dispatched || token.is_some() || payload.is_some() {
            let message = "only a child job has `Dispatched`, a token or a `Payload`";
            job.error(message, "Use `job dispatch`.".to_owned());
        }
        return None;
    };
    let payload = Payload::from_base64(payload.map_or("", String::as_str));
    Some(Origin {
        parent: parent.clone(),
        dispatched,
        idempotency_token: token.cloned(),
        payload: payload.map_err(|why| job.key("Payload").error(why.to_string(), None)).ok()?,
    })
}

pub(super) fn read_payload_file(block: &wire::DispatchPayload, at: &Field) -> String {
    let wire::DispatchPayload { file } = block;
    let is_bad = |part: &str| part == ".." || part.len() > 255 || part.contains('\0');
    if file.split('/').any(is_bad) || matches!(file.rsplit('/').next(), Some("" | ".")) {
        at.key("File").error(
            format!("{file:?} is not the name of a file inside the task's `local` directory"),
            "Write a relative path with no \"..\", such as \"input.json\".".to_owned(),
        );
    }
    file.clone()
}

/// What depends on more than one block.
pub(super) fn check(job: &Job, at: &Field) {
    let blocks = [
        (job.periodic.is_some(), "Periodic", "periodic"),
        (job.parameterized.is_some(), "ParameterizedJob", "parameterized"),
    ];
    for (_, key, name) in blocks.iter().filter(|(is_used, ..)| *is_used && !job.kind.is_batch()) {
        let message = format!("a {} job cannot be `{name}`", job.kind);
        at.key(key).error(message, "Set `type` to \"batch\" or \"sysbatch\".".to_owned());
    }
    if job.origin.is_some() {
        return;
    }
    if job.is_parent() && job.id.as_str().len() > MAX_PARENT_ID_BYTES {
        let message =
            format!("a job that launches others has an ID of at most {MAX_PARENT_ID_BYTES} bytes");
        at.key("ID").error(message, None);
    }
    for (position, group) in job.groups.iter().enumerate().filter(|_| job.parameterized.is_none()) {
        let at = at.key("TaskGroups").item(position).key("Tasks");
        if let Some(task) = group.tasks.iter().position(|task| task.payload_file.is_some()) {
            let message = "`dispatch_payload` has no effect in a job that is not `parameterized`";
            at.item(task).key("DispatchPayload").warn(message, None);
        }
    }
}

/// Fills in the job's fields for all of this.
pub(super) fn write(job: &Job, rest: wire::Job) -> wire::Job {
    let origin = job.origin.as_ref();
    wire::Job {
        periodic: job.periodic.as_ref().map(|periodic| wire::Periodic {
            enabled: Some(periodic.enabled),
            spec: Some(String::new()),
            specs: periodic.crons.clone(),
            spec_type: Some("cron".to_owned()),
            prohibit_overlap: Some(periodic.prohibit_overlap),
            time_zone: Some(periodic.time_zone.clone()),
        }),
        parameterized_job: job.parameterized.as_ref().map(|rules| wire::Parameterized {
            payload: rules.payload.to_string(),
            meta_required: rules.meta_required.clone(),
            meta_optional: rules.meta_optional.clone(),
        }),
        parent_id: Some(origin.map(|origin| origin.parent.clone()).unwrap_or_default()),
        dispatched: origin.is_some_and(|origin| origin.dispatched),
        dispatch_idempotency_token: Some(
            origin.and_then(|origin| origin.idempotency_token.clone()).unwrap_or_default(),
        ),
        payload: origin.and_then(|origin| origin.payload.base64()).map(str::to_owned),
        ..rest
    }
}
