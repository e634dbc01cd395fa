//! A network's configuration, and what each plugin gets of it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Attachment, Object, Success};

/// The contents of a `.conflist` file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NetworkList {
    pub cni_version: String,
    pub name: String,
    /// Each plugin's own configuration, with its `type`.
    pub plugins: Vec<Object>,
}

impl NetworkList {
    /// Every plugin that a run needs, those for address management included.
    pub fn plugin_types(&self) -> impl Iterator<Item = &str> {
        self.plugins.iter().flat_map(|plugin| [Some(kind(plugin)), ipam_kind(plugin)]).flatten()
    }

    /// The configuration for one call of one plugin.
    pub(crate) fn request(
        &self,
        plugin: &Object,
        attachment: &Attachment,
        previous: Option<&Success>,
    ) -> Object {
        let mut request = plugin.clone();
        request.insert("name".into(), json!(self.name));
        request.insert("cniVersion".into(), json!(self.cni_version));
        let declared = request.remove("capabilities").unwrap_or_default();
        let offered: Object = (attachment.capability_args.iter())
            .filter(|(capability, _)| declared[capability] == true)
            .map(|(capability, value)| (capability.clone(), value.clone()))
            .collect();
        if !offered.is_empty() {
            request.insert("runtimeConfig".into(), Value::Object(offered));
        }
        if let Some(previous) = previous {
            request.extend(
                previous.to_json(crate::Version::V1_0_0).map(|it| ("prevResult".into(), it)),
            );
        }
        request
    }
}

pub(crate) fn kind(plugin: &Object) -> &str {
    crate::json::text(plugin, "type")
}

pub(crate) fn ipam_kind(plugin: &Object) -> Option<&str> {
    Some(kind(crate::json::get(plugin, "ipam")?.as_object()?)).filter(|kind| !kind.is_empty())
}
