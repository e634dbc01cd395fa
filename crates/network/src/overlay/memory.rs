//! What a machine makes of its orders. It is kept in a file, and needs no server to be acted on.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::path::Path;
use std::{fs, io};

use ipnet::{IpNet, Ipv4Net};
use plugins::Tunnel;
use serde::{Deserialize, Serialize};

use super::conflicts::Surroundings;
use super::{Grant, Orders};
use crate::overlaps::overlap;
use crate::record::VERSION;
use crate::{Error, Settings};

const FILE: &str = "overlay";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    pub(super) orders: Orders,
    /// Where new sandboxes go, or why they cannot. None while the overlay is off.
    pub(super) place: Option<Result<Place, String>>,
    /// The leased subnets that it has taken up.
    pub(super) own: BTreeSet<Ipv4Net>,
    /// Other machines' subnets that it needs for something else.
    shunned: BTreeSet<Ipv4Net>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Place {
    pub grant: Grant,
    pub address: Ipv4Addr,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    overlay: T,
}

impl Memory {
    /// From the folder of [`crate::repair::Holdings`].
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let stored = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            bytes => bytes.and_then(|bytes| Ok(serde_json::from_slice::<Stored<Self>>(&bytes)?)),
        };
        stored.map(|stored| stored.overlay).map_err(|cause| Error::Read { path, cause })
    }

    /// The error is a warning.
    pub(super) fn save(&self, folder: &Path) -> Result<(), String> {
        let path = folder.join(FILE);
        let write = || {
            fs::create_dir_all(folder)?;
            let bytes = serde_json::to_vec(&Stored { version: VERSION, overlay: self })?;
            linux::fs::write_atomic(&path, &bytes, 0o600)
        };
        write().map_err(|error| {
            format!(
                "cannot write {}: {error}; after a reboot the overlay will wait for a server",
                path.display()
            )
        })
    }

    /// The range and subnet that the server gave, or its reason for giving none.
    pub fn grant(&self) -> Option<Result<Grant, String>> {
        self.orders.grant.clone()
    }

    fn place(&self) -> Option<Place> {
        self.place.clone()?.ok()
    }

    pub(crate) fn applied_to(&self, configured: &Settings) -> Settings {
        let subnet = self.place().map_or(configured.subnet, |place| place.grant.subnet);
        Settings { subnet, ..configured.clone() }
    }

    /// What it becomes with these orders, and warnings. It looks at the machine only for what is new.
    pub(super) fn following(&self, orders: Orders, configured: &Settings) -> (Self, Vec<String>) {
        let (mut surroundings, mut warnings) = (Surroundings::new(configured), Vec::new());
        let accepted = self.place().map(|place| place.grant.range);
        let place = orders.grant.clone().map(|grant| {
            let (grant, address) = (grant?, orders.address.ok_or("the node has no IPv4 address")?);
            if accepted != Some(grant.range) {
                for conflict in surroundings.conflicts(grant.range)? {
                    match conflict.is_fatal {
                        true => return Err(conflict.text),
                        false => warnings.push(conflict.text),
                    }
                }
            }
            Ok(Place { grant, address })
        });
        let taken = place.clone().and_then(Result::ok).map(|place| place.grant);
        let granted = orders.grant.clone().and_then(Result::ok).map(|grant| grant.subnet);
        let is_leased = |it: &Ipv4Net| orders.former.contains(it) || granted == Some(*it);
        let own = self.own.iter().copied().filter(is_leased).chain(taken.map(|it| it.subnet));
        let own: BTreeSet<_> = own.collect();

        let mut is_shunned = |subnet: &Ipv4Net| {
            let was_routed = !self.own.is_empty()
                && self.orders.routes.contains_key(subnet)
                && !self.shunned.contains(subnet);
            let is_in_range = taken.is_some_and(|grant| grant.range.contains(subnet));
            let is_fatal = |all: Vec<super::Conflict>| all.iter().any(|it| it.is_fatal);
            !was_routed && !is_in_range && surroundings.conflicts(*subnet).map_or(true, is_fatal)
        };
        let routed = orders.routes.keys().copied().filter(|_| !own.is_empty());
        let shunned = routed.filter(|subnet| is_shunned(subnet)).collect();
        (Self { orders, place, own, shunned }, warnings)
    }

    /// `gateways` are all that the bridge may have.
    pub(super) fn tunnel(&self, bridge: &str, gateways: &BTreeSet<IpNet>) -> Option<Tunnel> {
        let local = self.orders.address.filter(|_| !self.own.is_empty())?;
        let grant = self.place().map(|place| place.grant);
        let (current, range) = grant.map(|it| (it.subnet, it.range)).unzip();
        let others = self.own.iter().copied().filter(|it| Some(*it) != current);
        let mut peers = self.orders.routes.clone();
        peers.retain(|subnet, machine| {
            // A machine that was set up afresh has the address of its own dead node.
            *machine != local
                && !range.is_some_and(|range| range.contains(&*machine))
                && !self.own.contains(subnet)
                && !self.shunned.contains(subnet)
                && !gateways.iter().any(|gateway| overlap(gateway.trunc(), (*subnet).into()))
        });
        let own = current.into_iter().chain(others).collect();
        Some(Tunnel { bridge: bridge.to_owned(), local, own, range, peers })
    }
}
