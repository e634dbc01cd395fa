//! Whether one node, taken alone, meets a constraint.

use std::borrow::Cow;
use std::cmp::Ordering;

use model::{Constraint, Node, Operator, Text, VersionRange, VersionSyntax};
use regexp::Regexp;

pub(crate) struct Condition<'a> {
    pub(crate) constraint: &'a Constraint,
    /// Compiled once, unless it comes from the node.
    pattern: Option<Regexp>,
}

impl<'a> Condition<'a> {
    pub(crate) fn new(constraint: &'a Constraint) -> Self {
        let fixed = constraint.operator == Operator::Regexp && !constraint.value.has_references();
        Self { constraint, pattern: fixed.then(|| compile(constraint.value.raw())).flatten() }
    }

    pub(crate) fn holds(&self, node: &Node) -> bool {
        let left = operand(&self.constraint.attribute, node);
        let right = operand(&self.constraint.value, node);
        let both = |test: &dyn Fn(&str, &str) -> bool| {
            left.as_deref().zip(right.as_deref()).is_some_and(|(left, right)| test(left, right))
        };
        match self.constraint.operator {
            Operator::Equal => both(&|left, right| left == right),
            Operator::NotEqual => left != right,
            Operator::Less => both(&|left, right| order(left, right).is_lt()),
            Operator::LessOrEqual => both(&|left, right| order(left, right).is_le()),
            Operator::Greater => both(&|left, right| order(left, right).is_gt()),
            Operator::GreaterOrEqual => both(&|left, right| order(left, right).is_ge()),
            Operator::Regexp => both(&|text, pattern| self.matches(text, pattern)),
            Operator::SetContains => both(&|set, asked| items(asked).all(|item| has(set, item))),
            Operator::SetContainsAny => both(&|set, asked| items(asked).any(|item| has(set, item))),
            Operator::Version => both(&|have, range| within(have, range, VersionSyntax::Loose)),
            Operator::Semver => both(&|have, range| within(have, range, VersionSyntax::Semver)),
            Operator::IsSet => left.is_some(),
            Operator::IsNotSet => left.is_none(),
            // These depend on the other allocations, which `spread` counts.
            Operator::DistinctHosts | Operator::DistinctProperty => true,
        }
    }

    fn matches(&self, text: &str, pattern: &str) -> bool {
        if self.constraint.value.has_references() {
            compile(pattern).is_some_and(|pattern| pattern.is_match(text))
        } else {
            self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(text))
        }
    }
}

/// `None` for a reference to something that the node does not have.
pub(crate) fn operand<'t>(text: &'t Text, node: &Node) -> Option<Cow<'t, str>> {
    match text.as_reference() {
        Some(name) => node.property(name.trim()).map(Cow::Owned),
        None => Some(interpolate(text, node)),
    }
}

/// References that the node cannot answer stay as they were written.
pub(crate) fn interpolate<'t>(text: &'t Text, node: &Node) -> Cow<'t, str> {
    if text.has_references() {
        text.resolve(|name| node.property(name)).into()
    } else {
        text.raw().into()
    }
}

fn compile(pattern: &str) -> Option<Regexp> {
    Regexp::new(pattern).ok()
}

fn order(left: &str, right: &str) -> Ordering {
    // Integers first: a float cannot tell large ones apart.
    let integers = || Some(left.parse::<i64>().ok()?.cmp(&right.parse().ok()?));
    let floats = || left.parse::<f64>().ok()?.partial_cmp(&right.parse().ok()?);
    integers().or_else(floats).unwrap_or_else(|| left.cmp(right))
}

fn items(set: &str) -> impl Iterator<Item = &str> {
    set.split(',').map(str::trim)
}

fn has(set: &str, wanted: &str) -> bool {
    items(set).any(|item| item == wanted)
}

fn within(version: &str, range: &str, syntax: VersionSyntax) -> bool {
    VersionRange::parse(range, syntax).is_some_and(|range| range.contains(version))
}

/// `*` in the pattern matches any run of characters.
pub(crate) fn glob_matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = name.strip_prefix(head).and_then(|rest| rest.strip_suffix(end));
    between
        .and_then(|rest| {
            middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}
