//! Reads and writes YAML 1.1, in which `yes` and `off` are not words.

use std::collections::HashMap;

use gotmpl::Value;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::{Call, Result};
use crate::MAX_BYTES;
use crate::value::{self, Map, list, map, text};

pub(super) fn parse(call: &Call) -> Result {
    let events = Parser::new_from_str(call.text(0)?);
    let mut reader = Reader { call, events, anchors: HashMap::new(), repeated: 0 };
    let value = reader.value(0)?.unwrap_or_else(|| map(Map::new()));
    value::size(&value).map(|_| value)
}

struct Reader<'a> {
    call: &'a Call<'a>,
    events: Parser<'a, StrInput<'a>>,
    /// Each with its size.
    anchors: HashMap<usize, (Value, usize)>,
    /// The size of all that aliases have stood for.
    repeated: usize,
}

impl Reader<'_> {
    /// `None` at the end of a collection, or of the text.
    fn value(&mut self, depth: usize) -> Result<Option<Value>> {
        value::check_depth(depth)?;
        let (anchor, value) = loop {
            let Some(event) = self.events.next() else { return Ok(None) };
            let (event, _) = event.map_err(|why| {
                format!("the text is not YAML: see its line {}", why.marker().line())
            })?;
            match event {
                Event::Scalar(word, ScalarStyle::Plain, anchor, None) => {
                    break (anchor, bare(&word));
                }
                Event::Scalar(words, _, anchor, _) => break (anchor, text(words)),
                Event::SequenceStart(anchor, _) => break (anchor, list(self.items(depth)?)),
                Event::MappingStart(anchor, _) => break (anchor, mapping(&self.items(depth)?)?),
                Event::Alias(anchor) => {
                    let (value, size) = self.anchors.get(&anchor).ok_or("an alias holds itself")?;
                    self.repeated += size;
                    if self.repeated > MAX_BYTES {
                        return Err(value::too_large());
                    }
                    self.call.run.spend(*size)?;
                    break (0, value.clone());
                }
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => return Ok(None),
                _ => {}
            }
        };
        if anchor != 0 {
            self.anchors.insert(anchor, (value.clone(), value::size(&value)?));
        }
        Ok(Some(value))
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Value>> {
        std::iter::from_fn(|| self.value(depth + 1).transpose()).collect()
    }
}

fn mapping(keys_and_values: &[Value]) -> Result {
    let mut entries = Map::new();
    for pair in keys_and_values.as_chunks().0 {
        match pair {
            [Value::List(_) | Value::Map(_), _] => return Err("a key is a list or a map".into()),
            [Value::String(key), Value::List(sources)] if &**key == "<<" => {
                sources.iter().try_for_each(|source| merge(&mut entries, source))?;
            }
            [Value::String(key), source @ Value::Map(_)] if &**key == "<<" => {
                merge(&mut entries, source)?;
            }
            [key, value] => _ = entries.insert(key.to_string().into(), value.clone()),
        }
    }
    Ok(map(entries))
}

/// A key that is there already wins.
fn merge(entries: &mut Map, source: &Value) -> Result<()> {
    let Value::Map(source) = source else { return Err("`<<` takes only maps".into()) };
    for (key, value) in source.iter() {
        entries.entry(key.clone()).or_insert_with(|| value.clone());
    }
    Ok(())
}

/// What a word means without quotes.
fn bare(word: &str) -> Value {
    let is_one_of = |words: &str| words.split(' ').any(|known| known == word);
    let digits = word.replace('_', "");
    let based = |prefix, radix| i64::from_str_radix(digits.strip_prefix(prefix)?, radix).ok();
    if is_one_of(" ~ null Null NULL") {
        Value::Nil
    } else if is_one_of("y Y yes Yes YES on On ON true True TRUE") {
        Value::Bool(true)
    } else if is_one_of("n N no No NO off Off OFF false False FALSE") {
        Value::Bool(false)
    } else if !word.trim_start_matches(['+', '-', '.']).starts_with(|c: char| c.is_ascii_digit()) {
        text(word)
    } else {
        let whole = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)];
        let whole = whole.into_iter().find_map(|(prefix, radix)| based(prefix, radix));
        whole
            .map(Value::Int)
            .or(digits.parse().ok().map(Value::Float))
            .unwrap_or_else(|| text(word))
    }
}

pub(super) fn write(value: &Value) -> String {
    let is_scalar = !matches!(value, Value::List(_) | Value::Map(_));
    node(value, if is_scalar { 2 } else { 0 }).trim().to_owned()
}

/// Its first line goes where the text ends, and the others are indented by `indent`.
fn node(value: &Value, indent: usize) -> String {
    let next_line = |indent| format!("\n{}", " ".repeat(indent));
    let entry = |(key, value): (&std::sync::Arc<str>, &Value)| {
        let (gap, indent) = match value {
            Value::List(items) if !items.is_empty() => (next_line(indent), indent),
            Value::Map(entries) if !entries.is_empty() => (next_line(indent + 2), indent + 2),
            _ => (" ".to_owned(), indent + 2),
        };
        format!("{}:{gap}{}", one_line(key), node(value, indent))
    };
    let lines: Vec<_> = match value {
        Value::List(items) if items.is_empty() => return "[]".to_owned(),
        Value::Map(entries) if entries.is_empty() => return "{}".to_owned(),
        Value::List(items) => {
            items.iter().map(|it| format!("- {}", node(it, indent + 2))).collect()
        }
        Value::Map(entries) => entries.iter().map(entry).collect(),
        Value::String(text) => return block(text, indent).unwrap_or_else(|| one_line(text)),
        Value::Nil | Value::Function(_) => return "null".to_owned(),
        other => return other.to_string(),
    };
    lines.join(&next_line(indent))
}

/// For several lines that lose nothing by it.
fn block(text: &str, indent: usize) -> Option<String> {
    let (header, body) = text.strip_suffix('\n').map_or(("|-", text), |body| ("|", body));
    let is_safe = |line: &str| !line.ends_with(' ') && !line.contains(char::is_control);
    let fits = text.contains('\n') && body.trim() == body && !body.is_empty();
    (fits && body.split('\n').all(is_safe)).then(|| {
        let shift = |line: &str| " ".repeat(if line.is_empty() { 0 } else { indent }) + line;
        format!("{header}\n{}", body.split('\n').map(shift).collect::<Vec<_>>().join("\n"))
    })
}

fn one_line(text: &str) -> String {
    let is_time = text.contains([':', '-'])
        && text.starts_with(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || ":-TZ".contains(c));
    let is_syntax = text.starts_with(|c| "#,[]{}&*!|>'\"%@`".contains(c))
        || ["-", "?", ":"].iter().any(|it| text == *it || text.starts_with(&format!("{it} ")))
        || [": ", " #"].iter().any(|mark| text.contains(mark))
        || text.starts_with("---")
        || text.ends_with(':')
        || text.trim() != text;
    if is_time || bare(text).as_str().is_none() || text.contains(char::is_control) {
        serde_json::Value::from(text).to_string()
    } else if is_syntax {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        text.to_owned()
    }
}
