//! Leaving the host as it was found.

use std::fs;
use std::path::Path;

use netlink::Family;
use netlink::conntrack::Flows;
use netlink::route::{self, Link, Routing};

use super::changes::{Changes, Record};
use super::gateway::LINK_LOCAL;
use super::{Host, Lock, forwarding, layout, sysctl};
use crate::{Error, host_local};

impl Host {
    /// Removes what was made for `bridge`, unless it still has ports; and then, unless another
    /// bridge is in use, what bridges share. What was there before stays.
    pub fn remove_shared(&self, bridge: &str) -> Result<(), Error> {
        if !self.state.exists() {
            return Ok(());
        }
        let _alone = Lock::folder(&self.state, true)?;
        let mut changes = self.changes()?;
        let mut routing = Routing::open()?;
        let link = find_bridge(&mut routing, bridge)?;
        if let Some(link) = &link
            && routing.has_port(link, |_| true)?
        {
            return Ok(());
        }
        let gateways = changes.record.addresses.iter().filter(|(name, _)| name == bridge);
        let flows: Vec<_> = (gateways.map(|(_, gateway)| gateway.addr()))
            // Other links may have the same link-local address.
            .filter(|address| *address != LINK_LOCAL.addr())
            .flat_map(Flows::involving)
            .collect();
        release_bridge(&mut changes, bridge, link.map(|link| link.index))?;
        self.conntrack.forget(&flows)?;

        let mut others = changes.record.bridges.clone();
        // A host without nftables can have had only unconnected namespaces.
        let has_nftables = !matches!(self.check_nftables(), Err(Error::Kernel(_)));
        if has_nftables {
            self.rules.edit(|edit| {
                for set in layout::BRIDGE_SETS {
                    let mut names = edit.links(set);
                    names.remove(bridge);
                    edit.set_links(set, &names);
                    others.extend(names);
                }
                Ok(())
            })?;
        }
        for other in &others {
            if find_bridge(&mut routing, other)?.is_some() {
                return Ok(());
            }
        }

        for family in Family::BOTH {
            forwarding::restore(&mut changes, family)?;
            self.leave_legacy_iptables(family)?;
        }
        if has_nftables {
            Family::BOTH.into_iter().try_for_each(|family| self.leave_iptables(family))?;
            self.rules.edit(|edit| {
                edit.uninstall();
                Ok(())
            })?;
        }
        remove_folders(&mut changes)?;
        if changes.record.folders.is_empty() && changes.record.mounts.is_empty() {
            fs::remove_dir_all(&self.state).map_err(Error::file("remove", &self.state))?;
        }
        Ok(())
    }
}

/// The kernel refuses to look for a name that no link can have.
fn find_bridge(routing: &mut Routing, name: &str) -> Result<Option<Link>, Error> {
    let link = if cni::is_interface_name(name) { routing.link(name)? } else { None };
    Ok(link.filter(Link::is_bridge))
}

fn release_bridge(changes: &mut Changes, bridge: &str, index: Option<u32>) -> Result<(), Error> {
    let its_setting = |key: &str| key.split('/').nth(2) == Some(bridge);
    let Record { bridges, addresses, sysctls, .. } = &changes.record;
    match index {
        None => {}
        Some(_) if bridges.contains(bridge) => route::delete_link(bridge)?,
        Some(index) => {
            for (_, address) in addresses.iter().filter(|(name, _)| name == bridge) {
                Routing::open()?.delete_address(index, *address)?;
            }
            for (key, old) in sysctls.iter().filter(|(key, _)| its_setting(key)) {
                sysctl::write_if_present(key, old)?;
            }
        }
    }
    changes.update(|record| {
        record.bridges.remove(bridge);
        record.addresses.retain(|(name, _)| name != bridge);
        record.sysctls.retain(|key, _| !its_setting(key));
    })
}

/// A folder that has come to hold something stays, and stays on the record.
fn remove_folders(changes: &mut Changes) -> Result<(), Error> {
    let is_empty = |folder: &Path| fs::read_dir(folder).map_or(true, |mut it| it.next().is_none());
    for mount in changes.record.mounts.clone().iter().filter(|mount| is_empty(mount)) {
        linux::netns::unshare_folder(mount)?;
        changes.update(|record| record.mounts.remove(mount))?;
    }
    // In reverse, a folder comes before its parent.
    for folder in changes.record.folders.clone().iter().rev() {
        host_local::clear_if_unused(folder)?;
        if fs::remove_dir(folder).is_ok() || !folder.exists() {
            changes.update(|record| record.folders.remove(folder))?;
        }
    }
    Ok(())
}
