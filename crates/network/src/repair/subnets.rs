//! The subnets that the bridge had before its settings, or the overlay's, were changed.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::{fs, io};

use ipnet::{IpNet, Ipv4Net};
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

pub(crate) struct Subnets {
    path: PathBuf,
    current: Gateways,
    former: Gateways,
    /// Of each sandbox of bridge mode.
    addresses: BTreeMap<String, Vec<IpAddr>>,
}

impl Subnets {
    pub(super) fn recall(folder: &Path, settings: &Settings) -> Result<Self, Error> {
        let path = folder.join("gateways");
        // Without it, an old gateway stays until the next boot.
        let stored = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let Stored { version, gateways } = stored.unwrap_or_default();
        check_version(version)?;
        let current = gateways_of(settings);
        let subnets =
            Self { path, former: &gateways - &current, current, addresses: BTreeMap::new() };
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

    /// Tells whether the sandbox has an address of an old subnet.
    pub(super) fn enter(&mut self, intent: &Intent, attachment: &Attachment) -> bool {
        if !intent.is_bridge_mode() {
            return false;
        }
        let addresses: Vec<_> = attachment.result.addresses(&intent.arguments.ifname).collect();
        let has_old = !addresses.iter().all(|address| self.is_current(address));
        self.addresses.insert(intent.arguments.container_id.clone(), addresses);
        has_old
    }

    /// Tells whether it was one of the [outsiders](Self::outsiders).
    pub(super) fn leave(&mut self, id: &str) -> bool {
        self.addresses.remove(id).is_some_and(|all| !all.iter().any(|it| self.is_current(it)))
    }

    /// For a sandbox whose ADD may have put a retired gateway back on the bridge.
    pub(super) fn keep_gateways(&mut self, bridge: &str, attachment: &Attachment) {
        let ips = attachment.result.ips.iter();
        let gateways = ips.filter_map(|ip| IpNet::new(ip.gateway?, ip.address.prefix_len()).ok());
        let named: Gateways = gateways.map(|gateway| (bridge.to_owned(), gateway)).collect();
        self.former.extend(&named - &self.current);
        self.save();
    }

    fn is_current(&self, address: &IpAddr) -> bool {
        self.current.iter().any(|(_, gateway)| gateway.contains(address))
    }

    /// The allocations that hold no address of the current subnets.
    fn outsiders(&self) -> BTreeSet<String> {
        let outside =
            self.addresses.iter().filter(|(_, all)| !all.iter().any(|it| self.is_current(it)));
        outside.map(|(id, _)| id.clone()).collect()
    }

    pub(crate) fn gateways(&self) -> BTreeSet<IpNet> {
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

fn gateways_of(settings: &Settings) -> Gateways {
    settings.gateways().into_iter().map(|it| (settings.bridge_name.clone(), it)).collect()
}

impl State {
    /// Makes the subnet of the network's present settings the current one.
    pub(crate) fn follow_settings(&mut self, network: &Network) {
        let (subnets, current) = (&mut self.subnets, gateways_of(&network.present_settings()));
        if current != subnets.current {
            subnets.former = &(&subnets.former | &subnets.current) - &current;
            subnets.current = current;
            subnets.save();
            // A repair leads the new gateway's port 53 to DNS too, but would call that damage.
            self.needs_repair |= self.claims.write_resolvers(&network.host).is_err();
            self.needs_tidying = true;
        }
    }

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
                let is_lent = network.lends_gateway.load(Ordering::Relaxed)
                    && gateway.addr() == network.settings.gateway();
                is_lent
                    || claims.needs_gateway(bridge, *gateway)
                    || leases().map_or(true, |leases| leases.iter().any(needs_it))
            };
            let retired = network.host.retire_gateway(bridge, *gateway, is_used);
            !retired.inspect_err(|error| tracing::warn!("{error}")).unwrap_or(false)
        });
        if subnets.former.len() < known {
            subnets.save();
            // Another machine may have been given that subnet meanwhile.
            let memory = network.overlay().clone();
            self.needs_repair |= self.lay_tunnel(network, &memory).is_err();
        }
    }
}

impl Network {
    /// The IPv4 subnet of new sandboxes in bridge mode.
    pub fn subnet(&self) -> Ipv4Net {
        self.present_settings().subnet
    }

    /// How many addresses that and the IPv6 one have for them.
    pub fn addresses(&self) -> u32 {
        self.present_settings().capacity()
    }

    /// How many allocations the current subnets have room for, and the ids of those in an old
    /// subnet, which take one of the bridge's ports but none of these addresses.
    pub fn capacity(&self) -> (u32, BTreeSet<String>) {
        let Some(keeper) = self.keeper.get() else { return (self.addresses(), BTreeSet::new()) };
        let (subnets, settings) = (&keeper.lock().subnets, self.present_settings());
        let (fresh, outsiders) = (settings.capacity(), subnets.outsiders());
        let count = |number: usize| u32::try_from(number).unwrap_or(BRIDGE_PORTS);
        let reserved = settings.subnets().map(|it| subnets.reserved(it).len()).max();
        let reserved = reserved.filter(|_| fresh < BRIDGE_PORTS).map_or(0, count);
        let ports = BRIDGE_PORTS.saturating_sub(count(outsiders.len()));
        (fresh.saturating_sub(reserved).min(ports), outsiders)
    }

    /// Whether a sandbox of bridge mode holds no address of the current subnets.
    pub fn is_in_old_subnet(&self, intent: &Intent, attachment: &Attachment) -> bool {
        let settings = self.present_settings();
        let is_current = |address| settings.subnets().any(|subnet| subnet.contains(&address));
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
        self.present_settings().gateways().into_iter().map(set).collect()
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
        let (path, current, addresses) = Default::default();
        let subnets = Subnets { path, current, former, addresses };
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
