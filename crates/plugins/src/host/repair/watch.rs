//! Signs that another program has been at work.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use linux::xtables::Table;
use netlink::news::{Bell, Change, News};

use crate::host::iptables::FILTER;
use crate::{Error, Host};

/// Legacy iptables tells no one of its changes.
const LEGACY_POLL: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub struct Signs {
    /// A firewall or forwarding changed, or news was lost.
    pub anything: bool,
    pub(super) links: BTreeSet<String>,
    /// Interfaces' indexes.
    pub(super) lost_address: BTreeSet<u32>,
    /// Of those that lost a route or a neighbour.
    pub(super) lost_entry: BTreeSet<u32>,
}

pub struct Watch {
    news: News,
    table: String,
    /// The author of this process's own transactions.
    own_port: u32,
    legacy: [Option<Vec<u8>>; 2],
    legacy_polled: Instant,
}

impl Watch {
    pub fn open(host: &Host) -> Result<Self, Error> {
        Ok(Self {
            news: News::open()?,
            table: host.rules.table.name.clone(),
            own_port: host.rules.edit_foreign(|nftables, _| Ok(nftables.port()?))?,
            legacy: legacy_outlines(),
            legacy_polled: Instant::now(),
        })
    }

    pub fn bell(&self) -> Bell {
        self.news.bell()
    }

    /// A tunnel has more to lose than a bridge. Tells whether the watch for that begins only now.
    pub fn guard_tunnel(&mut self, is_there: bool) -> Result<bool, Error> {
        Ok(self.news.follow_entries(is_there)?)
    }

    /// May return early, with nothing. Legacy iptables is polled only if it `matters`.
    pub fn wait(&mut self, timeout: Duration, matters: bool) -> Result<Signs, Error> {
        let until_poll = LEGACY_POLL.saturating_sub(self.legacy_polled.elapsed());
        let mut signs = Signs::default();
        for change in self.news.wait(if matters { timeout.min(until_poll) } else { timeout })? {
            match change {
                Change::Link(name) => drop(signs.links.insert(name)),
                Change::AddressGone { link } => drop(signs.lost_address.insert(link)),
                Change::EntryGone { link } => drop(signs.lost_entry.insert(link)),
                Change::Ruleset { table, author, is_element } => {
                    // Other owners' sets, such as lists of banned addresses, change all day.
                    signs.anything |=
                        author != self.own_port && (!is_element || table == self.table);
                }
                Change::Forwarding | Change::Overflow => signs.anything = true,
            }
        }
        if matters && self.legacy_polled.elapsed() >= LEGACY_POLL {
            let before = std::mem::replace(&mut self.legacy, legacy_outlines());
            signs.anything |= before != self.legacy;
            self.legacy_polled = Instant::now();
        }
        Ok(signs)
    }
}

fn legacy_outlines() -> [Option<Vec<u8>>; 2] {
    [false, true].map(|ipv6| Table::outline(ipv6, FILTER).ok().flatten())
}
