//! For-expressions and templates.

use std::collections::BTreeMap;

use super::Evaluator;
use crate::limits::{STEP, check_size};
use crate::problem::{Problem, Result, quoted};
use crate::syntax::{Expr, For, Loop, Part};
use crate::value::Value;

impl Evaluator<'_> {
    pub(crate) fn bind(&mut self, name: &str, value: Value) {
        self.bindings.push((name.to_owned(), value));
    }

    pub(crate) fn unbind(&mut self) {
        self.bindings.pop();
    }

    fn repeat(&mut self, head: &Loop, body: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let collection = self.evaluate(&head.collection)?;
        let outer = self.bindings.len();
        let names = head.value.len() + head.key.as_ref().map_or(0, String::len);
        for (key, value) in
            collection.pairs().map_err(|problem| problem.at(head.collection.span))?
        {
            self.budget.spend(STEP + names + key.size())?;
            if let Some(name) = &head.key {
                self.bind(name, key);
            }
            self.bind(&head.value, value);
            let outcome = body(self);
            self.bindings.truncate(outer);
            outcome?;
        }
        Ok(())
    }

    fn passes(&mut self, condition: Option<&Expr>) -> Result<bool> {
        condition.map_or(Ok(true), |condition| self.evaluate_as(condition, Value::to_bool))
    }

    pub(super) fn for_expression(&mut self, expression: &For) -> Result<Value> {
        if let Some(key) = &expression.key {
            return self.for_object(expression, key);
        }
        let mut items = Vec::new();
        self.repeat(&expression.head, &mut |this| {
            if this.passes(expression.condition.as_ref())? {
                items.push(this.evaluate(&expression.value)?);
            }
            Ok(())
        })?;
        Ok(Value::tuple(items))
    }

    fn for_object(&mut self, expression: &For, key: &Expr) -> Result<Value> {
        let mut groups = BTreeMap::<String, Vec<Value>>::new();
        self.repeat(&expression.head, &mut |this| {
            if !this.passes(expression.condition.as_ref())? {
                return Ok(());
            }
            let name = this.evaluate_as(key, Value::to_text)?;
            let group = groups.entry(name.to_string()).or_default();
            if !group.is_empty() && !expression.groups {
                let problem = Problem::new(format!("two items have the key {}", quoted(&name)));
                return Err(problem.at(key.span).help("To gather them, put ... after the value."));
            }
            group.push(this.evaluate(&expression.value)?);
            Ok(())
        })?;
        let entries = groups.into_iter().map(|(name, mut group)| {
            (name, if expression.groups { Value::tuple(group) } else { group.swap_remove(0) })
        });
        Ok(Value::object(entries.collect()))
    }

    pub(super) fn template(&mut self, parts: &[Part]) -> Result<Value> {
        let mut text = String::new();
        self.render(parts, &mut text)?;
        Ok(text.into())
    }

    fn render(&mut self, parts: &[Part], text: &mut String) -> Result<()> {
        for part in parts {
            match part {
                Part::Text(literal) => {
                    self.budget.spend(literal.len() + 1)?;
                    text.push_str(literal);
                }
                Part::Interpolation(expr) => {
                    text.push_str(&self.evaluate_as(expr, Value::to_text)?)
                }
                Part::If(condition, yes, no) => {
                    let branch = if self.passes(Some(condition))? { yes } else { no };
                    self.render(branch, text)?;
                }
                Part::For(head, body) => self.repeat(head, &mut |this| this.render(body, text))?,
            }
            check_size(text.len())?;
        }
        Ok(())
    }
}
