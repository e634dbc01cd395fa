//! What an attachment asks for that no plugin will read.

use crate::Intent;
use crate::record::NamespaceOwner;

pub(crate) fn warnings(intent: &Intent) -> Vec<String> {
    if !intent.configured {
        return Vec::new();
    }
    let is_built_in = |kind: &str| intent.implementations.get(kind) == Some(&cni::Source::BuiltIn);
    let mut warnings = plugins::unused_keys(&intent.list, is_built_in);
    // An agent offers capabilities that nobody asked for, and has its own warning for ports.
    if intent.namespace_owner == NamespaceOwner::Other {
        let given = intent.arguments.capability_args.keys();
        warnings.extend(given.filter(|name| !intent.list.has_capability(name)).map(|name| {
            format!("no plugin has the capability {name:?}; add it to one's \"capabilities\"")
        }));
    }
    let network = &intent.list.name;
    warnings.iter().map(|warning| format!("CNI network {network:?}: {warning}")).collect()
}
