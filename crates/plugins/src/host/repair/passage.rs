//! The way through the host: forwarding, and iptables' chains.

use std::collections::BTreeSet;

use netlink::Family;

use super::{Pass, note};
use crate::host::forwarding::{forwarding, is_on, noted};
use crate::host::sysctl;
use crate::{Error, Host};

impl Pass<'_> {
    pub(super) fn forwarding(&mut self) -> Result<(), Error> {
        for (family, ids) in
            self.grouped(|it| if it.is_routed { it.families() } else { BTreeSet::new() })
        {
            let facing: BTreeSet<_> = ids.iter().map(|id| self.live[id].facing.as_str()).collect();
            // The settings of a bridge that this pass made are no news.
            let is_off = |name: &str| matches!(is_on(family, name), Ok(false));
            let was_off = self.host.restore_uplinks(family)?
                || facing.iter().any(|name| self.links.contains_key(*name) && is_off(name));
            // Once in any case, since it also notices that someone else has come to want forwarding.
            for (position, name) in facing.into_iter().enumerate() {
                if position == 0 || is_off(name) {
                    self.host.route_for(name, family)?;
                }
            }
            if was_off {
                self.mended(format!("{} forwarding had been turned off", name(family)), &ids);
            }
        }
        for (facing, ids) in self.grouped(|it| it.is_on_loopback.then_some(&it.facing)) {
            let key = sysctl::key(Family::V4, facing, "route_localnet");
            if sysctl::read(&key)? == "0" {
                self.host.set_sysctl(&key, "1")?;
                if self.links.contains_key(facing) {
                    self.mended(format!("route_localnet was off for {facing}"), &ids);
                }
            }
        }
        Ok(())
    }

    pub(super) fn iptables(&mut self) -> Result<(), Error> {
        let fault = |chain, family| {
            format!(
                "iptables' {chain} chain for {} had no rule to let containers pass",
                name(family)
            )
        };
        for (passage, ids) in self.grouped(|claim| &claim.passages) {
            let family = passage.family;
            let was_open = self.host.passes_iptables(family)?;
            match self.host.pass_iptables(family, passage.admin_chain.as_deref())? {
                Some(warning) => note(&mut self.findings.lasting, warning, ids.iter().copied()),
                None if was_open => {}
                None => self.mended(fault("FORWARD", family), &ids),
            }
            if self.host.pass_input(family)? {
                self.mended(fault("INPUT", family), &ids);
            }
        }
        Ok(())
    }
}

impl Host {
    /// Where IPv4 was turned on by interface, turns it on again for those. Tells whether
    /// forwarding was off there, or for the whole host.
    fn restore_uplinks(&self, family: Family) -> Result<bool, Error> {
        let mut changes = self.changes()?;
        let ours = noted(&mut changes.record, family).as_ref().filter(|_| family == Family::V4);
        let Some(ours) = ours else { return Ok(!is_on(family, "all")?) };
        let mut was_off = false;
        for interface in ours.unrouted.iter().filter(|it| matches!(is_on(family, it), Ok(false))) {
            sysctl::write_if_present(&forwarding(family, interface), "1")?;
            was_off = true;
        }
        Ok(was_off)
    }
}

fn name(family: Family) -> &'static str {
    match family {
        Family::V4 => "IPv4",
        Family::V6 => "IPv6",
    }
}
