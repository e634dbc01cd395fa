//! Evaluates locals in whatever order they need, without recursion.

use std::collections::{BTreeMap, BTreeSet};

use super::Evaluator;
use crate::problem::{Kind, Problem, Result};
use crate::syntax::Attribute;
use crate::value::Entries;

#[derive(Default)]
pub(super) struct Locals {
    pub known: Entries,
    pub waiting: BTreeSet<String>,
}

impl Locals {
    pub(super) fn ready_for(&self, name: &str) -> Result<&Entries> {
        if self.waiting.contains(name) {
            return Err(Problem { kind: Kind::Awaits(name.to_owned()), ..Problem::new("") });
        }
        Ok(&self.known)
    }
}

impl Evaluator<'_> {
    /// A local that needs a later one is put aside, and evaluated afresh once that one is known.
    /// Of two with one name, the last counts.
    pub(crate) fn define_locals(&mut self, locals: &[&Attribute]) -> Result<()> {
        let by_name: BTreeMap<_, _> = locals.iter().map(|local| (&local.name, *local)).collect();
        let mut started = BTreeSet::new();
        self.with_locals(|state| state.waiting.extend(by_name.keys().copied().cloned()));
        for first in locals {
            if !started.insert(&first.name) {
                continue;
            }
            let mut stack = vec![by_name[&first.name]];
            while let Some(local) = stack.last() {
                match self.evaluate(&local.value) {
                    Ok(value) => {
                        self.with_locals(|state| {
                            state.waiting.remove(&local.name);
                            state.known.insert(local.name.clone(), value);
                        });
                        stack.pop();
                    }
                    Err(Problem { kind: Kind::Awaits(name), span, .. }) => {
                        let needed = by_name[&name];
                        if !started.insert(&needed.name) {
                            return Err(Problem { span, ..cycle(&stack, &name) });
                        }
                        stack.push(needed);
                    }
                    Err(problem) => return Err(problem),
                }
            }
        }
        Ok(())
    }

    fn with_locals(&mut self, change: impl FnOnce(&mut Locals)) {
        if let Some(globals) = &mut self.globals {
            change(&mut globals.locals);
        }
    }
}

fn cycle(stack: &[&Attribute], again: &str) -> Problem {
    let names = stack.iter().map(|local| local.name.as_str()).skip_while(|name| *name != again);
    let mut shown: Vec<_> = names.take(11).collect();
    if let Some(eleventh) = shown.get_mut(10) {
        *eleventh = "...";
    }
    Problem::new(format!("the local \"{again}\" needs itself: {} -> {again}", shown.join(" -> ")))
}
