//! The proxy's standard error, which strangers must not be able to fill.

use std::cell::Cell;
use std::fmt::Arguments;
use std::io::{self, Write};
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(1);
const LINES_PER_PERIOD: u64 = 20;

/// One kind of line, so that a flood of it hides no other.
#[derive(Default)]
pub(crate) struct Limited {
    began: Cell<Option<Instant>>,
    count: Cell<u64>,
}

impl Limited {
    pub(crate) fn line(&self, text: Arguments) {
        if self.began.get().is_none_or(|began| began.elapsed() >= PERIOD) {
            self.began.set(Some(Instant::now()));
            let left_out = self.count.take().saturating_sub(LINES_PER_PERIOD);
            if left_out > 0 {
                line(format_args!("{left_out} lines like the next were left out"));
            }
        }
        if self.count.replace(self.count.get() + 1) < LINES_PER_PERIOD {
            line(text);
        }
    }
}

pub(crate) fn line(text: Arguments) {
    let now = jiff::Timestamp::now();
    // There is nowhere else to say that it failed.
    let _ = io::stderr().write_all(format!("{now:.3} {text}\n").as_bytes());
}
