//! The drivers' settings, from their `plugin` blocks and from `client.options`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use diagnostic::did_you_mean;
use model::{Capability, DriverPolicy, Isolation, NamespaceMode, Word};

use super::{Reader, values};
use crate::merged::{Merged, parse_bool};

/// The options that take effect. Nomad still reads `whitelist` and `blacklist`.
const OPTIONS: [&str; 8] = [
    "driver.raw_exec.enable",
    "driver.allowlist",
    "driver.whitelist",
    "driver.denylist",
    "driver.blacklist",
    "user.denylist",
    "user.blacklist",
    "user.checked_drivers",
];

pub(super) fn check_options(reader: &mut Reader) {
    for (name, setting) in reader.merged.under("client.options") {
        let mut listed = values::comma_list(setting.text().unwrap_or_default());
        let is_probe = |name: &str| name.starts_with("env_") || name == "consul" || name == "vault";
        let why = match name {
            _ if OPTIONS.contains(&name) => continue,
            "fingerprint.denylist" | "fingerprint.blacklist" if listed.all(is_probe) => continue,
            "env.denylist" | "env.blacklist" => "tasks do not inherit the agent's environment",
            _ if name.starts_with("fingerprint.") => "Bowline always detects the same few things",
            _ if name.starts_with("docker.") => "Docker's settings go in plugin \"docker\"",
            _ => "Bowline has no such option",
        };
        let help = did_you_mean(name, OPTIONS).filter(|_| !name.starts_with("env."));
        reader.report.unused(&format!("client.options {name:?}"), why, &setting.origin, help);
    }
}

/// The first of these options that is given, as a list.
fn option_list<'a>(merged: &'a Merged, names: &[&str]) -> Option<Vec<&'a str>> {
    let text = names.iter().find_map(|name| merged.text(&format!("client.options.{name}")))?;
    Some(values::comma_list(text).collect())
}

pub(super) fn policy(reader: &mut Reader, driver: &str) -> DriverPolicy {
    let list = |names: &[&str]| option_list(reader.merged, names);
    let allowed = list(&["driver.allowlist", "driver.whitelist"]).unwrap_or_default();
    let denied = list(&["driver.denylist", "driver.blacklist"]).unwrap_or_default();
    let disabled = if denied.contains(&driver) {
        Some(format!("{driver} is in the client option \"driver.denylist\"; remove it there"))
    } else if !allowed.is_empty() && !allowed.contains(&driver) {
        Some(format!("{driver} is not in the client option \"driver.allowlist\"; add it there"))
    } else {
        None
    };
    let checked = list(&["user.checked_drivers"]).unwrap_or_else(|| vec!["exec"]);
    let mut users = list(&["user.denylist", "user.blacklist"]).unwrap_or_else(|| vec!["root"]);
    if !checked.contains(&driver) {
        users.clear();
    }
    let mut ids = |name| {
        let key = format!("plugin {driver:?}.config.{name}");
        reader.parse(&key, values::id_ranges).unwrap_or_default()
    };
    DriverPolicy {
        disabled,
        denied_users: users.into_iter().map(str::to_owned).collect(),
        denied_uids: ids("denied_host_uids"),
        denied_gids: ids("denied_host_gids"),
    }
}

/// On if anything turns it on and nothing turns it off.
pub(super) fn raw_exec(reader: &mut Reader, dev: bool) -> DriverPolicy {
    let (plugin_key, option_key) =
        ("plugin \"raw_exec\".config.enabled", "client.options.driver.raw_exec.enable");
    let boolean = |text: &str| parse_bool(text).ok_or(format!("{text:?} is not true or false"));
    let said = [
        (plugin_key, reader.merged.switch(plugin_key)),
        (option_key, reader.parse(option_key, boolean)),
    ];
    let refusal = said.iter().find(|(_, on)| *on == Some(false));
    let off = match refusal.and_then(|(key, _)| reader.merged.origin(key)) {
        Some(origin) => Some(format!("raw_exec is turned off at {origin}; set that to true")),
        None if dev || said.iter().any(|(_, on)| on.is_some()) => None,
        None => Some(
            "raw_exec is off by default; add plugin \"raw_exec\" { config { enabled = true } } \
             to the agent's configuration"
                .to_owned(),
        ),
    };
    let policy = policy(reader, "raw_exec");
    DriverPolicy { disabled: policy.disabled.or(off), ..policy }
}

pub(super) fn isolation(reader: &mut Reader) -> Isolation {
    let modes: Vec<_> = NamespaceMode::ALL.iter().map(|mode| (mode.word(), *mode)).collect();
    let mut mode = |key| reader.choice(key, &modes).unwrap_or(NamespaceMode::Private);
    Isolation {
        default_pid_mode: mode("plugin \"exec\".config.default_pid_mode"),
        default_ipc_mode: mode("plugin \"exec\".config.default_ipc_mode"),
        no_pivot_root: reader.merged.is_on("plugin \"exec\".config.no_pivot_root"),
        allow_caps: allow_caps(reader, "plugin \"exec\".config.allow_caps"),
        chroot_env: chroot_env(reader),
    }
}

pub(super) fn allow_caps(reader: &mut Reader, key: &str) -> Option<Vec<Capability>> {
    let names = reader.merged.given_list(key)?;
    let capability = |name: &String| {
        let found = Capability::from_name(name.trim());
        if found.is_none() {
            let lower = name.to_lowercase();
            let help = did_you_mean(lower.trim_start_matches("cap_"), Capability::names());
            reader.reject(key, &format!("{name:?} is not a capability"), help);
        }
        found
    };
    Some(names.iter().filter_map(capability).collect())
}

fn chroot_env(reader: &mut Reader) -> Option<BTreeMap<PathBuf, PathBuf>> {
    let mut view = BTreeMap::new();
    for (host, setting) in reader.merged.under("client.chroot_env") {
        let inside = values::confined_path(setting.text().unwrap_or_default());
        match values::absolute_path(host).and_then(|host| Ok((host, inside?))) {
            Ok((host, inside)) => drop(view.insert(host, inside)),
            Err(why) => {
                reader.report.error(|| setting.origin.error(format!("client.chroot_env: {why}")))
            }
        }
    }
    Some(view).filter(|view| !view.is_empty())
}
