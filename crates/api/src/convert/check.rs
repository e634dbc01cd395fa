//! The `check` and `check_restart` blocks.

use std::collections::BTreeMap;
use std::time::Duration;

use model::{
    AddressMode, Check, CheckRestart, CheckStatus, CheckTls, HttpRequest, OnUpdate, Probe, Text,
    Thresholds,
};

use super::field::{Field, is_http_token};
use super::outward::{nanoseconds, or_empty, strings};
use super::service::{optional, task, word};
use crate::job as wire;

const MAX_CHECKS: usize = 20;
const SHORTEST: Duration = Duration::from_secs(1);
const DEFAULT_GRACE: Duration = Duration::from_secs(1);

/// `restart` and `on_update` are the service's.
pub(super) fn read_all(
    checks: &[wire::Check],
    restart: Option<&wire::CheckRestart>,
    on_update: OnUpdate,
    service: &Field,
) -> Vec<Check> {
    if restart.is_some() && checks.is_empty() {
        service.key("CheckRestart").warn("`check_restart` has no effect without a `check`", None);
    }
    let checks = service.key("Checks").items("checks", checks, MAX_CHECKS);
    checks.iter().map(|(check, at)| read(check, restart, on_update, at)).collect()
}

fn read(
    check: &wire::Check,
    of_service: Option<&wire::CheckRestart>,
    service_on_update: OnUpdate,
    at: &Field,
) -> Check {
    let wire::Check {
        name,
        r#type: kind,
        command,
        args,
        path,
        protocol,
        port_label,
        expose: _read_with_the_sidecar,
        address_mode,
        advertise,
        interval,
        timeout,
        initial_status,
        notes,
        tls_server_name,
        tls_skip_verify,
        header,
        method,
        check_restart,
        grpc_service,
        grpc_use_tls,
        task_name,
        success_before_passing,
        failures_before_critical,
        failures_before_warning,
        body,
        on_update,
    } = check;
    at.refuse_used(&[(!advertise.is_empty(), "Advertise", "advertise", "Use `address_mode`.")]);
    let kind = kind.to_ascii_lowercase();
    let has_tls = (kind == "http" && protocol.eq_ignore_ascii_case("https"))
        || (kind == "grpc" && *grpc_use_tls);
    let tls = has_tls.then(|| CheckTls {
        server_name: optional(tls_server_name),
        skip_verify: *tls_skip_verify,
    });
    let probe = match kind.as_str() {
        "tcp" => Probe::Tcp,
        "grpc" => Probe::Grpc { tls, service: grpc_service.into() },
        "http" => Probe::Http { tls, request: read_request(method, path, header, body, at) },
        "script" => {
            if command.is_empty() {
                at.error("a script check needs a `command`", None);
            }
            let args = args.iter().map(|arg| at.key("Args").text(arg)).collect();
            Probe::Script { command: at.key("Command").text(command), args }
        }
        _ => {
            let known = ["http", "tcp", "grpc", "script"];
            at.key("Type").unknown("check type", &kind, known.into_iter());
            Probe::Tcp
        }
    };
    if kind == "http" && !["", "http", "https"].contains(&protocol.to_ascii_lowercase().as_str()) {
        at.key("Protocol").unknown("protocol", protocol, ["http", "https"].into_iter());
    }
    let [http, grpc, script] = ["http", "grpc", "script"].map(|it| it == kind);
    for (is_set, applies, key, what) in [
        (!command.is_empty(), script, "Command", "command"),
        (!args.is_empty(), script, "Args", "args"),
        (!path.is_empty(), http, "Path", "path"),
        (!protocol.is_empty(), http, "Protocol", "protocol"),
        (!method.is_empty(), http, "Method", "method"),
        (!header.is_empty(), http, "Header", "header"),
        (!body.is_empty(), http, "Body", "body"),
        (!grpc_service.is_empty(), grpc, "GRPCService", "grpc_service"),
        (*grpc_use_tls, grpc, "GRPCUseTLS", "grpc_use_tls"),
        (!tls_server_name.is_empty(), has_tls, "TLSServerName", "tls_server_name"),
        (*tls_skip_verify, has_tls, "TLSSkipVerify", "tls_skip_verify"),
    ] {
        if is_set && !applies {
            let message = format!("`{what}` has no effect on this {kind} check");
            at.key(key).warn(message, "Remove it.".to_owned());
        }
    }

    let address_mode = word(address_mode, "address_mode", &at.key("AddressMode"));
    if address_mode == Some(AddressMode::Auto) {
        let message = "a check's address_mode cannot be \"auto\"";
        at.key("AddressMode").error(message, "Remove it.".to_owned());
    }
    let period = |key, what, value| {
        let period = at.key(key).duration(what, value);
        if period < SHORTEST {
            at.key(key).error(format!("a check needs `{what}`, of at least 1s"), None);
        }
        period
    };
    let count = |key, what, value: &i64| at.key(key).number(what, *value, 0..=u32::MAX);
    let thresholds = Thresholds {
        passing: count("SuccessBeforePassing", "success_before_passing", success_before_passing),
        warning: count("FailuresBeforeWarning", "failures_before_warning", failures_before_warning),
        critical: count(
            "FailuresBeforeCritical",
            "failures_before_critical",
            failures_before_critical,
        ),
    };
    let on_update = word(on_update, "on_update", &at.key("OnUpdate")).unwrap_or(service_on_update);
    let restart = read_restart([check_restart.as_ref(), of_service], &at.key("CheckRestart"));
    let is_tolerated = |restart: CheckRestart| match on_update {
        OnUpdate::RequireHealthy => false,
        OnUpdate::IgnoreWarnings => !restart.ignore_warnings,
        OnUpdate::Ignore => true,
    };
    if restart.is_some_and(is_tolerated) {
        let message =
            format!("`check_restart` would restart for what on_update \"{on_update}\" accepts");
        at.key("OnUpdate").error(message, "Remove one of them.".to_owned());
    }
    Check {
        name: name.into(),
        notes: notes.clone(),
        probe,
        port: optional(port_label),
        address_mode,
        task: task(task_name, at),
        interval: period("Interval", "interval", *interval),
        timeout: period("Timeout", "timeout", *timeout),
        initial_status: word(initial_status, "initial_status", &at.key("InitialStatus"))
            .filter(|status| *status != CheckStatus::Pending),
        thresholds,
        restart,
        on_update,
    }
}

fn read_request(
    method: &str,
    path: &str,
    headers: &BTreeMap<String, Vec<String>>,
    body: &str,
    at: &Field,
) -> HttpRequest {
    let method = if method.is_empty() { "GET" } else { method };
    if !is_http_token(method) {
        at.key("Method").error(format!("{method:?} is not an HTTP method"), None);
    }
    let is_url = ["http://", "https://", "//"].iter().any(|start| path.starts_with(start));
    if path.is_empty() || is_url || path.contains(char::is_control) {
        at.key("Path").error("an http check needs a `path`, such as \"/health\"", None);
    }
    let header = |(name, values): (&String, &Vec<String>)| {
        if !is_http_token(name) || values.iter().any(|value| value.contains(char::is_control)) {
            at.key("Header").error(format!("the header {name:?} cannot be sent in HTTP"), None);
        }
        (name.clone(), values.iter().map(Text::from).collect())
    };
    let headers = headers.iter().map(header).collect();
    HttpRequest { method: method.to_owned(), path: path.into(), headers, body: body.into() }
}

/// Each field is taken from the first block that sets it.
fn read_restart(blocks: [Option<&wire::CheckRestart>; 2], at: &Field) -> Option<CheckRestart> {
    let (mut limit, mut grace, mut ignore_warnings) = (None, None, false);
    for block in blocks.into_iter().flatten() {
        let wire::CheckRestart { limit: most, grace: wait, ignore_warnings: ignores } = block;
        limit = limit.or((*most != 0).then_some(*most));
        grace = grace.or(*wait);
        ignore_warnings |= ignores;
    }
    Some(CheckRestart {
        limit: at.key("Limit").number("limit", limit?, 1..=u32::MAX),
        grace: grace.map_or(DEFAULT_GRACE, |n| at.key("Grace").duration("grace", n)),
        ignore_warnings,
    })
}

pub(super) fn write(check: &Check) -> wire::Check {
    let tls = check.probe.tls();
    let common = wire::Check {
        name: check.name.to_string(),
        r#type: check.probe.kind().to_owned(),
        notes: check.notes.clone(),
        port_label: or_empty(&check.port),
        address_mode: or_empty(&check.address_mode),
        task_name: or_empty(&check.task),
        interval: nanoseconds(check.interval).unwrap_or(0),
        timeout: nanoseconds(check.timeout).unwrap_or(0),
        initial_status: or_empty(&check.initial_status),
        tls_server_name: tls.map(|tls| or_empty(&tls.server_name)).unwrap_or_default(),
        tls_skip_verify: tls.is_some_and(|tls| tls.skip_verify),
        success_before_passing: check.thresholds.passing.into(),
        failures_before_warning: check.thresholds.warning.into(),
        failures_before_critical: check.thresholds.critical.into(),
        check_restart: check.restart.map(|restart| wire::CheckRestart {
            limit: restart.limit.into(),
            grace: nanoseconds(restart.grace),
            ignore_warnings: restart.ignore_warnings,
        }),
        on_update: check.on_update.to_string(),
        ..Default::default()
    };
    match &check.probe {
        Probe::Tcp => common,
        Probe::Grpc { tls, service } => {
            wire::Check { grpc_service: service.to_string(), grpc_use_tls: tls.is_some(), ..common }
        }
        Probe::Script { command, args } => {
            wire::Check { command: command.to_string(), args: strings(args), ..common }
        }
        Probe::Http { tls, request: HttpRequest { method, path, headers, body } } => wire::Check {
            protocol: if tls.is_some() { "https" } else { "" }.to_owned(),
            method: if method == "GET" { "" } else { method }.to_owned(),
            path: path.to_string(),
            header: headers.iter().map(|(name, values)| (name.clone(), strings(values))).collect(),
            body: body.to_string(),
            ..common
        },
    }
}
