//! A network's configuration, and what each plugin gets of it.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Attachment, Object, Success, Version, json};

/// A network. It serialises as a `.conflist`; read one with [`ConfigFile`](crate::ConfigFile) or
/// [`NetworkList::parse`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NetworkList {
    /// The version that every plugin is called in.
    pub cni_version: Version,
    /// Unique on the host.
    pub name: String,
    /// Each plugin's own configuration, with its `type`.
    pub plugins: Vec<Object>,
    /// Never send CHECK.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub disable_check: bool,
    /// Never collect garbage.
    #[serde(default, rename = "disableGC", skip_serializing_if = "Not::not")]
    pub disable_gc: bool,
}

impl NetworkList {
    /// Every plugin that a run needs, those for address management included, once each.
    pub fn plugin_types(&self) -> Vec<&str> {
        let named = self.plugins.iter().flat_map(|plugin| [Some(kind(plugin)), ipam_kind(plugin)]);
        let mut kinds = Vec::new();
        for kind in named.flatten() {
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        kinds
    }

    /// Whether any plugin asks for a capability, such as `portMappings`.
    pub fn has_capability(&self, capability: &str) -> bool {
        self.plugins.iter().any(|plugin| declares(plugin, capability))
    }

    /// The configuration for one call of one plugin.
    pub(crate) fn request(
        &self,
        plugin: &Object,
        attachment: &Attachment,
        previous: Option<&Success>,
    ) -> Object {
        let mut request = plugin.clone();
        // A plugin would read another spelling as the same key.
        let ours = ["name", "cniVersion", "capabilities", "prevResult"];
        request.retain(|key, _| !ours.iter().any(|ours| ours.eq_ignore_ascii_case(key)));
        request.insert("name".into(), json!(self.name));
        request.insert("cniVersion".into(), json!(self.cni_version));
        let offered: Object = (attachment.capability_args.iter())
            .filter(|(capability, _)| declares(plugin, capability))
            .map(|(capability, value)| (capability.clone(), value.clone()))
            .collect();
        if !offered.is_empty() {
            request.insert("runtimeConfig".into(), Value::Object(offered));
        }
        // The only result that cannot be written is one that says nothing in this version.
        if let Some(Ok(previous)) = previous.map(|result| result.to_json(self.cni_version)) {
            request.insert("prevResult".into(), previous);
        }
        request
    }
}

fn declares(plugin: &Object, capability: &str) -> bool {
    json::get(plugin, "capabilities").is_some_and(|declared| declared[capability] == true)
}

pub(crate) fn kind(plugin: &Object) -> &str {
    json::text(plugin, "type")
}

pub(crate) fn ipam_kind(plugin: &Object) -> Option<&str> {
    Some(kind(json::get(plugin, "ipam")?.as_object()?)).filter(|kind| !kind.is_empty())
}

/// Whether a `type` can only name a file directly inside a folder.
pub(crate) fn is_plugin_type(kind: &str) -> bool {
    (1..=255).contains(&kind.len())
        && !matches!(kind, "." | "..")
        && !kind.contains(|each: char| each == '/' || each.is_control())
}
