//! The `affinity` and `spread` blocks, both ways.

use std::collections::BTreeSet;

use model::{Affinity, Operator, Preferences, SpreadRule, SpreadTarget, Text};

use super::constraint;
use super::field::Field;
use crate::job as wire;

const MAX_BLOCKS: usize = 100;
const MAX_TARGETS: usize = 1000;
const DEFAULT_WEIGHT: i8 = 50;

/// Those of the job or group at `owner`.
pub(super) fn read(
    affinities: &[wire::Affinity],
    spreads: &[wire::Spread],
    owner: &Field,
) -> Preferences {
    let spreads = owner.key("Spreads").items("spreads", spreads, MAX_BLOCKS);
    Preferences {
        affinities: read_affinities(affinities, owner),
        spreads: spreads.into_iter().map(|(spread, at)| read_spread(spread, &at)).collect(),
    }
}

pub(super) fn read_affinities(affinities: &[wire::Affinity], owner: &Field) -> Vec<Affinity> {
    let items = owner.key("Affinities").items("affinities", affinities, MAX_BLOCKS);
    items.into_iter().map(|(affinity, at)| read_affinity(affinity, &at)).collect()
}

fn read_affinity(affinity: &wire::Affinity, at: &Field) -> Affinity {
    let wire::Affinity { l_target, r_target, operand, weight } = affinity.clone();
    let condition =
        constraint::read("affinity", &wire::Constraint { l_target, r_target, operand }, at);
    if matches!(condition.operator, Operator::DistinctHosts | Operator::DistinctProperty) {
        let message = format!("an affinity cannot use `{}`", condition.operator);
        at.key("Operand").error(message, "Use a `spread`, or a `constraint`.".to_owned());
    }
    let weight = weight.unwrap_or(DEFAULT_WEIGHT);
    if weight == 0 {
        at.key("Weight").error("an affinity with `weight` 0 would be ignored; remove it", None);
    }
    Affinity { condition, weight: at.key("Weight").number("weight", weight.into(), -100..=100) }
}

fn read_spread(spread: &wire::Spread, at: &Field) -> SpreadRule {
    let wire::Spread { attribute, weight, spread_target } = spread;
    let attribute = Text::from(attribute);
    constraint::check_reference(&attribute, &at.key("Attribute"));
    if attribute.raw().is_empty() {
        at.error("the spread has no `attribute`", None);
    } else if !attribute.has_references() {
        at.key("Attribute").warn(
            format!("{:?} is the same on every node, so nothing is spread", attribute.raw()),
            "Write a reference, such as \"${node.datacenter}\".".to_owned(),
        );
    }
    let (mut values, mut targets) = (BTreeSet::new(), Vec::new());
    for (target, at) in at.key("SpreadTarget").items("targets", spread_target, MAX_TARGETS) {
        let wire::SpreadTarget { value, percent } = target.clone();
        at.key("Value").unique("target", &value, &mut values);
        targets.push(SpreadTarget { value, percent });
    }
    let total: u32 = targets.iter().map(|target| u32::from(target.percent)).sum();
    if total > 100 {
        at.error(format!("the targets' `percent` adds up to {total}; the most is 100"), None);
    }
    let weight = weight.unwrap_or(DEFAULT_WEIGHT).into();
    SpreadRule { attribute, weight: at.key("Weight").number("weight", weight, 1..=100), targets }
}

pub(super) fn write_affinities(affinities: &[Affinity]) -> Vec<wire::Affinity> {
    let write = |Affinity { condition, weight }: &Affinity| wire::Affinity {
        l_target: condition.attribute.to_string(),
        r_target: condition.value.to_string(),
        operand: condition.operator.to_string(),
        weight: Some(*weight),
    };
    affinities.iter().map(write).collect()
}

pub(super) fn write_spreads(spreads: &[SpreadRule]) -> Vec<wire::Spread> {
    let target = |SpreadTarget { value, percent }| wire::SpreadTarget { value, percent };
    let write = |spread: &SpreadRule| wire::Spread {
        attribute: spread.attribute.to_string(),
        weight: Some(spread.weight),
        spread_target: spread.targets.iter().cloned().map(target).collect(),
    };
    spreads.iter().map(write).collect()
}
