//! The host-local plugin: leases addresses, and keeps the leases as files.

mod index;
mod range;
mod resolv;
mod store;

use std::collections::HashSet;
use std::fs;
use std::net::IpAddr;
use std::path::PathBuf;

use cni::{Added, Call, Dns, IpConfig, Plugin, PluginError, Route, Success, Version};
use range::{RangeSet, Written};
use serde::Deserialize;
use store::Store;
pub(crate) use store::clear_if_unused;

use crate::Error;
use crate::doomed::{Doomed, first_error};

pub(crate) const DEFAULT_FOLDER: &str = "/var/lib/cni/networks";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    ipam: Ipam,
    runtimeconfig: Requests,
    args: Args,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ipam {
    /// The old way to write one range.
    #[serde(flatten)]
    flat: Written,
    ranges: Vec<Vec<Written>>,
    routes: Vec<Route>,
    resolvconf: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requests {
    ipranges: Vec<Ranges>,
    ips: Vec<String>,
}

/// The convention has a list of sets, and go-cni sends a list of ranges.
#[derive(Deserialize)]
#[serde(untagged)]
enum Ranges {
    Set(Vec<Written>),
    One(Written),
}

impl Config {
    fn ranges(&self) -> Vec<Vec<Written>> {
        let given = self.runtimeconfig.ipranges.iter().map(|ranges| match ranges {
            Ranges::Set(set) => set.clone(),
            Ranges::One(range) => vec![range.clone()],
        });
        let flat = self.ipam.flat.subnet.map(|_| vec![self.ipam.flat.clone()]);
        given.chain(flat).chain(self.ipam.ranges.iter().cloned()).collect()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Args {
    cni: Requests,
}

pub(crate) struct HostLocal;

impl Plugin for HostLocal {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        Ok(lease(call)?.into())
    }

    fn del(&self, call: &Call) -> Result<(), PluginError> {
        let release = |store: &mut Store| {
            held(store, call)?.into_iter().try_for_each(|address| store.release(address))
        };
        with_store(call, release)?;
        Ok(())
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        let (leased, container) = (!self.leases(call)?.is_empty(), &call.attachment.container_id);
        Ok(Error::expect(leased, || format!("container {container} holds no lease"))?)
    }

    fn gc(&self, call: &Call) -> Result<(), PluginError> {
        let doomed = Doomed::by_gc(call)?;
        with_store(call, |store| {
            let orphans = store.all()?.into_iter().filter(|(_, holder)| {
                let mut lines = holder.lines();
                doomed.includes(lines.next().unwrap_or_default(), lines.next())
            });
            first_error(orphans.map(|(address, _)| store.release(address)))
        })?;
        Ok(())
    }

    fn status(&self, call: &Call) -> Result<(), PluginError> {
        readiness(call).map_err(Error::unavailable)
    }

    fn leases(&self, call: &Call) -> Result<Vec<IpAddr>, PluginError> {
        Ok(with_store(call, |store| held(store, call))?.unwrap_or_default())
    }
}

fn lease(call: &Call) -> Result<Success, Error> {
    let config: Config = call.parse()?;
    let sets = RangeSet::all(&config.ranges())?;
    let in_ipv4 = sets.iter().filter(|set| set.is_ipv4()).count();
    if call.version() < Version::V0_3_0 && in_ipv4.max(sets.len() - in_ipv4) > 1 {
        return Err(Error::Config("two addresses of a family need cniVersion 0.3.0".into()));
    }
    let Config { ipam, runtimeconfig, args } = config;
    let dns = ipam.resolvconf.as_deref().map_or(Ok(Dns::default()), resolv::read)?;
    // The interface plugin's key passes through here too.
    let from_args = crate::sandbox::args(call)?.get("IP").copied();
    let asked = runtimeconfig.ips.iter().chain(&args.cni.ips).map(String::as_str);
    let asked = requested(asked.chain(from_args), &sets)?;

    let folder = folder(call)?;
    fs::create_dir_all(&folder).map_err(Error::file("make folder", &folder))?;
    let holder = holder(call);
    let ips = with_store(call, |store| {
        if let Some(&address) = store.held_by(&holder)?.first() {
            let container = call.attachment.container_id.clone();
            return Err(Error::Duplicate { container, address });
        }
        let mut ips: Vec<IpConfig> = Vec::new();
        for (index, set) in sets.iter().enumerate() {
            let lease = take(store, &holder, index, set, asked[index]).map_err(|error| {
                error.after_undoing(ips.iter().try_for_each(|ip| store.release(ip.address.addr())))
            })?;
            ips.push(lease);
        }
        Ok(ips)
    })?;
    Ok(Success { ips: ips.unwrap_or_default(), routes: ipam.routes, dns, ..Success::default() })
}

fn readiness(call: &Call) -> Result<(), Error> {
    let ranges = call.parse::<Config>()?.ranges();
    // They may come with each ADD.
    if ranges.is_empty() {
        return Ok(());
    }
    let leases = with_store(call, |store| store.all())?.unwrap_or_default();
    let taken: HashSet<_> = leases.into_iter().map(|(address, _)| address).collect();
    let is_full = |set: &&RangeSet| set.after(None).all(|address| taken.contains(&address));
    (RangeSet::all(&ranges)?.iter().find(is_full))
        .map_or(Ok(()), |set| Err(Error::Exhausted(set.to_string())))
}

/// None when the network has no folder.
fn with_store<T>(
    call: &Call,
    work: impl FnOnce(&mut Store) -> Result<T, Error>,
) -> Result<Option<T>, Error> {
    let folder = folder(call)?;
    if !folder.is_dir() {
        return Ok(None);
    }
    work(&mut Store::lock(&folder)?).map(Some)
}

/// Reads nothing else, so that DEL works even when the ranges are wrong.
fn folder(call: &Call) -> Result<PathBuf, Error> {
    let config: serde_json::Value = call.parse()?;
    let parent = config["ipam"]["datadir"].as_str().unwrap_or(DEFAULT_FOLDER);
    Ok(PathBuf::from(parent).join(call.network()))
}

fn holder(call: &Call) -> String {
    format!("{}\r\n{}", call.attachment.container_id, call.attachment.ifname)
}

fn held(store: &mut Store, call: &Call) -> Result<Vec<IpAddr>, Error> {
    let mut held = store.find(&holder(call))?;
    if held.is_empty() {
        // Old plugins wrote the id alone.
        held = store.held_by(&call.attachment.container_id)?;
    }
    Ok(held)
}

/// The address that was asked for from each set, if any.
fn requested<'a>(
    texts: impl Iterator<Item = &'a str>,
    sets: &[RangeSet],
) -> Result<Vec<Option<IpAddr>>, Error> {
    let mut asked = vec![None; sets.len()];
    for text in texts {
        let address = text.split('/').next().and_then(|address| address.parse().ok());
        let set = address.and_then(|it| sets.iter().position(|set| set.lease(it).is_some()));
        match set.map(|set| &mut asked[set]) {
            Some(slot) if slot.is_none() || *slot == address => *slot = address,
            _ => return Err(Error::Config(format!("no range set can give address {text:?}"))),
        }
    }
    Ok(asked)
}

fn take(
    store: &mut Store,
    holder: &str,
    index: usize,
    set: &RangeSet,
    asked: Option<IpAddr>,
) -> Result<IpConfig, Error> {
    let usual = set.after(store.last_reserved(index)).take_while(|_| asked.is_none());
    for lease in asked.into_iter().chain(usual).filter_map(|address| set.lease(address)) {
        if store.reserve(lease.address.addr(), holder, index)? {
            return Ok(lease);
        }
    }
    Err(asked.map_or_else(|| Error::Exhausted(set.to_string()), Error::Taken))
}
