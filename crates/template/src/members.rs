//! What follows a dot: a map's keys, and what in Go are fields and methods of other types.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use gotmpl::Value;

use crate::functions::{Call, Result};
use crate::run::Run;
use crate::value::{self, Map, list, map, text};

#[derive(Default)]
pub(crate) struct Members {
    /// By the address of the value that they belong to.
    attached: HashMap<usize, Attached>,
    /// The maps that stand for Go's structs, by their addresses, which these keep from reuse.
    records: HashMap<usize, Weak<Map>>,
    scratch: Map,
}

struct Attached {
    /// Held, so that no other value gets its address.
    _owner: Value,
    kind: Kind,
}

pub(crate) enum Kind {
    /// Seen only by name: not by `range`, `len` or printing. An absent key reads as empty text.
    Fields(Map),
    Scratch,
}

impl Members {
    pub(crate) fn attach(&mut self, owner: Value, kind: Kind) -> Value {
        if let Some(address) = address(&owner) {
            self.attached.insert(address, Attached { _owner: owner.clone(), kind });
        }
        owner
    }

    /// Makes it an error to name a field that the map lacks.
    pub(crate) fn seal(&mut self, record: Value) -> Value {
        if self.records.len() == self.records.capacity() {
            self.records.retain(|_, it| it.strong_count() > 0);
            self.records.reserve(self.records.len());
        }
        if let Value::Map(fields) = &record {
            self.records.insert(Arc::as_ptr(fields).addr(), Arc::downgrade(fields));
        }
        record
    }

    fn is_sealed(&self, value: &Value) -> bool {
        address(value).is_some_and(|address| self.records.contains_key(&address))
    }

    pub(crate) fn of(&self, value: &Value) -> Option<&Kind> {
        Some(&self.attached.get(&address(value)?)?.kind)
    }
}

fn address(value: &Value) -> Option<usize> {
    match value {
        Value::String(text) => Some(Arc::as_ptr(text).addr()),
        Value::Map(entries) => Some(Arc::as_ptr(entries).addr()),
        _ => None,
    }
}

/// Takes a value, names joined by dots, and the last one's arguments.
pub(crate) fn select(call: &Call) -> Result {
    let names = call.text(1)?;
    let (leading, last) = names.rsplit_once('.').unwrap_or(("", names));
    let mut leading = leading.split('.').filter(|name| !name.is_empty());
    let base =
        leading.try_fold(call.value(0).clone(), |base, name| field(call.run, &base, name))?;
    let call = call.after(2);
    if matches!(call.run.state().members.of(&base), Some(Kind::Scratch)) {
        return scratch(last, &call).map_err(|why| format!("scratch.{last}: {why}"));
    }
    if !call.arguments.is_empty() {
        return Err(format!(".{last} takes no arguments"));
    }
    field(call.run, &base, last)
}

fn field(run: &Run, base: &Value, name: &str) -> Result {
    let state = run.state();
    let hidden = match state.members.of(base) {
        Some(Kind::Fields(fields)) => Some(fields),
        _ => None,
    };
    match (base.field(name).or_else(|| hidden?.get(name)), base) {
        (Some(found), _) => Ok(found.clone()),
        // A variable's item is its text, even one that is absent.
        (None, Value::String(_)) if ["Value", "String"].contains(&name) => Ok(base.clone()),
        (None, Value::Map(fields)) if state.members.is_sealed(base) => {
            let names: Vec<&str> = fields.keys().map(|name| &**name).collect();
            let cure = diagnostic::did_you_mean(name, names.iter().copied());
            let cure = cure.unwrap_or_else(|| format!("Use one of: {}", names.join(", ")));
            Err(format!("there is no field {name} here. {cure}"))
        }
        (None, Value::Map(_) | Value::Nil) if run.error_on_missing_key => {
            Err(format!("map has no entry for key {name:?}"))
        }
        (None, Value::Map(_)) if hidden.is_some() => Ok(text("")),
        (None, Value::Map(_) | Value::Nil) => Ok(Value::Nil),
        (None, other) => Err(format!("a {} has no field {name}", other.type_name())),
    }
}

fn scratch(method: &str, call: &Call) -> Result {
    let wanted = match method {
        "Key" | "Get" | "MapValues" => 1,
        "Set" | "SetX" => 2,
        "MapSet" | "MapSetX" => 3,
        _ => return Err("use Key, Get, Set, SetX, MapSet, MapSetX or MapValues".to_owned()),
    };
    if call.arguments.len() != wanted {
        return Err(format!("it takes {wanted} arguments"));
    }
    let (key, new) = (call.text(0)?, call.value(wanted - 1).clone());
    let mut state = call.run.state();
    let store = &mut state.members.scratch;
    let put = |entries: &mut Map, key: &str| {
        if !(method.ends_with('X') && entries.contains_key(key)) {
            entries.insert(key.into(), new);
        }
        Ok(text(""))
    };
    match (method, store.get(key)) {
        ("Key", found) => Ok(Value::Bool(found.is_some())),
        ("Get", found) => Ok(found.cloned().unwrap_or(Value::Nil)),
        ("MapValues", Some(Value::Map(entries))) => {
            let values = list(entries.values().cloned());
            drop(state);
            call.reserve(value::size(&values)?).map(|()| values)
        }
        ("MapValues", _) => Ok(list([])),
        ("Set" | "SetX", _) => put(store, key),
        _ => match store.entry(key.into()).or_insert_with(|| map(Map::new())) {
            Value::Map(entries) => {
                // It is copied whole if a variable still holds it.
                let copied = if Arc::strong_count(entries) > 1 { entries.len() } else { 0 };
                let result = put(Arc::make_mut(entries), call.text(1)?);
                drop(state);
                call.run.spend(copied * value::OVERHEAD).and(result)
            }
            _ => Err("what is stored under that key is not a map".to_owned()),
        },
    }
}
