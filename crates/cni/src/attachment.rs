//! What a runtime says about the container.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Object;

/// One interface of one container on one network.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    /// `CNI_CONTAINERID`.
    pub container_id: String,
    /// `CNI_NETNS`. DEL works without it, and when it leads nowhere.
    pub netns: Option<PathBuf>,
    /// `CNI_IFNAME`.
    pub ifname: String,
    /// `CNI_ARGS`.
    pub args: Vec<(String, String)>,
    /// Offered as `runtimeConfig` to each plugin that declares the capability.
    pub capability_args: Object,
}

impl Attachment {
    /// `CNI_ARGS` as a plugin gets it.
    pub(crate) fn joined_args(&self) -> String {
        Vec::from_iter(self.args.iter().map(|(key, value)| format!("{key}={value}"))).join(";")
    }

    /// The value of one of `CNI_ARGS`.
    pub fn arg(&self, key: &str) -> Option<&str> {
        self.args.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// Names its files, as libcni does.
    pub(crate) fn key(&self, network: &str) -> String {
        format!("{network}-{}-{}", self.container_id, self.ifname)
    }
}

/// Whether the text may name a network or a container. Such a name is safe in a path.
pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|each| each.is_ascii_alphanumeric() || "_.-".contains(each))
}

/// Whether Linux takes the text, as it stands, for an interface's name.
pub fn is_interface_name(text: &str) -> bool {
    (1..=15).contains(&text.len())
        && !matches!(text, "." | "..")
        && !text.contains(|each: char| each.is_whitespace() || "/:%\0".contains(each))
}
