//! Regular expressions of bounded cost. Internal to Bowline.
//!
//! A search takes time for each state at each byte, and memory for each state in each group.

use std::ops::Deref;

pub use regex_lite::escape;
use regex_lite::{Regex, RegexBuilder};

const MAX_GROUPS: usize = 100;
const STATE_BYTES: usize = 32;
/// The library does not tell a pattern's size, only whether it is within a limit.
const SIZES: [usize; 5] = [32, 128, 512, 2048, 8192];

#[derive(Debug)]
pub struct Regexp {
    regex: Regex,
    states: usize,
}

impl Regexp {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let build = |states| {
            let regex = RegexBuilder::new(pattern).size_limit(states * STATE_BYTES).build();
            regex.map(|regex| Self { regex, states }).map_err(|cause| cause.to_string())
        };
        let [smaller @ .., largest] = SIZES;
        let mut built = build(largest)?;
        if built.captures_len() - 1 > MAX_GROUPS {
            return Err(format!("it has more than {MAX_GROUPS} groups; write `(?:` for `(`"));
        }
        // Only a count, as in `a{999}`, makes a pattern much larger than its text.
        if !pattern.contains('{') {
            built.states = pattern.len();
        } else if let Some(tighter) = smaller.into_iter().find_map(|states| build(states).ok()) {
            built = tighter;
        }
        Ok(built)
    }

    /// About how many steps one search may take for each byte.
    pub fn weight(&self) -> usize {
        self.states
    }
}

impl Deref for Regexp {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.regex
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_adds_to_the_weight() {
        let weight = |pattern| Regexp::new(pattern).unwrap().weight();
        assert_eq!(["^web", "a{3}", "(a{30}){30}"].map(weight), [4, 32, 2048]);
    }

    #[test]
    fn a_pattern_too_large_to_search_with_is_refused() {
        assert!(Regexp::new(&"(a)".repeat(100)).unwrap().is_match(&"a".repeat(100)));
        assert!(Regexp::new(&"(a)".repeat(101)).unwrap_err().contains("100 groups"));
        assert!(Regexp::new("(a{100}){100}").unwrap_err().contains("size limit"));
    }
}
