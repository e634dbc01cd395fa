//! The expressions of the API's `filter` parameter, tried on JSON. Internal to Bowline.

mod evaluate;
mod parse;

use std::cell::Cell;
use std::collections::BTreeSet;

use regexp::Regexp;
use serde_json::Value;

/// For all the items that one filter is tried on. A step is one part of it tried once, one member of
/// a list, or one byte that is searched.
const MAX_STEPS: usize = 10_000_000;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("failed to read filter expression: at character {position}: {cause}")]
    Syntax { position: usize, cause: String },
    #[error("the filter cannot be used: {selector}: {cause}")]
    Mismatch { selector: String, cause: String },
    #[error(
        "the filter takes more than {MAX_STEPS} steps; simplify it, or give `per_page` or `prefix`"
    )]
    TooCostly,
}

#[derive(Debug)]
pub struct Filter {
    expression: Expression,
    /// The first part of each selector.
    roots: BTreeSet<String>,
    steps_left: Cell<usize>,
}

impl Filter {
    /// A field that `item` does not have is an error, but a key that a map lacks is not.
    pub fn passes(&self, item: &Value) -> Result<bool, Error> {
        self.holds(&self.expression, item, &[])
    }

    /// Whether it looks at this field of an item.
    pub fn reads(&self, field: &str) -> bool {
        self.roots.contains(field)
    }
}

/// Never empty.
type Selector = Vec<String>;

#[derive(Debug)]
enum Expression {
    Or(Vec<Self>),
    And(Vec<Self>),
    Not(Box<Self>),
    Match(Selector, Test),
    /// `any` or `all`. `names` are one or two.
    Each {
        all: bool,
        over: Selector,
        names: Vec<String>,
        body: Box<Self>,
    },
}

#[derive(Debug)]
enum Test {
    Equals(String),
    Contains(String),
    Matches(Regexp),
    IsEmpty,
    IsNil,
}

#[cfg(test)]
mod tests;
