//! The portmap plugin: publishes a container's ports on the host's addresses.
//!
//! Each element's comment names its owner, as `NETWORK/CONTAINER/IFNAME via HOST_INTERFACE`.

mod claims;
mod mapping;
pub(crate) mod needs;

use std::net::IpAddr;
use std::sync::Arc;

use claims::{clear_the_way, is_clear, remove_all};
use cni::{Added, Call, Plugin, PluginError, Success};
use mapping::{Mapping, Requested};
use netlink::conntrack::Flows;
use netlink::nft::{Element, Set};
use netlink::route::Routing;
use netlink::{Family, octets};
use serde::Deserialize;
use serde_json::Value;

use crate::doomed::{Doomed, first_error};
use crate::host::edit::Edit;
use crate::host::elements::{UDP, target_of};
use crate::host::layout::{self, PUBLISHING};
use crate::host::sysctl;
use crate::reference::{self, Feature};
use crate::veth::HostSide;
use crate::{Error, Host, container, masquerade, names};

pub(crate) const VIA: &str = " via ";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    snat: Option<bool>,
    runtimeconfig: RuntimeConfig,
    bowline: Extras,
    masqall: bool,
    backend: Option<String>,
    // These two say how to mark packets for masquerading, which here needs no mark.
    markmasqbit: Option<i64>,
    externalsetmarkchain: Option<String>,
    conditionsv4: Vec<Value>,
    conditionsv6: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RuntimeConfig {
    portmappings: Vec<Requested>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Extras {
    /// Keep the container from its own ports. The bridge's `hairpinMode` does not settle that,
    /// since the host routes such packets when `bridge-nf-call-iptables` is 0.
    #[serde(rename = "blockhairpin")]
    block_hairpin: bool,
}

impl Config {
    fn read(call: &Call) -> Result<Self, Error> {
        let config: Self = call.parse()?;
        Error::refuse(&[
            ("conditionsV4", !config.conditionsv4.is_empty()),
            ("conditionsV6", !config.conditionsv6.is_empty()),
        ])?;
        masquerade::validate_backend("backend", config.backend.as_deref())?;
        match config.markmasqbit {
            Some(_) if config.externalsetmarkchain.is_some() => {
                Err(Error::Config("set markMasqBit or externalSetMarkChain, not both".into()))
            }
            Some(..0 | 32..) => Err(Error::Config("markMasqBit must be from 0 to 31".into())),
            _ => Ok(config),
        }
    }

    fn snat(&self) -> bool {
        self.snat != Some(false)
    }

    /// What the table holds for one mapping.
    fn elements(&self, mapping: &Mapping, comment: &str) -> impl Iterator<Item = (Set, Element)> {
        let (family, target) = (mapping.family(), octets(mapping.target.ip()));
        let plain = |key| Element { key, value: Vec::new(), comment: comment.to_owned() };
        let no_hairpin = (layout::no_hairpin(family), plain(target.repeat(2)));
        let masquerade_all = (layout::masquerade_all(family), plain(target.clone()));
        [(mapping.set(), mapping.element(comment)), (layout::targets(family), plain(target))]
            .into_iter()
            .chain(self.bowline.block_hairpin.then_some(no_hairpin))
            .chain((self.masqall && self.snat()).then_some(masquerade_all))
    }
}

pub(crate) struct Portmap(pub(crate) Arc<Host>);

impl Plugin for Portmap {
    fn add(&self, call: &Call) -> Result<Added, PluginError> {
        let unchained =
            || Error::Config("portmap must follow a plugin that gives addresses".into());
        let result = call.previous()?.ok_or_else(unchained)?;
        self.publish(call, &result)?;
        Ok(result.into())
    }

    fn del(&self, call: &Call) -> Result<(), PluginError> {
        Ok(self.withdraw(&Doomed::by_del(call))?)
    }

    fn check(&self, call: &Call) -> Result<(), PluginError> {
        Ok(self.examine(call)?)
    }

    fn gc(&self, call: &Call) -> Result<(), PluginError> {
        Ok(self.withdraw(&Doomed::by_gc(call)?)?)
    }

    fn status(&self, call: &Call) -> Result<(), PluginError> {
        Config::read(call).and_then(|_| self.0.check_nftables()).map_err(Error::unavailable)
    }
}

impl Portmap {
    fn publish(&self, call: &Call, result: &Success) -> Result<(), Error> {
        let config = Config::read(call)?;
        let mappings = mappings(&config, result, &call.attachment.ifname)?;
        if mappings.is_empty() {
            return Ok(());
        }
        let mut routing = Routing::open()?;
        let side = HostSide::of(&mut routing, result)?;
        let owner = names::owner(call.network(), call.attachment);
        let comment = owner + VIA + side.as_ref().and_then(|it| it.own).unwrap_or_default();
        if comment.len() > Element::LONGEST_COMMENT {
            return Err(Error::Config("the network's name and container id are too long".into()));
        }

        let side = side.filter(|_| config.snat());
        let add = |edit: &mut Edit| {
            if let Some(side) = &side {
                edit.add_link(PUBLISHING, side.facing, (!side.is_shared()).then_some(&comment));
            }
            for (set, element) in mappings.iter().flat_map(|it| config.elements(it, &comment)) {
                edit.add(set, element);
            }
        };
        // An executable has no copy of the table, and reading every port would slow it as the node
        // fills. Only a wildcard's rivals cannot be looked up.
        let wildcards = mappings.iter().filter(|it| it.host_ip.is_none());
        let sets: Vec<_> =
            wildcards.map(|it| layout::ports(it.family())).chain([PUBLISHING]).collect();
        let added = self.0.is_drop_in
            && self.0.rules.edit_sets(&sets, |edit| {
                Ok(is_clear(edit, &mappings)?.then(|| add(edit)).is_some())
            })?;
        if !added {
            self.0.rules.edit(|edit| {
                clear_the_way(edit, &mut routing, &mappings, &comment).map(|()| add(edit))
            })?;
        }
        let mut finish = || {
            // After the rules, which guard what this opens.
            if let Some(side) =
                side.as_ref().filter(|_| mappings.iter().any(Mapping::is_on_loopback))
            {
                let key = sysctl::key(Family::V4, side.facing, "route_localnet");
                match side.is_shared() {
                    true => self.0.set_sysctl(&key, "1")?,
                    false => sysctl::write_if_present(&key, "1")?,
                }
            }
            Ok(self.0.conntrack.forget(&earlier_flows(&mut routing, &mappings)?)?)
        };
        finish().map_err(|error: Error| error.after_undoing(self.withdraw(&Doomed::by_del(call))))
    }

    fn withdraw(&self, doomed: &Doomed) -> Result<(), Error> {
        let own = || {
            let removed = self.0.rules.edit(|edit| Ok(remove_all(edit, |it| doomed.owns(it))))?;
            let targets = removed.iter().filter_map(target_of).map(|it| Flows::AnsweredBy(it.ip()));
            Ok(self.0.conntrack.forget(&targets.collect::<Vec<_>>())?)
        };
        first_error([reference::remove(&self.0, Feature::Ports, doomed), own()])
    }

    fn examine(&self, call: &Call) -> Result<(), Error> {
        let result = container::expected(call)?;
        // Before the keys are read, since the reference plugin honours some that are refused here.
        if reference::made(&self.0, Feature::Ports, call)? {
            return Ok(());
        }
        let mappings = mappings(&Config::read(call)?, &result, &call.attachment.ifname)?;
        let own = Doomed::by_del(call);
        self.0.rules.edit(|edit| {
            mappings.iter().try_for_each(|mapping| {
                let found = edit.get(mapping.set(), &mapping.key()).is_some_and(|element| {
                    own.owns(&element.comment)
                        && target_of(element).is_some_and(|it| it.ip() == mapping.target.ip())
                });
                Error::expect(found && edit.is_intact(), || format!("{mapping} is not published"))
            })
        })
    }
}

fn mappings(config: &Config, result: &Success, ifname: &str) -> Result<Vec<Mapping>, Error> {
    let first = |family| result.addresses(ifname).find(|address| Family::of(*address) == family);
    let mut mappings = Vec::new();
    for container in Family::BOTH.into_iter().filter_map(first) {
        for requested in &config.runtimeconfig.portmappings {
            mappings.extend(requested.towards(container)?);
        }
    }
    Ok(mappings)
}

/// NAT is decided by a flow's first packet, and a UDP flow that keeps sending never ends.
fn earlier_flows(routing: &mut Routing, mappings: &[Mapping]) -> Result<Vec<Flows>, Error> {
    let mut flows = Vec::new();
    for family in Family::BOTH {
        let udp = || mappings.iter().filter(|it| it.protocol == UDP && it.family() == family);
        let mut local: Vec<IpAddr> = Vec::new();
        if udp().any(|mapping| mapping.host_ip.is_none()) {
            local.extend(routing.addresses(family)?.iter().map(|address| address.net.addr()));
        }
        for mapping in udp() {
            let addresses = mapping.host_ip.as_ref().map_or(&local[..], std::slice::from_ref);
            flows.extend(addresses.iter().map(|it| Flows::UdpTo(*it, mapping.host_port)));
        }
    }
    Ok(flows)
}
