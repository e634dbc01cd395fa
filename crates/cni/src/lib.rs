#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod attachment;
mod cache;
mod call;
mod config;
mod convert;
mod error;
mod executable;
mod json;
mod list;
mod lock;
mod operations;
mod plugin;
mod process;
mod result;
mod runtime;
mod serve;
mod session;
mod version;

pub use attachment::{Attachment, is_identifier, is_interface_name};
pub use cache::Cached;
pub use call::{Call, ValidAttachment};
pub use config::{ConfigError, ConfigFile};
pub use error::{Error, Failure};
pub use list::NetworkList;
pub use operations::Skipped;
pub use plugin::{Added, Code, Plugin, PluginError};
pub use result::{Dns, Interface, IpConfig, Route, Success};
pub use runtime::{Exchange, Runtime, Source, Sources};
pub use serve::serve;
pub use version::{Command, Version};

/// A JSON object.
pub type Object = serde_json::Map<String, serde_json::Value>;
