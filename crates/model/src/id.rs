//! Identifiers and names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! uuid_types {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Uuid);

        impl $name {
            pub fn random() -> Self {
                Self(Uuid::new_v4())
            }

            /// For callers that bring their own, seeded, randomness.
            pub fn from_bits(bits: u128) -> Self {
                Self(Uuid::from_u128(bits))
            }

            /// The first eight digits, as people see it.
            pub fn short(&self) -> String {
                format!("{:08x}", self.0.as_fields().0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    )*};
}

uuid_types!(AllocId, ClusterId, DeploymentId, EvalId, NodeId, TokenId);

/// A seed from the kernel, for decisions that draw ids and ports.
pub fn random_seed() -> u64 {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    high ^ low
}

/// Leaves room in a 255-byte file name for a log file's suffix.
const MAX_NAME_BYTES: usize = 200;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidName {
    #[error("is empty")]
    Empty,
    #[error("is longer than {MAX_NAME_BYTES} bytes")]
    TooLong,
    #[error("cannot contain {0:?}")]
    Character(char),
    #[error(
        "cannot be read as a path: no leading, trailing or doubled \"/\", and no \".\" or \"..\""
    )]
    Path,
    #[error("is taken by the directory that a group's tasks share")]
    Reserved,
    #[error("must be 1 to 128 letters, digits, dashes and underscores")]
    NotPlain,
}

fn check_name(name: &str, forbidden: &[char]) -> Result<(), InvalidName> {
    let bad = name.chars().find(|c| c.is_control() || *c == '\\' || forbidden.contains(c));
    if name.is_empty() {
        Err(InvalidName::Empty)
    } else if name.len() > MAX_NAME_BYTES {
        Err(InvalidName::TooLong)
    } else if let Some(c) = bad {
        Err(InvalidName::Character(c))
    } else if name.split('/').any(|part| matches!(part, "" | "." | "..")) {
        Err(InvalidName::Path)
    } else {
        Ok(())
    }
}

fn check_task_name(name: &str) -> Result<(), InvalidName> {
    if name == "alloc" { Err(InvalidName::Reserved) } else { check_name(name, &['/']) }
}

fn check_partition_name(name: &str) -> Result<(), InvalidName> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_plain && (1..=128).contains(&name.len()) { Ok(()) } else { Err(InvalidName::NotPlain) }
}

macro_rules! name_type {
    ($(#[$doc:meta])* $name:ident, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidName;

            fn from_str(text: &str) -> Result<Self, InvalidName> {
                $check(text).map(|()| Self(text.to_owned()))
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

name_type!(
    /// Of a namespace or a node pool.
    PartitionName,
    check_partition_name
);
name_type!(GroupName, |text| check_name(text, &[]));
name_type!(
    /// Also the name of the task's directory, so always one harmless path component.
    TaskName,
    check_task_name
);

impl Default for PartitionName {
    fn default() -> Self {
        Self(crate::DEFAULT.to_owned())
    }
}

/// What a job is known by. It is displayed without its namespace, as Nomad's `ID`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId {
    pub namespace: PartitionName,
    id: String,
}

impl JobId {
    /// Without the namespace.
    pub fn as_str(&self) -> &str {
        &self.id
    }

    /// Such as `report/periodic-1700000000`, in the same namespace.
    pub fn child(&self, suffix: &str) -> Result<Self, InvalidName> {
        Ok(format!("{self}/{suffix}").parse::<Self>()?.within(self.namespace.clone()))
    }

    pub fn within(self, namespace: PartitionName) -> Self {
        Self { namespace, ..self }
    }
}

/// In the default namespace.
impl FromStr for JobId {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        check_name(text, &[' '])?;
        Ok(Self { namespace: PartitionName::default(), id: text.to_owned() })
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_can_leave_a_directory() {
        for name in ["..", ".", "../x", "a/../../b", "/etc", "a\\b", "a\0b", "a\nb", ""] {
            assert!(name.parse::<JobId>().is_err(), "job {name:?}");
            assert!(name.parse::<GroupName>().is_err(), "group {name:?}");
            assert!(name.parse::<TaskName>().is_err(), "task {name:?}");
        }
    }

    #[test]
    fn a_task_name_is_one_path_component() {
        assert_eq!("a/b".parse::<TaskName>(), Err(InvalidName::Character('/')));
        assert_eq!("alloc".parse::<TaskName>(), Err(InvalidName::Reserved));
        assert!("café web.1".parse::<TaskName>().is_ok());
        assert!("team/web".parse::<JobId>().is_ok());
    }
}
