//! Our rules in iptables' FORWARD chain: jumps to the operator's chains, and then one that accepts
//! what our own table has marked.

use netlink::Family;
use netlink::nft::{Domain, Expression, Hook, Table};

use super::layout::ACCEPT_MARK;
use super::{Host, legacy};
use crate::Error;

pub(super) const FILTER: &str = "filter";
pub(super) const INPUT: &str = "INPUT";
pub(super) const FORWARD: &str = "FORWARD";
/// In the comment of each jump, whichever runtime's it is.
pub(super) const JUMP_NOTE: &str = ": first the rules in ";

/// Wherever one of these exists, it had the first word under the reference plugins and keeps it.
/// A later one comes earlier in the chain.
const ESTABLISHED: [&str; 3] = ["CNI-ADMIN", "NOMAD-ADMIN", "CNI-ISOLATION-STAGE-1"];

/// Only a mark: iptables cannot list a table that has a native conntrack match.
pub(super) const ACCEPT_MARKED: [Expression; 3] =
    [Expression::Marked(ACCEPT_MARK), Expression::Count, Expression::Accept];

pub(super) fn admin_chains(admin: Option<&str>) -> impl Iterator<Item = &str> {
    admin.filter(|name| !ESTABLISHED.contains(name)).into_iter().chain(ESTABLISHED)
}

impl Host {
    /// Adds whichever of the rules are missing, and chain `admin` if it is. May give a warning.
    pub(crate) fn pass_iptables(
        &self,
        family: Family,
        admin: Option<&str>,
    ) -> Result<Option<String>, Error> {
        let table = Table::new(Domain::Ip(family), FILTER);
        let uses_legacy = legacy::read(family, FILTER)?.is_some();
        self.rules.edit_foreign(|nftables, batch| {
            let has_forward = nftables.has_chain(&table, FORWARD)?;
            let mut chains = Vec::new();
            for chain in admin_chains(admin) {
                if nftables.has_chain(&table, chain)? {
                    chains.push(chain);
                } else if Some(chain) == admin && (has_forward || !uses_legacy) {
                    batch.add_table(&table);
                    batch.add_chain(&table, chain, None);
                    chains.push(chain);
                }
            }
            if !has_forward {
                if chains.is_empty() {
                    return Ok(());
                }
                let hook = Hook { kind: "filter", number: Hook::FORWARD, priority: 0 };
                batch.add_chain(&table, FORWARD, Some(hook));
            }
            let rules = nftables.rules(&table, Some(FORWARD))?;
            let lacks = |tag: &str| rules.iter().all(|rule| rule.comment != tag);
            if lacks(&self.rules.tag) {
                let last_jump = rules.iter().rfind(|rule| rule.comment.contains(JUMP_NOTE));
                let after = last_jump.map(|rule| rule.handle);
                batch.insert_rule(&table, FORWARD, after, &ACCEPT_MARKED, &self.rules.tag);
            }
            for chain in chains {
                let tag = self.rules.jump_tag(chain);
                if lacks(&tag) {
                    let rule = [Expression::Count, Expression::Jump(chain.to_owned())];
                    batch.insert_rule(&table, FORWARD, None, &rule, &tag);
                }
            }
            Ok(())
        })?;
        if uses_legacy { self.pass_legacy_iptables(family, admin) } else { Ok(None) }
    }

    /// Whether each FORWARD chain that could drop a packet accepts our mark.
    pub(crate) fn passes_iptables(&self, family: Family) -> Result<bool, Error> {
        let (table, tag) = (Table::new(Domain::Ip(family), FILTER), &self.rules.tag);
        let native = self.rules.edit_foreign(|nftables, _| {
            let chains = nftables.chains_on(Hook::FORWARD)?;
            let drops =
                chains.iter().any(|it| it.table == table && it.name == FORWARD && it.policy_drops);
            let rules = nftables.rules(&table, Some(FORWARD))?;
            Ok((rules.is_empty() && !drops) || rules.iter().any(|rule| rule.comment == *tag))
        })?;
        let legacy = legacy::read(family, FILTER)?.map(|table| table.forward_chain());
        Ok(native && legacy.is_none_or(|chain| chain.wide_open || chain.has_comment(tag)))
    }

    pub(super) fn leave_iptables(&self, family: Family) -> Result<(), Error> {
        let table = Table::new(Domain::Ip(family), FILTER);
        self.rules.edit_foreign(|nftables, batch| {
            for chain in [FORWARD, INPUT] {
                let rules = nftables.rules(&table, Some(chain))?;
                for rule in rules.iter().filter(|rule| self.rules.tags(&rule.comment)) {
                    batch.delete_rule(&table, chain, rule.handle);
                }
            }
            Ok(())
        })
    }
}
