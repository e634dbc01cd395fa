//! Functions of lists and maps, and those that choose between values.

use std::sync::Arc;

use gotmpl::Value;

use super::{ANY, Call, Function, Result};
use crate::value::{self, Map, list, map, same, text};

pub(super) static ALL: &[Function] = &[
    ("index", 1..=ANY, index),
    ("in", 2..=2, |call| Ok(Value::Bool(holds(call.value(0), call.value(1))))),
    ("contains", 2..=2, contains),
    ("containsAll", 2..=2, |call| found(call).map(|(some, all)| Value::Bool(some == all))),
    ("containsNotAll", 2..=2, |call| found(call).map(|(some, all)| Value::Bool(some < all))),
    ("containsAny", 2..=2, |call| found(call).map(|(some, _)| Value::Bool(some > 0))),
    ("containsNone", 2..=2, |call| found(call).map(|(some, _)| Value::Bool(some == 0))),
    ("explodeMap", 1..=1, explode),
    ("mergeMap", 2..=2, |call| Ok(map(merge(call.map(0)?, call.map(1)?, false)))),
    ("mergeMapWithOverride", 2..=2, |call| Ok(map(merge(call.map(0)?, call.map(1)?, true)))),
    ("sprig_list", 0..=ANY, |call| Ok(joined(&[call.arguments]))),
    ("sprig_append", 2..=2, |call| Ok(joined(&[call.list(0)?, call.after(1).arguments]))),
    ("sprig_prepend", 2..=2, |call| Ok(joined(&[call.after(1).arguments, call.list(0)?]))),
    ("sprig_concat", 0..=ANY, |call| {
        let lists: Result<Vec<_>> = (0..call.arguments.len()).map(|at| call.list(at)).collect();
        Ok(joined(&lists?))
    }),
    ("sprig_first", 1..=1, |call| Ok(call.list(0)?.first().cloned().unwrap_or(Value::Nil))),
    ("sprig_last", 1..=1, |call| Ok(call.list(0)?.last().cloned().unwrap_or(Value::Nil))),
    ("sprig_rest", 1..=1, |call| Ok(list(call.list(0)?.iter().skip(1).cloned()))),
    ("sprig_initial", 1..=1, |call| Ok(list(call.list(0)?.iter().rev().skip(1).rev().cloned()))),
    ("sprig_reverse", 1..=1, |call| Ok(list(call.list(0)?.iter().rev().cloned()))),
    ("sprig_has", 2..=2, contains),
    ("sprig_compact", 1..=1, |call| keep(call, Value::is_truthy)),
    ("sprig_without", 1..=ANY, |call| {
        spend_on_pairs(call)?;
        keep(call, |item| !call.after(1).arguments.iter().any(|other| same(item, other)))
    }),
    ("sprig_uniq", 1..=1, |call| {
        let mut seen = std::collections::BTreeSet::new();
        keep(call, |item| seen.insert(format!("{item:?}")))
    }),
    ("sprig_sortAlpha", 1..=1, |call| {
        let mut words: Vec<_> = call.list(0)?.iter().map(Value::to_string).collect();
        words.sort();
        Ok(list(words.into_iter().map(text)))
    }),
    ("sprig_dict", 0..=ANY, |call| {
        let entry = |it: &[Value]| (it[0].to_string(), it.get(1).cloned().unwrap_or(text("")));
        Ok(map(call.arguments.chunks(2).map(entry)))
    }),
    ("sprig_get", 2..=2, |call| Ok(call.map(0)?.get(call.text(1)?).cloned().unwrap_or(text("")))),
    ("sprig_hasKey", 2..=2, |call| Ok(Value::Bool(call.map(0)?.contains_key(call.text(1)?)))),
    ("sprig_keys", 1..=1, |call| Ok(list(call.map(0)?.keys().map(text)))),
    ("sprig_values", 1..=1, |call| Ok(list(call.map(0)?.values().cloned()))),
    ("sprig_pick", 1..=ANY, |call| pick(call, true)),
    ("sprig_omit", 1..=ANY, |call| pick(call, false)),
    ("sprig_empty", 1..=1, |call| Ok(Value::Bool(!call.value(0).is_truthy()))),
    ("sprig_default", 1..=2, |call| Ok(call.value(call.value(1).is_truthy().into()).clone())),
    ("sprig_ternary", 3..=3, |call| Ok(call.value((!call.value(2).is_truthy()).into()).clone())),
    ("sprig_coalesce", 0..=ANY, |call| {
        Ok(call.arguments.iter().find(|value| value.is_truthy()).cloned().unwrap_or(Value::Nil))
    }),
];

/// As the engine's own, but that a variable's absent item is empty text.
fn index(call: &Call) -> Result {
    call.after(1).arguments.iter().try_fold(call.value(0).clone(), |base, key| {
        match base.index(key).map_err(|why| why.to_string())? {
            Value::Nil if call.run.state().members.of(&base).is_some() => Ok(text("")),
            found => Ok(found),
        }
    })
}

fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::List(items), _) => items.iter().any(|item| same(item, part)),
        (Value::String(whole), Value::String(part)) => whole.contains(&**part),
        _ => false,
    }
}

fn contains(call: &Call) -> Result {
    Ok(Value::Bool(holds(call.value(1), call.value(0))))
}

/// How many of the first list are in the second, and out of how many.
fn found(call: &Call) -> Result<(usize, usize)> {
    let (wanted, whole) = (call.list(0)?, call.value(1));
    call.run.spend(wanted.len().saturating_mul(whole.len().unwrap_or(0)))?;
    Ok((wanted.iter().filter(|item| holds(whole, item)).count(), wanted.len()))
}

/// For comparing each item of the first argument with each of the others.
fn spend_on_pairs(call: &Call) -> Result<()> {
    call.run.spend(call.value(0).len().unwrap_or(0).saturating_mul(call.arguments.len()))
}

fn joined(lists: &[&[Value]]) -> Value {
    list(lists.concat())
}

fn keep(call: &Call, mut stays: impl FnMut(&Value) -> bool) -> Result {
    Ok(list(call.list(0)?.iter().filter(|item| stays(item)).cloned()))
}

fn pick(call: &Call, named_stay: bool) -> Result {
    spend_on_pairs(call)?;
    let is_named = |key: &str| call.after(1).arguments.iter().any(|it| it.as_str() == Some(key));
    Ok(map(call.map(0)?.clone().into_iter().filter(|(key, _)| is_named(key) == named_stay)))
}

/// `a/b` becomes `b` inside `a`.
pub(super) fn explode(call: &Call) -> Result {
    let mut top = Map::new();
    for (path, item) in call.map(0)? {
        let mut parts: Vec<_> = path.split('/').collect();
        value::check_depth(parts.len())?;
        let (last, mut level) = (parts.pop().unwrap_or_default(), &mut top);
        for part in parts {
            level = match level.entry(part.into()).or_insert_with(|| map(Map::new())) {
                Value::Map(inner) => Arc::make_mut(inner),
                _ => return Err("a key has both a value and other keys below it".to_owned()),
            };
        }
        if !last.is_empty() {
            level.insert(last.into(), item.clone());
        }
    }
    Ok(map(top))
}

fn merge(base: &Map, other: &Map, other_wins: bool) -> Map {
    let mut merged = base.clone();
    for (key, new) in other {
        let chosen = match (base.get(key), new) {
            (Some(Value::Map(old)), Value::Map(new)) => map(merge(old, new, other_wins)),
            (Some(old), _) if old.is_truthy() && !other_wins => continue,
            _ => new.clone(),
        };
        merged.insert(key.clone(), chosen);
    }
    merged
}
