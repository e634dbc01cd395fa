//! One line of the checklist.

use std::fmt::{self, Display};

use crate::terminal::harmless;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Good,
    /// Jobs run, but some kinds may not.
    Doubtful,
    Bad,
}

#[derive(Debug)]
pub(super) struct Finding {
    pub(super) verdict: Verdict,
    topic: &'static str,
    /// Unless it is good, it gives the cause and then the cure.
    text: String,
}

impl Finding {
    pub(super) fn new(verdict: Verdict, topic: &'static str, text: impl Display) -> Self {
        Self { verdict, topic, text: text.to_string() }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = match self.verdict {
            Verdict::Good => "ok",
            Verdict::Doubtful => "warn",
            Verdict::Bad => "FAIL",
        };
        write!(f, "{mark:<6}{:<12}{}", self.topic, harmless(&self.text))
    }
}
