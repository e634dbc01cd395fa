//! Host volumes: a node offers one, a group asks for it, and its tasks mount it.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostVolume {
    /// Absolute. A folder or a file.
    pub path: PathBuf,
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volume {
    /// The name of a node's [`HostVolume`].
    pub source: String,
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeMount {
    /// The name of one of the group's [`Volume`]s.
    pub volume: String,
    pub destination: Text,
    pub read_only: bool,
}

/// A mount's `destination` as an absolute path in the task, or why it cannot be one.
pub fn mount_point(destination: &str) -> Result<PathBuf, String> {
    let path: PathBuf = Path::new("/").join(destination).components().collect();
    if path.components().any(|part| part == Component::ParentDir) {
        Err(format!("the destination {destination:?} may not hold \"..\""))
    } else if path.file_name().is_none() {
        Err(format!("the destination {destination:?} must be a path below the task's root"))
    } else {
        Ok(path)
    }
}
