//! Other owners' forward chains that drop what we accept.

use std::collections::BTreeSet;

use netlink::nft::{ForwardChain, InstalledRule, Nftables, Table};

use super::iptables::{FILTER, FORWARD};
use super::layout::ACCEPT_MARK;
use crate::Error;
use crate::firewall::is_firewalld;

/// Where firewalld sends what is forwarded from an interface of its trusted zone.
const TRUSTED_ZONE: &str = "filter_FWD_trusted";
/// firewalld drops everything with this table for the moment that a reload takes.
const RELOADING: &str = "firewalld_policy_drop";

#[derive(Clone, Default)]
pub(crate) struct Blockers {
    chains: Vec<ForwardChain>,
    /// Read from firewalld's rules, since asking `firewall-cmd` takes far longer than an ADD.
    trusted: BTreeSet<String>,
}

impl Blockers {
    pub(super) fn find(nftables: &mut Nftables, ours: &Table) -> Result<Self, Error> {
        let mut found = Self::default();
        for chain in nftables.forward_chains()?.into_iter().filter(|it| it.table != *ours) {
            let is_iptables = chain.table.family().is_some()
                && chain.table.name == FILTER
                && chain.name == FORWARD;
            let needs_no_cure = is_iptables || chain.table.name == RELOADING;
            if needs_no_cure || !blocks(&chain, &nftables.rules(&chain.table, Some(&chain.name))?) {
                continue;
            }
            if is_firewalld(&chain) {
                let rules = nftables.rules(&chain.table, None)?.into_iter();
                let trusting = rules.filter(|rule| rule.jump.as_deref() == Some(TRUSTED_ZONE));
                found.trusted.extend(trusting.filter_map(|rule| rule.input));
            }
            found.chains.push(chain);
        }
        Ok(found)
    }

    pub(crate) fn of(&self, bridge: &str) -> Vec<ForwardChain> {
        let is_cured = |chain| is_firewalld(chain) && self.trusted.contains(bridge);
        self.chains.iter().filter(|chain| !is_cured(*chain)).cloned().collect()
    }
}

/// Whether a packet with our mark meets a blanket refusal before a rule that accepts the mark.
fn blocks(chain: &ForwardChain, rules: &[InstalledRule]) -> bool {
    let decides =
        |rule: &&InstalledRule| rule.refuses_all || rule.accepts_mark == Some(ACCEPT_MARK);
    rules.iter().find(decides).map_or(chain.policy_drops, |rule| rule.refuses_all)
}
