//! A plugin that is a program.

use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process;
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use serde_json::Value;

use crate::process::{Ending, LARGEST_OUTPUT, Outcome};
use crate::{Added, Call, Code, Command, Object, Plugin, PluginError, Success, json, serve};

/// How many bytes an error quotes: of a program's own words, and of what should have been JSON.
const WORDS: usize = 300;
const RUBBISH: usize = 100;

pub(crate) struct Executable(pub(crate) PathBuf);

impl Plugin for Executable {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        let read = |answer: &Object| Success::from_json(answer, call.version);
        self.run(Command::Add, call, |stdout| read(&object(stdout)?)).map(Added::from)
    }

    fn del(&self, call: &Call) -> Result<(), PluginError> {
        self.run(Command::Del, call, |_| Ok(()))
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        self.run(Command::Check, call, |_| Ok(()))
    }

    fn gc(&self, call: &Call) -> Result<(), PluginError> {
        self.run(Command::Gc, call, |_| Ok(()))
    }

    fn status(&self, call: &Call) -> Result<(), PluginError> {
        self.run(Command::Status, call, |_| Ok(()))
    }
}

impl Executable {
    /// `None` from a program that runs, but does not say.
    pub(crate) fn ask_versions(&self, call: &Call) -> Result<Option<Vec<String>>, PluginError> {
        let listed = |stdout: &[u8]| {
            let answer = object(stdout)?;
            let versions = json::get(&answer, "supportedVersions").and_then(Value::as_array);
            let texts = |all: &Vec<Value>| {
                all.iter().filter_map(Value::as_str).map(|it| shorten(it, RUBBISH)).collect()
            };
            Ok(versions.map(texts))
        };
        match self.run(Command::Version, call, listed) {
            Err(error) if error.code != Code::IO => Ok(None),
            answer => answer,
        }
    }

    /// What it prints when it is run with no command.
    pub(crate) fn banner(&self, limit: Duration) -> Option<String> {
        let mut program = process::Command::new(&self.0);
        program.env_remove("CNI_COMMAND").stdin(process::Stdio::null());
        let Outcome { ending, stdout, stderr } = crate::process::run(program, limit, true).ok()?;
        matches!(ending, Ending::Exited(status) if status.success())
            .then(|| shorten(&String::from_utf8_lossy(&[stdout, stderr].concat()), 2 * WORDS))
    }

    /// `read` makes sense of a successful run's standard output.
    fn run<T>(
        &self,
        command: Command,
        call: &Call,
        read: impl FnOnce(&[u8]) -> Result<T, PluginError>,
    ) -> Result<T, PluginError> {
        let path = self.0.display();
        let Outcome { ending, stdout, stderr } = self
            .start(command, call)
            .map_err(|cause| PluginError::new(Code::IO, format!("cannot run {path}: {cause}")))?;
        if call.runtime.delegating && !stderr.is_empty() {
            serve::log(String::from_utf8_lossy(&stderr).trim_end());
        }
        call.runtime.observe(command, call, Some(&self.0), || {
            [&stdout, &stderr].map(|it| String::from_utf8_lossy(it).into_owned())
        });
        let other = |what: String| PluginError::new(Code::OTHER, format!("{path} {what}"));
        let killed =
            |why: String| PluginError::new(Code::IO, format!("{path} {why}, and was killed"));
        let limit = call.runtime.timeout;
        let mut error = match ending {
            Ending::Exited(status) if status.success() => match read(&stdout) {
                Ok(answer) => return Ok(answer),
                Err(cause) => PluginError::new(
                    cause.code,
                    format!(
                        "{path} gave no valid result ({}); stdout: {}",
                        shorten(&cause.msg, WORDS),
                        quote(&stdout, RUBBISH)
                    ),
                ),
            },
            Ending::Exited(status) => refusal(&stdout).unwrap_or_else(|| match &stdout[..] {
                [] => other(format!("failed ({status})")),
                _ => other(format!("failed ({status}); stdout: {}", quote(&stdout, RUBBISH))),
            }),
            Ending::TimedOut => killed(format!("did not finish {command} in {limit:?}")),
            Ending::Flooded => killed(format!("printed more than {} MiB", LARGEST_OUTPUT >> 20)),
        };
        if !stderr.trim_ascii().is_empty() {
            let between = if error.details.is_empty() { "" } else { "; " };
            error.details += &format!("{between}stderr: {}", quote(&stderr, WORDS));
        }
        Err(error)
    }

    fn start(&self, command: Command, call: &Call) -> io::Result<Outcome> {
        let runtime = call.runtime;
        let mut program = process::Command::new(&self.0);
        program.env("CNI_COMMAND", command.as_str());
        program.env("CNI_CONTAINERID", &call.attachment.container_id);
        program.env("CNI_NETNS", call.attachment.netns.clone().unwrap_or_default());
        program.env("CNI_IFNAME", &call.attachment.ifname);
        program.env("CNI_ARGS", &call.args);
        let path = runtime.path.iter().map(PathBuf::as_path).chain(call.stand_ins);
        program.env("CNI_PATH", std::env::join_paths(path).map_err(io::Error::other)?);
        program.stdin(input(call)?);
        crate::process::run(program, runtime.timeout, !runtime.delegating)
    }
}

/// The input is a file, so that a program that never reads it blocks nobody. Where there is a
/// lock, that is the file: the program then holds the lock for as long as it lives.
fn input(call: &Call) -> io::Result<File> {
    let mut file = match call.lock {
        Some(lock) => lock.try_clone()?,
        None => memfd_create("cni-config", MemfdFlags::CLOEXEC)?.into(),
    };
    file.set_len(0)?;
    file.write_all_at(&serde_json::to_vec(&call.config)?, 0)?;
    file.rewind()?;
    Ok(file)
}

fn object(stdout: &[u8]) -> Result<Object, PluginError> {
    serde_json::from_slice(stdout).map_err(|cause| PluginError::new(Code::UNDECODABLE, cause))
}

/// The error object in a failed run's output, if there is one.
fn refusal(stdout: &[u8]) -> Option<PluginError> {
    let answer = object(stdout).ok()?;
    let code = json::get(&answer, "code").and_then(Value::as_u64).and_then(|it| it.try_into().ok());
    let [msg, details] = ["msg", "details"].map(|key| shorten(json::text(&answer, key), 2 * WORDS));
    (!msg.is_empty()).then(|| PluginError { code: code.map_or(Code::OTHER, Code), msg, details })
}

fn quote(output: &[u8], limit: usize) -> String {
    format!("\"{}\"", shorten(&String::from_utf8_lossy(output), limit))
}

/// Both ends of the text, on one line that is safe to show in a terminal.
fn shorten(text: &str, limit: usize) -> String {
    let text = text.trim();
    let plain = |part: &str| part.replace('\n', " | ").replace(char::is_control, " ");
    if text.len() <= limit {
        return plain(text);
    }
    let head = &text[..text.floor_char_boundary(limit / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - limit / 2)..];
    format!("{} ... {}", plain(head), plain(tail))
}
