//! The firewall plugin: gets a network's traffic past other owners' forward chains.
//!
//! It works by bridge, not by address, so an attachment has nothing of its own to remove.

use std::collections::BTreeSet;
use std::sync::Arc;

use cni::{Added, Call, Plugin, PluginError};
use netlink::Family;
use netlink::nft::ForwardChain;
use serde::Deserialize;

use crate::host::layout::{ACCEPT_MARK, FORWARDED, PUBLISHED_ONLY};
use crate::{Error, Host};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    backend: Option<String>,
    ingresspolicy: Option<String>,
    iptablesadminchainname: Option<String>,
    firewalldzone: Option<String>,
    bowline: Extras,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Extras {
    /// Drop whatever comes from beyond the bridge, except replies and published ports.
    #[serde(rename = "publishedonly")]
    published_only: bool,
}

pub(crate) struct Firewall(pub(crate) Arc<Host>);

impl Plugin for Firewall {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        Ok(self.open(call)?)
    }

    fn del(&self, _call: &Call) -> Result<(), PluginError> {
        Ok(())
    }
}

impl Firewall {
    fn open(&self, call: &Call) -> Result<Added, Error> {
        let config: Config = call.parse()?;
        Error::refuse(&[
            ("a backend other than iptables", config.backend.is_some_and(|it| it != "iptables")),
            (
                "an ingressPolicy other than open",
                config.ingresspolicy.is_some_and(|it| it != "open"),
            ),
            ("iptablesAdminChainName", config.iptablesadminchainname.is_some()),
            ("firewalldZone", config.firewalldzone.is_some()),
        ])?;
        let result = call.previous()?.unwrap_or_default();
        let bridge = result.host_interfaces().next().ok_or_else(|| {
            Error::Config("firewall must follow a plugin that makes a host interface".into())
        })?;
        let families: BTreeSet<_> =
            result.addresses(&call.attachment.ifname).map(Family::of).collect();

        let mut warnings: Vec<_> = self.0.rules.edit(|edit| {
            edit.add_link(FORWARDED, bridge);
            if config.bowline.published_only {
                edit.add_link(PUBLISHED_ONLY, bridge);
            }
            for family in &families {
                edit.pass_iptables(*family);
            }
            let applies =
                |chain: &&ForwardChain| chain.table.family.is_none_or(|it| families.contains(&it));
            Ok(edit.blockers().iter().filter(applies).map(|it| warning(it, bridge)).collect())
        })?;
        for family in families {
            warnings.extend(self.0.pass_legacy_iptables(family)?);
        }
        Ok(Added { result, warnings })
    }
}

fn warning(ForwardChain { table, name, .. }: &ForwardChain, bridge: &str) -> String {
    let cure = if table.name == "firewalld" {
        format!("firewall-cmd --zone=trusted --add-interface={bridge}")
    } else {
        format!(
            "nft insert rule {table} {name} 'meta mark & {ACCEPT_MARK:#x} == {ACCEPT_MARK:#x} accept'"
        )
    };
    format!(
        "chain {name} of nftables table {table} drops forwarded packets, which may cut off bridge \
         {bridge}; unless it already lets them pass, run: {cure}"
    )
}
