//! Where a job's allocations are, for `distinct_hosts`, `distinct_property`, `spread` and anti-affinity.

use std::collections::HashMap;

use model::{Constraint, Node, NodeId, Operator, Text};

use crate::constraint::operand;
use crate::failure::Rejection;
use crate::needs::Needs;

/// A limit on how many allocations may share a node, or a property's value.
pub(crate) struct Distinct<'a> {
    /// The position of the group that it covers; `None` covers the job.
    scope: Option<usize>,
    /// `None` tells hosts apart.
    property: Option<&'a Text>,
    limit: u32,
}

impl<'a> Distinct<'a> {
    pub(crate) fn new(constraint: &'a Constraint, scope: Option<usize>) -> Option<Self> {
        let value = constraint.value.raw();
        match constraint.operator {
            Operator::DistinctHosts => {
                (value != "false").then_some(Self { scope, property: None, limit: 1 })
            }
            Operator::DistinctProperty => {
                let limit = value.parse().unwrap_or(1);
                Some(Self { scope, property: Some(&constraint.attribute), limit })
            }
            _ => None,
        }
    }

    fn bucket(&self, rule: usize, node: &Node) -> Result<Bucket, Rejection> {
        let value = match self.property {
            None => node.id.to_string(),
            Some(property) => operand(property, node)
                .ok_or_else(|| Rejection::Filtered(format!("missing property \"{property}\"")))?
                .into_owned(),
        };
        Ok(Bucket { scope: self.scope, rule, value })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Bucket {
    scope: Option<usize>,
    /// Every group lists the job's rules first, so they agree on these numbers.
    rule: usize,
    value: String,
}

#[derive(Clone, Default)]
pub(crate) struct Spread {
    siblings: HashMap<(usize, NodeId), u32>,
    buckets: HashMap<Bucket, u32>,
    /// By the positions of the group and of its `spread`, and then by the attribute's value.
    values: HashMap<(usize, usize), HashMap<String, u32>>,
}

impl Spread {
    pub(crate) fn add(&mut self, needs: &Needs, node: &Node) {
        self.adjust(needs, node, 1);
    }

    pub(crate) fn remove(&mut self, needs: &Needs, node: &Node) {
        self.adjust(needs, node, -1);
    }

    /// How many of the group's allocations the node has.
    pub(crate) fn siblings(&self, needs: &Needs, node: &Node) -> u32 {
        self.siblings.get(&(needs.position, node.id)).copied().unwrap_or(0)
    }

    /// How many of the group's allocations are on nodes with this value for one of its spreads.
    pub(crate) fn with_value(&self, needs: &Needs, spread: usize, value: &str) -> u32 {
        let counts = self.values.get(&(needs.position, spread));
        counts.and_then(|counts| counts.get(value)).copied().unwrap_or(0)
    }

    pub(crate) fn admits(&self, needs: &Needs, node: &Node) -> Result<(), Rejection> {
        for (rule, distinct) in needs.distinct.iter().enumerate() {
            let bucket = distinct.bucket(rule, node)?;
            let used = self.buckets.get(&bucket).copied().unwrap_or(0);
            if used >= distinct.limit {
                let value = bucket.value;
                return Err(Rejection::Filtered(match distinct.property {
                    None => "distinct_hosts".to_owned(),
                    Some(name) => {
                        format!("distinct_property: {name}={value} used by {used} allocs")
                    }
                }));
            }
        }
        Ok(())
    }

    fn adjust(&mut self, needs: &Needs, node: &Node, by: i32) {
        let adjust = |count: &mut u32| *count = count.saturating_add_signed(by);
        adjust(self.siblings.entry((needs.position, node.id)).or_default());
        for (spread, rule) in needs.rules.spreads.iter().enumerate() {
            if let Some(value) = operand(&rule.attribute, node) {
                let counts = self.values.entry((needs.position, spread)).or_default();
                adjust(counts.entry(value.into_owned()).or_default());
            }
        }
        for (rule, distinct) in needs.distinct.iter().enumerate() {
            if let Ok(bucket) = distinct.bucket(rule, node) {
                adjust(self.buckets.entry(bucket).or_default());
            }
        }
    }
}
