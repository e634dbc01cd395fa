//! Converts a value to what an attribute holds.

use super::schema::Shape;
use crate::duration::nanoseconds;
use crate::problem::{Result, quoted};
use crate::value::Value;

impl Shape {
    pub(super) fn fit(self, value: &Value) -> Result<Value> {
        let each = |shape: Shape| {
            value.items()?.iter().map(|item| shape.fit(item)).collect::<Result<Vec<_>>>()
        };
        Ok(match (self, value) {
            (Self::Text, _) => Value::String(value.to_text()?),
            (Self::Flag, _) => value.to_bool()?.into(),
            (Self::Whole, _) | (Self::Duration, Value::Number(_)) => value.to_i64()?.into(),
            (Self::Duration, _) => nanoseconds(&value.to_text()?)?.into(),
            (Self::Texts, _) => Value::list(each(Self::Text)?),
            (Self::Wholes, _) => Value::list(each(Self::Whole)?),
            (Self::TextMap, _) => {
                let entries = value.entries()?.iter().map(|(key, item)| {
                    Ok((
                        key.clone(),
                        Self::Text.fit(item).map_err(|problem| problem.within(quoted(key)))?,
                    ))
                });
                Value::object(entries.collect::<Result<_>>()?)
            }
        })
    }
}
