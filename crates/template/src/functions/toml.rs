//! Writes TOML, laid out as Nomad does.

use gotmpl::Value;

use super::{Call, Result};
use crate::value::Map;

pub(super) fn write(call: &Call, top: &Map) -> Result<String> {
    let mut lines = Vec::new();
    table(call, top, &[], &mut lines)?;
    Ok(lines.join("\n").trim().to_owned())
}

fn table(call: &Call, entries: &Map, path: &[String], lines: &mut Vec<String>) -> Result<()> {
    let indent = "  ".repeat(path.len());
    let present = || entries.iter().filter(|(_, value)| !matches!(value, Value::Nil));
    for (name, value) in present().filter(|(_, value)| tables(value).is_none()) {
        lines.push(format!("{indent}{} = {}", key(name), inline(value)?));
    }
    for (name, value) in present() {
        let is_list = matches!(value, Value::List(_));
        for inner in tables(value).unwrap_or_default() {
            let path = [path, &[key(name)]].concat();
            lines.extend((is_list || path.len() == 1).then(String::new));
            let (open, close) = if is_list { ("[[", "]]") } else { ("[", "]") };
            let header = format!("{indent}{open}{}{close}", path.join("."));
            call.reserve(header.len())?;
            lines.push(header);
            table(call, inner, &path, lines)?;
        }
    }
    Ok(())
}

/// Those that a value is written as, if it is a map or a list of maps.
fn tables(value: &Value) -> Option<Vec<&Map>> {
    match value {
        Value::Map(entries) => Some(vec![entries]),
        Value::List(items) if !items.is_empty() => items
            .iter()
            .map(|it| if let Value::Map(it) = it { Some(&**it) } else { None })
            .collect(),
        _ => None,
    }
}

fn key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare && !name.is_empty() { name.to_owned() } else { quote(name) }
}

fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

fn inline(value: &Value) -> Result<String> {
    Ok(match value {
        Value::Nil | Value::Function(_) => return Err("TOML has no null".to_owned()),
        Value::String(text) => quote(text),
        Value::Float(number) => format!("{number:?}").to_lowercase(),
        Value::List(items) => {
            format!("[{}]", items.iter().map(inline).collect::<Result<Vec<_>>>()?.join(", "))
        }
        Value::Map(entries) => {
            let pairs =
                entries.iter().map(|(name, it)| Ok(format!("{} = {}", key(name), inline(it)?)));
            format!("{{{}}}", pairs.collect::<Result<Vec<_>>>()?.join(", "))
        }
        Value::Bool(_) | Value::Int(_) | Value::Uint(_) => value.to_string(),
    })
}
