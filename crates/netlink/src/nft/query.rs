//! Reading the ruleset. A list may have gaps if the [generation](Nftables::generation) has moved on.

use std::net::IpAddr;

use super::batch::{
    CHAIN_HOOK, CHAIN_NAME, CHAIN_POLICY, DATA, ELEMENT_KEY, ELEMENT_NOTES, ELEMENT_VALUE,
    ELEMENTS, HOOK_NUMBER, LIST_ITEM, RULE_CHAIN, RULE_EXPRESSIONS, RULE_HANDLE, RULE_NOTES,
    SET_NAME,
};
use super::expression::{
    ACCEPT, COMPARED_WITH, DROP, IMMEDIATE_DATA, META_KEY, META_MARK, NAME, OPERANDS, VERDICT,
    VERDICT_CHAIN, VERDICT_CODE,
};
use super::{Domain, Element, INET, Nftables, Table, message};
use crate::message::{Attributes, array, text};
use crate::{During, Errno, Error, Family, address_from};

pub(super) const GET_TABLE: u16 = 1;
pub(super) const GET_CHAIN: u16 = 4;
pub(super) const GET_RULE: u16 = 7;
const GET_ELEMENT: u16 = 13;
const META_INPUT_NAME: u32 = 6;
const MATCH_NAME: u16 = 1;
const MATCH_INFO: u16 = 3;

/// A chain that sees IP packets at one of the hooks.
#[derive(Debug, Clone)]
pub struct HookedChain {
    pub table: Table,
    pub name: String,
    pub policy_drops: bool,
}

#[derive(Debug, Clone)]
pub struct InstalledRule {
    pub chain: String,
    pub handle: u64,
    pub comment: String,
    /// The chain that it jumps to.
    pub jump: Option<String>,
    /// The one source or destination that it begins by asking for.
    pub address: Option<IpAddr>,
    /// The interface that it begins by asking a packet to have come in by.
    pub input: Option<String>,
    /// It drops or rejects whatever reaches it.
    pub refuses_all: bool,
    /// It accepts every packet that has these mark bits.
    pub accepts_mark: Option<u32>,
}

impl Nftables {
    pub fn has_table(&mut self, table: &Table) -> Result<bool, Error> {
        match self.socket.get(table.message(GET_TABLE), |_| Some(true)) {
            Err(Errno::NOENT) => Ok(false),
            found => found.during(|| format!("look up nftables table {table}")),
        }
    }

    pub fn has_chain(&mut self, table: &Table, name: &str) -> Result<bool, Error> {
        match self.socket.get(table.message(GET_CHAIN).text(CHAIN_NAME, name), |_| Some(true)) {
            // The second is a kernel without this kind of table.
            Err(Errno::NOENT | Errno::AFNOSUPPORT) => Ok(false),
            found => found.during(|| format!("look up chain {name} of table {table}")),
        }
    }

    pub fn chains_on(&mut self, hook: u32) -> Result<Vec<HookedChain>, Error> {
        let read = |body: &[u8]| {
            let family = Family::BOTH.into_iter().find(|it| body.first() == Some(&(*it as u8)));
            let chain = Attributes::after(4, body);
            let is_there = (family.is_some() || body.first() == Some(&INET))
                && chain.nest(CHAIN_HOOK).big(HOOK_NUMBER)? == hook;
            is_there.then_some(HookedChain {
                table: Table {
                    domain: family.map_or(Domain::Inet, Domain::Ip),
                    name: chain.text(1)?,
                },
                name: chain.text(CHAIN_NAME)?,
                policy_drops: chain.big(CHAIN_POLICY) == Some(DROP),
            })
        };
        self.socket.dump(message(GET_CHAIN, 0), read).during(|| "list the nftables chains".into())
    }

    /// The rules of one chain, or of all.
    pub fn rules(
        &mut self,
        table: &Table,
        chain: Option<&str>,
    ) -> Result<Vec<InstalledRule>, Error> {
        let request = table.message(GET_RULE).maybe(chain, |it, chain| it.text(RULE_CHAIN, chain));
        self.socket.dump(request, read_rule).during(|| format!("list the rules of table {table}"))
    }

    pub fn has_element(&mut self, table: &Table, set: &str, key: &[u8]) -> Result<bool, Error> {
        let request = table.message(GET_ELEMENT).text(SET_NAME, set).nest(ELEMENTS, |list| {
            list.nest(LIST_ITEM, |item| item.nest(ELEMENT_KEY, |it| it.bytes(DATA, key)))
        });
        match self.socket.get(request, |_| Some(true)) {
            Err(Errno::NOENT) => Ok(false),
            found => found.during(|| format!("look in set {set} of table {table}")),
        }
    }

    /// A set that does not exist has none.
    pub fn elements(&mut self, table: &Table, set: &str) -> Result<Vec<Element>, Error> {
        match self.socket.dump(table.message(GET_ELEMENT).text(SET_NAME, set), read_elements) {
            Err(Errno::NOENT) => Ok(Vec::new()),
            parts => Ok(parts.during(|| format!("list set {set} of table {table}"))?.concat()),
        }
    }
}

fn read_elements(body: &[u8]) -> Option<Vec<Element>> {
    let items = Attributes::after(4, body).nest(ELEMENTS).all();
    Some(items.filter_map(|(_, item)| read_element(Attributes(item))).collect())
}

fn read_element(item: Attributes) -> Option<Element> {
    Some(Element {
        key: item.nest(ELEMENT_KEY).bytes(DATA)?.to_vec(),
        value: item.nest(ELEMENT_VALUE).bytes(DATA).unwrap_or_default().to_vec(),
        comment: item.bytes(ELEMENT_NOTES).and_then(comment).unwrap_or_default(),
    })
}

fn read_rule(body: &[u8]) -> Option<InstalledRule> {
    let rule = Attributes::after(4, body);
    let steps: Vec<_> = (rule.nest(RULE_EXPRESSIONS).all())
        .filter_map(|(_, step)| {
            Some((Attributes(step).text(NAME)?, Attributes(step).nest(OPERANDS)))
        })
        .collect();
    // iptables-restore writes a comment back as a match.
    let matched_comment = || {
        let is_comment = |it: Attributes| it.text(MATCH_NAME).is_some_and(|name| name == "comment");
        let (_, found) = steps.iter().find(|(name, it)| name == "match" && is_comment(*it))?;
        found.text(MATCH_INFO)
    };
    let decisive: Vec<_> = (steps.iter().map(|(name, operands)| (name.as_str(), *operands)))
        .filter(|(name, _)| !matches!(*name, "counter" | "log"))
        .collect();
    let verdict = |it: Attributes| it.nest(IMMEDIATE_DATA).nest(VERDICT).big(VERDICT_CODE);
    let jump = |it: Attributes| it.nest(IMMEDIATE_DATA).nest(VERDICT).text(VERDICT_CHAIN);
    Some(InstalledRule {
        chain: rule.text(RULE_CHAIN)?,
        jump: decisive.last().filter(|(name, _)| *name == "immediate").and_then(|it| jump(it.1)),
        address: match decisive[..] {
            [("payload", _), ("cmp", test), ..] => {
                test.nest(COMPARED_WITH).bytes(DATA).and_then(address_from)
            }
            _ => None,
        },
        input: match decisive[..] {
            [("meta", load), ("cmp", test), ..] if load.big(META_KEY) == Some(META_INPUT_NAME) => {
                test.nest(COMPARED_WITH).text(DATA)
            }
            _ => None,
        },
        handle: u64::from_be_bytes(array(rule.bytes(RULE_HANDLE)?, 0)?),
        comment: (rule.bytes(RULE_NOTES).and_then(comment).or_else(matched_comment))
            .unwrap_or_default(),
        refuses_all: match decisive[..] {
            [("reject", _)] => true,
            [("immediate", end)] => verdict(end) == Some(DROP),
            _ => false,
        },
        accepts_mark: match decisive[..] {
            [("meta", load), ("bitwise", _), ("cmp", test), ("immediate", end)]
                if load.big(META_KEY) == Some(META_MARK) && verdict(end) == Some(ACCEPT) =>
            {
                test.nest(COMPARED_WITH).native(DATA)
            }
            _ => None,
        },
    })
}

fn comment(mut notes: &[u8]) -> Option<String> {
    loop {
        let ([kind, length], rest) = notes.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(usize::from(*length))?;
        if *kind == 0 {
            return Some(text(value));
        }
        notes = rest;
    }
}
