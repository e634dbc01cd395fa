//! Orders the nodes by a group's `affinity` and `spread` blocks.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use fastrand::Rng;
use model::{Node, SpreadRule};

use crate::Cluster;
use crate::candidates::Deck;
use crate::constraint::operand;
use crate::failure::Tally;
use crate::needs::Needs;
use crate::spread::Spread;

/// Scores are whole numbers, so that equal shares tie. One point of `weight` is worth this much.
const POINT: i64 = 1_000_000;

/// All that a group's preferences see of a node.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Traits {
    /// The weights of the affinities that it meets.
    affinity: i64,
    /// Of each spread's attribute.
    values: Vec<Option<String>>,
}

impl Traits {
    pub(crate) fn of(needs: &Needs, node: &Node) -> Self {
        let met = needs.affinities.iter().filter(|(condition, _)| condition.holds(node));
        let value = |rule: &&SpreadRule| operand(&rule.attribute, node).map(String::from);
        Self {
            affinity: met.map(|(_, weight)| i64::from(*weight)).sum(),
            values: needs.rules.spreads.iter().map(value).collect(),
        }
    }
}

/// Nodes with the same traits form a tier. A placement can only lower scores, so a tier is scored
/// again only when it reaches the top of the queue.
pub(crate) struct Ranking {
    tiers: Vec<(Traits, Deck)>,
    /// Each tier's score when it was last worked out, and its position.
    queue: BinaryHeap<(i64, usize)>,
    /// For each spread, the hundredths of an allocation that each value is due.
    shares: Vec<BTreeMap<String, i64>>,
}

impl Ranking {
    /// Nodes that could never run the group are left out, and counted in `rejections`.
    pub(crate) fn new(
        needs: &Needs,
        cluster: &Cluster,
        placed: &Spread,
        rejections: &mut Tally,
        rng: &mut Rng,
    ) -> Self {
        let mut alike = BTreeMap::<Traits, Vec<usize>>::new();
        for (position, member) in cluster.members().iter().enumerate() {
            match needs.suits(member) {
                Ok(()) => alike.entry(Traits::of(needs, &member.node)).or_default().push(position),
                Err(rejection) => rejections.record(rejection),
            }
        }
        let shares = needs.rules.spreads.iter().enumerate().map(|(position, rule)| {
            let values = alike.keys().filter_map(|traits| traits.values[position].as_deref());
            shares(rule, &values.collect(), needs.rules.count)
        });
        let shares = shares.collect();
        let mut tiers: Vec<_> = alike
            .into_iter()
            .map(|(traits, nodes)| (traits, Deck::of(nodes, rng.fork())))
            .collect();
        // So that ties do not send every job to the same nodes.
        rng.shuffle(&mut tiers);
        let queue = (0..tiers.len()).map(|tier| (0, tier)).collect();
        let mut ranking = Self { tiers, queue, shares };
        ranking.rescore(needs, placed);
        ranking
    }

    /// Needed once an allocation has left its node, which can raise scores.
    pub(crate) fn rescore(&mut self, needs: &Needs, placed: &Spread) {
        let score =
            |&(_, tier): &(i64, usize)| (self.score(needs, placed, &self.tiers[tier].0), tier);
        self.queue = self.queue.iter().map(score).collect();
    }

    /// Takes the best tier off the queue, with its score.
    pub(crate) fn pop(&mut self, needs: &Needs, placed: &Spread) -> Option<(i64, usize)> {
        loop {
            let (known, tier) = self.queue.pop()?;
            let score = self.score(needs, placed, &self.tiers[tier].0);
            if score >= known {
                return Some((score, tier));
            }
            self.queue.push((score, tier));
        }
    }

    pub(crate) fn put_back(&mut self, tiers: Vec<(i64, usize)>) {
        self.queue.extend(tiers);
    }

    pub(crate) fn deck(&mut self, tier: usize) -> &mut Deck {
        &mut self.tiers[tier].1
    }

    /// A spread gives its whole weight to a value that has none of its share yet, nothing to one
    /// that has all of it, and less than nothing beyond that.
    pub(crate) fn score(&self, needs: &Needs, placed: &Spread, traits: &Traits) -> i64 {
        let spreads = needs.rules.spreads.iter().zip(&traits.values).zip(&self.shares);
        let spread = spreads.enumerate().map(|(position, ((rule, value), shares))| {
            let (due, has) = match value {
                Some(value) => (
                    shares.get(value).copied().unwrap_or(0),
                    placed.with_value(needs, position, value),
                ),
                // Worse than any value can become.
                None => (0, needs.rules.count + 1),
            };
            i64::from(rule.weight) * POINT * (due - i64::from(has) * 100) / due.max(100)
        });
        traits.affinity * POINT + spread.sum::<i64>()
    }
}

fn shares(rule: &SpreadRule, values: &BTreeSet<&str>, count: u32) -> BTreeMap<String, i64> {
    let mut named: BTreeMap<&str, i64> =
        rule.targets.iter().map(|target| (&*target.value, target.percent.into())).collect();
    let rest = named.remove("*").unwrap_or_else(|| 100 - named.values().sum::<i64>());
    let others: i64 = values.iter().map(|value| i64::from(!named.contains_key(value))).sum();
    let count = i64::from(count);
    let share = |value| named.get(value).map_or_else(|| rest * count / others, |own| own * count);
    values.iter().map(|value| ((*value).to_owned(), share(value))).collect()
}
