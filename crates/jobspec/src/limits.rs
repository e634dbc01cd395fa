//! Bounds on what a file may cost to read. `docs/job-files.md` states them.

use std::cell::Cell;

use crate::problem::{Problem, Result};

/// Of a job file, a variable file, or a file that a function reads.
pub(crate) const MAX_FILE_BYTES: usize = 4 << 20;

/// Of blocks and expressions in a file, and of the values that they make.
pub(crate) const MAX_DEPTH: usize = 64;

/// Of the terms in one text, each of which takes memory before any is evaluated.
pub(crate) const MAX_TERMS: usize = 500_000;

const MAX_NAME_BYTES: usize = 256;

/// Of one value, and of the finished job.
pub(crate) const MAX_VALUE_BYTES: usize = 16 << 20;

/// Of errors, and of warnings.
pub(crate) const MAX_REPORTED: usize = 20;

/// What an item counts towards a value's size, besides its text.
pub(crate) const ITEM_BYTES: usize = 32;

/// Work is counted in bytes handled; this is the price of evaluating one expression.
pub(crate) const STEP: usize = 64;

const MAX_WORK: usize = 2_000_000 * STEP;

/// The work done so far on one job.
#[derive(Default)]
pub(crate) struct Budget {
    spent: Cell<usize>,
}

impl Budget {
    pub(crate) fn spend(&self, work: usize) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(work));
        if self.spent.get() > MAX_WORK {
            return Err(Problem::limit(
                "this job takes more work to evaluate than the limit allows",
            )
            .help("Look for nested loops, or for large values that are copied many times."));
        }
        Ok(())
    }
}

pub(crate) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_VALUE_BYTES {
        let limit = MAX_VALUE_BYTES >> 20;
        return Err(Problem::limit(format!("this grows beyond the limit of {limit} MiB")));
    }
    Ok(())
}

pub(crate) fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Problem::limit(format!("this nests beyond the limit of {MAX_DEPTH} levels")));
    }
    Ok(())
}

/// Names are copied and compared without being counted as work.
pub(crate) fn check_name(name: &str) -> Result<()> {
    if name.len() > MAX_NAME_BYTES {
        return Err(Problem::limit(format!(
            "this name is beyond the limit of {MAX_NAME_BYTES} bytes"
        )));
    }
    Ok(())
}
