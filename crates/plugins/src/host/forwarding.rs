//! Turns forwarding on without making the host a router.
//!
//! Traffic between the interfaces that did not forward before is dropped by a rule. Each family
//! keeps one setting at 0 that the usual way of turning forwarding on would change. Once it reads
//! 1, Docker or the operator wants forwarding too: the rule is lifted and the settings are theirs.

use std::collections::BTreeSet;

use netlink::Family;

use super::changes::{Changes, Forwarding, Record};
use super::{Host, layout, sysctl};
use crate::{Error, is_host_veth};

pub(super) fn forwarding(family: Family, interface: &str) -> String {
    sysctl::key(family, interface, "forwarding")
}

pub(super) fn is_on(family: Family, interface: &str) -> Result<bool, Error> {
    Ok(sysctl::read(&forwarding(family, interface))? != "0")
}

/// The setting that is turned on last, and the one that stays off. IPv4 forwards by interface,
/// whatever `all` says; IPv6 forwards by `all` alone.
fn switch_and_witness(family: Family) -> (&'static str, &'static str) {
    match family {
        Family::V4 => ("default", "all"),
        Family::V6 => ("all", "default"),
    }
}

pub(super) fn noted(record: &mut Record, family: Family) -> &mut Option<Forwarding> {
    match family {
        Family::V4 => &mut record.ipv4_forwarding,
        Family::V6 => &mut record.ipv6_forwarding,
    }
}

impl Host {
    pub(super) fn forward(
        &self,
        changes: &mut Changes,
        family: Family,
        bridge: &str,
    ) -> Result<(), Error> {
        let (switch, witness) = switch_and_witness(family);
        let ours = noted(&mut changes.record, family).is_some();
        let others_want_it = is_on(family, "all")? && (!ours || is_on(family, witness)?);
        let turn_on = !(others_want_it || (ours && is_on(family, switch)?));
        let found = turn_on.then(|| survey(family)).transpose()?;
        changes.update(|record| {
            let noted = noted(record, family);
            *noted = noted.take().or(found).filter(|_| !others_want_it);
            noted.as_mut().map(|noted| noted.unrouted.remove(bridge))
        })?;

        let noted = noted(&mut changes.record, family).clone().unwrap_or_default();
        self.rules.edit_links(|edit| {
            edit.set_links(layout::unrouted(family), &noted.unrouted);
            Ok(())
        })?;
        if !turn_on {
            return Ok(());
        }
        // A router ignores advertisements and drops the routes learnt from them, unless told first.
        for interface in &noted.raised {
            sysctl::write_if_present(&sysctl::key(family, interface, "accept_ra"), "2")?;
        }
        if family == Family::V4 {
            for interface in sysctl::interfaces(family)? {
                sysctl::write_if_present(&forwarding(family, &interface), "1")?;
            }
        }
        sysctl::write(&forwarding(family, switch), "1")?;
        match family {
            Family::V4 => Ok(()),
            Family::V6 => sysctl::write(&forwarding(family, witness), "0"),
        }
    }
}

/// Makes the host a router, as users of the reference plugins expect.
pub(super) fn turn_on_everywhere(family: Family) -> Result<(), Error> {
    if is_on(family, "all")? {
        return Ok(());
    }
    for interface in survey(family)?.raised {
        sysctl::write_if_present(&sysctl::key(family, &interface, "accept_ra"), "2")?;
    }
    sysctl::write(&forwarding(family, "all"), "1")
}

fn survey(family: Family) -> Result<Forwarding, Error> {
    let mut found = Forwarding::default();
    for interface in sysctl::interfaces(family)?.into_iter().filter(|name| !is_host_veth(name)) {
        // An interface may go at any moment.
        let Ok(on) = is_on(family, &interface) else { continue };
        if on {
            found.already_on.insert(interface.clone());
        }
        if matches!(interface.as_str(), "default" | "lo") || (on && family == Family::V4) {
            continue;
        }
        let accept_ra = sysctl::read(&sysctl::key(family, &interface, "accept_ra"));
        if !on && accept_ra.is_ok_and(|value| value == "1") {
            found.raised.insert(interface.clone());
        }
        found.unrouted.insert(interface);
    }
    Ok(found)
}

/// Turns forwarding off again, unless someone else has come to want it.
pub(super) fn restore(changes: &mut Changes, family: Family) -> Result<(), Error> {
    let Some(before) = noted(&mut changes.record, family).clone() else { return Ok(()) };
    let (switch, witness) = switch_and_witness(family);
    if !is_on(family, witness)? {
        sysctl::write(&forwarding(family, switch), "0")?;
        let interfaces: BTreeSet<_> = sysctl::interfaces(family)?.into_iter().collect();
        for interface in &interfaces {
            let value = if before.already_on.contains(interface) { "1" } else { "0" };
            sysctl::write_if_present(&forwarding(family, interface), value)?;
        }
        for interface in &before.raised {
            sysctl::write_if_present(&sysctl::key(family, interface, "accept_ra"), "1")?;
        }
    }
    changes.update(|record| noted(record, family).take())
}
