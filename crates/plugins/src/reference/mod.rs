//! What the reference plugins made before these took their place. It keeps working as it is, counts
//! for CHECK, and goes with its attachment. The chains that their attachments share stay.

mod iptables;

use std::net::IpAddr;

use cni::Call;
use data_encoding::HEXLOWER;
use iptables::Wanted;
use netlink::Family;
use netlink::nft::{Domain, InstalledRule, Table};
use sha2::{Digest, Sha512};

use crate::doomed::{Doomed, Which, first_error};
use crate::{Error, Host};

const LONGEST_CHAIN: usize = 28;
const FIREWALL_CHAIN: &str = "CNI-FORWARD";

#[derive(Clone, Copy)]
pub(crate) enum Feature {
    Masquerade,
    Ports,
}

impl Feature {
    /// In iptables' `nat` table: how an attachment's chain begins, and what jumps to it.
    fn chains(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Masquerade => &[("CNI-", "POSTROUTING")],
            Self::Ports => &[("CNI-DN-", "CNI-HOSTPORT-DNAT"), ("CNI-SN-", "CNI-HOSTPORT-SNAT")],
        }
    }

    /// Those of the nftables backend.
    fn tables(self) -> Vec<Table> {
        match self {
            Self::Masquerade => vec![Table::new(Domain::Inet, "cni_plugins_masquerade")],
            Self::Ports => Family::BOTH.map(|it| Table::new(Domain::Ip(it), "cni_hostport")).into(),
        }
    }

    fn is_doomed(self, rule: &InstalledRule, doomed: &Doomed) -> bool {
        let tag = |container: &str, ifname: &str| digest(&format!("{ifname}:{container}"), 16);
        let attachment = || rule.comment.strip_prefix(&(digest(doomed.network, 16) + "-"));
        match (self, &doomed.which) {
            (Self::Ports, Which::One(one)) => rule.comment == one.container_id,
            // The rule does not say which network it is of.
            (Self::Ports, Which::AllBut(_)) => false,
            (Self::Masquerade, Which::One(one)) => {
                attachment().is_some_and(|it| it.starts_with(&tag(&one.container_id, &one.ifname)))
            }
            (Self::Masquerade, Which::AllBut(valid)) => attachment().is_some_and(|rest| {
                !valid.iter().any(|it| rest.starts_with(&tag(&it.container_id, &it.ifname)))
            }),
        }
    }
}

/// The first hexadecimal digits of a text's SHA-512.
pub(crate) fn digest(text: &str, digits: usize) -> String {
    let mut hex = HEXLOWER.encode(&Sha512::digest(text));
    hex.truncate(digits);
    hex
}

fn chain(prefix: &str, network: &str, container: &str) -> String {
    prefix.to_owned() + &digest(&format!("{network}{container}"), LONGEST_CHAIN - prefix.len())
}

fn wanted<'a>(prefix: &'static str, doomed: &'a Doomed) -> Wanted<'a> {
    match doomed.which {
        Which::One(one) => Wanted::Chain(chain(prefix, doomed.network, &one.container_id)),
        Which::AllBut(_) => Wanted::Orphans(doomed),
    }
}

pub(crate) fn is_veth(name: &str) -> bool {
    name.strip_prefix("veth")
        .is_some_and(|rest| rest.len() == 8 && rest.bytes().all(|it| it.is_ascii_hexdigit()))
}

pub(crate) fn made(host: &Host, feature: Feature, call: &Call) -> Result<bool, Error> {
    let own = Doomed::by_del(call);
    for (prefix, parent) in feature.chains() {
        if iptables::has(host, "nat", parent, &wanted(prefix, &own))? {
            return Ok(true);
        }
    }
    host.rules.edit_foreign(|nftables, _| {
        let mut rules = Vec::new();
        for table in feature.tables() {
            rules.extend(nftables.rules(&table, None)?);
        }
        Ok(rules.iter().any(|rule| feature.is_doomed(rule, &own)))
    })
}

pub(crate) fn remove(host: &Host, feature: Feature, doomed: &Doomed) -> Result<(), Error> {
    let native = host.rules.edit_foreign(|nftables, batch| {
        for table in feature.tables() {
            let rules = nftables.rules(&table, None)?;
            for rule in rules.iter().filter(|rule| feature.is_doomed(rule, doomed)) {
                batch.delete_rule(&table, &rule.chain, rule.handle);
            }
        }
        Ok(())
    });
    let chains = (feature.chains().iter())
        .map(|(prefix, parent)| iptables::remove(host, "nat", parent, &wanted(prefix, doomed)));
    first_error(chains.chain([native]))
}

pub(crate) fn has_firewall(host: &Host, address: IpAddr) -> Result<bool, Error> {
    iptables::has(host, "filter", FIREWALL_CHAIN, &Wanted::Addresses(&[address]))
}

pub(crate) fn remove_firewall(host: &Host, addresses: &[IpAddr]) -> Result<(), Error> {
    if addresses.is_empty() {
        return Ok(());
    }
    iptables::remove(host, "filter", FIREWALL_CHAIN, &Wanted::Addresses(addresses))
}

pub(crate) fn remove_spoof_check(host: &Host, call: &Call) -> Result<(), Error> {
    let table = Table::new(Domain::Bridge, "nat");
    let own = format!("cni-br-iface-{}-{}", call.attachment.container_id, call.attachment.ifname);
    host.rules.edit_foreign(|nftables, batch| {
        let rules = nftables.rules(&table, Some("PREROUTING"))?;
        for rule in rules.iter().filter(|rule| rule.jump.as_ref() == Some(&own)) {
            batch.delete_rule(&table, &rule.chain, rule.handle);
        }
        for chain in [&own, &format!("{own}-mac")] {
            if nftables.has_chain(&table, chain)? {
                batch.delete_chain(&table, chain);
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chains_are_named_as_the_reference_plugins_name_them() {
        assert_eq!(chain("CNI-", "nomad", "abc"), "CNI-8c680241d5117b949dd7446f");
        assert_eq!(chain("CNI-DN-", "nomad", "abc"), "CNI-DN-8c680241d5117b949dd74");
    }
}
