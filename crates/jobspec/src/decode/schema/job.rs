//! The job and its groups, with their placement and policies.

use super::resources::{EPHEMERAL_DISK, NETWORK, VOLUME};
use super::service::SERVICE;
use super::task::{CONSUL, SECRET, TASK, VAULT};
use super::{Kind, Schema, block, duration, field, flag, many, one, table, text, texts, whole};
use crate::decode::finish;

pub(in crate::decode) static JOB: Schema = block(&[
    text("region"),
    text("namespace"),
    text("id"),
    text("name"),
    text("type"),
    whole("priority"),
    flag("all_at_once"),
    texts("datacenters"),
    text("node_pool"),
    many("constraint", "Constraints", &CONSTRAINT),
    many("affinity", "Affinities", &AFFINITY),
    many("group", "TaskGroups", &GROUP),
    one("update", &UPDATE),
    one("multiregion", &MULTIREGION),
    many("spread", "Spreads", &SPREAD),
    one("periodic", &PERIODIC),
    one("parameterized", &PARAMETERIZED).sets("ParameterizedJob"),
    one("reschedule", &RESCHEDULE),
    one("migrate", &MIGRATE),
    field("meta", Kind::TableOrMap),
    one("ui", &UI),
    many("task", "Tasks", &TASK),
    one("vault", &VAULT),
    many("secret", "Secrets", &SECRET),
])
.label("Label")
.finish(finish::job);

static GROUP: Schema = block(&[
    whole("count"),
    many("constraint", "Constraints", &CONSTRAINT),
    many("affinity", "Affinities", &AFFINITY),
    many("task", "Tasks", &TASK),
    many("spread", "Spreads", &SPREAD),
    field("volume", Kind::Keyed(&VOLUME)).sets("Volumes"),
    one("restart", &RESTART).sets("RestartPolicy"),
    one("disconnect", &DISCONNECT),
    one("reschedule", &RESCHEDULE).sets("ReschedulePolicy"),
    one("ephemeral_disk", &EPHEMERAL_DISK),
    one("update", &UPDATE),
    one("migrate", &MIGRATE),
    many("network", "Networks", &NETWORK),
    field("meta", Kind::TableOrMap),
    many("service", "Services", &SERVICE),
    duration("shutdown_delay"),
    duration("stop_after_client_disconnect"),
    duration("max_client_disconnect"),
    one("scaling", &GROUP_SCALING),
    one("consul", &CONSUL),
    flag("prevent_reschedule_on_lost"),
    one("vault", &VAULT),
    many("secret", "Secrets", &SECRET),
])
.label("Name")
.finish(finish::group);

static MULTIREGION: Schema = block(&[
    one("strategy", &MULTIREGION_STRATEGY),
    many("region", "Regions", &MULTIREGION_REGION),
]);

static MULTIREGION_STRATEGY: Schema = block(&[whole("max_parallel"), text("on_failure")]);

static MULTIREGION_REGION: Schema =
    block(&[whole("count"), texts("datacenters"), text("node_pool"), table("meta")]).label("Name");

static PERIODIC: Schema = block(&[
    flag("enabled"),
    text("cron").sets("Spec"),
    texts("crons").sets("Specs"),
    flag("prohibit_overlap"),
    text("time_zone"),
])
.finish(finish::periodic);

static PARAMETERIZED: Schema =
    block(&[text("payload"), texts("meta_required"), texts("meta_optional")]);

static UI: Schema = block(&[text("description"), many("link", "Links", &UI_LINK)]);

static UI_LINK: Schema = block(&[text("label"), text("url")]);

pub(super) static CONSTRAINT: Schema = block(&[
    text("attribute").sets("LTarget"),
    text("value").sets("RTarget"),
    text("operator").sets("Operand"),
    text("version"),
    text("semver"),
    text("regexp"),
    text("set_contains"),
    text("set_contains_all"),
    text("set_contains_any"),
    flag("distinct_hosts"),
    flag("is_set"),
    flag("is_not_set"),
    text("distinct_property"),
])
.finish(finish::constraint);

pub(super) static AFFINITY: Schema = block(&[
    text("attribute").sets("LTarget"),
    text("value").sets("RTarget"),
    text("operator").sets("Operand"),
    whole("weight"),
    text("version"),
    text("semver"),
    text("regexp"),
    text("set_contains"),
    text("set_contains_all"),
    text("set_contains_any"),
])
.finish(finish::affinity);

static SPREAD: Schema =
    block(&[text("attribute"), whole("weight"), many("target", "SpreadTarget", &SPREAD_TARGET)]);

static SPREAD_TARGET: Schema = block(&[whole("percent")]).label("Value");

static UPDATE: Schema = block(&[
    duration("stagger"),
    whole("max_parallel"),
    text("health_check"),
    duration("min_healthy_time"),
    duration("healthy_deadline"),
    duration("progress_deadline"),
    whole("canary"),
    flag("auto_revert"),
    flag("auto_promote"),
]);

pub(super) static RESTART: Schema = block(&[
    duration("interval"),
    whole("attempts"),
    duration("delay"),
    text("mode"),
    flag("render_templates"),
]);

static RESCHEDULE: Schema = block(&[
    whole("attempts"),
    duration("interval"),
    duration("delay"),
    text("delay_function"),
    duration("max_delay"),
    flag("unlimited"),
]);

static MIGRATE: Schema = block(&[
    whole("max_parallel"),
    text("health_check"),
    duration("min_healthy_time"),
    duration("healthy_deadline"),
]);

static DISCONNECT: Schema = block(&[
    duration("lost_after"),
    duration("stop_on_client_after"),
    flag("replace"),
    text("reconcile"),
]);

static GROUP_SCALING: Schema = block(&[
    whole("min"),
    whole("max").required(),
    field("policy", Kind::FreeForm),
    flag("enabled"),
    text("type"),
])
.finish(finish::group_scaling);
