//! Services and their checks.

use super::connect::CONNECT;
use super::task::IDENTITY;
use super::{
    Kind, Schema, Shape, block, duration, field, flag, many, one, table, text, texts, whole,
};

pub(super) static SERVICE: Schema = block(&[
    text("name"),
    texts("tags"),
    texts("canary_tags"),
    flag("enable_tag_override"),
    text("port").sets("PortLabel"),
    text("address_mode"),
    text("address"),
    many("check", "Checks", &CHECK),
    one("check_restart", &CHECK_RESTART),
    one("connect", &CONNECT),
    table("meta"),
    table("canary_meta"),
    table("tagged_addresses"),
    text("task").sets("TaskName"),
    text("on_update"),
    one("identity", &IDENTITY),
    one("weights", &WEIGHTS),
    text("provider"),
    text("cluster"),
    text("kind"),
]);

static CHECK: Schema = block(&[
    text("name"),
    text("type"),
    text("command"),
    texts("args"),
    text("path"),
    text("protocol"),
    text("port").sets("PortLabel"),
    flag("expose"),
    text("address_mode"),
    text("advertise"),
    duration("interval"),
    duration("timeout"),
    text("initial_status"),
    text("notes"),
    text("tls_server_name"),
    flag("tls_skip_verify"),
    field("header", Kind::Table(Shape::Texts)),
    text("method"),
    one("check_restart", &CHECK_RESTART),
    text("grpc_service"),
    flag("grpc_use_tls"),
    text("task").sets("TaskName"),
    whole("success_before_passing"),
    whole("failures_before_critical"),
    whole("failures_before_warning"),
    text("body"),
    text("on_update"),
]);

static CHECK_RESTART: Schema = block(&[whole("limit"), duration("grace"), flag("ignore_warnings")]);

static WEIGHTS: Schema = block(&[whole("passing"), whole("warning")]);
