//! The versions of the specification, and its commands.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A version of the specification. Later ones compare greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Version {
    /// ADD and DEL.
    #[serde(rename = "0.1.0")]
    V0_1_0,
    /// Adds VERSION.
    #[serde(rename = "0.2.0")]
    V0_2_0,
    /// Adds lists of plugins, and the present form of results.
    #[serde(rename = "0.3.0")]
    V0_3_0,
    /// The same as 0.3.0.
    #[serde(rename = "0.3.1")]
    V0_3_1,
    /// Adds CHECK, and gives DEL the result of ADD.
    #[serde(rename = "0.4.0")]
    V0_4_0,
    /// Drops the `version` of each address.
    #[serde(rename = "1.0.0")]
    V1_0_0,
    /// Adds GC and STATUS.
    #[serde(rename = "1.1.0")]
    V1_1_0,
}

impl Version {
    /// Every version that this library speaks, oldest first.
    pub const ALL: &[Self] = {
        use Version::*;
        &[V0_1_0, V0_2_0, V0_3_0, V0_3_1, V0_4_0, V1_0_0, V1_1_0]
    };

    /// Reads a `cniVersion`. An empty one means 0.1.0.
    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|version| text.is_empty() || version.as_str() == text)
    }

    /// Such as `1.0.0`.
    pub fn as_str(self) -> &'static str {
        ["0.1.0", "0.2.0", "0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"][self as usize]
    }

    /// This version and all later ones.
    pub fn onwards(self) -> &'static [Self] {
        &Self::ALL[self as usize..]
    }

    pub(crate) fn join(versions: &[Self]) -> String {
        versions.iter().map(|version| version.as_str()).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// A value of `CNI_COMMAND`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    /// Make an attachment.
    Add,
    /// Remove an attachment.
    Del,
    /// Compare an attachment with its result.
    Check,
    /// Remove what belongs to no valid attachment.
    Gc,
    /// Say whether ADD could work.
    Status,
    /// List the supported versions.
    Version,
}

impl Command {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let all = [Self::Add, Self::Del, Self::Check, Self::Gc, Self::Status, Self::Version];
        all.into_iter().find(|command| command.as_str() == text)
    }

    /// Such as `ADD`.
    pub fn as_str(self) -> &'static str {
        ["ADD", "DEL", "CHECK", "GC", "STATUS", "VERSION"][self as usize]
    }

    /// The first version whose configurations may be sent with this command.
    pub fn since(self) -> Version {
        match self {
            Self::Add | Self::Del | Self::Version => Version::V0_1_0,
            Self::Check => Version::V0_4_0,
            Self::Gc | Self::Status => Version::V1_1_0,
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}
