//! Reads one YAML document, with Nomad's rules for what a bare word means.

use std::collections::HashMap;

use num_bigint::BigInt;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::time;
use crate::limits::{Budget, STEP, check_depth};
use crate::problem::{Problem, Result, quoted};
use crate::value::{Entries, Number, Value};

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
    budget: &'a Budget,
    /// The text's length in characters, unless it ends with a line feed.
    open_end: Option<usize>,
}

pub(super) fn decode(text: &str, budget: &Budget) -> Result<Value> {
    budget.spend(text.len() * 16)?;
    let open_end = (!text.ends_with('\n')).then(|| text.chars().count());
    let mut reader =
        Reader { events: Parser::new_from_str(text), anchors: HashMap::new(), budget, open_end };
    let document = reader.value(0)?.ok_or_else(|| Problem::new("there is no document"))?;
    match reader.value(0)? {
        None => Ok(document),
        Some(_) => Err(Problem::new("there is more than one document")),
    }
}

impl Reader<'_> {
    /// The next value, or none at the end of a collection or of the text.
    fn value(&mut self, depth: usize) -> Result<Option<Value>> {
        check_depth(depth)?;
        self.budget.spend(STEP)?;
        let (anchor, value) = loop {
            let Some(event) = self.events.next() else { return Ok(None) };
            let (event, span) = event.map_err(|error| Problem::new(error.to_string()))?;
            match event {
                // The parser ends a block with a line feed even where the text has none.
                Event::Scalar(text, ScalarStyle::Literal | ScalarStyle::Folded, anchor, _)
                    if self.open_end == Some(span.end.index()) =>
                {
                    break (anchor, text.strip_suffix('\n').unwrap_or(&text).into());
                }
                Event::Scalar(text, style, anchor, tag) => {
                    break (anchor, scalar(&text, style, tag.as_deref())?);
                }
                Event::SequenceStart(anchor, _) => break (anchor, self.sequence(depth + 1)?),
                Event::MappingStart(anchor, _) => break (anchor, self.mapping(depth + 1)?),
                Event::Alias(anchor) => {
                    let unfinished = || Problem::new("an alias is inside its own anchor");
                    return self.anchors.get(&anchor).cloned().map(Some).ok_or_else(unfinished);
                }
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => return Ok(None),
                _ => {}
            }
        };
        self.anchors.insert(anchor, value.clone());
        value.within_limits().map(Some)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value> {
        let items = std::iter::from_fn(|| self.value(depth).transpose());
        Ok(Value::tuple(items.collect::<Result<_>>()?))
    }

    fn mapping(&mut self, depth: usize) -> Result<Value> {
        let mut entries = Entries::new();
        while let Some(key) = self.value(depth)? {
            self.budget.spend(key.size())?;
            let (key, value) = (key.to_text()?, self.value(depth)?.unwrap_or(Value::Null));
            if &*key == "<<" {
                self.budget.spend(value.size())?;
                entries.extend(value.entries()?.clone());
            } else {
                entries.insert(key.to_string(), value);
            }
        }
        Ok(Value::object(entries))
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value> {
    let kind = tag.map(|tag| if tag.is_yaml_core_schema() { tag.suffix.as_str() } else { "" });
    match kind {
        Some("str" | "binary") => Ok(text.into()),
        None | Some("null" | "bool" | "int" | "float" | "timestamp") => {
            Ok(if style == ScalarStyle::Plain { plain(text) } else { text.into() })
        }
        Some(_) => Err(Problem::new(format!("the tag of {} is not supported", quoted(text)))),
    }
}

fn plain(text: &str) -> Value {
    let is_any = |words: &str| words.split(' ').any(|word| word == text);
    if text.is_empty() || is_any("~ null Null NULL") {
        return Value::Null;
    }
    if is_any("y Y yes Yes YES on On ON true True TRUE") {
        return Value::Bool(true);
    }
    if is_any("n N no No NO off Off OFF false False FALSE") {
        return Value::Bool(false);
    }
    let based = |prefix, radix| {
        let digits = text.strip_prefix(prefix).filter(|digits| digits.len() < 1000)?;
        digits.chars().all(|c| c.is_digit(radix)).then_some(())?;
        Number::from_integer(BigInt::parse_bytes(digits.as_bytes(), radix)?).ok()
    };
    let number = based("0x", 16).or_else(|| based("0o", 8)).or_else(|| Number::parse(text).ok());
    number.map(Value::from).or_else(|| time::yaml_timestamp(text)).unwrap_or_else(|| text.into())
}
