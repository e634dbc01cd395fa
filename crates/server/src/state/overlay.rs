//! Who has each subnet of the overlay, derived from the nodes' leases.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use model::overlay::{Lease, Settings};

/// Counts the changes to the routes since this server began to lead.
pub(crate) type Serial = u64;

#[derive(Clone, Default)]
pub(crate) struct Overlay {
    /// From this server's configuration.
    pub settings: Option<Settings>,
    /// Each subnet's last change.
    serials: BTreeMap<Ipv4Net, Serial>,
    /// Those changes in order, so that a node is sent only what is new. A freed subnet has no address.
    changes: BTreeMap<Serial, (Ipv4Net, Option<Ipv4Addr>)>,
}

impl Overlay {
    pub(crate) fn serial(&self) -> Serial {
        self.changes.last_key_value().map_or(0, |(serial, _)| *serial)
    }

    pub(crate) fn since(&self, seen: Serial) -> impl Iterator<Item = (Ipv4Net, Option<Ipv4Addr>)> {
        self.changes.range(seen + 1..).map(|(_, change)| *change)
    }

    pub(crate) fn leased(&self) -> impl Iterator<Item = Ipv4Net> {
        self.since(0).filter_map(|(subnet, address)| address.map(|_| subnet))
    }

    /// Follows a change to one node's lease.
    pub(crate) fn replace(&mut self, old: Option<&Lease>, new: Option<&Lease>) {
        let routes = |lease: Option<&Lease>| -> BTreeMap<_, _> {
            lease.iter().flat_map(|it| it.subnets().map(|subnet| (subnet, it.address))).collect()
        };
        let (old, new) = (routes(old), routes(new));
        let freed = old.keys().filter(|it| !new.contains_key(it)).map(|it| (it, &None));
        let changed = new.iter().filter(|(subnet, address)| old.get(subnet) != Some(address));
        for (subnet, address) in freed.chain(changed) {
            let serial = self.serial() + 1;
            self.changes.insert(serial, (*subnet, *address));
            self.serials.insert(*subnet, serial).and_then(|last| self.changes.remove(&last));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lease(number: u32) -> Lease {
        let subnet = Ipv4Net::new_assert((10 << 24 | number << 8).into(), 24);
        Lease { address: Some(number.into()), subnet: Some(subnet), ..Lease::default() }
    }

    #[test]
    fn a_change_among_a_thousand_nodes_is_one_route_of_news() {
        let mut overlay = Overlay::default();
        (0..1000).for_each(|number| overlay.replace(None, Some(&lease(number))));
        let mut news_of = |old: Option<&Lease>, new: Option<&Lease>| {
            let seen = overlay.serial();
            overlay.replace(old, new);
            Vec::from_iter(overlay.since(seen))
        };
        let (joiner, subnet) = (lease(1000), lease(1000).subnet.unwrap());
        let moved = Lease { address: Some(Ipv4Addr::new(192, 0, 2, 1)), ..joiner.clone() };
        assert_eq!(news_of(None, Some(&joiner)), [(subnet, joiner.address)]);
        assert_eq!(news_of(Some(&joiner), Some(&joiner)), []);
        assert_eq!(news_of(Some(&joiner), Some(&moved)), [(subnet, moved.address)]);
        assert_eq!(news_of(Some(&moved), None), [(subnet, None)]);
        assert_eq!((overlay.leased().count(), overlay.since(0).count()), (1000, 1001));
    }
}
