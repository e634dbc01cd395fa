//! The changes that make up a transaction.

use super::{Expression, Table};
use crate::message::{APPEND, CREATE, Message};

const NEW_TABLE: u16 = 0;
const DELETE_TABLE: u16 = 2;
pub(super) const NEW_CHAIN: u16 = 3;
const DELETE_CHAIN: u16 = 5;
pub(super) const NEW_RULE: u16 = 6;
const DELETE_RULE: u16 = 8;
const NEW_SET: u16 = 9;
const NEW_ELEMENT: u16 = 12;
const DELETE_ELEMENT: u16 = 14;

pub(super) const CHAIN_NAME: u16 = 3;
pub(super) const CHAIN_HOOK: u16 = 4;
pub(super) const CHAIN_POLICY: u16 = 5;
const CHAIN_TYPE: u16 = 7;
pub(super) const HOOK_NUMBER: u16 = 1;
const HOOK_PRIORITY: u16 = 2;
pub(super) const RULE_CHAIN: u16 = 2;
pub(super) const RULE_HANDLE: u16 = 3;
pub(super) const RULE_EXPRESSIONS: u16 = 4;
const RULE_POSITION: u16 = 6;
pub(super) const RULE_NOTES: u16 = 7;
pub(super) const SET_NAME: u16 = 2;
const SET_FLAGS: u16 = 3;
const SET_KEY_TYPE: u16 = 4;
const SET_KEY_LENGTH: u16 = 5;
const SET_VALUE_TYPE: u16 = 6;
const SET_VALUE_LENGTH: u16 = 7;
const SET_ID: u16 = 10;
const SET_IS_MAP: u32 = 0x8;
pub(super) const ELEMENTS: u16 = 3;
pub(super) const ELEMENT_KEY: u16 = 1;
pub(super) const ELEMENT_VALUE: u16 = 2;
pub(super) const ELEMENT_NOTES: u16 = 6;
pub(super) const LIST_ITEM: u16 = 1;
pub(super) const DATA: u16 = 1;

/// Where a chain sees packets.
#[derive(Debug, Clone, Copy)]
pub struct Hook {
    /// `filter` or `nat`.
    pub kind: &'static str,
    pub number: u32,
    pub priority: i32,
}

impl Hook {
    pub const PREROUTING: u32 = 0;
    pub const INPUT: u32 = 1;
    pub const FORWARD: u32 = 2;
    pub const OUTPUT: u32 = 3;
    pub const POSTROUTING: u32 = 4;
}

/// The kernel needs only lengths. The numbers let the `nft` program print a set.
#[derive(Debug, Clone, Copy)]
pub enum Datatype {
    Ipv4 = 7,
    Ipv6 = 8,
    Protocol = 12,
    Port = 13,
    Interface = 41,
}

impl Datatype {
    /// Each part of a key is padded to whole four-byte registers.
    pub(super) fn length(self) -> u32 {
        match self {
            Self::Ipv4 | Self::Protocol | Self::Port => 4,
            Self::Ipv6 | Self::Interface => 16,
        }
    }
}

/// A set, or with a value a map.
#[derive(Debug, Clone, Copy)]
pub struct Set {
    pub name: &'static str,
    pub key: &'static [Datatype],
    pub value: &'static [Datatype],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Element {
    pub key: Vec<u8>,
    /// Empty in a plain set.
    pub value: Vec<u8>,
    /// Empty for none. Cut at [`Element::LONGEST_COMMENT`].
    pub comment: String,
}

impl Element {
    pub const LONGEST_COMMENT: usize = 250;
}

#[derive(Default)]
pub struct Batch {
    pub(super) messages: Vec<Message>,
}

impl Batch {
    pub fn add_table(&mut self, table: &Table) {
        self.messages.push(table.message(NEW_TABLE).flagged(CREATE));
    }

    pub fn delete_table(&mut self, table: &Table) {
        self.messages.push(table.message(DELETE_TABLE));
    }

    /// Removes a table's rules, and keeps its chains and sets.
    pub fn flush_table(&mut self, table: &Table) {
        self.messages.push(table.message(DELETE_RULE));
    }

    pub fn add_chain(&mut self, table: &Table, name: &str, hook: Option<Hook>) {
        let chain = table.message(NEW_CHAIN).flagged(CREATE).text(CHAIN_NAME, name);
        self.messages.push(chain.maybe(hook, |chain, hook| {
            chain.text(CHAIN_TYPE, hook.kind).nest(CHAIN_HOOK, |nest| {
                nest.big(HOOK_NUMBER, hook.number).big(HOOK_PRIORITY, hook.priority.cast_unsigned())
            })
        }));
    }

    /// Removes a chain and its rules. Nothing may jump to it any longer.
    pub fn delete_chain(&mut self, table: &Table, name: &str) {
        self.messages.push(table.message(DELETE_RULE).text(RULE_CHAIN, name));
        self.messages.push(table.message(DELETE_CHAIN).text(CHAIN_NAME, name));
    }

    pub fn add_set(&mut self, table: &Table, set: &Set) {
        let number = |parts: &[Datatype]| parts.iter().fold(0, |all, part| all << 6 | *part as u32);
        let length = |parts: &[Datatype]| parts.iter().map(|part| part.length()).sum();
        let message = (table.message(NEW_SET).flagged(CREATE))
            .text(SET_NAME, set.name)
            .big(SET_ID, 0)
            .big(SET_KEY_TYPE, number(set.key))
            .big(SET_KEY_LENGTH, length(set.key));
        self.messages.push(match set.value {
            [] => message,
            value => (message.big(SET_FLAGS, SET_IS_MAP))
                .big(SET_VALUE_TYPE, number(value))
                .big(SET_VALUE_LENGTH, length(value)),
        });
    }

    pub fn append_rule(&mut self, table: &Table, chain: &str, rule: &[Expression], comment: &str) {
        self.messages.push(new_rule(table, chain, rule, comment).flagged(APPEND));
    }

    /// Puts a rule after the one with this handle, or else first.
    pub fn insert_rule(
        &mut self,
        table: &Table,
        chain: &str,
        after: Option<u64>,
        rule: &[Expression],
        comment: &str,
    ) {
        self.messages.push(new_rule(table, chain, rule, comment).maybe(after, |rule, handle| {
            rule.flagged(APPEND).bytes(RULE_POSITION, &handle.to_be_bytes())
        }));
    }

    pub fn delete_rule(&mut self, table: &Table, chain: &str, handle: u64) {
        let message = table.message(DELETE_RULE).text(RULE_CHAIN, chain);
        self.messages.push(message.bytes(RULE_HANDLE, &handle.to_be_bytes()));
    }

    pub fn add_element(&mut self, table: &Table, set: &str, element: &Element) {
        let value = Some(&element.value).filter(|value| !value.is_empty());
        let comment = Some(&element.comment).filter(|comment| !comment.is_empty());
        self.element(table.message(NEW_ELEMENT).flagged(CREATE), set, &element.key, |item| {
            item.maybe(value, |item, value| item.nest(ELEMENT_VALUE, |it| it.bytes(DATA, value)))
                .maybe(comment, |item, comment| item.bytes(ELEMENT_NOTES, &notes(comment)))
        });
    }

    pub fn delete_element(&mut self, table: &Table, set: &str, key: &[u8]) {
        self.element(table.message(DELETE_ELEMENT), set, key, |item| item);
    }

    fn element(
        &mut self,
        about: Message,
        set: &str,
        key: &[u8],
        rest: impl Fn(Message) -> Message,
    ) {
        self.messages.push(about.text(SET_NAME, set).nest(ELEMENTS, |list| {
            list.nest(LIST_ITEM, |item| rest(item.nest(ELEMENT_KEY, |it| it.bytes(DATA, key))))
        }));
    }
}

fn new_rule(table: &Table, chain: &str, rule: &[Expression], comment: &str) -> Message {
    (table.message(NEW_RULE).flagged(CREATE))
        .text(RULE_CHAIN, chain)
        .nest(RULE_EXPRESSIONS, |list| rule.iter().fold(list, |list, step| step.encode(list)))
        .bytes(RULE_NOTES, &notes(comment))
}

/// A comment as `nft` and `iptables` store it: type 0, a length, and the text with a final zero.
fn notes(comment: &str) -> Vec<u8> {
    let text = &comment.as_bytes()[..comment.len().min(Element::LONGEST_COMMENT)];
    [&[0, u8::try_from(text.len() + 1).unwrap_or(u8::MAX)], text, &[0]].concat()
}
