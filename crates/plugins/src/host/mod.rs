//! What attachments share on the host: rules, bridges, settings and folders.

mod blockers;
mod changes;
pub(crate) mod edit;
pub(crate) mod elements;
mod forwarding;
mod gateway;
mod input;
mod iptables;
pub(crate) mod layout;
pub(crate) mod legacy;
mod lock;
mod obstacles;
mod removal;
pub mod repair;
mod resolvers;
mod rules;
pub(crate) mod sysctl;
mod tunnel;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use changes::Changes;
pub use gateway::{BridgeSpec, OtherAddresses};
pub(crate) use lock::Lock;
use netlink::conntrack::Conntrack;
use rules::Rules;
pub use tunnel::Tunnel;

use crate::Error;

/// The machine, as one runtime's plugins use it. Making one changes nothing.
pub struct Host {
    pub(crate) rules: Rules,
    pub(crate) conntrack: Conntrack,
    /// It stands in for the reference plugins, and so treats the host as they do.
    pub(crate) is_drop_in: bool,
    state: PathBuf,
    /// See [`Host::disable_ipv6`].
    ipv6_settings: OnceLock<File>,
}

/// While this is held, [`Host::remove_shared`] waits, in this process and in any other.
pub struct InUse {
    _lock: Lock,
}

impl Host {
    /// `name` is that of the nftables table. Runtimes with different names leave each other alone.
    pub fn new(name: &str) -> Self {
        Self {
            rules: Rules::new(name, None),
            is_drop_in: false,
            ipv6_settings: OnceLock::new(),
            conntrack: Conntrack::default(),
            state: format!("/run/{name}-net").into(),
        }
    }

    /// For plugins that another runtime executes, each call in a process of its own.
    pub(crate) fn drop_in() -> Self {
        const NAME: &str = "bowline-cni";
        let host = Self::new(NAME);
        Self { rules: Rules::new(NAME, Some(host.state.join("turn"))), is_drop_in: true, ..host }
    }

    pub fn in_use(&self) -> Result<InUse, Error> {
        Ok(InUse { _lock: Lock::folder(&self.state, false)? })
    }

    /// Whether nothing has been made on it since it was booted.
    pub fn is_untouched(&self) -> bool {
        !self.state.exists()
    }

    /// Checks, changing nothing, that nftables answers and that the table is not a newer version's.
    pub fn check_nftables(&self) -> Result<(), Error> {
        self.rules.edit_links(|_| Ok(()))
    }

    /// Makes a folder, and notes the part that was missing for [`Host::remove_shared`].
    pub fn make_folder(&self, folder: &Path) -> Result<(), Error> {
        if folder.is_dir() {
            return Ok(());
        }
        let missing = folder.ancestors().take_while(|each| !each.exists()).map(Path::to_owned);
        self.changes()?.update(|record| record.folders.extend(missing))?;
        fs::create_dir_all(folder).map_err(Error::file("make folder", folder))
    }

    /// Makes a folder that namespaces can be mounted in.
    pub fn make_namespace_folder(&self, folder: &Path) -> Result<(), Error> {
        self.make_folder(folder)?;
        let mut changes = self.changes()?;
        if linux::netns::share_folder(folder)? {
            changes.update(|record| record.mounts.insert(folder.to_owned()))?;
        }
        Ok(())
    }

    /// Makes a folder that is [set apart](linux::crowded::set_apart).
    pub fn make_crowded_folder(&self, folder: &Path) -> Result<(), Error> {
        self.make_folder(folder)?;
        let mut changes = self.changes()?;
        changes.update(|record| record.mounts.insert(folder.to_owned()))?;
        linux::crowded::set_apart(folder).map(drop).map_err(Error::file("mount", folder))
    }

    /// Changes a kernel setting, and notes its old value.
    pub(crate) fn set_sysctl(&self, key: &str, value: &str) -> Result<(), Error> {
        let old = sysctl::read(key)?;
        if old == value {
            return Ok(());
        }
        self.changes()?.update(|record| {
            record.sysctls.entry(key.to_owned()).or_insert(old);
        })?;
        sysctl::write(key, value)
    }

    fn changes(&self) -> Result<Changes, Error> {
        Changes::open(&self.state)
    }
}
