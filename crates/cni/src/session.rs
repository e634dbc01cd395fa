//! The calls of one operation, and what they share.

use std::os::unix::fs::symlink;
use std::{env, fs};

use serde_json::json;
use tempfile::TempDir;

use crate::list::kind;
use crate::lock::Lock;
use crate::{
    Added, Attachment, Call, Code, Command, Error, Failure, NetworkList, Object, Plugin,
    PluginError, Runtime, Source, Success, Version,
};

/// What an operation must not overlap.
pub(crate) enum Apart<'a> {
    Nothing,
    Attachment(&'a Attachment),
    Everything,
}

pub(crate) struct Session {
    /// Before the lock, so that it is removed under it.
    stand_ins: Option<TempDir>,
    lock: Option<Lock>,
}

impl Session {
    pub(crate) fn open(runtime: &Runtime, list: &NetworkList, apart: Apart) -> Result<Self, Error> {
        let take = |name: &str, alone| {
            let folder = runtime.locks.as_ref();
            folder.map(|folder| Lock::take(folder, name, alone, runtime.timeout)).transpose()
        };
        let lock = match apart {
            Apart::Nothing => None,
            Apart::Attachment(attachment) => take(&attachment.key(&list.name), false)?,
            Apart::Everything => take("gc", true)?,
        };
        let is_program = |kind: &&str| matches!(runtime.locate(kind), Ok(Source::Executable(_)));
        let needs_links =
            matches!(apart, Apart::Everything) || list.plugin_types().iter().any(is_program);
        let stand_ins = if needs_links { link_stand_ins(runtime, lock.as_ref())? } else { None };
        Ok(Self { stand_ins, lock })
    }

    /// Only ADD gives a result.
    pub(crate) fn call(
        &self,
        runtime: &Runtime,
        command: Command,
        version: Version,
        config: Object,
        attachment: &Attachment,
    ) -> Result<Added, Failure> {
        let call = Call {
            attachment,
            config,
            version,
            args: attachment.joined_args(),
            runtime,
            lock: self.lock.as_ref().map(|lock| &lock.file),
            stand_ins: self.stand_ins.as_ref().map(TempDir::path),
        };
        let kind = kind(&call.config);
        let outcome = (runtime.find(kind))
            .map_err(|error| PluginError::new(Code::INVALID_CONFIG, error))
            .and_then(|plugin| invoke(&*plugin, command, &call));
        // A program has been observed already, with its own words.
        if matches!(runtime.locate(kind), Ok(Source::BuiltIn)) {
            runtime.observe(command, &call, None, || describe(&outcome, command, version));
        }
        outcome.map_err(|error| Failure { plugin: kind.to_owned(), error })
    }

    /// DEL through `plugins` in reverse, carrying on past failures. The specification would stop,
    /// and so let one broken plugin keep the link and the lease of those before it.
    pub(crate) fn undo(
        &self,
        runtime: &Runtime,
        list: &NetworkList,
        plugins: &[Object],
        attachment: &Attachment,
        result: Option<&Success>,
    ) -> Vec<Failure> {
        let result = result.filter(|_| list.cni_version >= Version::V0_4_0);
        let del = |plugin| {
            let request = list.request(plugin, attachment, result);
            self.call(runtime, Command::Del, list.cni_version, request, attachment).err()
        };
        // The specification's way to say that there is nothing to remove.
        let is_real = |failure: &Failure| failure.error.code != Code::UNKNOWN_CONTAINER;
        plugins.iter().rev().filter_map(del).filter(is_real).collect()
    }
}

pub(crate) fn invoke(
    plugin: &dyn Plugin,
    command: Command,
    call: &Call,
) -> Result<Added, PluginError> {
    if !plugin.versions().contains(&call.version) {
        return Err(incompatible(call.version.as_str(), plugin.versions()));
    }
    match command {
        Command::Add => return plugin.add(call),
        Command::Del => plugin.del(call)?,
        Command::Check => plugin.check(call)?,
        Command::Gc => plugin.gc(call)?,
        Command::Status => plugin.status(call)?,
        Command::Version => {}
    }
    Ok(Added::default())
}

pub(crate) fn incompatible(asked: &str, supported: &[Version]) -> PluginError {
    PluginError {
        details: format!("config is {asked:?}, plugin supports {}", Version::join(supported)),
        ..PluginError::new(Code::INCOMPATIBLE_VERSION, "incompatible CNI versions")
    }
}

/// What a built-in plugin would have printed.
fn describe(
    outcome: &Result<Added, PluginError>,
    command: Command,
    version: Version,
) -> [String; 2] {
    match outcome {
        Ok(Added { result, warnings }) if command == Command::Add => [
            result.to_json(version).unwrap_or_else(|_| json!(result)).to_string(),
            warnings.join("\n"),
        ],
        Ok(_) => Default::default(),
        Err(error) => [json!(error).to_string(), String::new()],
    }
}

/// Beside the lock and named after it, so that the next operation clears what a crash left.
fn link_stand_ins(runtime: &Runtime, lock: Option<&Lock>) -> Result<Option<TempDir>, Error> {
    let Some(program) = &runtime.stand_in else { return Ok(None) };
    let mut builder = tempfile::Builder::new();
    let beside = lock.map(|lock| lock.path.with_added_extension("plugins"));
    let parent = match beside.as_ref().and_then(|it| Some((it, it.parent()?, it.file_name()?))) {
        Some((whole, parent, name)) => {
            let _ = fs::remove_dir_all(whole);
            builder.prefix(name).rand_bytes(0);
            parent.to_owned()
        }
        None => env::temp_dir(),
    };
    let link = || {
        let folder = builder.tempdir_in(&parent)?;
        runtime.built_in().try_for_each(|kind| symlink(program, folder.path().join(kind)))?;
        Ok(Some(folder))
    };
    link().map_err(Error::file("link the built-in plugins in", &parent))
}
