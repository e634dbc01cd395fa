//! Attachments to namespaces that someone else owns, for running a network by hand.

use std::path::{Path, PathBuf};

use linux::netns::Namespace;

use crate::plan::NAMESPACES;
use crate::record::{NamespaceOwner, VERSION};
use crate::sandbox::{CACHE, attachment};
use crate::{Attachment, Error, Intent, Mode, Network};

/// One interface in an existing namespace.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ManualRequest {
    pub network: String,
    /// A path, or a name in `/run/netns`.
    pub namespace: PathBuf,
    pub ifname: String,
    pub args: Vec<(String, String)>,
    pub capability_args: cni::Object,
}

impl Network {
    /// Decides what to make, from today's configuration.
    pub fn plan_manual(&self, request: &ManualRequest) -> Result<Intent, Error> {
        let namespace = full_path(&request.namespace);
        // DEL would remove the host's own interface of that name.
        if Namespace::open(&namespace)?.map(|it| it.is_current()).transpose()? == Some(true) {
            return Err(Error::HostNamespace(namespace));
        }
        let arguments = cni::Attachment {
            container_id: container_id(&namespace),
            netns: Some(namespace.clone()),
            ifname: request.ifname.clone(),
            args: request.args.clone(),
            capability_args: request.capability_args.clone(),
        };
        let chosen = self.choose(&Mode::Cni(request.network.clone()))?;
        let intent = self.intent(chosen, namespace, arguments);
        Ok(Intent { namespace_owner: NamespaceOwner::Other, ..intent })
    }

    /// The attachment as it was made, by any runtime that keeps libcni's cache.
    pub fn recall(&self, request: &ManualRequest) -> Result<Option<(Intent, Attachment)>, Error> {
        let namespace = full_path(&request.namespace);
        let is_it = |cached: &cni::Cached| {
            cached.attachment.ifname == request.ifname
                && namespace_of(cached).is_some_and(|it| full_path(it) == namespace)
        };
        let cached = self.runtime.clone().with_cache(CACHE).cached(&request.network)?;
        Ok(cached.into_iter().find(is_it).map(|cached| {
            let intent = Intent {
                version: VERSION,
                boot_id: self.boot_id.clone(),
                namespace_owner: NamespaceOwner::Other,
                arguments: cni::Attachment { netns: Some(namespace.clone()), ..cached.attachment },
                namespace,
                list: cached.list,
                implementations: cached.sources,
                configured: true,
                plugin_path: self.cni_path(),
                ports: Vec::new(),
            };
            let attachment = attachment(&intent, 0, cached.result.unwrap_or_default().into());
            (intent, attachment)
        }))
    }
}

/// Early versions of libcni keep the path only within the result.
pub(crate) fn namespace_of(cached: &cni::Cached) -> Option<&Path> {
    let interfaces = cached.result.iter().flat_map(|result| &result.interfaces);
    let mut sandboxes = interfaces.map(|it| Path::new(&it.sandbox));
    cached.attachment.netns.as_deref().or_else(|| sandboxes.find(|it| it.is_absolute()))
}

/// The same for `NAME`, `/run/netns/NAME` and `/var/run/netns/NAME`, there or not.
fn full_path(namespace: &Path) -> PathBuf {
    let is_name = namespace.parent() == Some(Path::new(""));
    let name = if is_name { Ok(namespace) } else { namespace.strip_prefix("/var/run/netns") };
    match name {
        Ok(name) => Path::new(NAMESPACES).join(name),
        Err(_) => std::path::absolute(namespace).unwrap_or_else(|_| namespace.to_owned()),
    }
}

/// A named namespace's name, as an agent would have it; otherwise the path, made fit.
fn container_id(namespace: &Path) -> String {
    let text = namespace.strip_prefix(NAMESPACES).unwrap_or(namespace).to_string_lossy();
    let fit =
        text.replace(|each: char| !each.is_ascii_alphanumeric() && !"_.-".contains(each), "_");
    if cni::is_identifier(&fit) { fit } else { format!("netns{fit}") }
}
