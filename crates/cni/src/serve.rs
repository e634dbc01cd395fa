//! The executable's side of the protocol.

use std::env;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Value, json};

use crate::session::{incompatible, invoke};
use crate::{
    Attachment, Call, Code, Command, Object, Plugin, PluginError, Runtime, Version, is_identifier,
    is_interface_name, json,
};

const LARGEST_INPUT: u64 = 16 << 20;

/// Is the whole `main` of an executable plugin: serves one call with the plugin that `runtime` has
/// for `kind`. With no `CNI_COMMAND` it prints `banner` and the supported versions.
///
/// The runtime's other plugins serve [`Call::ipam`] in this process, unless `CNI_PATH` holds a
/// different program of that name.
pub fn serve(runtime: &Runtime, kind: &str, banner: &str) -> ExitCode {
    let mut version = Version::V1_1_0;
    let (answer, code) = match answer(runtime, kind, banner, &mut version) {
        Ok(None) => return ExitCode::SUCCESS,
        Ok(Some(answer)) => (answer, ExitCode::SUCCESS),
        Err(error) => {
            let mut answer = json!(error);
            answer["cniVersion"] = json!(version);
            (answer, ExitCode::FAILURE)
        }
    };
    io::stdout().write_all(format!("{answer:#}\n").as_bytes()).map_or(ExitCode::FAILURE, |()| code)
}

/// `version` becomes the request's as soon as that is known.
fn answer(
    runtime: &Runtime,
    kind: &str,
    banner: &str,
    version: &mut Version,
) -> Result<Option<Value>, PluginError> {
    let plugin = runtime.find(kind).map_err(|error| PluginError::new(Code::OTHER, error))?;
    let supported = plugin.versions();
    let Some(command) = variable("CNI_COMMAND") else {
        log(&format!("{banner}\nCNI protocol versions supported: {}", Version::join(supported)));
        return Ok(None);
    };
    let command = Command::parse(&command)
        .ok_or_else(|| bad_environment(format!("unknown CNI_COMMAND: {command}")))?;
    if command == Command::Version {
        return Ok(Some(json!({"cniVersion": version, "supportedVersions": supported})));
    }
    let attachment = attachment(command)?;
    let config = config()?;
    *version = negotiate(json::text(&config, "cniVersion"), supported)?;
    if *version < command.since() {
        let message = format!("config version {version} does not allow {command}");
        return Err(PluginError::new(Code::INCOMPATIBLE_VERSION, message));
    }
    let path = env::var_os("CNI_PATH").unwrap_or_default();
    let runtime = runtime.clone().delegating(env::split_paths(&path).collect());
    let args = variable("CNI_ARGS").unwrap_or_default();
    let (attachment, runtime, version) = (&attachment, &runtime, *version);
    dispatch(
        &*plugin,
        command,
        &Call { attachment, config, version, args, runtime, lock: None, stand_ins: None },
    )
}

fn dispatch(
    plugin: &dyn Plugin,
    command: Command,
    call: &Call,
) -> Result<Option<Value>, PluginError> {
    let added = invoke(plugin, command, call)?;
    added.warnings.iter().for_each(|warning| log(warning));
    let answer = (command == Command::Add).then(|| added.result.to_json(call.version));
    answer.transpose().inspect_err(|_| {
        // The caller hears of a failure, so nothing may be left.
        plugin.del(call).unwrap_or_else(|error| log(&error.to_string()));
    })
}

fn attachment(command: Command) -> Result<Attachment, PluginError> {
    let needed: &[&str] = match command {
        Command::Add | Command::Check => &["CNI_CONTAINERID", "CNI_NETNS", "CNI_IFNAME"],
        Command::Del => &["CNI_CONTAINERID", "CNI_IFNAME"],
        _ => return Ok(Attachment::default()),
    };
    let missing: Vec<_> = needed.iter().copied().filter(|name| variable(name).is_none()).collect();
    if !missing.is_empty() {
        let missing = missing.join(",");
        return Err(bad_environment(format!("required env variables [{missing}] missing")));
    }
    let checked = |name, valid: fn(&str) -> bool| match variable(name).unwrap_or_default() {
        value if valid(&value) => Ok(value),
        value => Err(bad_environment(format!("{value:?} is not a valid {name}"))),
    };
    let netns = env::var_os("CNI_NETNS").filter(|path| !path.is_empty()).map(PathBuf::from);
    let allowed = variable("CNI_NETNS_OVERRIDE")
        .is_some_and(|it| it == "1" || it.eq_ignore_ascii_case("true"));
    if !allowed && netns.as_ref().is_some_and(|it| same_file(it, Path::new("/proc/self/ns/net"))) {
        let message = "CNI_NETNS is the plugin's own network namespace, not a container's";
        return Err(PluginError::new(Code::INVALID_NAMESPACE, message));
    }
    let args = variable("CNI_ARGS").unwrap_or_default();
    let pairs = args.split(';').filter_map(|pair| pair.split_once('='));
    Ok(Attachment {
        container_id: checked("CNI_CONTAINERID", is_identifier)?,
        ifname: checked("CNI_IFNAME", is_interface_name)?,
        netns,
        args: pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        capability_args: Object::new(),
    })
}

fn config() -> Result<Object, PluginError> {
    let failed = |code, cause: &dyn ToString| {
        PluginError::new(code, format!("cannot read the configuration: {}", cause.to_string()))
    };
    let mut input = Vec::new();
    io::stdin().take(LARGEST_INPUT).read_to_end(&mut input).map_err(|it| failed(Code::IO, &it))?;
    let config: Object =
        serde_json::from_slice(&input).map_err(|it| failed(Code::UNDECODABLE, &it))?;
    match json::text(&config, "name") {
        "" => Err(PluginError::new(Code::INVALID_CONFIG, "missing network name")),
        name if is_identifier(name) => Ok(config),
        name => Err(PluginError::new(Code::INVALID_CONFIG, format!("bad network name {name:?}"))),
    }
}

fn negotiate(asked: &str, supported: &[Version]) -> Result<Version, PluginError> {
    let known = Version::parse(asked).filter(|version| supported.contains(version));
    known.ok_or_else(|| incompatible(asked, supported))
}

/// A copy counts if it has the same size and, to the nanosecond, the same time.
pub(crate) fn is_this_program(path: &Path) -> bool {
    let stamp = |path| fs::metadata(path).ok().map(|it| (it.len(), it.mtime(), it.mtime_nsec()));
    stamp(path).is_some_and(|found| Some(found) == stamp(Path::new("/proc/self/exe")))
}

pub(crate) fn same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    identity(one).is_some_and(|found| Some(found) == identity(other))
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|it| it.to_string_lossy().into_owned())
}

fn bad_environment(message: String) -> PluginError {
    PluginError::new(Code::INVALID_ENVIRONMENT, message)
}

/// A closed standard error must not fail the call.
pub(crate) fn log(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
