//! Where a job would rather run. Unlike a constraint, none of this rules a node out.

use serde::{Deserialize, Serialize};

use crate::{Constraint, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preferences {
    pub affinities: Vec<Affinity>,
    pub spreads: Vec<SpreadRule>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Affinity {
    pub condition: Constraint,
    /// From -100 to 100, and never 0.
    pub weight: i8,
}

/// Shares a group's allocations out among the values of a node property.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpreadRule {
    pub attribute: Text,
    /// From 1 to 100.
    pub weight: i8,
    /// They add up to at most 100. Values that are not named share the rest evenly.
    pub targets: Vec<SpreadTarget>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpreadTarget {
    /// `*` stands for all the values that are not named.
    pub value: String,
    pub percent: u8,
}
