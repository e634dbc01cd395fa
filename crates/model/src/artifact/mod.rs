//! Files that a node downloads for a task.

mod archive;
mod checksum;
mod query;
mod source;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use archive::{Archive, Compression};
pub use checksum::{Checksum, Hash};
pub use source::{Git, Http, Origin, Source};

use crate::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    pub source: Text,
    pub destination: Text,
    pub mode: Mode,
    pub options: BTreeMap<String, Text>,
    pub headers: BTreeMap<String, Text>,
    pub insecure: bool,
    pub chown: bool,
}

crate::words! {
    /// Whether the destination names a file or a folder. `Any` makes it a folder.
    Mode { Any = "any", File = "file", Dir = "dir" }
}

/// What the operator allows one download.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub http_timeout: Duration,
    pub http_bytes: u64,
    pub git_timeout: Duration,
    /// Of an archive's contents, or of a repository.
    pub unpacked_bytes: u64,
    pub unpacked_files: u64,
    /// The agent's environment variables that it is given.
    pub variables: Vec<String>,
}

impl Default for Limits {
    fn default() -> Self {
        let (time, bytes) = (Duration::from_secs(30 * 60), 100_000_000_000);
        Self {
            http_timeout: time,
            http_bytes: bytes,
            git_timeout: time,
            unpacked_bytes: bytes,
            unpacked_files: 1_000_000,
            variables: Vec::new(),
        }
    }
}
