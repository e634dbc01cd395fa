//! Addresses that the machine already uses for something else.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::{IpNet, Ipv4Net};
use netlink::Family;
use netlink::route::Routing;
use plugins::Tunnel;

use crate::overlaps::overlap;
use crate::{Error, Settings};

#[derive(Debug)]
pub struct Conflict {
    /// With the cure.
    pub text: String,
    /// Otherwise the range only hides a part of a wider route, as it does of the default one.
    pub is_fatal: bool,
}

/// What keeps this machine from having `range` for its overlay, the worst first. Changes nothing.
pub fn conflicts(range: Ipv4Net, configured: &Settings) -> Result<Vec<Conflict>, String> {
    Surroundings::new(configured).conflicts(range)
}

struct Use {
    network: IpNet,
    what: String,
    is_route: bool,
}

pub(super) struct Surroundings<'a> {
    configured: &'a Settings,
    /// Read when first needed.
    uses: Option<Result<Vec<Use>, String>>,
}

impl<'a> Surroundings<'a> {
    pub(super) fn new(configured: &'a Settings) -> Self {
        Self { configured, uses: None }
    }

    pub(super) fn conflicts(&mut self, range: Ipv4Net) -> Result<Vec<Conflict>, String> {
        let read = || uses(self.configured).map_err(|error| error.to_string());
        let uses = self.uses.get_or_insert_with(read).as_ref().map_err(String::clone)?;
        let overlapping = uses.iter().filter(|it| overlap(it.network, range.into()));
        let conflict = |Use { network, what, is_route }: &Use| {
            let is_fatal = !is_route || network.prefix_len() >= range.prefix_len();
            let effect = if is_fatal { "overlaps" } else { "hides part of" };
            let text = format!(
                "the overlay's range {range} {effect} {what}; \
                 set server.overlay.cidr to a range that no machine uses"
            );
            Conflict { text, is_fatal }
        };
        let mut found: Vec<_> = overlapping.map(conflict).collect();
        found.sort_by_key(|it| !it.is_fatal);
        Ok(found)
    }
}

fn uses(configured: &Settings) -> Result<Vec<Use>, Error> {
    let mut routing = Routing::open()?;
    let (addresses, routes) = (routing.addresses(Family::V4)?, routing.routes(Family::V4)?);
    // One by one, since a busy host's list of links may have gaps.
    let indexes = addresses.iter().map(|it| it.link).chain(routes.iter().map(|it| it.link));
    let mut names = BTreeMap::new();
    for index in BTreeSet::from_iter(indexes) {
        names.extend(routing.link_at(index)?.map(|link| (index, link.name)));
    }
    names.retain(|_, name| name != Tunnel::DEVICE && *name != configured.bridge_name);
    let name = |index| names.get(&index);

    let subnet = configured.subnet;
    let what = format!("bridge_network_subnet, {subnet}");
    let mut uses = vec![Use { network: subnet.into(), what, is_route: false }];
    for address in addresses {
        let network = address.net.trunc();
        let what = name(address.link).map(|name| format!("the network {network} on {name}"));
        uses.extend(what.map(|what| Use { network, what, is_route: false }));
    }
    // Neither a default route counts, nor the two halves that VPNs put in its place.
    for route in routes.iter().filter(|it| it.destination.prefix_len() > 1) {
        let network = route.destination;
        if route.gateway.is_some() || uses.iter().all(|it| it.network != network) {
            let what = name(route.link).map(|name| format!("the route to {network} on {name}"));
            uses.extend(what.map(|what| Use { network, what, is_route: true }));
        }
    }
    Ok(uses)
}
