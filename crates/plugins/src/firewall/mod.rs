//! The firewall plugin: gets a network's traffic past other owners' forward chains.
//!
//! It works by the interface that faces the container, not by address, so an attachment to a bridge
//! has nothing of its own to remove.

mod firewalld;
pub(crate) mod needs;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use cni::{Added, Call, Plugin, PluginError, Success, Version};
use netlink::Family;
use netlink::nft::{Hook, HookedChain, Set};
use netlink::route::Routing;
use serde::Deserialize;

use crate::doomed::{Doomed, first_error};
use crate::host::layout::{ACCEPT_MARK, FORWARDED, ISOLATED, PUBLISHED_ONLY, SEPARATED};
use crate::veth::HostSide;
use crate::{Error, Host, container, names, reference};

const SETS: [Set; 4] = [FORWARDED, PUBLISHED_ONLY, SEPARATED, ISOLATED];
const LONGEST_CHAIN: usize = 28;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    backend: Option<Backend>,
    ingresspolicy: Policy,
    iptablesadminchainname: Option<String>,
    firewalldzone: Option<String>,
    bowline: Extras,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Backend {
    Iptables,
    Firewalld,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Policy {
    #[default]
    Open,
    SameBridge,
    Isolated,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Extras {
    /// Drop whatever comes from beyond the bridge, except replies and published ports.
    #[serde(rename = "publishedonly")]
    published_only: bool,
}

impl Config {
    fn read(call: &Call) -> Result<Self, Error> {
        let config: Self = call.parse()?;
        let is_chain = |name: &&str| {
            name.len() <= LONGEST_CHAIN
                && name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
                && name.bytes().all(|it| it.is_ascii_graphic() && !b"\"'\\".contains(&it))
        };
        match config.iptablesadminchainname.as_deref().filter(|name| !is_chain(name)) {
            Some(name) => Err(Error::Config(format!("iptablesAdminChainName cannot be {name:?}"))),
            None => Ok(config),
        }
    }

    fn sets(&self) -> impl Iterator<Item = Set> {
        let policy = self.ingresspolicy;
        let wanted =
            [true, self.bowline.published_only, policy != Policy::Open, policy == Policy::Isolated];
        SETS.into_iter().zip(wanted).filter_map(|(set, wanted)| wanted.then_some(set))
    }
}

pub(crate) struct Firewall(pub(crate) Arc<Host>);

impl Plugin for Firewall {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        let config = Config::read(call)?;
        let result = call.previous()?.ok_or_else(|| {
            Error::Config("firewall must follow a plugin that gives addresses".into())
        })?;
        let warnings = (self.open(call, &config, &result))
            .map_err(|error| error.after_undoing(self.close(call)))?;
        Ok(Added { result, warnings })
    }

    fn del(&self, call: &Call) -> Result<(), PluginError> {
        Ok(self.close(call)?)
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        Ok(self.examine(call)?)
    }

    fn gc(&self, call: &Call) -> Result<(), PluginError> {
        Ok(self.0.rules.remove_links(&SETS, &Doomed::by_gc(call)?)?)
    }

    fn status(&self, call: &Call) -> Result<(), PluginError> {
        Config::read(call).and_then(|_| self.0.check_nftables()).map_err(Error::unavailable)
    }

    fn versions(&self) -> &'static [Version] {
        &[Version::V0_4_0, Version::V1_0_0, Version::V1_1_0]
    }
}

impl Firewall {
    /// Gives warnings.
    fn open(&self, call: &Call, config: &Config, result: &Success) -> Result<Vec<String>, Error> {
        let addresses = addresses(call, result);
        let families: BTreeSet<_> = addresses.iter().copied().map(Family::of).collect();
        let mut routing = Routing::open()?;
        let side = HostSide::of(&mut routing, result)?;
        if config.ingresspolicy != Policy::Open && !side.as_ref().is_some_and(HostSide::is_shared) {
            return Err(Error::Config("that ingressPolicy needs a bridge before firewall".into()));
        }
        // With no interface on the host, as under macvlan, the host forwards none of its packets.
        let Some(side) = side else { return Ok(Vec::new()) };

        // First, so that no packet is accepted before the operator's rules have seen it.
        let mut warnings = Vec::new();
        let usual = self.0.is_drop_in.then_some("CNI-ADMIN");
        let admin = config.iptablesadminchainname.as_deref().or(usual);
        for family in &families {
            warnings.extend(self.0.pass_iptables(*family, admin)?);
        }
        let owner = (!side.is_shared()).then(|| names::owner(call.network(), call.attachment));
        let mut blockers = self.0.rules.edit_links(|edit| {
            config.sets().for_each(|set| edit.add_link(set, side.facing, owner.as_deref()));
            Ok(edit.blockers().of(side.facing))
        })?;
        if let Some(zone) = self.zone(config)? {
            firewalld::sources(zone, "add", &addresses)?;
            blockers.retain(|chain| !is_firewalld(chain));
        }
        blockers.retain(|chain| chain.table.family().is_none_or(|it| families.contains(&it)));
        warnings.extend(blockers.iter().map(|chain| warning(chain, side.facing)));

        if config.ingresspolicy == Policy::Isolated {
            if !Path::new("/proc/sys/net/bridge").exists() {
                let cure = "ingressPolicy isolated needs a kernel module: modprobe br_netfilter";
                return Err(Error::Config(cure.into()));
            }
            result.host_interfaces().take(1).try_for_each(|it| routing.filter_bridged(it))?;
        }
        Ok(warnings)
    }

    /// Reads what it can of the configuration, so that it also undoes an ADD that refused it.
    fn close(&self, call: &Call) -> Result<(), Error> {
        let addresses = addresses(call, &call.previous().ok().flatten().unwrap_or_default());
        let config = Config::read(call).unwrap_or_default();
        let leave = |zone| firewalld::sources(zone, "remove", &addresses);
        first_error([
            self.0.rules.remove_links(&SETS, &Doomed::by_del(call)),
            reference::remove_firewall(&self.0, &addresses),
            self.zone(&config).and_then(|zone| zone.map_or(Ok(()), leave)),
        ])
    }

    fn examine(&self, call: &Call) -> Result<(), Error> {
        let (config, result) = (Config::read(call)?, container::expected(call)?);
        let Some(side) = HostSide::of(&mut Routing::open()?, &result)? else { return Ok(()) };
        let addresses = addresses(call, &result);
        if let Some(zone) = self.zone(&config)? {
            return firewalld::sources(zone, "query", &addresses);
        }
        let ours = (self.0.rules)
            .edit_links(|edit| Ok(config.sets().all(|set| edit.acts_on(set, side.facing))))?;
        for address in addresses {
            let passes = (ours && self.0.passes_iptables(Family::of(address))?)
                || reference::has_firewall(&self.0, address)?;
            Error::expect(passes, || format!("the rules that forward for {address} are missing"))?;
        }
        Ok(())
    }

    /// The zone for the container's addresses, where firewalld is asked for or is the default.
    fn zone<'a>(&self, config: &'a Config) -> Result<Option<&'a str>, Error> {
        let uses_firewalld = match config.backend {
            Some(backend) => backend == Backend::Firewalld,
            None if self.0.is_drop_in || config.firewalldzone.is_some() => (self.0.rules)
                .edit_foreign(|nftables, _| {
                    Ok(nftables.chains_on(Hook::FORWARD)?.iter().any(is_firewalld))
                })?,
            None => false,
        };
        Ok(uses_firewalld.then(|| config.firewalldzone.as_deref().unwrap_or("trusted")))
    }
}

fn addresses(call: &Call, result: &Success) -> Vec<IpAddr> {
    result.addresses(&call.attachment.ifname).collect()
}

pub(crate) fn is_firewalld(chain: &HookedChain) -> bool {
    chain.table.name == "firewalld"
}

pub(crate) fn warning(chain: &HookedChain, bridge: &str) -> String {
    let (HookedChain { table, name, .. }, cure) = (chain, cure(chain, bridge));
    format!(
        "chain {name} of nftables table {table} drops forwarded packets, which may cut off bridge \
         {bridge}; unless it already lets them pass, run: {cure}"
    )
}

/// The command that lets the bridge's traffic pass a chain.
pub(crate) fn cure(chain: &HookedChain, bridge: &str) -> String {
    let HookedChain { table, name, .. } = chain;
    if is_firewalld(chain) {
        let trust = format!("--zone=trusted --add-interface={bridge}");
        format!("firewall-cmd {trust}; firewall-cmd --permanent {trust}")
    } else {
        format!(
            "nft insert rule {table} {name} 'meta mark & {ACCEPT_MARK:#x} == {ACCEPT_MARK:#x} accept'"
        )
    }
}
