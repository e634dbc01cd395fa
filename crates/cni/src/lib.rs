//! A runtime for the Container Network Interface.
//!
//! A [`Runtime`] runs the plugins of a [`NetworkList`] to make or remove one [`Attachment`].
//! Plugins implement [`Plugin`] and run in the calling thread.

mod attachment;
mod call;
mod convert;
mod executable;
mod json;
mod list;
mod plugin;
mod process;
mod result;
mod runtime;
mod serve;
mod version;

pub use attachment::{Attachment, is_identifier, is_interface_name};
pub use call::{Call, ValidAttachment};
pub use list::NetworkList;
pub use plugin::{Added, Code, Plugin, PluginError};
pub use result::{Dns, Interface, IpConfig, Route, Success};
pub use runtime::{Error, Failure, Runtime};
pub use serve::serve;
pub use version::{Command, Version};

/// The version of the specification that lists must ask for.
pub const VERSION: &str = "1.0.0";

/// A JSON object.
pub type Object = serde_json::Map<String, serde_json::Value>;
