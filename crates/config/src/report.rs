//! Gathers errors and warnings.

use std::collections::BTreeSet;

use diagnostic::Diagnostic;

use crate::origin::Origin;

/// The most errors, and the most warnings, that are shown. Each costs a pass over its file, so
/// those beyond are never made.
const SHOWN: usize = 200;

#[derive(Default)]
pub(crate) struct Report {
    errors: Capped,
    warnings: Capped,
    unused: BTreeSet<String>,
}

#[derive(Default)]
struct Capped {
    shown: Vec<Diagnostic>,
    left_out: usize,
}

impl Capped {
    fn push(&mut self, make: impl FnOnce() -> Diagnostic) {
        if self.shown.len() < SHOWN {
            self.shown.push(make());
        } else {
            self.left_out += 1;
        }
    }

    fn finish(mut self, summary: fn(String) -> Diagnostic) -> Vec<Diagnostic> {
        if self.left_out > 0 {
            self.shown.push(summary(format!("{} more are not shown", self.left_out)));
        }
        self.shown
    }
}

impl Report {
    pub(crate) fn error(&mut self, make: impl FnOnce() -> Diagnostic) {
        self.errors.push(make);
    }

    pub(crate) fn warn(&mut self, make: impl FnOnce() -> Diagnostic) {
        self.warnings.push(make);
    }

    /// Says that `name` has no effect, once however often it is written.
    pub(crate) fn unused(&mut self, name: &str, why: &str, origin: &Origin, help: Option<String>) {
        if self.unused.insert(name.to_owned()) {
            let name = name.replace(char::is_control, " ");
            self.warn(|| {
                origin.discreet_warning(format!("{name} has no effect: {why}")).help(help)
            });
        }
    }

    pub(crate) fn has_errors(&self) -> bool {
        !self.errors.shown.is_empty()
    }

    /// The warnings, and after them the errors if there are any.
    pub(crate) fn finish(self) -> Result<Vec<Diagnostic>, Vec<Diagnostic>> {
        let failed = self.has_errors();
        let mut all = self.warnings.finish(Diagnostic::warning);
        all.extend(self.errors.finish(Diagnostic::error));
        if failed { Err(all) } else { Ok(all) }
    }
}
