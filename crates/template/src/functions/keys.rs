//! The functions that read the key-value store.

use std::collections::BTreeMap;

use base64::prelude::*;
use gotmpl::Value;
use model::{Answer, KeyValue, Query};

use super::{Call, Function, Result, collections};
use crate::value::{Map, list, map, text};

pub(super) static ALL: &[Function] = &[
    ("key", 1..=1, |call| {
        let (path, found) = (path(call)?, entry(call)?);
        // No key has an empty name, so the wait would never end.
        if found.is_none() && !path.is_empty() {
            call.run.state().missing.insert(Query::Key(path.to_owned()));
        }
        found.map_or(Ok(text("")), |entry| content(call, entry))
    }),
    ("keyExists", 1..=1, |call| Ok(Value::Bool(entry(call)?.is_some()))),
    ("keyOrDefault", 2..=2, |call| match entry(call)?.filter(|it| !it.value.is_empty()) {
        Some(entry) => content(call, entry),
        None => call.text(1).map(text),
    }),
    ("ls", 1..=1, |call| pairs(call, Depth::Top, false)),
    ("safeLs", 1..=1, |call| pairs(call, Depth::Top, true)),
    ("tree", 1..=1, |call| pairs(call, Depth::All, false)),
    ("safeTree", 1..=1, |call| pairs(call, Depth::All, true)),
    ("explode", 1..=1, |call| {
        let flat = call.list(0)?.iter().map(|pair| {
            let (key, fields) = key_of(pair)?;
            Ok((key, fields.get("Value").cloned().unwrap_or(Value::Nil)))
        });
        let arguments = [map(flat.collect::<Result<Vec<_>>>()?)];
        collections::explode(&Call { run: call.run, arguments: &arguments })
    }),
    ("byKey", 1..=1, |call| {
        let mut folders: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
        for pair in call.list(0)? {
            let (key, fields) = key_of(pair)?;
            let Some((folder, rest)) = key.split_once('/') else { continue };
            let mut fields = fields.clone();
            fields.insert("Key".into(), text(rest));
            folders.entry(folder).or_default().push(call.record(fields));
        }
        Ok(map(folders.into_iter().map(|(folder, pairs)| (folder, list(pairs)))))
    }),
];

#[derive(PartialEq)]
enum Depth {
    Top,
    All,
}

/// Without any `@DATACENTER`, since all share one store.
fn path<'a>(call: &Call<'a>) -> Result<&'a str> {
    let written = call.text(0)?.trim().trim_start_matches('/');
    let scope = |name| written.contains(&format!("?{name}="));
    if scope("ns") || scope("partition") {
        return Err("the store has no namespaces or partitions; remove the `?` part".to_owned());
    }
    Ok(written.split_once('@').map_or(written, |(path, _)| path))
}

fn entries<'a>(call: &Call<'a>, query: &Query) -> Result<&'a [KeyValue]> {
    // The node keeps asking for as long as the task runs.
    call.reserve(16 << 10)?;
    Ok(match call.run.ask(query)? {
        Some(Answer::Keys(entries)) => entries,
        _ => &[],
    })
}

fn entry<'a>(call: &Call<'a>) -> Result<Option<&'a KeyValue>> {
    Ok(entries(call, &Query::Key(path(call)?.to_owned()))?.first())
}

fn content(call: &Call, entry: &KeyValue) -> Result {
    call.reserve(entry.value.len() + entry.key.len())?;
    let bytes = BASE64_STANDARD.decode(&entry.value).ok();
    let content = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    content.map(text).ok_or_else(|| format!("the value of {:?} is not UTF-8", entry.key))
}

fn pairs(call: &Call, depth: Depth, must_have_some: bool) -> Result {
    let folder = path(call)?.trim_end_matches('/');
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let query = Query::Keys(prefix.clone());
    let mut pairs = Vec::new();
    for entry in entries(call, &query)? {
        let key = entry.key.strip_prefix(&prefix).unwrap_or_default();
        if key.is_empty() || key.ends_with('/') || (depth == Depth::Top && key.contains('/')) {
            continue;
        }
        pairs.push(call.record([
            ("Key", text(key)),
            ("Path", text(&entry.key)),
            ("Value", content(call, entry)?),
            ("LockIndex", Value::Uint(0)),
            ("Session", text("")),
            ("Flags", Value::Uint(entry.flags)),
            ("CreateIndex", Value::Uint(entry.stamps.create_index)),
            ("ModifyIndex", Value::Uint(entry.stamps.modify_index)),
        ]));
    }
    if pairs.is_empty() && must_have_some {
        call.run.state().missing.insert(query);
    }
    Ok(list(pairs))
}

fn key_of(pair: &Value) -> Result<(&str, &Map)> {
    match (pair, pair.field("Key").and_then(Value::as_str)) {
        (Value::Map(fields), Some(key)) => Ok((key, fields)),
        _ => Err("it takes what `tree` or `ls` gives".to_owned()),
    }
}
