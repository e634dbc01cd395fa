//! A client of Docker's Engine API, on a Unix socket. Internal to Bowline.
//!
//! Every call blocks, since a shim has no runtime, and has a connection of its own.

mod containers;
mod http;
mod images;
mod inside;
mod output;
mod system;
mod version;

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use containers::{Container, Listed};
pub use images::{Image, Progress};
pub use output::{Channel, Frames};
pub use system::Daemon;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Engine {
    socket: PathBuf,
}

impl Engine {
    /// Does not connect.
    pub fn new(socket: PathBuf) -> Self {
        Self { socket }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Docker does not answer at {}: {cause}", socket.display())]
    Unreachable { socket: PathBuf, cause: io::Error },
    /// In Docker's own words. The status is 200 if it failed after it had begun to answer.
    #[error("{message}")]
    Refused { status: u16, message: String },
    #[error("Docker's answer cannot be understood: {0}")]
    Garbled(String),
}

impl Error {
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Unreachable { .. })
    }

    /// Whether the same request can never succeed.
    pub fn is_invalid(&self) -> bool {
        matches!(self, Self::Refused { status: 400, .. })
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: 404, .. })
    }

    /// The name is taken, or the object is in use or not in the state for it.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused { status: 409, .. })
    }
}

/// `None` for an object that does not exist.
fn found<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
