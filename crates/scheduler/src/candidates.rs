//! The nodes that one group may still try, drawn at random.

use std::collections::HashMap;

use fastrand::Rng;

use crate::failure::{Rejection, Tally};

/// A deck of positions in the cluster's list of nodes. It is shuffled only as far as it is read,
/// and a rejected node leaves it, so the cost follows the work done and not the cluster's size.
pub(crate) struct Candidates {
    len: usize,
    /// The places that no longer hold their own number.
    moved: HashMap<usize, usize>,
    rng: Rng,
    pub(crate) rejections: Tally,
}

impl Candidates {
    pub(crate) fn new(nodes: usize, seed: u64) -> Self {
        let (moved, rejections) = Default::default();
        Self { len: nodes, moved, rng: Rng::with_seed(seed), rejections }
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

    pub(crate) fn reject(&mut self, place: usize, rejection: Rejection) {
        self.len -= 1;
        self.swap(place, self.len);
        self.rejections.record(rejection);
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
