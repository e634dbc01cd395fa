//! References, attributes, indexes and splats.

use super::{Evaluator, not_constant};
use crate::limits::STEP;
use crate::problem::{Problem, Result, quoted};
use crate::syntax::{Reference, Step, StepForm};
use crate::value::{SequenceKind, Value};

impl Evaluator<'_> {
    pub(super) fn reference(&mut self, reference: &Reference) -> Result<Value> {
        let Reference { root, steps, as_text } = reference;
        if let Some((_, bound)) = self.bindings.iter().rfind(|(name, _)| name == root) {
            return self.follow(bound.clone(), steps);
        }
        let Some(globals) = &self.globals else { return Err(not_constant("a reference")) };
        match (root.as_str(), steps.as_slice()) {
            ("var" | "local", [Step { form: StepForm::Key(key), .. }, rest @ ..]) => {
                let name = self.evaluate_as(key, Value::to_text)?;
                let value = self.global(root, &name).map_err(|problem| problem.at(key.span))?;
                self.follow(value, rest)
            }
            ("var", _) => self.follow(globals.variables.clone(), steps),
            ("local", _) => {
                let known = Value::object(globals.locals.known.clone());
                self.budget.spend(known.size())?;
                self.follow(known, steps)
            }
            _ => {
                let text = as_text.as_deref().ok_or_else(|| self.undefined(root))?;
                self.budget.spend(text.len())?;
                Ok(text.into())
            }
        }
    }

    fn global(&self, root: &str, name: &str) -> Result<Value> {
        let Some(globals) = &self.globals else { return Err(not_constant("a reference")) };
        let (what, known) = match root {
            "var" => ("variable", globals.variables.entries()?),
            _ => ("local", globals.locals.ready_for(name)?),
        };
        known.get(name).cloned().ok_or_else(|| {
            let problem = Problem::new(format!("there is no {what} named {}", quoted(name)));
            let waiting = globals.locals.waiting.iter().filter(|_| root == "local");
            self.suggest(problem, name, known.keys().chain(waiting).map(String::as_str))
        })
    }

    fn undefined(&self, root: &str) -> Problem {
        let problem = Problem::new(format!("{} is not defined here", quoted(root)))
            .help("A reference that is left for run time cannot have a computed index or a splat.");
        let bound = self.bindings.iter().map(|(name, _)| name.as_str());
        self.suggest(problem, root, bound.chain(["var", "local"]))
    }

    pub(super) fn follow(&mut self, mut value: Value, steps: &[Step]) -> Result<Value> {
        for step in steps {
            let next = match &step.form {
                StepForm::Key(key) => self.evaluate(key).and_then(|key| self.index(&value, &key)),
                StepForm::Splat(inner) => self.splat(&value, inner),
            };
            value = next.map_err(|problem| problem.at(step.span))?;
        }
        Ok(value)
    }

    fn index(&self, collection: &Value, key: &Value) -> Result<Value> {
        self.budget.spend(key.size())?;
        collection.get(key).map_err(|problem| match (collection.entries(), key) {
            (Ok(entries), Value::String(name)) => {
                self.suggest(problem, name, entries.keys().map(String::as_str))
            }
            _ => problem,
        })
    }

    /// Null counts as no items, and any other lone value as one.
    fn splat(&mut self, value: &Value, steps: &[Step]) -> Result<Value> {
        let (kind, items) = match value {
            Value::Null => (SequenceKind::Tuple, &[][..]),
            Value::Sequence(SequenceKind::Set, items) => (SequenceKind::List, &items.content[..]),
            Value::Sequence(kind, items) => (*kind, &items.content[..]),
            _ => (SequenceKind::Tuple, std::slice::from_ref(value)),
        };
        self.budget.spend((items.len() + 1) * STEP)?;
        let results = items.iter().map(|item| self.follow(item.clone(), steps));
        Value::sequence(kind, results.collect::<Result<_>>()?).within_limits()
    }
}
