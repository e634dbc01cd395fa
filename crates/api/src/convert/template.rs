//! The `template` block, in both directions.

use std::collections::BTreeSet;
use std::time::Duration;

use model::{ChangeScript, Job, OnChange, TaskPath, Template, TemplateSource, Wait};
use template::Named;

use super::field::{Field, given};
use super::outward::{nanoseconds, strings};
use super::task::read_signal;
use crate::job as wire;

const MAX_TEMPLATES: usize = 256;
const DEFAULT_SPLAY: Duration = Duration::from_secs(5);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const MODES: [&str; 4] = ["noop", "restart", "signal", "script"];

pub(super) fn read_all(templates: &[wire::Template], task: &Field) -> Vec<Template> {
    let all = task.key("Templates").items("templates", templates, MAX_TEMPLATES);
    let read_one = |(template, at): &(&wire::Template, Field)| {
        let template = read(template, at);
        check_text(&template, at);
        template
    };
    all.iter().map(read_one).collect()
}

fn read(template: &wire::Template, at: &Field) -> Template {
    let wire::Template {
        source_path,
        dest_path,
        embedded_tmpl,
        change_mode,
        change_script,
        change_signal,
        once,
        splay,
        perms,
        uid,
        gid,
        left_delim,
        right_delim,
        envvars,
        vault_grace,
        wait,
        err_missing_key,
    } = template;
    let source = match (given(source_path), given(embedded_tmpl)) {
        (Some(path), None) => TemplateSource::File(at.key("SourcePath").text(path)),
        (None, Some(text)) => TemplateSource::Data(text.clone()),
        _ => {
            at.error("a template needs either `data` or `source`, and not both", None);
            TemplateSource::Data(String::new())
        }
    };
    if given(dest_path).is_none() {
        at.error("a template needs a `destination`", None);
    }
    if given(vault_grace).is_some() {
        at.key("VaultGrace")
            .warn("`vault_grace` has no effect, as in Nomad", "Remove it.".to_owned());
    }
    let owner = |key, what, id: &Option<i64>| {
        id.filter(|id| *id >= 0).map(|id| at.key(key).number(what, id, 0..=u32::MAX - 1))
    };
    let env = envvars.unwrap_or(false);
    let on_change = read_change(change_mode, change_signal, change_script, at);
    if env && matches!(on_change, OnChange::Signal(_)) {
        let cure = "Use `change_mode = \"restart\"`.".to_owned();
        at.key("ChangeMode").error("a signal cannot give a task a new environment", cure);
    }
    Template {
        source,
        destination: at.key("DestPath").text(dest_path.as_deref().unwrap_or_default()),
        delimiters: [(left_delim, "{{"), (right_delim, "}}")]
            .map(|(written, usual)| given(written).map_or(usual, String::as_str).to_owned()),
        error_on_missing_key: err_missing_key.unwrap_or(false),
        env,
        perms: given(perms).map_or(0o644, |text| read_perms(text, &at.key("Perms"))),
        uid: owner("Uid", "uid", uid),
        gid: owner("Gid", "gid", gid),
        once: once.unwrap_or(false),
        wait: wait.as_ref().and_then(|wait| read_wait(wait, &at.key("Wait"))),
        splay: splay.map_or(DEFAULT_SPLAY, |n| at.key("Splay").duration("splay", n)),
        on_change,
    }
}

fn read_perms(text: &str, at: &Field) -> u32 {
    u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o777).unwrap_or_else(|| {
        at.error(format!("`perms` is {text:?}; it must be octal, from \"000\" to \"777\""), None);
        0
    })
}

fn read_wait(wire::Wait { min, max }: &wire::Wait, at: &Field) -> Option<Wait> {
    let max = given(max).map(|n| at.key("Max").duration("max", *n));
    // Nomad's default `min`, where it fits.
    let usual = max.map(|max| max.min(Duration::from_secs(5)));
    let min = min.map(|n| at.key("Min").duration("min", n)).or(usual)?;
    let max = max.unwrap_or(min.max(Duration::from_secs(240)));
    if min > max {
        at.error("the `min` of `wait` is longer than its `max`", None);
    }
    Some(Wait { min, max })
}

fn read_change(
    mode: &Option<String>,
    signal: &Option<String>,
    script: &Option<wire::ChangeScript>,
    at: &Field,
) -> OnChange {
    let mode = given(mode).map_or("restart", String::as_str);
    let settings = [
        ("signal", "ChangeSignal", given(signal).is_some()),
        ("script", "ChangeScript", script.is_some()),
    ];
    for (name, key, is_set) in settings {
        if is_set && mode != name {
            let cure = format!("Set `change_mode = \"{name}\"`, or remove it.");
            at.key(key).warn(format!("`change_{name}` has no effect in mode {mode:?}"), cure);
        } else if !is_set && mode == name {
            at.key("ChangeMode").error(format!("this mode needs a `change_{name}`"), None);
        }
    }
    let chosen = match mode {
        "restart" => Some(OnChange::Restart),
        "signal" => given(signal)
            .and_then(|name| read_signal(name, &at.key("ChangeSignal")))
            .map(OnChange::Signal),
        "script" => script.as_ref().map(|script| read_script(script, &at.key("ChangeScript"))),
        "noop" => None,
        _ => {
            at.key("ChangeMode").unknown("change mode", mode, MODES.into_iter());
            None
        }
    };
    chosen.unwrap_or(OnChange::Noop)
}

fn read_script(script: &wire::ChangeScript, at: &Field) -> OnChange {
    let wire::ChangeScript { command, args, timeout, fail_on_error } = script;
    if given(command).is_none() {
        at.error("`change_script` needs a `command`", None);
    }
    OnChange::Script(ChangeScript {
        command: at.key("Command").text(command.as_deref().unwrap_or_default()),
        args: args.iter().map(|argument| at.key("Args").text(argument)).collect(),
        timeout: given(timeout)
            .map_or(DEFAULT_TIMEOUT, |n| at.key("Timeout").duration("timeout", *n)),
        fail_on_error: fail_on_error.unwrap_or(false),
    })
}

/// `job` was read without error, so its templates stand where they do in the JSON.
pub(super) fn check(job: &Job, at: &Field) {
    for (position, group) in job.groups.iter().enumerate() {
        let at = at.key("TaskGroups").item(position);
        for (position, task) in group.tasks.iter().enumerate() {
            let at = at.key("Tasks").item(position).key("Templates");
            let readable = model::readable_paths(job, &group.name, &task.name);
            let mut taken = BTreeSet::new();
            for (position, template) in task.templates.iter().enumerate() {
                check_paths(template, task, &mut taken, &at.item(position));
                check_variables(template, &readable, &at.item(position));
            }
        }
    }
}

fn check_paths(
    template: &Template,
    task: &model::Task,
    taken: &mut BTreeSet<TaskPath>,
    at: &Field,
) {
    let locate = |key, path: &model::Text| {
        TaskPath::new(&task.name, path.raw())
            .map_err(|why| at.key(key).error(why.to_string(), None))
    };
    if let TemplateSource::File(path) = &template.source {
        let _ = locate("SourcePath", path);
    }
    let Ok(path) = locate("DestPath", &template.destination) else { return };
    if !taken.insert(path) {
        at.key("DestPath").error("another template has the same `destination`", None);
    }
}

pub(super) fn check_text(template: &Template, at: &Field) -> Named {
    let Template { source: TemplateSource::Data(text), delimiters, .. } = template else {
        return Named::default();
    };
    let source = template::Source { text, delimiters, error_on_missing_key: false };
    template::check(source).unwrap_or_else(|template::Fault { line, message, help }| {
        let at = at.key("EmbeddedTmpl").line(line);
        at.error(format!("in line {line} of the template: {message}"), help);
        Named::default()
    })
}

fn check_variables(template: &Template, readable: &[String], at: &Field) {
    for (line, written) in check_text(template, at).variables {
        let path = written.split('@').next().unwrap_or_default().trim().trim_matches('/');
        if !readable.iter().any(|each| each == path) {
            let cure = format!("It may read only {}.", readable.join(", "));
            let at = at.key("EmbeddedTmpl").line(line);
            at.warn(format!("this task will be refused the variable {path:?}"), cure);
        }
    }
}

pub(super) fn write(template: &Template) -> wire::Template {
    let (source_path, data) = match &template.source {
        TemplateSource::Data(text) => ("", text.as_str()),
        TemplateSource::File(path) => (path.raw(), ""),
    };
    let (mode, signal, script) = match &template.on_change {
        OnChange::Noop => ("noop", None, None),
        OnChange::Restart => ("restart", None, None),
        OnChange::Signal(signal) => ("signal", Some(signal.to_string()), None),
        OnChange::Script(script) => ("script", None, Some(script)),
    };
    let [left_delim, right_delim] = template.delimiters.clone().map(Some);
    wire::Template {
        source_path: Some(source_path.to_owned()),
        dest_path: Some(template.destination.to_string()),
        embedded_tmpl: Some(data.to_owned()),
        change_mode: Some(mode.to_owned()),
        change_script: script.map(|script| wire::ChangeScript {
            command: Some(script.command.to_string()),
            args: strings(&script.args),
            timeout: nanoseconds(script.timeout),
            fail_on_error: Some(script.fail_on_error),
        }),
        change_signal: Some(signal.unwrap_or_default()),
        once: Some(template.once),
        splay: nanoseconds(template.splay),
        perms: Some(format!("{:04o}", template.perms)),
        uid: template.uid.map(i64::from),
        gid: template.gid.map(i64::from),
        left_delim,
        right_delim,
        envvars: Some(template.env),
        vault_grace: Some(0),
        wait: (template.wait)
            .map(|wait| wire::Wait { min: nanoseconds(wait.min), max: nanoseconds(wait.max) }),
        err_missing_key: Some(template.error_on_missing_key),
    }
}
