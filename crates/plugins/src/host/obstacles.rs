//! What `bowline doctor` asks about netfilter.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use netlink::Family;
use netlink::conntrack::Flows;

use super::{Host, legacy};
use crate::{Error, firewall, masquerade};

impl Host {
    /// Uses every part of netfilter that the plugins do. It leaves a table in the calling thread's
    /// namespace, which must be a throw-away one.
    pub fn try_netfilter() -> Result<(), Error> {
        let host = Self::new("trial");
        masquerade::add(&host, "trial", None)?;
        Ok(host.conntrack.forget(&Vec::from_iter(Flows::involving(Ipv4Addr::LOCALHOST.into())))?)
    }

    /// Other firewalls that would drop a bridge's traffic, each with the cure. Changes nothing.
    pub fn obstacles(
        &self,
        bridge: &str,
        families: &BTreeSet<Family>,
    ) -> Result<Vec<String>, Error> {
        let mut blockers = self.rules.edit_links(|edit| Ok(edit.blockers().of(bridge)))?;
        blockers.retain(|chain| chain.table.family().is_none_or(|it| families.contains(&it)));
        let mut found: Vec<_> = blockers.iter().map(|it| firewall::warning(it, bridge)).collect();
        for family in families {
            found.extend(legacy::lacks_program(*family)?);
        }
        Ok(found)
    }
}
