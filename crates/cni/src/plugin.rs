//! The contract between the runtime and a plugin.

use std::net::IpAddr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Attachment, Object, Runtime, Success, list};

/// A plugin. Calls for different containers come at once, from several threads.
pub trait Plugin: Send + Sync {
    /// After a failure the runtime calls [`Plugin::del`], so there is no need to clean up here.
    fn add(&self, call: &Call) -> Result<Added, PluginError>;

    /// Must succeed when repeated, with no namespace, no previous result, or no earlier ADD.
    fn del(&self, call: &Call) -> Result<(), PluginError>;

    /// The addresses that an address manager holds for the attachment, where it can tell. They
    /// let DEL clean up after an address whose namespace and result are both lost.
    fn leases(&self, _call: &Call) -> Result<Vec<IpAddr>, PluginError> {
        Ok(Vec::new())
    }
}

/// A successful ADD.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Added {
    pub result: Success,
    /// What may keep the network from working, for the operator.
    pub warnings: Vec<String>,
}

impl From<Success> for Added {
    fn from(result: Success) -> Self {
        Self { result, warnings: Vec::new() }
    }
}

/// The input of one plugin.
pub struct Call<'a> {
    pub attachment: &'a Attachment,
    /// What an executable plugin would read from its standard input.
    pub config: Object,
    pub(crate) runtime: &'a Runtime,
}

impl Call<'_> {
    /// The network's name.
    pub fn network(&self) -> &str {
        self.config.get("name").and_then(Value::as_str).unwrap_or_default()
    }

    /// Reads the configuration as Go does, which callers rely on: keys match in any case, and null
    /// or an empty string is as good as absent. So `T` must spell its keys in lower case.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, PluginError> {
        serde_path_to_error::deserialize(fold(&self.config))
            .map_err(|error| PluginError::new(Code::INVALID_CONFIG, error))
    }

    /// The result of the plugins before this one; on DEL, that of the whole list.
    pub fn previous(&self) -> Result<Option<Success>, PluginError> {
        (self.config.get("prevResult").map(Success::deserialize).transpose())
            .map_err(|error| PluginError::new(Code::UNDECODABLE, format!("prevResult: {error}")))
    }

    /// The address manager that the configuration names, to be handed this same call.
    pub fn ipam(&self) -> Result<Option<&dyn Plugin>, PluginError> {
        (list::ipam_kind(&self.config).map(|kind| self.runtime.find(kind)).transpose())
            .map_err(|error| PluginError::new(Code::INVALID_CONFIG, error))
    }
}

fn fold(object: &Object) -> Value {
    fn fold_value(value: &Value) -> Value {
        match value {
            Value::Object(object) => fold(object),
            Value::Array(items) => items.iter().map(fold_value).collect(),
            plain => plain.clone(),
        }
    }
    let present = object.iter().filter(|(_, value)| !value.is_null() && *value != "");
    present.map(|(key, value)| (key.to_ascii_lowercase(), fold_value(value))).collect()
}

/// The specification's error codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code(pub u32);

impl Code {
    pub const UNSUPPORTED_FIELD: Self = Self(2);
    pub const IO: Self = Self(5);
    pub const UNDECODABLE: Self = Self(6);
    pub const INVALID_CONFIG: Self = Self(7);
    pub const INVALID_NAMESPACE: Self = Self(8);
    pub const OTHER: Self = Self(999);
}

/// The specification's error object.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{msg}")]
pub struct PluginError {
    pub code: Code,
    pub msg: String,
}

impl PluginError {
    pub fn new(code: Code, message: impl ToString) -> Self {
        Self { code, msg: message.to_string() }
    }
}
