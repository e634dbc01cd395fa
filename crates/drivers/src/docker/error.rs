//! Why a container could not be made.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What the task asks for cannot work here. With the cure.
    #[error("{0}")]
    Refused(String),
    #[error(
        "{what}, which this node does not allow; {cure} in the agent's plugin \"docker\" block"
    )]
    NotAllowed { what: String, cure: &'static str },
    #[error("cannot {action}: {cause}")]
    Engine { action: String, cause: engine::Error },
    #[error("cannot {action}: {cause}")]
    System { action: String, cause: io::Error },
    #[error("cannot pull {image}: {cause}")]
    Pull { image: String, cause: String, permanent: bool },
}

impl Error {
    pub(super) fn failed(action: impl ToString) -> impl FnOnce(engine::Error) -> Self {
        move |cause| Self::Engine { action: action.to_string(), cause }
    }

    pub(super) fn system(action: impl ToString) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::System { action: action.to_string(), cause }
    }

    pub(crate) fn is_permanent(&self) -> bool {
        match self {
            Self::Refused(_) | Self::NotAllowed { .. } => true,
            Self::Engine { cause, .. } => cause.is_invalid(),
            Self::System { .. } => false,
            Self::Pull { permanent, .. } => *permanent,
        }
    }
}
