//! The host-local plugin: leases addresses, and keeps the leases as files.

mod range;
mod store;

use std::collections::HashMap;
use std::fs;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use cni::{Added, Call, IpConfig, Plugin, PluginError, Route, Success};
use range::{RangeSet, Written};
use serde::Deserialize;
pub(crate) use store::clear_if_unused;
use store::{Seen, Store};

use crate::Error;

const DEFAULT_FOLDER: &str = "/var/lib/cni/networks";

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
    resolvconf: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requests {
    ipranges: Vec<Vec<Written>>,
    ips: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Args {
    cni: Requests,
}

#[derive(Default)]
pub(crate) struct HostLocal {
    seen: Mutex<HashMap<PathBuf, Seen>>,
}

impl Plugin for HostLocal {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        Ok(self.lease(call)?.into())
    }

    fn del(&self, call: &Call) -> Result<(), PluginError> {
        let release = |store: &mut Store| {
            held(store, call)?.into_iter().try_for_each(|address| store.release(address))
        };
        self.with_store(call, release)?;
        Ok(())
    }

    fn leases(&self, call: &Call) -> Result<Vec<IpAddr>, PluginError> {
        Ok(self.with_store(call, |store| held(store, call))?.unwrap_or_default())
    }
}

impl HostLocal {
    fn lease(&self, call: &Call) -> Result<Success, Error> {
        let Config { ipam, runtimeconfig, args } = call.parse()?;
        Error::refuse(&[("resolvConf", ipam.resolvconf.is_some())])?;
        let flat = ipam.flat.subnet.map(|_| vec![ipam.flat]).into_iter().collect();
        let sets = RangeSet::all(&[runtimeconfig.ipranges, flat, ipam.ranges].concat())?;
        let asked = runtimeconfig.ips.iter().chain(&args.cni.ips).map(String::as_str);
        let asked = requested(asked.chain(call.attachment.arg("IP")), &sets)?;

        let folder = folder(call)?;
        fs::create_dir_all(&folder).map_err(Error::file("make folder", &folder))?;
        let holder = holder(call);
        let ips = self.with_store(call, |store| {
            if let Some(&address) = store.held_by(&holder)?.first() {
                let container = call.attachment.container_id.clone();
                return Err(Error::Duplicate { container, address });
            }
            let take = |(index, set)| take(store, &holder, index, set, asked[index]);
            sets.iter().enumerate().map(take).collect()
        })?;
        Ok(Success { ips: ips.unwrap_or_default(), routes: ipam.routes, ..Success::default() })
    }

    /// None when the network has no folder.
    fn with_store<T>(
        &self,
        call: &Call,
        work: impl FnOnce(&mut Store) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let folder = folder(call)?;
        if !folder.is_dir() {
            return Ok(None);
        }
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        work(&mut Store::lock(&folder, seen.entry(folder.clone()).or_default())?).map(Some)
    }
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
