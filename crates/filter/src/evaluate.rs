//! Trying an expression on one item.

use diagnostic::did_you_mean;
use serde_json::Value;

use crate::{Error, Expression, Filter, Test};

/// A byte that is searched counts once more for each such weight of the pattern.
const USUAL_PATTERN: usize = 32;

/// JSON does not tell a map from a struct, so these are the fields whose keys are users' own.
const MAPS: &str = "Attributes CanaryMeta Config ConstraintFiltered DimensionExhausted Drivers Env \
                    FailedTGAllocs Header HostNetworks HostVolumes Meta NodesAvailable \
                    QueuedAllocations Summary TaggedAddresses TaskGroups TaskResources TaskStates \
                    Tasks Volumes";

/// The fields that an item leaves out when they are empty.
const OMITTED: [&str; 2] = ["FailedTGAllocs", "WaitUntil"];

/// What `any` and `all` have named, innermost first.
type Bound<'a> = [(&'a str, &'a Value)];

impl Filter {
    pub(crate) fn holds(
        &self,
        expression: &Expression,
        item: &Value,
        bound: &Bound,
    ) -> Result<bool, Error> {
        let mismatch =
            |selector: &[String], cause| Error::Mismatch { selector: selector.join("."), cause };
        let each = |part| self.holds(part, item, bound);
        self.spend(1)?;
        match expression {
            Expression::Or(parts) => combine(false, parts.iter().map(each)),
            Expression::And(parts) => combine(true, parts.iter().map(each)),
            Expression::Not(inner) => Ok(!self.holds(inner, item, bound)?),
            Expression::Match(selector, test) => {
                let value =
                    select(selector, item, bound).map_err(|cause| mismatch(selector, cause))?;
                self.spend(match (test, value) {
                    (Test::Contains(_), Value::String(text)) => text.len(),
                    (Test::Matches(pattern), Value::String(text)) => {
                        text.len() * pattern.weight().div_ceil(USUAL_PATTERN)
                    }
                    (Test::Contains(_), Value::Array(items)) => items.len(),
                    _ => 0,
                })?;
                passes(test, value).map_err(|cause| mismatch(selector, cause))
            }
            Expression::Each { all, over, names, body } => {
                let members =
                    select(over, item, bound).and_then(|value| members(value, names.len()));
                let members = members.map_err(|cause| mismatch(over, cause))?;
                self.spend(members.len())?;
                let verdicts = members.iter().map(|(key, value)| {
                    let values = match value {
                        Some(value) if names.len() == 1 => vec![*value],
                        _ => [key].into_iter().chain(*value).collect(),
                    };
                    let own = names.iter().map(String::as_str).zip(values);
                    self.holds(body, item, &own.chain(bound.iter().copied()).collect::<Vec<_>>())
                });
                combine(*all, verdicts)
            }
        }
    }

    fn spend(&self, steps: usize) -> Result<(), Error> {
        self.steps_left.set(self.steps_left.get().checked_sub(steps).ok_or(Error::TooCostly)?);
        Ok(())
    }
}

/// Stops at the first that settles it.
fn combine(
    all: bool,
    mut verdicts: impl Iterator<Item = Result<bool, Error>>,
) -> Result<bool, Error> {
    verdicts.find(|verdict| *verdict != Ok(all)).unwrap_or(Ok(all))
}

/// Keys or positions, with their values. A lone name stands for a map's key, but a list's value.
fn members(collection: &Value, names: usize) -> Result<Vec<(Value, Option<&Value>)>, String> {
    match collection {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => {
            Ok(items.iter().enumerate().map(|(at, value)| (at.into(), Some(value))).collect())
        }
        Value::Object(map) => Ok(map
            .iter()
            .map(|(key, value)| (key.as_str().into(), Some(value).filter(|_| names > 1)))
            .collect()),
        other => Err(format!("`any` and `all` do not apply to {}", kind(other))),
    }
}

/// What is absent is null.
fn select<'a>(
    selector: &[String],
    item: &'a Value,
    bound: &Bound<'a>,
) -> Result<&'a Value, String> {
    let named = bound.iter().find(|(name, _)| *name == selector[0]);
    let (mut value, parts) = named.map_or((item, selector), |(_, it)| (it, &selector[1..]));
    let mut is_map = false;
    for part in parts {
        value = match value {
            Value::Null => value,
            Value::Object(fields) => match fields.get(part) {
                Some(found) => found,
                None if is_map || OMITTED.contains(&part.as_str()) => &Value::Null,
                None => {
                    let hint = did_you_mean(part, fields.keys().map(String::as_str));
                    let hint = hint.map(|hint| format!(". {hint}")).unwrap_or_default();
                    return Err(format!("there is no field {part:?}{hint}"));
                }
            },
            Value::Array(items) => {
                let at: usize = part.parse().map_err(|_| {
                    format!("a list has no field {part:?}; give a position, or use `any`")
                })?;
                items.get(at).unwrap_or(&Value::Null)
            }
            other => return Err(format!("{} has no field {part:?}", kind(other))),
        };
        is_map = MAPS.split(' ').any(|name| name == part);
    }
    Ok(value)
}

fn passes(test: &Test, value: &Value) -> Result<bool, String> {
    let unfit = |operator| Err(format!("`{operator}` does not apply to {}", kind(value)));
    match (test, value) {
        (Test::IsEmpty | Test::IsNil, Value::Null) => Ok(true),
        (_, Value::Null) => Ok(false),
        (Test::Equals(text), _) => equals(value, text),
        (Test::Contains(text), Value::String(whole)) => Ok(whole.contains(text)),
        (Test::Contains(key), Value::Object(map)) => Ok(map.contains_key(key)),
        (Test::Contains(text), Value::Array(items)) => {
            items.iter().try_fold(false, |found, item| Ok(found || equals(item, text)?))
        }
        (Test::Contains(_), _) => unfit("contains"),
        (Test::Matches(pattern), Value::String(text)) => Ok(pattern.is_match(text)),
        (Test::Matches(_), _) => unfit("matches"),
        (Test::IsEmpty, Value::String(text)) => Ok(text.is_empty()),
        (Test::IsEmpty | Test::IsNil, Value::Array(items)) => Ok(items.is_empty()),
        (Test::IsEmpty | Test::IsNil, Value::Object(map)) => Ok(map.is_empty()),
        (Test::IsEmpty, _) => unfit("is empty"),
        (Test::IsNil, _) => Ok(false),
    }
}

/// The field's type says how `text` is read.
fn equals(value: &Value, text: &str) -> Result<bool, String> {
    let unlike = || format!("it is {}, and {text:?} is not", kind(value));
    match value {
        Value::Null => Ok(false),
        Value::String(own) => Ok(own == text),
        Value::Bool(own) => match text {
            "true" | "True" | "TRUE" | "t" | "T" | "1" => Ok(*own),
            "false" | "False" | "FALSE" | "f" | "F" | "0" => Ok(!own),
            _ => Err(unlike()),
        },
        // A time in nanoseconds has more digits than a float.
        Value::Number(own) => match (own.as_i128(), text.parse::<i128>()) {
            (Some(own), Ok(other)) => Ok(own == other),
            _ => Ok(own.as_f64() == Some(text.parse().map_err(|_| unlike())?)),
        },
        Value::Array(_) | Value::Object(_) => Err(unlike()),
    }
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "nil",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
