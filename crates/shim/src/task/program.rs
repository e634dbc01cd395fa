//! Finds and executes a task's command, or says exactly why that cannot be done.

use std::ffi::{CString, NulError};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, accessat};
use rustix::io::Errno;
use rustix::process::getuid;

use crate::spec::Program;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(
        "cannot enter work_dir {path:?}: {cause}; set work_dir to a folder that the task's user may enter"
    )]
    WorkDir { path: PathBuf, cause: io::Error },
    #[error("command {command:?} was not found (looked for {tried}); {cure}")]
    NotFound { command: String, tried: String, cure: &'static str },
    #[error(
        "uid {uid} may not execute {path:?}; give it execute permission (chmod +x), check the folders above it and that its file system is not noexec, or set another user"
    )]
    NotExecutable { path: PathBuf, uid: u32 },
    #[error("{path:?} needs the interpreter {interpreter:?}, which was not found; {cure}")]
    NoInterpreter { path: PathBuf, interpreter: String, cure: &'static str },
    #[error(
        "{path:?} exists, but the dynamic loader that it names does not; use a build for this system's C library or a static one, and for exec keep /lib and /lib64 in chroot_env"
    )]
    NoLoader { path: PathBuf },
    #[error(
        "{path:?} is not a program for this machine; start a script with a line such as #!/bin/sh, and use a binary built for {}",
        std::env::consts::ARCH
    )]
    Format { path: PathBuf },
    #[error(
        "the task's args and env are larger than the kernel allows (128 KiB for each one); put large values in a file"
    )]
    TooLarge,
    #[error(
        "the task's command, args or env hold a NUL character, which no program can be given; remove it"
    )]
    Nul(#[from] NulError),
    #[error("cannot execute {path:?}: {cause}")]
    Exec { path: PathBuf, cause: io::Error },
}

impl Error {
    pub(super) fn is_permanent(&self) -> bool {
        !matches!(self, Self::Exec { .. })
    }
}

/// Returns only on failure. `confined` tells whether the task has a root of its own.
pub(super) fn exec(program: &Program, confined: bool) -> Error {
    let attempt = || {
        let path = find(program, confined)?;
        let name = CString::new(path.as_os_str().as_bytes())?;
        let args = program.args.iter().map(|arg| CString::new(arg.as_str()));
        let args: Vec<_> = [Ok(name.clone())].into_iter().chain(args).collect::<Result<_, _>>()?;
        let env = program.env.iter().map(|(key, value)| CString::new(format!("{key}={value}")));
        let env: Vec<_> = env.collect::<Result<_, _>>()?;
        Ok(explain(linux::process::exec(&name, &args, &env), path.to_owned(), confined))
    };
    attempt().unwrap_or_else(|error| error)
}

/// The first candidate that can be executed, or else the first that is there to be explained.
fn find(program: &Program, confined: bool) -> Result<&Path, Error> {
    let all = || program.candidates.iter().map(PathBuf::as_path);
    let files = || all().filter(|path| path.is_file());
    let runnable = |path: &&Path| accessat(CWD, *path, Access::EXEC_OK, AtFlags::EACCESS).is_ok();
    let barred = |path: &&Path| {
        path.as_os_str() == program.command.as_str()
            && path.metadata().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    };
    files().find(runnable).or_else(|| files().next()).or_else(|| all().find(barred)).ok_or_else(
        || {
            let cure = if program.command.contains(' ') {
                "command names only the program, so move its arguments to args"
            } else {
                cure_for_missing(confined)
            };
            let tried: Vec<_> = all().map(Path::to_string_lossy).collect();
            Error::NotFound { command: program.command.clone(), tried: tried.join(", "), cure }
        },
    )
}

fn cure_for_missing(confined: bool) -> &'static str {
    match confined {
        true => {
            "install it, or add its folder to the client's chroot_env, which is all that an exec task sees of the host"
        }
        false => "install it on this node, or correct the path",
    }
}

fn explain(errno: Errno, path: PathBuf, confined: bool) -> Error {
    match errno {
        Errno::NOENT => match interpreter_of(&path) {
            Some(interpreter) if interpreter.ends_with('\r') => {
                let cure = "the script has Windows line endings, so convert them to LF";
                Error::NoInterpreter { path, interpreter, cure }
            }
            Some(interpreter) => {
                Error::NoInterpreter { path, interpreter, cure: cure_for_missing(confined) }
            }
            None => Error::NoLoader { path },
        },
        Errno::ACCESS => Error::NotExecutable { path, uid: getuid().as_raw() },
        Errno::NOEXEC => Error::Format { path },
        Errno::TOOBIG => Error::TooLarge,
        other => Error::Exec { path, cause: other.into() },
    }
}

fn interpreter_of(script: &Path) -> Option<String> {
    let mut head = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut head).ok()?;
    let line = String::from_utf8_lossy(head.strip_prefix(b"#!")?);
    line.split([' ', '\t', '\n']).find(|word| !word.is_empty()).map(str::to_owned)
}
