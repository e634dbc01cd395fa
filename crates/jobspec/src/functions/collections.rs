//! Functions of lists, sets and maps.

use std::collections::HashSet;

use super::{Arguments, Function, MANY, function, strings};
use crate::limits::check_size;
use crate::problem::{Problem, Result};
use crate::value::{Entries, MappingKind, SequenceKind, Type, Value, unified};

pub(super) const FUNCTIONS: &[Function] = &[
    function("chunklist", 2..=2, chunklist),
    function("coalesce", 1..=MANY, coalesce),
    function("coalescelist", 1..=MANY, coalescelist),
    function("compact", 1..=1, compact),
    function("concat", 1..=MANY, concat),
    function("contains", 2..=2, |a| Ok(a.items(0)?.contains(&a.values[1]).into())),
    function("distinct", 1..=1, distinct),
    function("element", 2..=2, element),
    function("flatten", 1..=1, |a| Ok(Value::tuple(flatten(a.items(0)?)))),
    function("index", 2..=2, index),
    function("keys", 1..=1, |a| listed(a, |(key, _)| key.as_str().into())),
    function("length", 1..=1, length),
    function("lookup", 3..=3, lookup),
    function("merge", 0..=MANY, merge),
    function("reverse", 1..=1, reverse),
    function("setintersection", 1..=MANY, setintersection),
    function("setproduct", 2..=MANY, setproduct),
    function("setunion", 1..=MANY, setunion),
    function("slice", 3..=3, slice),
    function("sort", 1..=1, sort),
    function("values", 1..=1, |a| listed(a, |(_, value)| value.clone())),
    function("zipmap", 2..=2, zipmap),
];

fn is_tuple(value: &Value) -> bool {
    matches!(value, Value::Sequence(SequenceKind::Tuple, _))
}

fn is_set(value: &Value) -> bool {
    matches!(value, Value::Sequence(SequenceKind::Set, _))
}

fn is_map(value: &Value) -> bool {
    matches!(value, Value::Mapping(MappingKind::Map, _))
}

/// A tuple if `model` is one, and otherwise a list.
fn like(model: &Value, items: Vec<Value>) -> Value {
    if is_tuple(model) { Value::tuple(items) } else { Value::list(items) }
}

fn ordered<'a>(arguments: &Arguments<'a>, index: usize) -> Result<&'a [Value]> {
    arguments
        .get(index, |value| if is_set(value) { Err(value.is_not("a list")) } else { value.items() })
}

fn of_one_type(arguments: &Arguments, index: usize) -> Result<Vec<Value>> {
    arguments.get(index, |value| unified(value.items()?))
}

fn chunklist(arguments: &Arguments) -> Result<Value> {
    let size = Some(arguments.count(1)?).filter(|size| *size > 0).unwrap_or(usize::MAX);
    Ok(Value::list(
        of_one_type(arguments, 0)?.chunks(size).map(|chunk| Value::list(chunk.to_vec())),
    ))
}

fn coalesce(arguments: &Arguments) -> Result<Value> {
    let first = unified(arguments.values)?.into_iter().find(|value| *value != Value::Null);
    first.ok_or_else(|| Problem::new("every argument is null"))
}

fn coalescelist(arguments: &Arguments) -> Result<Value> {
    let first = arguments.each(0, ordered)?.iter().position(|items| !items.is_empty());
    Ok(arguments.values[first.ok_or_else(|| Problem::new("every list is empty"))?].clone())
}

fn compact(arguments: &Arguments) -> Result<Value> {
    let texts = Type::List(Box::new(Type::String)).convert(&arguments.values[0])?;
    let unwanted = [Value::Null, Value::from("")];
    Ok(Value::list(texts.items()?.iter().filter(|text| !unwanted.contains(text)).cloned()))
}

fn concat(arguments: &Arguments) -> Result<Value> {
    let items = arguments.each(0, ordered)?.concat();
    if !arguments.values.iter().any(is_tuple)
        && let Ok(items) = unified(&items)
    {
        return Ok(Value::list(items));
    }
    Ok(Value::tuple(items))
}

fn distinct(arguments: &Arguments) -> Result<Value> {
    let mut seen = HashSet::new();
    Ok(Value::list(
        of_one_type(arguments, 0)?.into_iter().filter(|item| seen.insert(item.to_json())),
    ))
}

fn element(arguments: &Arguments) -> Result<Value> {
    let length = i64::try_from(ordered(arguments, 0)?.len()).unwrap_or(i64::MAX);
    let index = arguments.whole(1)?.checked_rem_euclid(length);
    arguments.values[0].get(&index.ok_or_else(|| Problem::new("the list is empty"))?.into())
}

fn flatten(items: &[Value]) -> Vec<Value> {
    let mut flat = Vec::new();
    for item in items {
        match item {
            Value::Sequence(_, inner) => flat.append(&mut flatten(&inner.content)),
            _ => flat.push(item.clone()),
        }
    }
    flat
}

/// Nomad gives the item at a number or key. Its manual promises the position of a value, which
/// is what anything else gives.
fn index(arguments: &Arguments) -> Result<Value> {
    let (collection, key) = (&arguments.values[0], &arguments.values[1]);
    if matches!(collection, Value::Mapping(..)) || matches!(key, Value::Number(_)) {
        return collection.get(key);
    }
    let position = ordered(arguments, 0)?.iter().position(|item| item == key);
    position
        .map(Value::from)
        .ok_or_else(|| Problem::new(format!("the list lacks {}", key.describe())))
}

fn listed(arguments: &Arguments, pick: fn((&String, &Value)) -> Value) -> Result<Value> {
    let items = arguments.entries(0)?.iter().map(pick).collect();
    Ok(if is_map(&arguments.values[0]) { Value::list(items) } else { Value::tuple(items) })
}

fn length(arguments: &Arguments) -> Result<Value> {
    match &arguments.values[0] {
        Value::Sequence(_, items) => Ok(items.content.len().into()),
        Value::Mapping(_, entries) => Ok(entries.content.len().into()),
        Value::String(text) => {
            arguments.budget.spend(text.len())?;
            strings::strlen(arguments)
        }
        other => Err(other.is_not("a list, a map or a string")),
    }
}

fn lookup(arguments: &Arguments) -> Result<Value> {
    let entries = arguments.entries(0)?;
    let default = match entries.values().next().filter(|_| is_map(&arguments.values[0])) {
        Some(sample) => {
            arguments.budget.spend(sample.size())?;
            arguments.get(2, |default| Type::of(sample).convert(default))?
        }
        None => arguments.values[2].clone(),
    };
    Ok(entries.get(&*arguments.text(1)?).cloned().unwrap_or(default))
}

fn merge(arguments: &Arguments) -> Result<Value> {
    let mut merged = Entries::new();
    let mut types = Vec::new();
    for (index, value) in
        arguments.values.iter().enumerate().filter(|(_, value)| **value != Value::Null)
    {
        merged.extend(arguments.entries(index)?.clone());
        types.push(is_map(value).then(|| Type::of(value)));
    }
    types.dedup();
    let kind = if let [Some(_)] = types[..] { MappingKind::Map } else { MappingKind::Object };
    Ok(Value::mapping(kind, merged))
}

/// Nomad reverses a string, and its manual says a list.
fn reverse(arguments: &Arguments) -> Result<Value> {
    match &arguments.values[0] {
        list @ Value::Sequence(_, items) => {
            Ok(like(list, items.content.iter().rev().cloned().collect()))
        }
        _ => strings::strrev(arguments),
    }
}

fn setunion(arguments: &Arguments) -> Result<Value> {
    let items = unified(&arguments.each(0, of_one_type)?.concat())?;
    Ok(Value::sequence(SequenceKind::Set, items))
}

fn setintersection(arguments: &Arguments) -> Result<Value> {
    let sets =
        unified(&arguments.each(0, |all, index| Ok(Value::list(of_one_type(all, index)?)))?)?;
    let mut common = sets[0].items()?.to_vec();
    for set in &sets[1..] {
        let members: HashSet<String> = set.items()?.iter().map(Value::to_json).collect();
        common.retain(|item| members.contains(&item.to_json()));
    }
    Ok(Value::sequence(SequenceKind::Set, common))
}

fn setproduct(arguments: &Arguments) -> Result<Value> {
    let mut rows = vec![Vec::new()];
    let mut size: usize = 0;
    for factor in arguments.each(0, of_one_type)? {
        let added: usize = factor.iter().map(Value::size).sum();
        size = size.saturating_mul(factor.len()).saturating_add(added.saturating_mul(rows.len()));
        check_size(size)?;
        arguments.budget.spend(size)?;
        let extend = |row: &[Value], item: &Value| [row, std::slice::from_ref(item)].concat();
        rows = rows.iter().flat_map(|row| factor.iter().map(|item| extend(row, item))).collect();
    }
    let kind =
        if arguments.values.iter().any(is_set) { SequenceKind::Set } else { SequenceKind::List };
    Ok(Value::sequence(kind, rows.into_iter().map(Value::tuple).collect()))
}

fn slice(arguments: &Arguments) -> Result<Value> {
    let (items, start, end) = (ordered(arguments, 0)?, arguments.count(1)?, arguments.count(2)?);
    let part = items.get(start..end).ok_or_else(|| {
        Problem::new(format!("{start} to {end} is not within a list of {}", items.len()))
    })?;
    Ok(like(&arguments.values[0], part.to_vec()))
}

fn sort(arguments: &Arguments) -> Result<Value> {
    let mut texts = arguments.texts(0)?;
    texts.sort();
    Ok(Value::list(texts.into_iter().map(Value::String)))
}

fn zipmap(arguments: &Arguments) -> Result<Value> {
    let (keys, values) = (arguments.texts(0)?, ordered(arguments, 1)?);
    if keys.len() != values.len() {
        return Err(Problem::new(format!(
            "there are {} keys for {} values",
            keys.len(),
            values.len()
        )));
    }
    let kind = if is_tuple(&arguments.values[1]) { MappingKind::Object } else { MappingKind::Map };
    Ok(Value::mapping(
        kind,
        keys.iter().map(ToString::to_string).zip(values.iter().cloned()).collect(),
    ))
}
