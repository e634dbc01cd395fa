//! Why a run could not be started or found.

use std::io;
use std::path::PathBuf;

use crate::{DirError, capabilities, docker, user};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// With the cause and the cure.
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    User(#[from] user::Error),
    #[error(transparent)]
    Capability(#[from] capabilities::NotAllowed),
    #[error("work_dir {0:?} is not an absolute path; start it with / or ${{NOMAD_TASK_DIR}}")]
    RelativeWorkDir(String),
    #[error("a container can be started only through Docker")]
    NotAProcess,
    #[error("cannot read chroot_env source {}: {cause}", path.display())]
    View { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Docker(#[from] docker::Error),
    #[error(transparent)]
    Dir(#[from] DirError),
    #[error(transparent)]
    RunDir(#[from] shim::Error),
    #[error("cannot start the task's shim: {0}")]
    Shim(io::Error),
    /// The shim's own account of why the task never ran.
    #[error("{message}")]
    Launch { message: String, permanent: bool },
}

impl StartError {
    /// Whether trying again cannot help.
    pub fn is_permanent(&self) -> bool {
        match self {
            Self::Unavailable(_)
            | Self::Capability(_)
            | Self::RelativeWorkDir(_)
            | Self::NotAProcess => true,
            Self::Docker(error) => error.is_permanent(),
            Self::User(error) => !matches!(error, user::Error::Read { .. }),
            Self::RunDir(error) => !matches!(error, shim::Error::Io { .. }),
            Self::View { .. } | Self::Dir(_) | Self::Shim(_) => false,
            Self::Launch { permanent, .. } => *permanent,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RecoverError {
    #[error(transparent)]
    RunDir(#[from] shim::Error),
    #[error("the shim of {} is alive but does not answer; if it was stopped, send it SIGCONT", .0.display())]
    Silent(PathBuf),
}
