//! A task and its blocks.

use super::job::{AFFINITY, CONSTRAINT, RESTART};
use super::resources::{RESOURCES, VOLUME_MOUNT};
use super::service::SERVICE;
use super::{Kind, Schema, block, duration, field, flag, many, one, table, text, texts, whole};
use crate::decode::finish;

pub(super) static TASK: Schema = block(&[
    text("driver"),
    text("user"),
    one("lifecycle", &LIFECYCLE),
    field("config", Kind::FreeForm),
    many("constraint", "Constraints", &CONSTRAINT),
    many("affinity", "Affinities", &AFFINITY),
    field("env", Kind::TableOrMap),
    many("service", "Services", &SERVICE),
    one("resources", &RESOURCES),
    one("restart", &RESTART).sets("RestartPolicy"),
    field("meta", Kind::TableOrMap),
    duration("kill_timeout"),
    one("logs", &LOGS).sets("LogConfig"),
    many("artifact", "Artifacts", &ARTIFACT),
    one("vault", &VAULT),
    one("consul", &CONSUL),
    many("template", "Templates", &TEMPLATE),
    one("dispatch_payload", &DISPATCH_PAYLOAD),
    many("volume_mount", "VolumeMounts", &VOLUME_MOUNT),
    one("csi_plugin", &CSI_PLUGIN).sets("CSIPluginConfig"),
    flag("leader"),
    duration("shutdown_delay"),
    text("kill_signal"),
    text("kind"),
    many("scaling", "ScalingPolicies", &TASK_SCALING),
    many("secret", "Secrets", &SECRET),
    many("identity", "Identities", &IDENTITY),
    many("action", "Actions", &ACTION),
    one("schedule", &SCHEDULE),
])
.label("Name")
.finish(finish::task);

static TASK_SCALING: Schema = block(&[
    whole("min"),
    whole("max"),
    field("policy", Kind::FreeForm),
    flag("enabled"),
    text("type"),
])
.label("Label")
.finish(finish::task_scaling);

static LIFECYCLE: Schema = block(&[text("hook").required(), flag("sidecar")]);

pub(super) static LOGS: Schema = block(&[
    whole("max_files"),
    whole("max_file_size").sets("MaxFileSizeMB"),
    flag("enabled"),
    flag("disabled"),
]);

static ARTIFACT: Schema = block(&[
    text("source").sets("GetterSource"),
    table("options").sets("GetterOptions"),
    table("headers").sets("GetterHeaders"),
    text("mode").sets("GetterMode"),
    flag("insecure").sets("GetterInsecure"),
    text("destination").sets("RelativeDest"),
    flag("chown"),
]);

pub(super) static VAULT: Schema = block(&[
    texts("policies"),
    text("role"),
    text("namespace"),
    text("cluster"),
    flag("env"),
    flag("disable_file"),
    text("change_mode"),
    text("change_signal"),
    flag("allow_token_expiration"),
])
.finish(finish::vault);

pub(super) static CONSUL: Schema = block(&[text("namespace"), text("cluster"), text("partition")]);

static TEMPLATE: Schema = block(&[
    text("source").sets("SourcePath"),
    text("destination").sets("DestPath"),
    text("data").sets("EmbeddedTmpl"),
    text("change_mode"),
    one("change_script", &CHANGE_SCRIPT),
    text("change_signal"),
    flag("once"),
    duration("splay"),
    text("perms"),
    whole("uid"),
    whole("gid"),
    text("left_delimiter").sets("LeftDelim"),
    text("right_delimiter").sets("RightDelim"),
    flag("env").sets("Envvars"),
    duration("vault_grace"),
    one("wait", &WAIT),
    flag("error_on_missing_key").sets("ErrMissingKey"),
])
.finish(finish::template);

static CHANGE_SCRIPT: Schema =
    block(&[text("command"), texts("args"), duration("timeout"), flag("fail_on_error")])
        .finish(finish::change_script);

static WAIT: Schema = block(&[duration("min"), duration("max")]);

static DISPATCH_PAYLOAD: Schema = block(&[text("file")]);

static CSI_PLUGIN: Schema = block(&[
    text("id"),
    text("type"),
    text("mount_dir"),
    text("stage_publish_base_dir"),
    duration("health_timeout"),
]);

pub(super) static SECRET: Schema =
    block(&[text("provider"), text("path"), field("config", Kind::FreeForm), table("env")])
        .label("Name");

pub(super) static IDENTITY: Schema = block(&[
    text("name"),
    texts("aud").sets("Audience"),
    text("change_mode"),
    text("change_signal"),
    flag("env"),
    flag("file"),
    text("filepath"),
    text("service_name"),
    duration("ttl"),
]);

static ACTION: Schema = block(&[text("command").required(), texts("args")]).label("Name");

static SCHEDULE: Schema = block(&[one("cron", &SCHEDULE_CRON)]);

static SCHEDULE_CRON: Schema = block(&[text("start"), text("end"), text("timezone")]);
