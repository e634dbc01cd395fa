//! The mount that keeps a sandbox's namespace alive.
//!
//! Tools look for it in `/run/netns`. That is a twin of `/run` once `ip netns` has run, and so its
//! mounts reach every task that follows the host's. So only a configured network's is mounted
//! there, for plugins that run in a container. The others have a link there.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use linux::netns::Namespace;

use crate::record::NamespaceOwner;
use crate::{Error, Intent, Network};

/// Where the links lead.
pub const PINS: &str = "/run/bowline-netns";

fn behind_link(intent: &Intent) -> Option<PathBuf> {
    (!intent.configured).then(|| Path::new(PINS).join(&intent.arguments.container_id))
}

impl Network {
    /// Gives the path to mount the namespace on. Files that are there are kept.
    pub(crate) fn prepare_pin(&self, intent: &Intent) -> Result<PathBuf, Error> {
        let path = intent.namespace();
        let folder = path.parent().unwrap_or(path);
        match behind_link(intent).filter(|_| path.is_symlink() || !path.exists()) {
            Some(pin) => {
                self.host.make_crowded_folder(PINS.as_ref())?;
                self.host.make_folder(folder)?;
                if !path.is_symlink() {
                    symlink(&pin, path)
                        .map_err(|cause| Error::Link { path: path.into(), cause })?;
                }
                Ok(pin)
            }
            None => {
                self.host.make_namespace_folder(folder)?;
                Ok(path.to_owned())
            }
        }
    }
}

/// Removes whatever exists of it, unless the namespace is another's.
pub(crate) fn remove(intent: &Intent) -> Result<(), Error> {
    if intent.namespace_owner == NamespaceOwner::Agent {
        behind_link(intent).map_or(Ok(()), |pin| Namespace::remove(&pin))?;
        Namespace::remove(intent.namespace())?;
    }
    Ok(())
}
