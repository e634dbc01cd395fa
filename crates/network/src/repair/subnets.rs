//! The subnets that the bridge had before its settings were changed.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{State, old_nomad};
use crate::plan::{LEASES, NETWORK};
use crate::record::{VERSION, check_version};
use crate::settings::BRIDGE_PORTS;
use crate::{Attachment, Error, Intent, Network, Settings};

/// Each with its bridge's name.
type Gateways = BTreeSet<(String, IpNet)>;

/// The gateways that this agent has been set to use. It proves which are its own to remove.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    gateways: Gateways,
}

pub(super) struct Subnets {
    path: PathBuf,
    current: Gateways,
    former: Gateways,
    /// The allocations that hold no address of the current subnets.
    pub(super) outsiders: BTreeSet<String>,
}

impl Subnets {
    pub(super) fn recall(folder: &Path, settings: &Settings) -> Result<Self, Error> {
        let path = folder.join("gateways");
        // Without it, an old gateway stays until the next boot.
        let stored = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let Stored { version, gateways } = stored.unwrap_or_default();
        check_version(version)?;
        let named = |gateway| (settings.bridge_name.clone(), gateway);
        let current: Gateways = settings.gateways().into_iter().map(named).collect();
        let subnets =
            Self { path, former: &gateways - &current, current, outsiders: BTreeSet::new() };
        if !subnets.current.is_subset(&gateways) {
            subnets.save();
        }
        Ok(subnets)
    }

    fn save(&self) {
        let stored = Stored { version: VERSION, gateways: &self.current | &self.former };
        if let Err(error) = super::orphans::write(&self.path, &stored) {
            tracing::warn!("cannot write {}: {error}", self.path.display());
        }
    }

    pub(super) fn gateways(&self) -> BTreeSet<IpNet> {
        self.current.union(&self.former).map(|(_, gateway)| *gateway).collect()
    }

    pub(super) fn has_former(&self) -> bool {
        !self.former.is_empty()
    }

    /// The addresses in `subnet` that mean something else to an old subnet's allocations.
    fn reserved(&self, subnet: IpNet) -> BTreeSet<IpAddr> {
        let special = self.former.iter().flat_map(|(_, gateway)| special(*gateway));
        let (first, last) = ends(subnet);
        special
            .filter(|address| subnet.contains(address) && (first..=last).contains(address))
            .collect()
    }
}

impl State {
    /// Takes off the bridge each old gateway that nothing uses any longer.
    pub(super) fn retire_subnets(&mut self, network: &Network) {
        let Self { claims, subnets, .. } = self;
        let known = subnets.former.len();
        subnets.former.retain(|(bridge, gateway)| {
            let is_used = || {
                // The kernel would end the connections that it has masqueraded to this address.
                let is_twin = subnets.current.iter().any(|(_, it)| it.addr() == gateway.addr());
                let ours = claims.addresses();
                let needs_it =
                    |lease: &IpAddr| is_twin || (gateway.contains(lease) && !ours.contains(lease));
                claims.needs_gateway(bridge, *gateway)
                    || leases().map_or(true, |leases| leases.iter().any(needs_it))
            };
            let retired = network.host.retire_gateway(bridge, *gateway, is_used);
            !retired.inspect_err(|error| tracing::warn!("{error}")).unwrap_or(false)
        });
        if subnets.former.len() < known {
            subnets.save();
        }
    }
}

impl Network {
    /// How many allocations the current subnets have room for, and the ids of those in an old
    /// subnet, which take one of the bridge's ports but none of these addresses.
    pub fn capacity(&self) -> (u32, BTreeSet<String>) {
        let fresh = self.settings.capacity();
        let Some(keeper) = self.keeper.get() else { return (fresh, BTreeSet::new()) };
        let subnets = &keeper.lock().subnets;
        let count = |number: usize| u32::try_from(number).unwrap_or(BRIDGE_PORTS);
        let reserved = self.settings.subnets().map(|it| subnets.reserved(it).len()).max();
        let reserved = reserved.filter(|_| fresh < BRIDGE_PORTS).map_or(0, count);
        let ports = BRIDGE_PORTS.saturating_sub(count(subnets.outsiders.len()));
        (fresh.saturating_sub(reserved).min(ports), subnets.outsiders.clone())
    }

    /// Whether a sandbox of bridge mode holds no address of the current subnets.
    pub fn is_in_old_subnet(&self, intent: &Intent, attachment: &Attachment) -> bool {
        let is_current = |address| self.settings.subnets().any(|subnet| subnet.contains(&address));
        let mut addresses = attachment.result.addresses(&intent.arguments.ifname);
        intent.is_bridge_mode() && !addresses.any(is_current)
    }

    /// The range sets for new leases. Where an old subnet overlaps, neither may take what has a
    /// meaning in the other. Nor may they take what an old Nomad has leased.
    pub(crate) fn ranges(&self) -> Result<Vec<Value>, Error> {
        let state = self.keeper.get().map(super::Keeper::lock);
        let subnets = state.as_ref().map(|it| &it.subnets).filter(|it| it.has_former());
        let foreign = old_nomad::leases();
        let set = |gateway: IpNet| {
            let subnet = gateway.trunc();
            let (first, last) = ends(subnet);
            let mut reserved = foreign.clone();
            reserved.retain(|address| (first..=last).contains(address));
            if let Some(subnets) = subnets {
                let is_leased = |it: &IpAddr| lease_folder().join(it.to_string()).exists();
                if let Some(address) = special(gateway).find(is_leased) {
                    return Err(Error::SubnetClash { subnet, address });
                }
                reserved.extend(subnets.reserved(subnet));
            } else if reserved.is_empty() {
                return Ok(json!([{"subnet": subnet}]));
            }
            let range =
                |(first, last)| json!({"subnet": subnet, "rangeStart": first, "rangeEnd": last});
            Ok(around(subnet, &reserved).into_iter().map(range).collect())
        };
        self.settings.gateways().into_iter().map(set).collect()
    }
}

/// The gateway's own address, and in IPv4 the broadcast's.
fn special(gateway: IpNet) -> impl Iterator<Item = IpAddr> {
    [gateway.addr()].into_iter().chain(gateway.addr().is_ipv4().then(|| gateway.broadcast()))
}

fn step(address: IpAddr, by: i8) -> IpAddr {
    match address {
        IpAddr::V4(it) => IpAddr::V4(it.to_bits().wrapping_add_signed(by.into()).into()),
        IpAddr::V6(it) => IpAddr::V6(it.to_bits().wrapping_add_signed(by.into()).into()),
    }
}

/// The first and last address that an allocation can have.
fn ends(subnet: IpNet) -> (IpAddr, IpAddr) {
    (step(subnet.network(), 2), step(subnet.broadcast(), -i8::from(subnet.addr().is_ipv4())))
}

/// The ranges of a subnet that lie between the reserved addresses.
fn around(subnet: IpNet, reserved: &BTreeSet<IpAddr>) -> Vec<(IpAddr, IpAddr)> {
    let (first, last) = ends(subnet);
    let firsts = [first].into_iter().chain(reserved.iter().map(|it| step(*it, 1)));
    let lasts = reserved.iter().map(|it| step(*it, -1)).chain([last]);
    firsts.zip(lasts).filter(|(first, last)| first <= last).collect()
}

fn lease_folder() -> PathBuf {
    Path::new(LEASES).join(NETWORK)
}

/// Of every runtime that shares the folder.
fn leases() -> io::Result<Vec<IpAddr>> {
    let entries = match fs::read_dir(lease_folder()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    Ok(entries.iter().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wider_subnet_leaves_out_the_old_gateway_and_broadcast() {
        let former = [("nomad".to_owned(), "10.0.1.1/24".parse().unwrap())].into();
        let (path, current, outsiders) = Default::default();
        let subnets = Subnets { path, current, former, outsiders };
        for (subnet, expected) in [
            ("10.0.0.0/22", "10.0.0.2-10.0.1.0 10.0.1.2-10.0.1.254 10.0.2.0-10.0.3.254"),
            ("10.0.0.0/23", "10.0.0.2-10.0.1.0 10.0.1.2-10.0.1.254"),
            ("10.0.1.0/25", "10.0.1.2-10.0.1.126"),
            ("fd00::/120", "fd00::2-fd00::ff"),
        ] {
            let subnet = subnet.parse().unwrap();
            let ranges = around(subnet, &subnets.reserved(subnet));
            let ranges: Vec<_> =
                ranges.iter().map(|(first, last)| format!("{first}-{last}")).collect();
            assert_eq!(ranges.join(" "), expected);
        }
    }
}
