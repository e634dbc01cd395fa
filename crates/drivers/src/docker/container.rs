//! From what a job asks for, and the node allows, to what Docker is told.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use model::driver_docker::DockerConfig;
use model::{AllocId, Capability, DockerPolicy};
use serde_json::{Value, json};

use super::{ALLOC_LABEL, Docker, Error, NODE_LABEL, limits, mounts, network, reference};
use crate::{Launch, capabilities};

pub(super) fn name(launch: &Launch) -> String {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let task = launch.task.as_str();
    if task.starts_with(|c: char| c.is_ascii_alphanumeric()) && task.chars().all(is_legal) {
        return format!("{task}-{}", launch.alloc_id);
    }
    // Two tasks' names must not become one.
    let spell = |byte: u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("_{byte:02x}"),
    };
    format!("task_{}_{}", task.bytes().map(spell).collect::<String>(), launch.alloc_id)
}

impl Docker {
    /// The body of a request to make the container. It writes its name files, and so blocks.
    pub(super) fn describe(
        &self,
        run_dir: &Path,
        launch: &Launch,
        config: &DockerConfig<String>,
    ) -> Result<Value, Error> {
        let policy = &self.policy;
        check(launch, config, policy)?;
        let (cap_add, cap_drop) = capability_lists(config, policy)?;
        let command: Vec<_> = config.command.iter().chain(&config.args).collect();
        let logging = config.logging.as_ref().unwrap_or(&policy.logging);
        let log_driver = logging.r#type.as_deref().unwrap_or("json-file");
        let options = config.security_opt.iter().map(|option| security_option(option));
        let mut body = json!({
            "Image": reference::complete(&config.image),
            // An empty list would take the place of the image's.
            "Entrypoint": Some(&config.entrypoint).filter(|list| !list.is_empty()),
            "Cmd": Some(command).filter(|list| !list.is_empty()),
            "WorkingDir": config.work_dir,
            "User": launch.user,
            "Env": Vec::from_iter(launch.env.iter().map(|(key, value)| format!("{key}={value}"))),
            "Labels": self.labels(launch, config),
            "OpenStdin": config.interactive,
            "Tty": config.tty,
            "Healthcheck": config.healthchecks.disable.then(|| json!({"Test": ["NONE"]})),
            "HostConfig": {
                "Init": config.init.then_some(true),
                "Runtime": config.runtime,
                "LogConfig": {"Type": log_driver, "Config": logging.config},
                "Privileged": config.privileged,
                "CapAdd": cap_add,
                "CapDrop": cap_drop,
                "SecurityOpt": options.collect::<Result<Vec<_>, _>>()?,
                "GroupAdd": config.group_add,
                "PidMode": config.pid_mode,
                "IpcMode": config.ipc_mode,
                "UTSMode": config.uts_mode,
                "UsernsMode": config.userns_mode,
                "CgroupnsMode": config.cgroupns,
                "Sysctls": config.sysctl,
                "ReadonlyRootfs": config.readonly_rootfs,
                "StorageOpt": config.storage_opt,
            },
        });
        let name_files = network::write_name_files(run_dir, launch, config)?;
        merge(&mut body, network::describe(launch, config)?);
        merge(&mut body["HostConfig"], limits::describe(launch, config, policy)?);
        merge(&mut body["HostConfig"], mounts::describe(launch, config, policy, name_files)?);
        Ok(body)
    }

    pub(super) fn own_labels(&self, alloc: AllocId) -> BTreeMap<String, String> {
        let both = [(ALLOC_LABEL, alloc.to_string()), (NODE_LABEL, self.node_id.to_string())];
        both.map(|(key, value)| (key.to_owned(), value)).into()
    }

    fn labels(&self, launch: &Launch, config: &DockerConfig<String>) -> BTreeMap<String, String> {
        let variable = |name: &str| launch.env.get(name).cloned();
        let extras = [
            ("job_name", variable("NOMAD_JOB_NAME")),
            ("job_id", variable("NOMAD_JOB_ID")),
            ("parent_job_id", variable("NOMAD_JOB_PARENT_ID")),
            ("task_group_name", variable("NOMAD_GROUP_NAME")),
            ("task_name", Some(launch.task.to_string())),
            ("namespace", variable("NOMAD_NAMESPACE")),
            ("node_name", Some(self.node_name.clone())),
            ("node_id", Some(self.node_id.to_string())),
        ];
        let mut labels = config.labels.clone();
        for (name, value) in extras {
            if self.policy.extra_labels.iter().any(|pattern| matches(pattern, name)) {
                labels.extend(value.map(|value| (format!("com.hashicorp.nomad.{name}"), value)));
            }
        }
        labels.extend(self.own_labels(launch.alloc_id));
        labels
    }
}

/// A pattern may have one `*`.
fn matches(pattern: &str, text: &str) -> bool {
    pattern.split_once('*').map_or(pattern == text, |(start, end)| {
        text.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
    })
}

fn merge(into: &mut Value, more: Value) {
    match more {
        Value::Object(fields) => fields.into_iter().for_each(|(key, it)| merge(&mut into[key], it)),
        other => *into = other,
    }
}

fn check(
    launch: &Launch,
    config: &DockerConfig<String>,
    policy: &DockerPolicy,
) -> Result<(), Error> {
    let refuse = |what: String, cure| Err(Error::NotAllowed { what, cure });
    if config.privileged && !policy.allow_privileged {
        return refuse("the task is privileged".to_owned(), "set allow_privileged = true");
    } else if let Some(runtime) = &config.runtime
        && !policy.allow_runtimes.contains(runtime)
    {
        return refuse(format!("the task's runtime is {runtime:?}"), "add it to allow_runtimes");
    } else if let Some(user) = launch.user.as_ref().filter(|it| policy.denied_users.contains(it)) {
        let why = format!("user {user:?} is in the client option \"user.denylist\"");
        return Err(Error::Refused(why));
    }
    for (kind, mode) in [
        ("pid", &config.pid_mode),
        ("ipc", &config.ipc_mode),
        ("userns", &config.userns_mode),
        ("uts", &config.uts_mode),
    ] {
        if let Some((mode, allowed)) = mode.as_ref().zip(policy.allowed_modes.get(kind))
            && !allowed.iter().any(|pattern| matches(pattern, mode))
        {
            return refuse(format!("{kind}_mode is {mode:?}"), "add it to allowed_modes");
        }
    }
    Ok(())
}

/// `CapAdd` and `CapDrop`. Both start from "ALL", since Docker's own default has more than ours.
fn capability_lists(
    config: &DockerConfig<String>,
    policy: &DockerPolicy,
) -> Result<(Vec<String>, Vec<String>), Error> {
    let granted =
        capabilities::granted(policy.allow_caps.as_deref(), &config.cap_add, &config.cap_drop);
    let granted = granted.map_err(|refused| Error::NotAllowed {
        what: format!("cap_add asks for \"{}\"", refused.0),
        cure: "add it to allow_caps",
    })?;
    let names = |mask: u64| {
        let all = Capability::names().zip(0..).filter(|(name, _)| *name != "all");
        all.filter(|(_, bit)| mask >> bit & 1 == 1).map(|(name, _)| name.to_uppercase()).collect()
    };
    let all = vec!["ALL".to_owned()];
    // An older Docker refuses the names of the newest capabilities.
    Ok(match config.cap_add.contains(&Capability::All) {
        true => (all, names(!granted)),
        false => (names(granted), all),
    })
}

/// Docker's own command line reads a seccomp profile's file, and the daemon wants its text.
fn security_option(option: &str) -> Result<String, Error> {
    let path = ["seccomp=", "seccomp:"].iter().find_map(|start| option.strip_prefix(start));
    let Some(path) = path.filter(|path| !["unconfined", "builtin"].contains(path)) else {
        return Ok(option.to_owned());
    };
    let is_plain = fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= 1 << 20);
    let text = is_plain.then(|| fs::read_to_string(path).ok()).flatten().unwrap_or_default();
    match serde_json::from_str::<Value>(&text) {
        Ok(profile) if profile.get("defaultAction").is_some() => Ok(format!("seccomp={profile}")),
        _ => Err(Error::Refused(format!("{path} is not a seccomp profile on this node"))),
    }
}
