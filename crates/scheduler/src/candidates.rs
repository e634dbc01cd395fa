//! The nodes that one group may still try, drawn at random.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;

use crate::Input;
use crate::failure::Tally;
use crate::needs::Needs;
use crate::ranking::Ranking;

/// Each group's candidates, for one sweep over the allocations.
pub(crate) struct Decks {
    by_group: BTreeMap<usize, Candidates>,
    nodes: usize,
    rng: Rng,
}

impl Decks {
    pub(crate) fn new(input: &Input, rng: Rng) -> Self {
        Self { by_group: BTreeMap::new(), nodes: input.cluster.members().len(), rng }
    }

    pub(crate) fn of(&mut self, needs: &Needs) -> &mut Candidates {
        let deck = || Candidates::new(self.nodes, self.rng.u64(..));
        self.by_group.entry(needs.position).or_insert_with(deck)
    }
}

/// Good for one sweep over a group's allocations: a node that is turned down is not tried again.
pub(crate) struct Candidates {
    /// Every node, for a group with no preferences.
    pub(crate) deck: Deck,
    /// For a group with preferences. It reads every node, so it is made only once it is needed.
    pub(crate) ranking: Option<Ranking>,
    pub(crate) rejections: Tally,
}

impl Candidates {
    fn new(nodes: usize, seed: u64) -> Self {
        let deck = Deck { len: nodes, moved: HashMap::new(), rng: Rng::with_seed(seed) };
        Self { deck, ranking: None, rejections: Tally::default() }
    }
}

/// Positions in the cluster's list of nodes. It is shuffled only as far as it is read, and a
/// rejected node leaves it, so the cost follows the work done and not the cluster's size.
pub(crate) struct Deck {
    len: usize,
    /// The places that no longer hold their own number.
    moved: HashMap<usize, usize>,
    pub(crate) rng: Rng,
}

impl Deck {
    pub(crate) fn of(positions: Vec<usize>, rng: Rng) -> Self {
        Self { len: positions.len(), moved: positions.into_iter().enumerate().collect(), rng }
    }

    /// Brings to `place` one of the nodes from there on. Earlier places are left alone.
    pub(crate) fn draw(&mut self, place: usize) -> Option<usize> {
        (place < self.len).then(|| {
            // As u64, so that a seed means the same on every machine.
            let other = self.rng.u64(place as u64..self.len as u64);
            self.swap(place, usize::try_from(other).unwrap_or(place));
            self.at(place)
        })
    }

    pub(crate) fn discard(&mut self, place: usize) {
        self.len -= 1;
        self.swap(place, self.len);
    }

    fn at(&self, place: usize) -> usize {
        self.moved.get(&place).copied().unwrap_or(place)
    }

    fn swap(&mut self, one: usize, other: usize) {
        if one != other {
            let (first, second) = (self.at(one), self.at(other));
            self.moved.extend([(one, second), (other, first)]);
        }
    }
}
