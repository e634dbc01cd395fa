//! The input of one plugin.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Attachment, Code, Object, Plugin, PluginError, Runtime, Success, Version, json, list};

/// The specification's published text has the second spelling, and its later text the first.
pub(crate) const VALID_ATTACHMENTS: [&str; 2] =
    ["cni.dev/valid-attachments", "cni.dev/attachments"];

/// An attachment that GC must leave alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValidAttachment {
    /// Its `CNI_CONTAINERID`.
    #[serde(rename = "containerID", alias = "containerid")]
    pub container_id: String,
    /// Its `CNI_IFNAME`.
    pub ifname: String,
}

impl From<&Attachment> for ValidAttachment {
    fn from(attachment: &Attachment) -> Self {
        Self { container_id: attachment.container_id.clone(), ifname: attachment.ifname.clone() }
    }
}

/// The input of one plugin.
pub struct Call<'a> {
    /// Empty for GC and STATUS.
    pub attachment: &'a Attachment,
    /// What an executable plugin would read from its standard input.
    pub config: Object,
    pub(crate) version: Version,
    /// `CNI_ARGS` as it came, since only a plugin that reads it may object to its form.
    pub(crate) args: String,
    pub(crate) runtime: &'a Runtime,
    /// The attachment's lock, for an executable to inherit.
    pub(crate) lock: Option<&'a File>,
    /// The end of an executable's `CNI_PATH`.
    pub(crate) stand_ins: Option<&'a Path>,
}

impl Call<'_> {
    /// The network's name.
    pub fn network(&self) -> &str {
        json::text(&self.config, "name")
    }

    /// The configuration's version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// Reads the configuration as Go does, which callers rely on: keys match in any case, and null
    /// or an empty string is as good as absent. So `T` must spell its keys in lower case.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, PluginError> {
        json::read(&self.config).map_err(|error| PluginError::new(Code::INVALID_CONFIG, error))
    }

    /// The value of a top-level key in any case, untouched: for maps whose own keys are data.
    pub fn get(&self, key: &str) -> Option<&Value> {
        json::get(&self.config, key)
    }

    /// `CNI_ARGS`, by the reference plugins' rules: each pair has exactly one `=`, and a key that
    /// is not in `known` is refused unless `IgnoreUnknown` is `1` or `true`. Empty values are left
    /// out, and the last of a key wins.
    pub fn args(&self, known: &[&str]) -> Result<BTreeMap<&str, &str>, PluginError> {
        let refuse = |why| PluginError::new(Code::INVALID_ENVIRONMENT, format!("CNI_ARGS: {why}"));
        let mut args = BTreeMap::new();
        for pair in self.args.split(';').filter(|_| !self.args.is_empty()) {
            let split = pair.split_once('=').filter(|(_, value)| !value.contains('='));
            let (key, value) = split.ok_or_else(|| refuse(format!("invalid pair {pair:?}")))?;
            args.insert(key, value);
        }
        let ignore = match args.remove("IgnoreUnknown").map(str::to_ascii_lowercase).as_deref() {
            Some("1" | "true") => true,
            Some("0" | "false") | None => false,
            Some(other) => {
                return Err(refuse(format!("IgnoreUnknown is {other:?}, not a boolean")));
            }
        };
        if let Some(key) = args.keys().find(|key| !ignore && !known.contains(key)) {
            return Err(refuse(format!("unknown key {key:?}; remove it, or add IgnoreUnknown=1")));
        }
        args.retain(|key, value| known.contains(key) && !value.is_empty());
        Ok(args)
    }

    /// The result of the plugins before this one; on DEL and CHECK, that of the whole list.
    pub fn previous(&self) -> Result<Option<Success>, PluginError> {
        let read = |value: &Value| match value {
            Value::Object(result) => Success::from_json(result, self.version),
            _ => Err(PluginError::new(Code::UNDECODABLE, "not an object")),
        };
        (self.get("prevResult").map(read).transpose())
            .map_err(|error| PluginError::new(error.code, format!("prevResult: {error}")))
    }

    /// What GC must keep. With no list, or a null one, nothing is valid.
    pub fn valid_attachments(&self) -> Result<Vec<ValidAttachment>, PluginError> {
        let invalid = |cause| PluginError::new(Code::UNDECODABLE, format!("attachments: {cause}"));
        let Some(listed) = VALID_ATTACHMENTS.iter().find_map(|key| self.get(key)) else {
            return Ok(Vec::new());
        };
        let items = Vec::<Object>::deserialize(listed).map_err(|it| invalid(it.to_string()))?;
        items.iter().map(|item| json::read(item).map_err(invalid)).collect()
    }

    /// The address manager that the configuration names, in this process or not. Hand it this same
    /// call; forward DEL, CHECK, GC and STATUS too.
    pub fn ipam(&self) -> Result<Option<Arc<dyn Plugin>>, PluginError> {
        (list::ipam_kind(&self.config).map(|kind| self.runtime.find(kind)).transpose())
            .map_err(|error| PluginError::new(Code::INVALID_CONFIG, error))
    }
}
