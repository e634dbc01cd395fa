//! The reference plugins' rules in both kinds of iptables.

use std::collections::BTreeSet;
use std::net::IpAddr;

use netlink::nft::{Domain, InstalledRule, Nftables, Table};
use netlink::{Family, octets};

use crate::doomed::{Doomed, first_error};
use crate::host::legacy;
use crate::{Error, Host};

/// Which of a shared chain's rules.
pub(super) enum Wanted<'a> {
    /// Those that jump to this chain, and the chain itself.
    Chain(String),
    /// Those whose comment names such a container, and the chains that they jump to.
    Orphans(&'a Doomed<'a>),
    Addresses(&'a [IpAddr]),
}

impl Wanted<'_> {
    fn picks(&self, comment: &str, jump: Option<&str>, address: Option<IpAddr>) -> bool {
        match self {
            Self::Chain(chain) => jump == Some(chain),
            Self::Orphans(doomed) => {
                let named = comment.split_once(&format!("name: \"{}\" id: \"", doomed.network));
                let container = named.and_then(|(_, rest)| rest.split('"').next());
                jump.is_some_and(|chain| chain.starts_with("CNI-"))
                    && container.is_some_and(|it| doomed.includes(it, None))
            }
            Self::Addresses(addresses) => address.is_some_and(|it| addresses.contains(&it)),
        }
    }

    fn chains<'a>(&'a self, jumps: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
        match self {
            Self::Chain(chain) => [chain.as_str()].into(),
            Self::Orphans(_) => jumps.collect(),
            Self::Addresses(_) => BTreeSet::new(),
        }
    }

    /// Spares running a program where there can be nothing to find.
    fn may_be_in(&self, table: &linux::xtables::Table) -> bool {
        match self {
            Self::Chain(chain) => table.has_chain(chain),
            Self::Orphans(doomed) => table.mentions(doomed.network.as_bytes()),
            Self::Addresses(addresses) => addresses.iter().any(|it| table.mentions(&octets(*it))),
        }
    }
}

pub(super) fn has(host: &Host, table: &str, parent: &str, wanted: &Wanted) -> Result<bool, Error> {
    for family in Family::BOTH {
        let native = Table::new(Domain::Ip(family), table);
        let found = host.rules.edit_foreign(|it, _| in_nftables(it, &native, parent, wanted))?;
        if found.is_some_and(|rules| !rules.is_empty())
            || in_legacy(family, table, parent, wanted)?.is_some_and(|rules| !rules.is_empty())
        {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn remove(host: &Host, table: &str, parent: &str, wanted: &Wanted) -> Result<(), Error> {
    let native = host.rules.edit_foreign(|nftables, batch| {
        for table in Family::BOTH.map(|family| Table::new(Domain::Ip(family), table)) {
            let Some(rules) = in_nftables(nftables, &table, parent, wanted)? else { continue };
            for rule in &rules {
                batch.delete_rule(&table, parent, rule.handle);
            }
            for chain in wanted.chains(rules.iter().filter_map(|rule| rule.jump.as_deref())) {
                batch.delete_chain(&table, chain);
            }
        }
        Ok(())
    });
    let legacy = Family::BOTH.map(|family| {
        let Some(rules) = in_legacy(family, table, parent, wanted)? else { return Ok(()) };
        let mut commands: Vec<_> = rules.iter().map(|rule| rule.replacen("-A", "-D", 1)).collect();
        for chain in wanted.chains(rules.iter().filter_map(|rule| operand(rule, "-j"))) {
            commands.extend([format!("-F {chain}"), format!("-X {chain}")]);
        }
        legacy::apply(family, table, &commands)
    });
    first_error(legacy.into_iter().chain([native]))
}

/// None if there is nothing to remove. A chain may be there with no jump to it yet.
fn in_nftables(
    nftables: &mut Nftables,
    table: &Table,
    parent: &str,
    wanted: &Wanted,
) -> Result<Option<Vec<InstalledRule>>, Error> {
    if let Wanted::Chain(chain) = wanted
        && !nftables.has_chain(table, chain)?
    {
        return Ok(None);
    }
    let mut rules = nftables.rules(table, Some(parent))?;
    rules.retain(|rule| wanted.picks(&rule.comment, rule.jump.as_deref(), rule.address));
    Ok(Some(rules))
}

/// The same, as `iptables -S` prints them.
fn in_legacy(
    family: Family,
    table: &str,
    parent: &str,
    wanted: &Wanted,
) -> Result<Option<Vec<String>>, Error> {
    let Some(stored) = legacy::read(family, table)?.filter(|it| wanted.may_be_in(it)) else {
        return Ok(None);
    };
    let exists = !parent.starts_with("CNI-") || stored.has_chain(parent);
    let mut rules = if exists { legacy::list(family, table, parent)? } else { Vec::new() };
    rules.retain(|rule| {
        let net = operand(rule, "-s").or_else(|| operand(rule, "-d"));
        let net = net.and_then(|it| it.parse::<ipnet::IpNet>().ok());
        let address = net.filter(|it| it.prefix_len() == it.max_prefix_len()).map(|it| it.addr());
        wanted.picks(&rule.replace('\\', ""), operand(rule, "-j"), address)
    });
    Ok(Some(rules))
}

fn operand<'a>(rule: &'a str, option: &str) -> Option<&'a str> {
    rule.split(' ').skip_while(|word| *word != option).nth(1)
}
