//! Other owners' chains that drop what we accept.

use std::collections::BTreeSet;

use netlink::nft::{Hook, HookedChain, InstalledRule, Nftables, Table};

use super::iptables::{FILTER, FORWARD, INPUT};
use super::layout::ACCEPT_MARK;
use crate::Error;
use crate::firewall::is_firewalld;

/// Where firewalld sends what is forwarded from an interface of its trusted zone.
const TRUSTED_ZONE: &str = "filter_FWD_trusted";
/// firewalld drops everything with this table for the moment that a reload takes.
const RELOADING: &str = "firewalld_policy_drop";

#[derive(Clone, Default)]
pub(crate) struct Blockers {
    forward: Vec<HookedChain>,
    input: Vec<HookedChain>,
    /// Read from firewalld's rules, since asking `firewall-cmd` takes far longer than an ADD.
    trusted: BTreeSet<String>,
}

impl Blockers {
    pub(super) fn find(nftables: &mut Nftables, ours: &Table) -> Result<Self, Error> {
        let forward = blocking(nftables, ours, Hook::FORWARD, FORWARD)?;
        let input = blocking(nftables, ours, Hook::INPUT, INPUT)?;
        let mut trusted = BTreeSet::new();
        for chain in forward.iter().filter(|chain| is_firewalld(chain)) {
            let rules = nftables.rules(&chain.table, None)?.into_iter();
            let trusting = rules.filter(|rule| rule.jump.as_deref() == Some(TRUSTED_ZONE));
            trusted.extend(trusting.filter_map(|rule| rule.input));
        }
        Ok(Self { forward, input, trusted })
    }

    /// Of what is forwarded.
    pub(crate) fn of(&self, bridge: &str) -> Vec<HookedChain> {
        self.uncured(&self.forward, bridge)
    }

    /// Of what is for the host itself.
    pub(super) fn of_input(&self, bridge: &str) -> Vec<HookedChain> {
        self.uncured(&self.input, bridge)
    }

    fn uncured(&self, chains: &[HookedChain], bridge: &str) -> Vec<HookedChain> {
        let is_cured = |chain| is_firewalld(chain) && self.trusted.contains(bridge);
        chains.iter().filter(|chain| !is_cured(*chain)).cloned().collect()
    }
}

/// `in_iptables` is iptables' name for the hook's chain, which gets a rule of ours.
fn blocking(
    nftables: &mut Nftables,
    ours: &Table,
    hook: u32,
    in_iptables: &str,
) -> Result<Vec<HookedChain>, Error> {
    let mut found = Vec::new();
    for chain in nftables.chains_on(hook)?.into_iter().filter(|it| it.table != *ours) {
        let is_iptables = chain.table.family().is_some()
            && chain.table.name == FILTER
            && chain.name == in_iptables;
        let needs_no_cure = is_iptables || chain.table.name == RELOADING;
        if !needs_no_cure && blocks(&chain, &nftables.rules(&chain.table, Some(&chain.name))?) {
            found.push(chain);
        }
    }
    Ok(found)
}

/// Whether a packet with our mark meets a blanket refusal before a rule that accepts the mark.
fn blocks(chain: &HookedChain, rules: &[InstalledRule]) -> bool {
    let decides =
        |rule: &&InstalledRule| rule.refuses_all || rule.accepts_mark == Some(ACCEPT_MARK);
    rules.iter().find(decides).map_or(chain.policy_drops, |rule| rule.refuses_all)
}
