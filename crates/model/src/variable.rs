//! The variables that `var put` stores. A task's environment is in [`crate::variables`].

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{PartitionName, Stamps};

const MAX_PATH_BYTES: usize = 128;

/// What can be written below `nomad`.
const OPEN_FOLDERS: [&str; 2] = ["jobs", "job-templates"];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidPath {
    #[error("invalid path {0:?}: use 1 to {MAX_PATH_BYTES} letters, digits and `-_~/`")]
    Spelling(String),
    #[error("invalid path {0:?}: below \"nomad\" there are only \"jobs\" and \"job-templates\"")]
    Reserved(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct VariableId {
    pub namespace: PartitionName,
    pub path: String,
}

impl VariableId {
    pub fn check(&self) -> Result<(), InvalidPath> {
        let path = &self.path;
        let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "-_~/".contains(c));
        let mut parts = path.split('/');
        if !is_plain || !(1..=MAX_PATH_BYTES).contains(&path.len()) {
            Err(InvalidPath::Spelling(path.clone()))
        } else if parts.next() == Some("nomad")
            && !parts.next().is_some_and(|folder| OPEN_FOLDERS.contains(&folder))
        {
            Err(InvalidPath::Reserved(path.clone()))
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for VariableId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.path, self.namespace)
    }
}

/// All of a variable that is no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VariableHeader {
    pub id: VariableId,
    pub stamps: Stamps,
}

/// A variable's contents, in clear. `Debug` leaves the values out.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Items(pub BTreeMap<String, String>);

impl fmt::Debug for Items {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
