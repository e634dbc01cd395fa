//! The functions that read something outside the template.

use gotmpl::Value;
use model::{Answer, Items, Query, VariableHeader, VariableId};

use super::{Call, Function, Result, time};
use crate::members::{Kind, Members};
use crate::value::{self, Map, list, map, text};

pub(super) static ALL: &[Function] = &[
    ("env", 1..=1, |call| Ok(text(env(call)?.unwrap_or_default()))),
    ("envOrDefault", 2..=2, |call| Ok(text(env(call)?.as_deref().unwrap_or(call.text(1)?)))),
    ("mustEnv", 1..=1, |call| {
        let unset = format!("{} is not set, or is empty", call.text(0)?);
        env(call)?.filter(|found| !found.is_empty()).map(text).ok_or(unset)
    }),
    ("file", 1..=1, |call| {
        let path = call.text(0)?;
        call.run.state().read.files.insert(path.to_owned());
        let content = (call.run.inputs.file)(path)?;
        call.reserve(content.len()).map(|()| text(content))
    }),
    ("sockaddr", 1..=super::ANY, |call| {
        let words: Result<Vec<_>> = (0..call.arguments.len()).map(|at| call.text(at)).collect();
        // It asks the kernel, and parses a template of its own.
        call.reserve(256 << 10)?;
        (call.run.inputs.sockaddr)(&words?.join(" ")).map(text)
    }),
    ("timestamp", 0..=1, time::now),
    ("scratch", 0..=0, |call| Ok(call.run.state().members.attach(text(""), Kind::Scratch))),
    ("executeTemplate", 1..=2, |call| call.run.execute(call.text(0)?, call.value(1)).map(text)),
    ("nomadVar", 1..=1, variable),
    ("nomadVarExists", 1..=1, |call| {
        let answer = call.run.ask(&Query::Variable(variable_id(call)?))?;
        Ok(Value::Bool(matches!(answer, Some(Answer::Variable(..)))))
    }),
    ("nomadVarList", 0..=1, |call| variables(call, false)),
    ("nomadVarListSafe", 0..=1, |call| variables(call, true)),
];

fn env(call: &Call) -> Result<Option<String>> {
    Ok((call.run.inputs.env)(call.text(0)?))
}

/// Of `PATH` or `PATH@NAMESPACE`.
fn variable_id(call: &Call) -> Result<VariableId> {
    let written = if call.arguments.is_empty() { "" } else { call.text(0)?.trim() };
    let (path, namespace) = match written.split_once('@') {
        Some((path, name)) => (path, name.parse().map_err(|why| format!("the namespace {why}"))?),
        None => (written, call.run.inputs.namespace.clone()),
    };
    // The node keeps asking for as long as the task runs.
    call.reserve(64 << 10)?;
    Ok(VariableId { namespace, path: path.trim_matches('/').to_owned() })
}

fn variable(call: &Call) -> Result {
    let query = Query::Variable(variable_id(call)?);
    let Some(Answer::Variable(header, Items(items))) = call.run.ask(&query)? else {
        call.run.state().missing.insert(query);
        return Ok(Value::Nil);
    };
    call.reserve(items.len() * 16 * value::OVERHEAD)?;
    let members = &mut call.run.state().members;
    let item = |(key, content): (&String, &String)| {
        let fields = Map::from([("Key".into(), text(key))]);
        (key.as_str().into(), members.attach(text(content), Kind::Fields(fields)))
    };
    let items: Map = items.iter().map(item).collect();
    let tuple = |(key, item): (_, &Value)| map([("K", text(key)), ("V", item.clone())]);
    let mut parent = metadata(header);
    parent.insert("Items".into(), map(items.clone()));
    let fields = Map::from([
        ("Keys".into(), list(items.keys().map(text))),
        ("Values".into(), list(items.values().cloned())),
        ("Tuples".into(), list(items.iter().map(tuple))),
        ("Metadata".into(), as_path(members, header)),
        ("Parent".into(), map(parent)),
    ]);
    Ok(members.attach(map(items), Kind::Fields(fields)))
}

fn variables(call: &Call, must_have_some: bool) -> Result {
    let query = Query::Variables(variable_id(call)?);
    let headers = match call.run.ask(&query)? {
        Some(Answer::Variables(headers)) => &headers[..],
        _ => &[],
    };
    // Each is kept until the render ends.
    call.run.spend(headers.len() * 64 * value::OVERHEAD)?;
    let mut state = call.run.state();
    if headers.is_empty() && must_have_some {
        state.missing.insert(query);
    }
    Ok(list(headers.iter().map(|header| as_path(&mut state.members, header))))
}

/// Prints as the path, and has the other fields too.
fn as_path(members: &mut Members, header: &VariableHeader) -> Value {
    members.attach(text(&header.id.path), Kind::Fields(metadata(header)))
}

fn metadata(VariableHeader { id, stamps }: &VariableHeader) -> Map {
    let time = |time: jiff::Timestamp| text(time.strftime("%F %T%.f +0000 UTC").to_string());
    Map::from([
        ("Namespace".into(), text(id.namespace.as_str())),
        ("Path".into(), text(&id.path)),
        ("CreateIndex".into(), Value::Uint(stamps.create_index)),
        ("ModifyIndex".into(), Value::Uint(stamps.modify_index)),
        ("CreateTime".into(), time(stamps.create_time)),
        ("ModifyTime".into(), time(stamps.modify_time)),
    ])
}
