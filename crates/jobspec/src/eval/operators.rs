//! Arithmetic, comparison and logic. Both operands are always evaluated, as in Nomad.

use super::Evaluator;
use crate::problem::Result;
use crate::syntax::{Expr, Operator};
use crate::value::Value;

impl Evaluator<'_> {
    pub(super) fn operations(&mut self, first: &Expr, rest: &[(Operator, Expr)]) -> Result<Value> {
        let mut left = self.evaluate(first)?;
        for (operator, operand) in rest {
            let right = self.evaluate(operand)?;
            self.budget.spend(match operator {
                Operator::Equal | Operator::NotEqual => left.size().min(right.size()),
                _ => left.size().max(right.size()),
            })?;
            left = apply(*operator, &left, &right)
                .map_err(|problem| problem.at(first.span.to(operand.span)))?;
        }
        Ok(left)
    }
}

fn apply(operator: Operator, left: &Value, right: &Value) -> Result<Value> {
    let order = || Ok(left.to_number()?.cmp(&right.to_number()?));
    Ok(match operator {
        Operator::Or => (left.to_bool()? | right.to_bool()?).into(),
        Operator::And => (left.to_bool()? & right.to_bool()?).into(),
        Operator::Equal => (left == right).into(),
        Operator::NotEqual => (left != right).into(),
        Operator::Less => order()?.is_lt().into(),
        Operator::LessOrEqual => order()?.is_le().into(),
        Operator::Greater => order()?.is_gt().into(),
        Operator::GreaterOrEqual => order()?.is_ge().into(),
        Operator::Add => left.to_number()?.plus(&*right.to_number()?)?.into(),
        Operator::Subtract => left.to_number()?.plus(&right.to_number()?.negated())?.into(),
        Operator::Multiply => left.to_number()?.times(&*right.to_number()?)?.into(),
        Operator::Divide => left.to_number()?.divided_by(&*right.to_number()?)?.into(),
        Operator::Remainder => left.to_number()?.remainder(&*right.to_number()?)?.into(),
    })
}
