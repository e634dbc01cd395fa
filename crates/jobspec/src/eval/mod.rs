//! Evaluates expressions.

mod access;
mod locals;
mod loops;
mod operators;
mod type_expression;

use std::path::Path;

use crate::functions;
use crate::limits::{Budget, STEP};
use crate::problem::{Kind, Problem, Result};
use crate::syntax::{Call, Expr, Form};
use crate::value::{Entries, Value, unified};
use locals::Locals;

/// What a job's expressions can use and constants cannot.
struct Globals<'a> {
    variables: Value,
    locals: Locals,
    base_dir: Option<&'a Path>,
}

pub(crate) struct Evaluator<'a> {
    pub budget: &'a Budget,
    globals: Option<Globals<'a>>,
    /// The variables of the loops around the expression, innermost last.
    bindings: Vec<(String, Value)>,
    /// An error will not be shown, so no help need be found for it.
    tentative: bool,
}

impl<'a> Evaluator<'a> {
    /// For the values of variables, which may use neither references nor functions.
    pub(crate) fn constant(budget: &'a Budget) -> Self {
        Self { budget, globals: None, bindings: Vec::new(), tentative: false }
    }

    pub(crate) fn new(budget: &'a Budget, variables: Entries, base_dir: Option<&'a Path>) -> Self {
        let globals =
            Globals { variables: Value::object(variables), locals: Locals::default(), base_dir };
        Self { globals: Some(globals), ..Self::constant(budget) }
    }

    pub(crate) fn evaluate(&mut self, expr: &Expr) -> Result<Value> {
        let value = self.budget.spend(STEP).and_then(|()| self.form(&expr.form));
        value.and_then(Value::within_limits).map_err(|problem| problem.at(expr.span))
    }

    /// Evaluates, then converts, as in `evaluate_as(condition, Value::to_bool)`.
    pub(crate) fn evaluate_as<T>(
        &mut self,
        expr: &Expr,
        convert: fn(&Value) -> Result<T>,
    ) -> Result<T> {
        let value = self.evaluate(expr)?;
        let converted = self.budget.spend(value.size()).and_then(|()| convert(&value));
        converted.map_err(|problem| problem.at(expr.span))
    }

    fn form(&mut self, form: &Form) -> Result<Value> {
        match form {
            Form::Literal(value) => Ok(value.clone()),
            Form::Template(parts) => self.template(parts),
            Form::Group(inner) => self.evaluate(inner),
            Form::Tuple(items) => self.all(items).map(Value::tuple),
            Form::Object(entries) => self.object(entries),
            Form::Reference(reference) => self.reference(reference),
            Form::Access(base, steps) => {
                self.evaluate(base).and_then(|base| self.follow(base, steps))
            }
            Form::Call(call) => self.call(call),
            Form::Not(operand) => self.evaluate_as(operand, |value| Ok((!value.to_bool()?).into())),
            Form::Negate(operand) => {
                self.evaluate_as(operand, |value| Ok(value.to_number()?.negated().into()))
            }
            Form::Operations(first, rest) => self.operations(first, rest),
            Form::Conditional(parts) => self.conditional(parts),
            Form::For(expression) => self.for_expression(expression),
        }
    }

    fn all(&mut self, items: &[Expr]) -> Result<Vec<Value>> {
        items.iter().map(|item| self.evaluate(item)).collect()
    }

    fn object(&mut self, entries: &[(Expr, Expr)]) -> Result<Value> {
        let mut object = Entries::new();
        for (key, value) in entries {
            object
                .insert(self.evaluate_as(key, Value::to_text)?.to_string(), self.evaluate(value)?);
        }
        Ok(Value::object(object))
    }

    /// The value, or none if evaluating it is an ordinary error.
    fn attempt(&mut self, expr: &Expr) -> Result<Option<Value>> {
        let outer = std::mem::replace(&mut self.tentative, true);
        let value = self.evaluate(expr);
        self.tentative = outer;
        match value {
            Err(problem) if problem.kind == Kind::Ordinary => Ok(None),
            other => other.map(Some),
        }
    }

    /// The branch not taken has a say in the result's type, but its errors do not count.
    fn conditional(&mut self, [condition, yes, no]: &[Expr; 3]) -> Result<Value> {
        let (taken, other) =
            if self.evaluate_as(condition, Value::to_bool)? { (yes, no) } else { (no, yes) };
        let value = self.evaluate(taken)?;
        let other = match self.attempt(other)? {
            Some(other) => other,
            None if matches!(other.form, Form::Template(_)) => Value::from(""),
            None => return Ok(value),
        };
        self.budget.spend(value.size() + other.size())?;
        let found = format_args!("the two results of this condition do not agree");
        Ok(unified(&[value, other]).map_err(|problem| problem.within(found))?.swap_remove(0))
    }

    fn call(&mut self, call: &Call) -> Result<Value> {
        let Some(globals) = &self.globals else { return Err(not_constant("a function")) };
        let base_dir = globals.base_dir;
        match (call.name.as_str(), call.arguments.as_slice()) {
            ("can", [expr]) => return Ok(self.attempt(expr)?.is_some().into()),
            ("try", [firsts @ .., last]) => return self.first_success(firsts, last),
            ("convert", [value, to]) => return self.convert(value, to),
            _ => {}
        }
        let function = functions::find(&call.name).ok_or_else(|| {
            let problem = Problem::new(format!("there is no function named \"{}\"", call.name));
            self.suggest(problem, &call.name, functions::names()).at(call.name_span)
        })?;
        let mut arguments = self.all(&call.arguments)?;
        if let Some(last) = arguments.pop_if(|_| call.expands) {
            self.budget.spend(last.size())?;
            arguments.extend_from_slice(last.items()?);
        }
        function.call(&arguments, self.budget, base_dir)
    }

    fn first_success(&mut self, firsts: &[Expr], last: &Expr) -> Result<Value> {
        for expr in firsts {
            if let Some(value) = self.attempt(expr)? {
                return Ok(value);
            }
        }
        self.evaluate(last)
    }

    fn convert(&mut self, value: &Expr, to: &Expr) -> Result<Value> {
        let value = self.evaluate(value)?;
        self.budget.spend(value.size())?;
        let converted = self.type_expression(to)?.convert(&value)?;
        self.budget.spend(converted.size())?;
        Ok(converted)
    }

    fn suggest<'k>(
        &self,
        problem: Problem,
        word: &str,
        known: impl Iterator<Item = &'k str>,
    ) -> Problem {
        if self.tentative { problem } else { problem.suggest(word, known) }
    }
}

fn not_constant(what: &str) -> Problem {
    Problem::new(format!("a variable's value cannot use {what}"))
        .help("Quote text, write \"${\" as \"$${\", and compute values in a locals block.")
}
