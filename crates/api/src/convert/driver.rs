//! A task's `driver` and its `config` block.

use model::driver::{ExecConfig, RawExecConfig};
use model::{Capability, Driver, NamespaceMode, Text};
use serde_json::{Value, json};

use super::field::Field;
use crate::job::Object;

const OTHER_DRIVERS: [&str; 7] =
    ["docker", "podman", "java", "qemu", "exec2", "containerd-driver", "nomad-driver-virt"];

pub(super) fn read(driver: &str, config: &Object, task: &Field) -> Option<Driver> {
    let mut config = Config { object: config, at: task.key("Config"), asked: Vec::new() };
    let read = match driver {
        "raw_exec" => Driver::RawExec(read_raw_exec(&mut config)),
        "exec" => Driver::Exec(read_exec(&mut config)),
        "" => {
            task.error("the task has no `driver`", "Add `driver = \"exec\"`.".to_owned());
            return None;
        }
        other if OTHER_DRIVERS.contains(&other) => {
            task.key("Driver")
                .refuse(&format!("driver {other:?}"), "Use \"exec\" or \"raw_exec\".");
            return None;
        }
        other => {
            task.key("Driver").unknown("driver", other, ["exec", "raw_exec"].into_iter());
            return None;
        }
    };
    config.finish(driver);
    Some(read)
}

fn read_raw_exec(config: &mut Config) -> RawExecConfig {
    for key in ["cgroup_v1_override", "cgroup_v2_override", "denied_envvars"] {
        if let Some((_, at)) = config.take(key) {
            at.refuse(&format!("`{key}`"), "Remove it.");
        }
    }
    RawExecConfig {
        command: config.text("command").unwrap_or_default(),
        args: config.list("args", |text, at| Some(at.text(text))),
        work_dir: config.work_dir(),
        oom_score_adj: config.scalar("oom_score_adj").map_or(0, |(text, at)| match text.parse() {
            Ok(score) => at.number("oom_score_adj", score, 0..=1000),
            Err(_) => {
                at.error(format!("`oom_score_adj` must be a whole number, not {text:?}"), None);
                0
            }
        }),
    }
}

fn read_exec(config: &mut Config) -> ExecConfig {
    let capability = |name: &str, at: &Field| {
        Capability::from_name(name).or_else(|| {
            let bare = name.to_lowercase();
            at.unknown("capability", bare.trim_start_matches("cap_"), Capability::names());
            None
        })
    };
    ExecConfig {
        command: config.text("command").unwrap_or_default(),
        args: config.list("args", |text, at| Some(at.text(text))),
        work_dir: config.work_dir(),
        pid_mode: config.mode("pid_mode"),
        ipc_mode: config.mode("ipc_mode"),
        cap_add: config.list("cap_add", capability),
        cap_drop: config.list("cap_drop", capability),
    }
}

/// Remembers which keys were asked for, so that any other is reported.
struct Config<'a> {
    object: &'a Object,
    at: Field<'a>,
    asked: Vec<&'static str>,
}

impl<'a> Config<'a> {
    fn take(&mut self, key: &'static str) -> Option<(&'a Value, Field<'a>)> {
        self.asked.push(key);
        self.object.get(key).filter(|value| !value.is_null()).map(|value| (value, self.at.key(key)))
    }

    fn scalar(&mut self, key: &'static str) -> Option<(String, Field<'a>)> {
        let (value, at) = self.take(key)?;
        Some((as_text(key, value, &at)?, at)).filter(|(text, _)| !text.is_empty())
    }

    fn text(&mut self, key: &'static str) -> Option<Text> {
        self.scalar(key).map(|(text, at)| at.text(&text))
    }

    fn mode(&mut self, key: &'static str) -> Option<NamespaceMode> {
        self.scalar(key).map(|(text, at)| at.word(&format!("`{key}`"), &text))
    }

    fn work_dir(&mut self) -> Option<Text> {
        let path = self.text("work_dir")?;
        if !path.raw().starts_with('/') && !path.raw().starts_with("${") {
            let help = format!("Try \"${{NOMAD_TASK_DIR}}/{path}\".");
            self.at.key("work_dir").error("`work_dir` must be an absolute path", help);
        }
        Some(path)
    }

    fn list<T>(&mut self, key: &'static str, read: impl Fn(&str, &Field) -> Option<T>) -> Vec<T> {
        let Some((value, at)) = self.take(key) else { return Vec::new() };
        let Some(items) = value.as_array() else {
            at.error(format!("`{key}` must be a list"), format!("Write `{key} = [...]`."));
            return Vec::new();
        };
        let item = |(position, value)| {
            let at = at.item(position);
            read(&as_text(key, value, &at)?, &at)
        };
        items.iter().enumerate().filter_map(item).collect()
    }

    fn finish(self, driver: &str) {
        let mut misspelt = false;
        for key in self.object.keys().filter(|key| !self.asked.contains(&key.as_str())) {
            misspelt |= diagnostic::did_you_mean(key, ["command"]).is_some();
            let what = format!("{driver} `config` key");
            self.at.key(key).unknown(&what, key, self.asked.iter().copied());
        }
        let command = self.object.get("command");
        if !misspelt && command.is_none_or(|command| command.is_null() || command == "") {
            self.at.error(format!("the {driver} driver needs `command` in `config`"), None);
        }
    }
}

/// Numbers and booleans stand for their text, as in HCL.
fn as_text(key: &str, value: &Value, at: &Field) -> Option<String> {
    let found = match value {
        Value::String(text) => return Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => return Some(value.to_string()),
        Value::Null => "null",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    };
    at.error(format!("`{key}` takes text here, not {found}"), None);
    None
}

pub(super) fn write(driver: &Driver) -> Object {
    let names = |list: &[Capability]| list.iter().map(Capability::to_string).collect::<Vec<_>>();
    let pairs = match driver {
        Driver::RawExec(RawExecConfig { command, args, work_dir, oom_score_adj }) => vec![
            ("command", json!(command)),
            ("args", json!(args)),
            ("work_dir", json!(work_dir)),
            ("oom_score_adj", json!(Some(oom_score_adj).filter(|score| **score != 0))),
        ],
        Driver::Exec(ExecConfig {
            command,
            args,
            work_dir,
            pid_mode,
            ipc_mode,
            cap_add,
            cap_drop,
        }) => vec![
            ("command", json!(command)),
            ("args", json!(args)),
            ("work_dir", json!(work_dir)),
            ("pid_mode", json!(pid_mode)),
            ("ipc_mode", json!(ipc_mode)),
            ("cap_add", json!(names(cap_add))),
            ("cap_drop", json!(names(cap_drop))),
        ],
    };
    let is_set =
        |value: &Value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty());
    pairs
        .into_iter()
        .filter(|(_, value)| is_set(value))
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}
