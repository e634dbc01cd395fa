//! The values of HCL. Collections are shared, and know their size and depth.

mod decimal;
mod number;
mod types;

use std::collections::BTreeMap;
use std::rc::Rc;

use unicode_normalization::UnicodeNormalization;

use crate::limits::{ITEM_BYTES, check_depth, check_size};
use crate::output::escape_html;
use crate::problem::{Problem, Result, quoted};
pub(crate) use decimal::Decimal;
pub(crate) use number::Number;
pub(crate) use types::{Field, Type, unified};

/// What a number with a fraction, or a huge one, counts: it is slow to print.
const LONG_NUMBER_BYTES: usize = 4096;

pub(crate) type Entries = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Number(Rc<Number>),
    String(Rc<str>),
    Sequence(SequenceKind, Rc<Measured<Vec<Value>>>),
    Mapping(MappingKind, Rc<Measured<Entries>>),
}

/// A tuple's items may differ in type. A set's are sorted and distinct.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SequenceKind {
    Tuple,
    List,
    Set,
}

/// An object's values may differ in type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MappingKind {
    Object,
    Map,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Measured<T> {
    size: usize,
    depth: usize,
    pub content: T,
}

impl Value {
    pub(crate) fn sequence(kind: SequenceKind, mut items: Vec<Value>) -> Self {
        if kind == SequenceKind::Set {
            items.sort_by_cached_key(Value::set_order);
            items.dedup();
        }
        let (size, depth) = measure(items.iter().map(|item| (0, item)));
        Self::Sequence(kind, Rc::new(Measured { size, depth, content: items }))
    }

    pub(crate) fn mapping(kind: MappingKind, entries: Entries) -> Self {
        let keyed = entries.iter().map(|(key, value)| (ITEM_BYTES + key.len(), value));
        let (size, depth) = measure(keyed);
        Self::Mapping(kind, Rc::new(Measured { size, depth, content: entries }))
    }

    pub(crate) fn tuple(items: Vec<Value>) -> Self {
        Self::sequence(SequenceKind::Tuple, items)
    }

    pub(crate) fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::sequence(SequenceKind::List, items.into_iter().map(Into::into).collect())
    }

    pub(crate) fn object(entries: Entries) -> Self {
        Self::mapping(MappingKind::Object, entries)
    }

    /// Roughly the bytes that it takes with nothing shared.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::String(text) => ITEM_BYTES + text.len(),
            Self::Number(number) if !number.is_small() => LONG_NUMBER_BYTES,
            Self::Sequence(_, items) => items.size,
            Self::Mapping(_, entries) => entries.size,
            _ => ITEM_BYTES,
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::Sequence(_, items) => items.depth,
            Self::Mapping(_, entries) => entries.depth,
            _ => 0,
        }
    }

    pub(crate) fn within_limits(self) -> Result<Self> {
        check_size(self.size())?;
        check_depth(self.depth())?;
        Ok(self)
    }

    /// Nomad sorts collections in a set by their text, and puts null last.
    fn set_order(&self) -> (bool, Option<Rc<Number>>, String) {
        fn text(value: &Value) -> String {
            let ended = |item| text(item) + ";";
            match value {
                Value::Sequence(_, items) => items.content.iter().map(ended).collect(),
                Value::Mapping(_, entries) => entries.content.values().map(ended).collect(),
                scalar => scalar.to_json(),
            }
        }
        match self {
            Self::Null => (true, None, String::new()),
            Self::Number(number) => (false, Some(number.clone()), String::new()),
            Self::String(string) => (false, None, string.to_string()),
            other => (false, None, text(other) + &other.to_json()),
        }
    }

    pub(crate) fn to_text(&self) -> Result<Rc<str>> {
        match self {
            Self::String(text) => Ok(text.clone()),
            Self::Bool(_) | Self::Number(_) => Ok(self.to_json().into()),
            _ => Err(self.is_not("a string")),
        }
    }

    pub(crate) fn to_number(&self) -> Result<Rc<Number>> {
        match self {
            Self::Number(number) => Ok(number.clone()),
            Self::String(text) => {
                Number::parse(text).map(Rc::new).map_err(|_| self.is_not("a number"))
            }
            _ => Err(self.is_not("a number")),
        }
    }

    pub(crate) fn to_i64(&self) -> Result<i64> {
        self.to_number()?.to_i64().ok_or_else(|| self.is_not("a whole number that fits 64 bits"))
    }

    pub(crate) fn to_bool(&self) -> Result<bool> {
        match self {
            Self::Bool(truth) => Ok(*truth),
            Self::String(text) if matches!(&**text, "true" | "1") => Ok(true),
            Self::String(text) if matches!(&**text, "false" | "0") => Ok(false),
            _ => Err(self.is_not("true or false")),
        }
    }

    pub(crate) fn items(&self) -> Result<&[Value]> {
        match self {
            Self::Sequence(_, items) => Ok(&items.content),
            _ => Err(self.is_not("a list")),
        }
    }

    pub(crate) fn entries(&self) -> Result<&Entries> {
        match self {
            Self::Mapping(_, entries) => Ok(&entries.content),
            _ => Err(self.is_not("a map")),
        }
    }

    /// `self[key]`.
    pub(crate) fn get(&self, key: &Value) -> Result<Value> {
        let missing = |why: &str| Problem::new(format!("there is no {} {why}", key.describe()));
        match self {
            Self::Mapping(_, entries) => {
                let found = entries.content.get(&*key.to_text()?);
                found.cloned().ok_or_else(|| missing("among the keys of this value"))
            }
            Self::Sequence(SequenceKind::List | SequenceKind::Tuple, items) => {
                let index = key.to_i64().map_err(|_| missing("in a list, only numbered items"))?;
                let found = usize::try_from(index).ok().and_then(|index| items.content.get(index));
                let length = items.content.len();
                let beyond =
                    || Problem::new(format!("there is no item {index} in a list of {length}"));
                found.cloned().ok_or_else(beyond)
            }
            _ => Err(self.is_not("a list or a map")),
        }
    }

    /// The keys and values that a loop visits. A set's items are their own keys.
    pub(crate) fn pairs(&self) -> Result<Box<dyn Iterator<Item = (Value, Value)> + '_>> {
        Ok(match self {
            Self::Sequence(SequenceKind::Set, items) => {
                Box::new(items.content.iter().map(|item| (item.clone(), item.clone())))
            }
            Self::Sequence(_, items) => {
                Box::new((0_i64..).map(Value::from).zip(items.content.iter().cloned()))
            }
            Self::Mapping(_, entries) => Box::new(
                entries
                    .content
                    .iter()
                    .map(|(key, value)| (Self::String(key.as_str().into()), value.clone())),
            ),
            _ => return Err(self.is_not("a list or a map")),
        })
    }

    /// Compact, with every digit of a number, and escaped as Go does it.
    pub(crate) fn to_json(&self) -> String {
        let string = |text: &str| escape_html(&serde_json::Value::from(text).to_string());
        match self {
            Self::Null => "null".to_owned(),
            Self::Bool(truth) => truth.to_string(),
            Self::Number(number) => number.to_string(),
            Self::String(text) => string(text),
            Self::Sequence(_, items) => {
                format!(
                    "[{}]",
                    items.content.iter().map(Self::to_json).collect::<Vec<_>>().join(",")
                )
            }
            Self::Mapping(_, entries) => {
                let entry = |(key, value): (&String, &Value)| string(key) + ":" + &value.to_json();
                format!("{{{}}}", entries.content.iter().map(entry).collect::<Vec<_>>().join(","))
            }
        }
    }

    pub(crate) fn describe(&self) -> String {
        match self {
            Self::String(text) => quoted(text),
            Self::Number(number) if !number.is_small() => format!("{:?}", number.to_f64()),
            Self::Sequence(SequenceKind::Set, _) => "a set".to_owned(),
            Self::Sequence(..) => "a list".to_owned(),
            Self::Mapping(MappingKind::Map, _) => "a map".to_owned(),
            Self::Mapping(..) => "an object".to_owned(),
            scalar => scalar.to_json(),
        }
    }

    pub(crate) fn is_not(&self, wanted: &str) -> Problem {
        let problem = Problem::new(format!("expected {wanted}, found {}", self.describe()));
        match self {
            Self::String(text) if text.starts_with("${") => problem.help(
                "A name other than var.NAME or local.NAME is left as text for the task to fill in, \
                 so its value is not known here.",
            ),
            _ => problem,
        }
    }
}

fn measure<'a>(children: impl Iterator<Item = (usize, &'a Value)>) -> (usize, usize) {
    children.fold((ITEM_BYTES, 1), |(size, depth), (key_size, child)| {
        (size.saturating_add(key_size + child.size()), depth.max(child.depth() + 1))
    })
}

/// HCL keeps strings in Unicode's composed form, so an accent has one spelling.
impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(if text.is_ascii() {
            text.into()
        } else {
            text.nfc().collect::<String>().into()
        })
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::Number(Rc::new(number))
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Number::from(integer).into()
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        i64::try_from(count).unwrap_or(i64::MAX).into()
    }
}
