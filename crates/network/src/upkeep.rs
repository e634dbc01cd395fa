//! CHECK and GC.

use std::fs;
use std::path::Path;
use std::time::Duration;

use cni::{Cached, Skipped, ValidAttachment};
use linux::netns::Namespace;

use crate::manual::namespace_of;
use crate::plan::{INTERFACE, NAMESPACES};
use crate::record::check_version;
use crate::sandbox::CACHE;
use crate::{Attachment, Error, Intent, Mode, Network};

/// For each plugin. A DEL waits for a CHECK under way, so this is well below the usual limit.
const CHECK_TIME: Duration = Duration::from_secs(10);

impl Network {
    /// Sends CHECK wherever the network's version and the plugin have it, and says where not.
    /// It changes nothing, whatever the answer.
    pub fn check(&self, intent: &Intent, attachment: &Attachment) -> Result<Vec<Skipped>, Error> {
        check_version(intent.version.max(attachment.version))?;
        let runtime = self.runtime_for(intent).with_timeout(CHECK_TIME);
        Ok(runtime.check(&intent.list, &intent.arguments, &attachment.result)?)
    }

    /// If the sandbox's namespace is not mounted where the caller can see, and the process `pid` is
    /// in it, mounts it again.
    pub fn pin_again(
        &self,
        intent: &Intent,
        attachment: &Attachment,
        pid: i32,
    ) -> Result<(), Error> {
        check_version(intent.version.max(attachment.version))?;
        if Namespace::open(intent.namespace())?.is_none()
            && let Some(found) = Namespace::open(format!("/proc/{pid}/ns/net").as_ref())?
            && found.cookie()? == attachment.namespace_cookie
        {
            let _in_use = self.host.in_use()?;
            found.pin(&self.prepare_pin(intent)?)?;
        }
        Ok(())
    }

    /// Removes what a network, as it is configured today, holds for attachments that are gone.
    /// Besides those of `live`, any that may still have a namespace is kept: it can be another
    /// agent's or another runtime's.
    pub fn gc(&self, mode: &Mode, live: &[Intent]) -> Result<Vec<Skipped>, Error> {
        live.iter().try_for_each(|intent| check_version(intent.version))?;
        let chosen = self.choose(mode)?;
        let valid = |cached: &[Cached]| {
            let ours = live.iter().filter(|intent| intent.list.name == chosen.list.name);
            let alive = cached.iter().filter(|it| namespace_of(it).is_none_or(may_be_alive));
            let alive = alive.map(|it| &it.attachment);
            let known = ours.map(|intent| &intent.arguments).chain(alive);
            known.map(ValidAttachment::from).chain(pinned_namespaces()).collect()
        };
        let _in_use = self.host.in_use()?;
        let runtime = self.locking_runtime().with_path(&chosen.path).with_cache(CACHE);
        Ok(runtime.with_sources(chosen.sources.clone()).gc(&chosen.list, valid)?)
    }
}

/// Agents name a namespace after its container, and bridge mode keeps no cache.
fn pinned_namespaces() -> Vec<ValidAttachment> {
    let entries = fs::read_dir(NAMESPACES).into_iter().flatten().flatten();
    let names = entries
        .filter(|it| may_be_alive(&it.path()))
        .filter_map(|it| it.file_name().into_string().ok());
    names.map(|container_id| ValidAttachment { container_id, ifname: INTERFACE.into() }).collect()
}

fn may_be_alive(namespace: &Path) -> bool {
    !matches!(Namespace::open(namespace), Ok(None))
}
