//! Why an operation fails.

use std::io;
use std::path::{Path, PathBuf};

use crate::PluginError;

/// Why an operation of a [`Runtime`](crate::Runtime) fails.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name breaks the specification's rules.
    #[error("{text:?} is not a valid {what}")]
    Name {
        /// Such as `container id`.
        what: &'static str,
        /// The name.
        text: String,
    },
    /// The named network has no plugins.
    #[error("network {0} lists no plugins")]
    Empty(String),
    /// Nothing serves a plugin type.
    #[error("{}", missing(plugin, searched))]
    Missing {
        /// Its `type`.
        plugin: String,
        /// The folders that lack it.
        searched: Vec<PathBuf>,
    },
    /// A plugin's file lacks the permission to run.
    #[error("plugin {0} is not executable; run chmod +x {0}")]
    NotExecutable(String),
    /// ADD was asked for an attachment that is in the cache.
    #[error("container {container_id} already has {ifname} on this network; delete that first")]
    Exists {
        /// Its `CNI_CONTAINERID`.
        container_id: String,
        /// Its `CNI_IFNAME`.
        ifname: String,
    },
    /// A lock or the cache cannot be used.
    #[error("cannot {operation} {}: {cause}", path.display())]
    File {
        /// Such as `lock`.
        operation: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
    /// ADD failed, and was undone.
    #[error("{failure}{}", undoing(failure, rollback))]
    Add {
        /// What stopped it.
        failure: Failure,
        /// The plugins whose DEL then failed. Unless this is empty, DEL is still owed.
        rollback: Vec<Failure>,
    },
    /// Plugins failed another command.
    #[error("{}", listed(.0))]
    Plugins(Vec<Failure>),
}

impl Error {
    pub(crate) fn file(operation: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { operation, path: path.to_owned(), cause }
    }

    pub(crate) fn unless_empty(failures: Vec<Failure>) -> Result<(), Self> {
        if failures.is_empty() { Ok(()) } else { Err(Self::Plugins(failures)) }
    }
}

/// One plugin's refusal.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("plugin {plugin}: {error}")]
pub struct Failure {
    /// Its `type`.
    pub plugin: String,
    /// What it said, or what became of it.
    pub error: PluginError,
}

fn listed<'a>(failures: impl IntoIterator<Item = &'a Failure>) -> String {
    failures.into_iter().map(Failure::to_string).collect::<Vec<_>>().join("; ")
}

/// A plugin that refuses its configuration refuses DEL in the same words, which are not repeated.
fn undoing(failure: &Failure, rollback: &[Failure]) -> String {
    match listed(rollback.iter().filter(|each| *each != failure)) {
        _ if rollback.is_empty() => String::new(),
        others if others.is_empty() => "; undoing it failed in the same way".to_owned(),
        others => format!("; undoing it failed too: {others}"),
    }
}

fn missing(plugin: &str, searched: &[PathBuf]) -> String {
    let folders: Vec<_> = searched.iter().map(|folder| folder.display().to_string()).collect();
    match folders.first() {
        None => format!("plugin {plugin:?} is not built in, and there is no folder to search"),
        Some(first) => format!(
            "plugin {plugin:?} is not in {}; install it as {first}/{plugin}",
            folders.join(" or ")
        ),
    }
}
