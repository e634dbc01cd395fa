//! Making, measuring and comparing the engine's values.

use std::collections::BTreeMap;
use std::sync::Arc;

use gotmpl::Value;

use crate::MAX_BYTES;
use crate::functions::Result;

pub(crate) const MAX_DEPTH: usize = 100;
/// What a value is taken to cost, beside its text.
pub(crate) const OVERHEAD: usize = 16;

pub(crate) type Map = BTreeMap<Arc<str>, Value>;

pub(crate) fn text(text: impl AsRef<str>) -> Value {
    Value::String(text.as_ref().into())
}

pub(crate) fn list(items: impl IntoIterator<Item = Value>) -> Value {
    Value::List(items.into_iter().collect())
}

pub(crate) fn map<K: Into<Arc<str>>>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
    Value::Map(Arc::new(entries.into_iter().map(|(key, value)| (key.into(), value)).collect()))
}

pub(crate) fn too_large() -> String {
    format!("the result is larger than the limit of {} MiB", MAX_BYTES >> 20)
}

pub(crate) fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(format!("a value is nested more than {MAX_DEPTH} deep"));
    }
    Ok(())
}

/// Fails early, since a value that holds another many times over is cheap to make.
pub(crate) fn size(value: &Value) -> Result<usize> {
    fn add(value: &Value, depth: usize, total: &mut usize) -> Result<()> {
        check_depth(depth)?;
        *total += OVERHEAD + value.as_str().map_or(0, str::len);
        match value {
            _ if *total > MAX_BYTES => Err(too_large()),
            Value::List(items) => items.iter().try_for_each(|item| add(item, depth + 1, total)),
            Value::Map(entries) => entries.iter().try_for_each(|(key, item)| {
                *total += key.len();
                add(item, depth + 1, total)
            }),
            _ => Ok(()),
        }
    }
    let mut total = 0;
    add(value, 0, &mut total).map(|()| total)
}

/// Equal in kind and in content, at any depth.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same(a, b))
        }
        (Value::Map(a), Value::Map(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| same(a, b))
        }
        _ => a == b,
    }
}
