//! The `config` block of the `docker` driver.

use std::collections::BTreeSet;
use std::time::Duration;

use model::driver_docker::{
    Auth, BindOptions, Device, DockerConfig, Healthchecks, Logging, Mount, MountKind, TmpfsOptions,
    VolumeDriver, VolumeOptions,
};
use model::{Driver, Network, NetworkMode, Text, format_duration, parse_duration};
use serde_json::{Value, json};

use super::keys::Keys;
use crate::convert::field::Field;
use crate::convert::outward::strings;
use crate::job::{self as wire, Object};

const MAX_BYTES: u64 = 1 << 50;
const MAX_COUNT: u64 = u32::MAX as u64;

pub(super) fn read(keys: &mut Keys) -> DockerConfig {
    keys.refuse("advertise_ipv6_address", "Remove it.");
    keys.refuse("isolation", "Remove it: it is for Windows.");
    keys.refuse("container_exists_attempts", "Remove it: a container in the way is removed.");
    DockerConfig {
        image: keys.required("image"),
        load: keys.text("load"),
        force_pull: keys.switch("force_pull"),
        image_pull_timeout: keys.scalar("image_pull_timeout").and_then(read_timeout),
        auth: keys.block("auth", read_auth).filter(|auth| *auth != Auth::default()),
        auth_soft_fail: keys.switch("auth_soft_fail"),

        entrypoint: keys.texts("entrypoint"),
        command: keys.text("command"),
        args: keys.texts("args"),
        work_dir: super::work_dir(keys),
        init: keys.switch("init"),
        interactive: keys.switch("interactive"),
        tty: keys.switch("tty"),
        labels: keys.map("labels"),
        logging: keys.block("logging", read_logging).filter(|it| *it != Logging::default()),
        runtime: keys.text("runtime"),
        healthchecks: keys
            .block("healthchecks", |keys| Healthchecks { disable: keys.switch("disable") })
            .unwrap_or_default(),

        ports: keys.texts("ports"),
        network_mode: keys.text("network_mode"),
        network_aliases: keys.texts("network_aliases"),
        hostname: keys.text("hostname"),
        mac_address: keys.text("mac_address"),
        ipv4_address: keys.text("ipv4_address"),
        ipv6_address: keys.text("ipv6_address"),
        dns_servers: keys.texts("dns_servers"),
        dns_search_domains: keys.texts("dns_search_domains"),
        dns_options: keys.texts("dns_options"),
        extra_hosts: keys.list("extra_hosts", |text, at| with_colon(text, "HOST:ADDRESS", at)),

        volumes: keys.list("volumes", |text, at| {
            let volume = with_colon(text, "SOURCE:TARGET[:ro]", at)?;
            check_source(&volume, at);
            Some(volume)
        }),
        volume_driver: keys.text("volume_driver"),
        mount: ["mount", "mounts"].map(|key| keys.blocks(key, read_mount)).concat(),
        devices: keys.blocks("devices", read_device),
        readonly_rootfs: keys.switch("readonly_rootfs"),
        storage_opt: keys.map("storage_opt"),

        privileged: keys.switch("privileged"),
        cap_add: keys.capabilities("cap_add"),
        cap_drop: keys.capabilities("cap_drop"),
        security_opt: keys.texts("security_opt"),
        group_add: keys.texts("group_add"),
        pid_mode: keys.text("pid_mode"),
        ipc_mode: keys.text("ipc_mode"),
        uts_mode: keys.text("uts_mode"),
        userns_mode: keys.text("userns_mode"),
        cgroupns: keys.text("cgroupns"),

        memory_hard_limit: keys.number("memory_hard_limit", MAX_COUNT),
        cpu_hard_limit: keys.switch("cpu_hard_limit"),
        cpu_cfs_period: keys.number("cpu_cfs_period", 1_000_000),
        cpuset_cpus: keys.text("cpuset_cpus"),
        shm_size: keys.number("shm_size", MAX_BYTES),
        pids_limit: keys.number("pids_limit", MAX_COUNT),
        oom_score_adj: keys.number("oom_score_adj", 1000),
        ulimit: keys.map("ulimit"),
        sysctl: keys.map("sysctl"),
    }
}

fn read_timeout((text, at): (String, Field)) -> Option<Duration> {
    parse_duration(&text).map_err(|error| at.error(error.to_string(), None)).ok()
}

fn with_colon(text: &str, form: &str, at: &Field) -> Option<Text> {
    let read = at.text(text);
    if !text.contains(':') && !read.has_references() {
        at.error(format!("{text:?} is not of the form {form}"), None);
    }
    Some(read)
}

/// These variables hold paths in the container, and a source is a path of the host.
fn check_source(source: &Text, at: &Field) {
    for (variable, meant) in [
        ("${NOMAD_TASK_DIR}", "local"),
        ("${NOMAD_SECRETS_DIR}", "secrets"),
        ("${NOMAD_ALLOC_DIR}", "../alloc"),
    ] {
        if let Some(rest) = source.raw().strip_prefix(variable) {
            let message = format!("{variable} is a path in the container, not on the host");
            at.warn(message, format!("Write \"{meant}{rest}\"."));
        }
    }
}

fn read_auth(keys: &mut Keys) -> Auth<Text> {
    Auth {
        username: keys.text("username"),
        password: keys.text("password"),
        email: keys.text("email"),
        server_address: keys.text("server_address"),
    }
}

fn read_logging(keys: &mut Keys) -> Logging<Text> {
    let (kind, driver) = (keys.text("type"), keys.text("driver"));
    if kind.is_some() && driver.is_some() && kind != driver {
        let message = "`driver` has no effect beside `type`, of which it is another name";
        keys.at.key("driver").warn(message, "Remove it.".to_owned());
    }
    Logging { r#type: kind.or(driver), config: keys.map("config") }
}

fn read_device(keys: &mut Keys) -> Device<Text> {
    Device {
        host_path: keys.required("host_path"),
        container_path: keys.text("container_path"),
        cgroup_permissions: keys.text("cgroup_permissions"),
    }
}

fn read_mount(keys: &mut Keys) -> Mount<Text> {
    let kind =
        keys.scalar("type").map_or(MountKind::Volume, |(text, at)| at.word("mount type", &text));
    let bind = |keys: &mut Keys| BindOptions { propagation: keys.text("propagation") };
    let driver =
        |keys: &mut Keys| VolumeDriver { name: keys.text("name"), options: keys.map("options") };
    let volume = |keys: &mut Keys| VolumeOptions {
        no_copy: keys.switch("no_copy"),
        labels: keys.map("labels"),
        driver_config: keys.block("driver_config", driver).unwrap_or_default(),
    };
    let tmpfs = |keys: &mut Keys| TmpfsOptions {
        size: keys.number("size", MAX_BYTES),
        mode: keys.number("mode", 0o7777),
    };
    let mount = Mount {
        r#type: kind,
        target: keys.required("target"),
        source: if kind == MountKind::Bind {
            Some(keys.required("source"))
        } else {
            keys.text("source")
        },
        readonly: keys.switch("readonly"),
        bind_options: keys.block("bind_options", bind).unwrap_or_default(),
        volume_options: keys.block("volume_options", volume).unwrap_or_default(),
        tmpfs_options: keys.block("tmpfs_options", tmpfs).unwrap_or_default(),
    };
    if let Some(source) = &mount.source {
        check_source(source, &keys.at.key("source"));
    }
    for (own, is_given) in [
        (MountKind::Bind, mount.bind_options != BindOptions::default()),
        (MountKind::Volume, mount.volume_options != VolumeOptions::default()),
        (MountKind::Tmpfs, mount.tmpfs_options != TmpfsOptions::default()),
    ] {
        if is_given && own != kind {
            let message = format!("`{own}_options` has no effect on a mount of type \"{kind}\"");
            keys.at.key(&format!("{own}_options")).warn(message, "Remove it.".to_owned());
        }
    }
    mount
}

/// The labels of the ports that Docker itself forwards to, in host mode.
pub(in crate::convert) fn forwarded_ports(tasks: &[wire::Task]) -> BTreeSet<&str> {
    let forwards = |task: &&wire::Task| {
        task.driver == "docker" && task.config.get("network_mode").is_none_or(|it| it != "host")
    };
    let lists = tasks.iter().filter(forwards).filter_map(|it| it.config.get("ports")?.as_array());
    lists.flatten().filter_map(Value::as_str).collect()
}

/// What a container asks of the network must fit its group's. `at` is its `config`.
pub(in crate::convert) fn check_network(driver: &Driver, network: &Network, at: &Field) {
    let Driver::Docker(config) = driver else { return };
    for (position, label) in config.ports.iter().enumerate() {
        if !label.has_references() && !network.ports.contains_key(label.raw()) {
            let help = diagnostic::did_you_mean(label.raw(), network.ports.keys().map(|it| &**it))
                .unwrap_or_else(|| {
                    format!("Add `port \"{label}\" {{}}` to the group's `network`.")
                });
            let (at, message) =
                (at.key("ports").item(position), format!("there is no port \"{label}\""));
            // In the other modes the list changes nothing, and real jobs have stale ones.
            match network.mode {
                NetworkMode::Host => at.error(message, help),
                _ => at.warn(message, help),
            }
        }
    }
    let mode = &network.mode;
    if *mode == NetworkMode::Host {
        return;
    } else if config.network_mode.is_some() {
        let message = format!(
            "`network_mode` takes the container out of the group's \"{mode}\" network, and so out \
             of reach of the group's ports and tasks"
        );
        return at.key("network_mode").warn(message, "Remove it.".to_owned());
    }
    for (key, is_given, cure) in [
        ("hostname", config.hostname.is_some(), "Move it to the group's `network`."),
        ("mac_address", config.mac_address.is_some(), "Remove it."),
        ("ipv4_address", config.ipv4_address.is_some(), "Remove it."),
        ("ipv6_address", config.ipv6_address.is_some(), "Remove it."),
        ("network_aliases", !config.network_aliases.is_empty(), "Remove it."),
    ] {
        if is_given {
            let message = format!("`{key}` cannot be set where tasks share a \"{mode}\" network");
            at.key(key).error(message, cure.to_owned());
        }
    }
}

pub(super) fn write(config: &DockerConfig) -> Object {
    let mut all = json!(config);
    all["cap_add"] = json!(strings(&config.cap_add));
    all["cap_drop"] = json!(strings(&config.cap_drop));
    all["image_pull_timeout"] = json!(config.image_pull_timeout.map(format_duration));
    as_block(all)
}

/// Leaves out what was not given, and puts each inner block in a list, as the job file's reader does.
fn as_block(value: Value) -> Object {
    let Value::Object(fields) = value else { return Object::new() };
    let item = |item: Value| if item.is_object() { as_block(item).into() } else { item };
    let field = |(key, value): (String, Value)| {
        let value = match value {
            Value::Array(items) => items.into_iter().map(item).collect(),
            Value::Object(_) => {
                Vec::from_iter(Some(as_block(value)).filter(|it| !it.is_empty())).into()
            }
            other => other,
        };
        (![Value::Null, json!(false), json!(0), json!([])].contains(&value)).then_some((key, value))
    };
    fields.into_iter().filter_map(field).collect()
}
