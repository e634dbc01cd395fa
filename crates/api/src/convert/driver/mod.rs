//! A task's `driver` and its `config` block.

pub(super) mod docker;
mod keys;

use model::driver::{ExecConfig, RawExecConfig};
use model::{Driver, NamespaceMode, Text};
use serde_json::{Value, json};

use super::field::Field;
use super::outward::strings;
use crate::job::Object;
use keys::Keys;
pub(super) use keys::{as_text, objects};

pub(super) fn read(driver: &str, config: &Object, task: &Field) -> Option<Driver> {
    let mut keys = Keys::new(config, task.key("Config"));
    let read = match driver {
        "docker" => Driver::Docker(Box::new(docker::read(&mut keys))),
        "raw_exec" => Driver::RawExec(read_raw_exec(&mut keys)),
        "exec" => Driver::Exec(read_exec(&mut keys)),
        "" => {
            task.error("the task has no `driver`", "Add `driver = \"exec\"`.".to_owned());
            return None;
        }
        other => {
            let at = task.key("Driver");
            match substitute(other) {
                Some(cure) => at.refuse(&format!("driver {other:?}"), cure),
                None => at.unknown("driver", other, ["docker", "exec", "raw_exec"].into_iter()),
            }
            return None;
        }
    };
    let lack = |key: &str| format!("the {driver} driver needs `{key}` in `config`");
    keys.finish(&format!("{driver} `config`"), lack);
    Some(read)
}

/// What to use in place of a driver that Nomad has.
fn substitute(driver: &str) -> Option<&'static str> {
    Some(match driver {
        "podman" | "containerd-driver" => "Use \"docker\", which runs the same images.",
        "java" => {
            "Use \"exec\" with `command = \"java\"`, or \"docker\" with an image that has Java."
        }
        "exec2" => "Use \"exec\".",
        "qemu" | "nomad-driver-virt" | "firecracker" | "firecracker-task-driver" => {
            "Use \"raw_exec\", with the hypervisor as its `command`."
        }
        _ => return None,
    })
}

fn read_raw_exec(keys: &mut Keys) -> RawExecConfig {
    for key in ["cgroup_v1_override", "cgroup_v2_override", "denied_envvars"] {
        keys.refuse(key, "Remove it.");
    }
    RawExecConfig {
        command: keys.required("command"),
        args: keys.texts("args"),
        work_dir: work_dir(keys),
        oom_score_adj: keys.number("oom_score_adj", 1000),
    }
}

fn read_exec(keys: &mut Keys) -> ExecConfig {
    ExecConfig {
        command: keys.required("command"),
        args: keys.texts("args"),
        work_dir: work_dir(keys),
        pid_mode: mode(keys, "pid_mode"),
        ipc_mode: mode(keys, "ipc_mode"),
        cap_add: keys.capabilities("cap_add"),
        cap_drop: keys.capabilities("cap_drop"),
    }
}

fn mode(keys: &mut Keys, key: &'static str) -> Option<NamespaceMode> {
    keys.scalar(key).map(|(text, at)| at.word(&format!("`{key}`"), &text))
}

fn work_dir(keys: &mut Keys) -> Option<Text> {
    let path = keys.text("work_dir")?;
    if !path.raw().starts_with('/') && !path.raw().starts_with("${") {
        let help = format!("Try \"${{NOMAD_TASK_DIR}}/{path}\".");
        keys.at.key("work_dir").error("`work_dir` must be an absolute path", help);
    }
    Some(path)
}

pub(super) fn write(driver: &Driver) -> Object {
    let pairs = match driver {
        Driver::Proxy(_) => Vec::new(),
        Driver::Docker(config) => return docker::write(config),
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
            ("cap_add", json!(strings(cap_add))),
            ("cap_drop", json!(strings(cap_drop))),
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
