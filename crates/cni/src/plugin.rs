//! The contract between the runtime and a plugin.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::{Call, Success, Version};

/// A plugin. Calls for different containers come at once, from several threads.
pub trait Plugin: Send + Sync {
    /// Makes the attachment. A [`Runtime`](crate::Runtime) follows a failure with
    /// [`Plugin::del`], but not every runtime does, so a failure should leave nothing.
    fn add(&self, call: &Call) -> Result<Added, PluginError>;

    /// Must succeed when repeated, with no namespace, no previous result, or no earlier ADD.
    fn del(&self, call: &Call) -> Result<(), PluginError>;

    /// Fails if the attachment no longer matches [`Call::previous`].
    fn check(&self, call: &Call) -> Result<(), PluginError>;

    /// Removes all of the network that is not of [`Call::valid_attachments`], carrying on past
    /// errors.
    fn gc(&self, call: &Call) -> Result<(), PluginError>;

    /// Fails, with [`Code::UNAVAILABLE`] or [`Code::IMPAIRED`], if ADD could not work now.
    fn status(&self, call: &Call) -> Result<(), PluginError>;

    /// The versions that it takes, oldest first. No call comes in any other.
    fn versions(&self) -> &'static [Version] {
        Version::ALL
    }

    /// The addresses that an address manager holds for the attachment, where it can tell. They
    /// let DEL clean up after an address whose namespace and result are both lost.
    fn leases(&self, _call: &Call) -> Result<Vec<IpAddr>, PluginError> {
        Ok(Vec::new())
    }
}

/// A successful ADD.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Added {
    /// What was set up.
    pub result: Success,
    /// What may keep the network from working, for the operator.
    pub warnings: Vec<String>,
}

impl From<Success> for Added {
    fn from(result: Success) -> Self {
        Self { result, warnings: Vec::new() }
    }
}

/// The specification's error codes. Those from 100 up belong to plugins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code(pub u32);

impl Code {
    /// The version is not supported, or lacks the command.
    pub const INCOMPATIBLE_VERSION: Self = Self(1);
    /// The configuration has a key that cannot be honoured.
    pub const UNSUPPORTED_FIELD: Self = Self(2);
    /// The container is unknown, and needs no clean-up.
    pub const UNKNOWN_CONTAINER: Self = Self(3);
    /// A `CNI_` variable is missing or wrong.
    pub const INVALID_ENVIRONMENT: Self = Self(4);
    /// Reading or writing failed.
    pub const IO: Self = Self(5);
    /// The input cannot be decoded.
    pub const UNDECODABLE: Self = Self(6);
    /// The configuration is not valid.
    pub const INVALID_CONFIG: Self = Self(7);
    /// `CNI_NETNS` is not a container's namespace.
    pub const INVALID_NAMESPACE: Self = Self(8);
    /// The same call may work later.
    pub const TRY_AGAIN: Self = Self(11);
    /// STATUS: ADD cannot work.
    pub const UNAVAILABLE: Self = Self(50);
    /// STATUS: ADD cannot work, and existing attachments may not either.
    pub const IMPAIRED: Self = Self(51);
    /// Anything else.
    pub const OTHER: Self = Self(999);
}

/// The specification's error object.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{msg}{}{details}", if details.is_empty() { "" } else { "; " })]
pub struct PluginError {
    /// The kind of failure.
    pub code: Code,
    /// What failed.
    pub msg: String,
    /// More about it; often empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub details: String,
}

impl PluginError {
    /// An error with no details.
    pub fn new(code: Code, message: impl ToString) -> Self {
        Self { code, msg: message.to_string(), details: String::new() }
    }
}
