//! Reads types, such as `list(object({ port = number }))`.

use super::Evaluator;
use crate::limits::STEP;
use crate::problem::{Problem, Result};
use crate::syntax::{Expr, Form};
use crate::value::{Field, Type, Value};

const WORDS: [&str; 9] =
    ["string", "number", "bool", "any", "list", "set", "map", "tuple", "object"];

impl Evaluator<'_> {
    pub(crate) fn type_expression(&mut self, expr: &Expr) -> Result<Type> {
        self.budget.spend(STEP)?;
        let (name, arguments) = as_call(expr);
        Ok(match (name, arguments) {
            ("string", []) => Type::String,
            ("number", []) => Type::Number,
            ("bool", []) => Type::Bool,
            ("any", []) => Type::Any,
            ("list", [of]) => Type::List(Box::new(self.type_expression(of)?)),
            ("set", [of]) => Type::Set(Box::new(self.type_expression(of)?)),
            ("map", [of]) => Type::Map(Box::new(self.type_expression(of)?)),
            ("tuple", [Expr { form: Form::Tuple(items), .. }]) => Type::Tuple(
                items.iter().map(|item| self.type_expression(item)).collect::<Result<_>>()?,
            ),
            ("object", [Expr { form: Form::Object(entries), .. }]) => {
                let fields = entries.iter().map(|(name, of)| {
                    Ok((self.evaluate_as(name, Value::to_text)?.to_string(), self.field(of)?))
                });
                Type::Object(fields.collect::<Result<_>>()?)
            }
            _ => {
                let problem = Problem::new("this is not a type").at(expr.span).help(
                    "Types have no quotes: string, number, bool, list(string), set(string), \
                     map(string), tuple([string]) or object({ name = string }).",
                );
                return Err(if WORDS.contains(&name) {
                    problem
                } else {
                    problem.suggest(name, WORDS)
                });
            }
        })
    }

    fn field(&mut self, expr: &Expr) -> Result<Field> {
        Ok(match as_call(expr) {
            ("optional", [of]) => {
                Field { of: self.type_expression(of)?, default: Some(Value::Null) }
            }
            ("optional", [of, default]) => {
                let of = self.type_expression(of)?;
                let value = of.convert(&self.evaluate_as(default, |value| Ok(value.clone()))?);
                Field { default: Some(value.map_err(|problem| problem.at(default.span))?), of }
            }
            _ => Field { of: self.type_expression(expr)?, default: None },
        })
    }
}

fn as_call(expr: &Expr) -> (&str, &[Expr]) {
    match &expr.form {
        Form::Call(call) => (&call.name, &call.arguments),
        _ => (expr.word().unwrap_or_default(), &[]),
    }
}
